//===- FusionPlan.cpp - Decide which ops share a kernel -------------------===//
//
// Ops are visited from last to first, so the kernels that read an op are known
// when its turn comes. Views and cheap ops are computed again by each reader.
// Any other op joins its earliest reader if that builds each element at most
// once, and otherwise starts a kernel. A kernel runs where its last op stood
// and later readers find its outputs in memory, so no cycle can form.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/FusionPlan.h"
#include "Dialect/Treadle/IR/Remarks.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Transforms/RegionUtils.h"

#include <limits>

using namespace mlir;
using namespace treadle;

/// The cost up to which an expression is cheaper to repeat than to store.
static constexpr int64_t kMaxRepeatedCost = 6;
static constexpr int64_t kMaxRepeatedDepth = 12;
static constexpr int64_t kMinTangledElements = 4096;

namespace {

/// One way in which a kernel reads a value. Reads through the same path ask for
/// the same element at the same time, and so share the work.
struct ReadPath {
  FusionGroup *group;
  /// The least regular step from the kernel's results to here.
  Access access = Access::Aligned;
  /// The kernel visits every element on this path, so it can store them.
  bool canStore = false;
  /// A contraction reads its operands by address, many times over.
  bool isViewsOnly = false;
  /// The code on this path is already repeated by a short reduction.
  bool isUnrolled = false;
};

/// Who needs a value.
struct Demand {
  llvm::SmallSetVector<ReadPath *, 2> paths;
  /// The first place where an op needs it in memory.
  std::optional<int64_t> firstMemoryUse;
};

/// What is known of an op from its producers.
struct OpFacts {
  Indexing indexing;
  /// Whether it is better computed by each reader than stored.
  bool isRepeatable = false;
  /// Of the whole expression that is repeated with it.
  int64_t cost = 0;
  int64_t depth = 0;
  bool readsMemory = false;
  Value largeInput;
  /// It can be the epilogue of a contraction.
  bool followsContraction = false;
};

class Planner {
public:
  FusionPlan run(Region &body) {
    survey(body);
    visit(body);
    return std::move(plan);
  }

private:
  void survey(Region &region);
  OpFacts gatherFacts(IndexingOpInterface op);
  void visit(Region &region);
  void place(Operation *op, const OpFacts &facts);
  bool canRepeat(Operation *op, const OpFacts &facts, const Demand &demand);
  ReadPath *findFirstReader(const Demand &demand);
  const char *findObstacle(Operation *op, const OpFacts &facts,
                           const Demand &demand, const ReadPath &host);
  void join(Operation *op, const OpFacts &facts, ReadPath *path);
  void needInMemory(Value value, int64_t position);

  FusionPlan plan;
  std::deque<ReadPath> paths;
  DenseMap<Operation *, int64_t> positions;
  DenseMap<Operation *, OpFacts> factsByOp;
  DenseMap<Value, Demand> demands;
  /// Values that an update overwrites.
  DenseSet<Value> updated;
};

} // namespace

static bool isScalar(Operation *op) {
  return getNumElements(op->getResult(0)) == 1;
}

static bool isView(const OpFacts &facts) {
  return facts.isRepeatable && facts.indexing.cost == 0;
}

static bool isWidening(Operation *op) {
  return isa<ElementwiseOpInterface>(op) && op->getNumOperands() == 1 &&
         getByteSize(op->getResult(0)) > getByteSize(op->getOperand(0));
}

/// Whether the op's elements are built in a loop over more of its operand's.
static bool isShortReduction(Operation *op, const Indexing &indexing) {
  return indexing.kind == LoopKind::Loop && op->getNumRegions() != 0;
}

/// Whether the op moves the innermost dimension, and a reduction then reads it
/// merged with others. No order of that one's loops would be contiguous.
static bool isTangledTranspose(Operation *op, const Demand &demand) {
  auto transpose = dyn_cast<TransposeOp>(op);
  if (!transpose || getNumElements(transpose) < kMinTangledElements ||
      transpose.getPermutation().back() + 1 == transpose.getType().getRank())
    return false;
  return llvm::any_of(op->getUsers(),
                      [&](Operation *user) {
                        return isa<ReshapeOp>(user) &&
                               getShape(user->getResult(0)).back() >
                                   getShape(transpose).back();
                      }) &&
         llvm::any_of(demand.paths, [](ReadPath *path) {
           return path->group->kind == LoopKind::Reduction;
         });
}

void Planner::survey(Region &region) {
  for (Operation &op : region.getOps()) {
    auto indexed = dyn_cast<IndexingOpInterface>(op);
    // Constant data is no kernel's to compute.
    if (indexed && (op.getNumOperands() != 0 ||
                    indexed.getIndexing().kind == LoopKind::Loop)) {
      OpFacts facts = gatherFacts(indexed);
      if (facts.indexing.kind == LoopKind::Update)
        for (Value base : op.getOperands().take_front(op.getNumResults()))
          updated.insert(getMemoryOwner(base));
      factsByOp[&op] = std::move(facts);
    } else if (!isa<FusionOp>(op)) {
      for (Region &nested : op.getRegions())
        survey(nested);
    }
    int64_t position = positions.size();
    positions[&op] = position;
  }
}

OpFacts Planner::gatherFacts(IndexingOpInterface op) {
  OpFacts facts;
  facts.indexing = op.getIndexing();
  facts.cost = facts.indexing.cost;
  facts.followsContraction = facts.indexing.kind == LoopKind::Contraction;
  if (facts.indexing.kind != LoopKind::Loop)
    return facts;

  // Repeating must not read more than storing would. Nor is it worth it if the
  // large input could be fused instead, so that only this op is stored.
  bool isWorthwhile = true;
  for (auto [operand, access] :
       llvm::zip(op->getOperands(), facts.indexing.accesses)) {
    auto producer = factsByOp.find(operand.getDefiningOp());
    bool isKnown = producer != factsByOp.end();
    Value input = operand;
    if (isKnown && access == Access::Aligned)
      facts.followsContraction |= producer->second.followsContraction;
    if (isKnown && producer->second.isRepeatable) {
      facts.cost += producer->second.cost;
      facts.depth = std::max(facts.depth, producer->second.depth + 1);
      facts.readsMemory |= producer->second.readsMemory;
      input = producer->second.largeInput;
    } else {
      facts.readsMemory = true;
    }
    if (!input || isScalar(op) ||
        getByteSize(input) * 2 <= getByteSize(op->getResult(0)))
      continue;
    bool isFusable = factsByOp.contains(input.getDefiningOp()) &&
                     llvm::all_equal(input.getUsers());
    if (isFusable || (facts.largeInput && facts.largeInput != input))
      isWorthwhile = false;
    facts.largeInput = input;
  }
  facts.isRepeatable = facts.depth <= kMaxRepeatedDepth &&
                       (facts.indexing.cost == 0 ||
                        (isWorthwhile && facts.cost <= kMaxRepeatedCost));
  return facts;
}

void Planner::needInMemory(Value value, int64_t position) {
  std::optional<int64_t> &first = demands[value].firstMemoryUse;
  first = std::min(first.value_or(position), position);
}

void Planner::visit(Region &region) {
  for (Block &block : region) {
    for (Operation &op : llvm::reverse(block)) {
      if (auto facts = factsByOp.find(&op); facts != factsByOp.end()) {
        place(&op, facts->second);
        continue;
      }
      for (Value operand : op.getOperands())
        needInMemory(operand, positions[&op]);
      if (!isa<FusionOp>(op))
        for (Region &nested : op.getRegions())
          visit(nested);
    }
  }
}

bool Planner::canRepeat(Operation *op, const OpFacts &facts,
                        const Demand &demand) {
  if (!facts.isRepeatable || isTangledTranspose(op, demand))
    return false;
  if (isView(facts)) {
    // A transpose that stands before a loop is meant to run once.
    return !llvm::is_contained(facts.indexing.accesses, Access::Permuted) ||
           llvm::all_of(demand.paths, [&](ReadPath *path) {
             return path->group->root->getBlock() == op->getBlock();
           });
  }
  if (demand.firstMemoryUse)
    return false;
  return isScalar(op) || llvm::all_of(demand.paths, [&](ReadPath *path) {
           if (path->isViewsOnly)
             return isWidening(op);
           return path->access != Access::Repeated || !facts.readsMemory;
         });
}

ReadPath *Planner::findFirstReader(const Demand &demand) {
  if (demand.paths.empty())
    return nullptr;
  return *llvm::min_element(demand.paths, [&](ReadPath *lhs, ReadPath *rhs) {
    return positions[lhs->group->root] < positions[rhs->group->root];
  });
}

/// Why `op` cannot join the kernel of its first reader, or null if it can.
const char *Planner::findObstacle(Operation *op, const OpFacts &facts,
                                  const Demand &demand, const ReadPath &host) {
  FusionGroup &group = *host.group;
  size_t numPaths = llvm::count_if(
      demand.paths, [&](ReadPath *path) { return path->group == &group; });
  if (group.root->getBlock() != op->getBlock())
    return "its reader is inside a loop or a branch";
  if (numPaths != 1 || host.access == Access::Repeated)
    return "its reader would compute each element several times";
  if (isTangledTranspose(op, demand))
    return "a reduction could not read it in order";
  if (group.ops.size() >= kMaxGroupOps)
    return "the kernel of its reader is full";

  bool canBeMain = group.kind == LoopKind::Loop && host.canStore &&
                   host.access == Access::Aligned;
  if (demand.firstMemoryUse || demand.paths.size() > 1) {
    if (!host.canStore)
      return "it has several uses, and the first reads only part of it, or in "
             "another order";
    if (group.outputs.size() >= kMaxGroupOutputs)
      return "the kernel of its reader has too many results";
    if (facts.followsContraction && !canBeMain)
      return "it has several uses, and is better computed after its "
             "contraction";
    if (demand.firstMemoryUse.value_or(std::numeric_limits<int64_t>::max()) <=
        positions[group.root])
      return "it is needed in memory before its reader runs";
  }
  switch (facts.indexing.kind) {
  case LoopKind::Loop:
    return host.isUnrolled && isShortReduction(op, facts.indexing)
               ? "its reader is an unrolled reduction too"
               : nullptr;
  case LoopKind::Reduction:
  case LoopKind::Contraction:
  case LoopKind::Scan:
    if (group.kind != LoopKind::Loop)
      return "it and its reader each need loops of their own";
    return canBeMain ? nullptr
                     : "its reader takes only part of it, or another order";
  case LoopKind::Update:
    return "it works in place";
  case LoopKind::Sequence:
    return "it needs whole rows";
  }
  llvm_unreachable("unknown loop kind");
}

void Planner::place(Operation *op, const OpFacts &facts) {
  Demand demand;
  for (Value result : op->getResults()) {
    const Demand &own = demands[result];
    demand.paths.insert_range(own.paths);
    if (own.firstMemoryUse)
      demand.firstMemoryUse = std::min(
          *own.firstMemoryUse, demand.firstMemoryUse.value_or(INT64_MAX));
  }

  // A part of a value must be read out before an update overwrites the value,
  // or else all of it would have to be copied.
  bool readsUpdated = llvm::any_of(op->getOperands(), [&](Value operand) {
    return getNumElements(operand) > getNumElements(op->getResult(0)) &&
           updated.contains(getMemoryOwner(operand));
  });

  if (!readsUpdated && canRepeat(op, facts, demand)) {
    for (ReadPath *path : demand.paths)
      join(op, facts, path);
    demand.paths.clear();
    if (demand.firstMemoryUse && isa<ReshapeOp>(op)) {
      // It stays, as another name for its operand's memory.
      needInMemory(op->getOperand(0), positions[op]);
      return;
    }
  }
  plan.replaced.push_back(op);
  if (demand.paths.empty() && !demand.firstMemoryUse)
    return;

  ReadPath *host = findFirstReader(demand);
  if (const char *obstacle = !host ? nullptr
                             : readsUpdated
                                 ? "its operand is overwritten in place"
                                 : findObstacle(op, facts, demand, *host)) {
    if (wantsRemarks(op))
      emitRemark(op->getLoc())
          << "not fused: " << op->getName().stripDialect() << " "
          << describeTensor(op->getResult(0)) << " is stored, as " << obstacle;
    host = nullptr;
  }
  LoopKind kind = facts.indexing.kind;
  bool storesAll = kind == LoopKind::Update || kind == LoopKind::Sequence;
  if (!host) {
    FusionGroup &group = plan.groups.emplace_back();
    group.root = op;
    host = &paths.emplace_back(ReadPath{&group, Access::Aligned, !storesAll});
  }
  for (Value result : op->getResults()) {
    const Demand &own = demands[result];
    if (storesAll || own.firstMemoryUse ||
        llvm::any_of(own.paths, [&](ReadPath *path) { return path != host; }))
      host->group->outputs.push_back(result);
  }
  join(op, facts, host);
}

void Planner::join(Operation *op, const OpFacts &facts, ReadPath *path) {
  FusionGroup *group = path->group;
  LoopKind kind = facts.indexing.kind;
  group->ops.insert(op);
  if (kind != LoopKind::Loop)
    group->kind = kind;

  auto read = [&](Value operand, Access access) {
    ReadPath *next = path;
    if (access != Access::Aligned) {
      next = &paths.emplace_back(*path);
      next->access = std::max(path->access, access);
      next->canStore =
          kind == LoopKind::Reduction && access == Access::Permuted;
      next->isViewsOnly |= kind == LoopKind::Contraction;
      next->isUnrolled |= isShortReduction(op, facts.indexing);
    }
    demands[operand].paths.insert(next);
  };
  for (auto [number, operand, access] :
       llvm::enumerate(op->getOperands(), facts.indexing.accesses)) {
    if (kind == LoopKind::Update && number < op->getNumResults())
      needInMemory(operand, positions[op]);
    else
      read(operand, access);
  }
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *captured) {
    read(captured->get(), Access::Repeated);
  });
}

FusionPlan treadle::planFusions(Region &body) { return Planner().run(body); }
