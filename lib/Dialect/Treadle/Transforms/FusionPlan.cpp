//===- FusionPlan.cpp - Decide which ops share a kernel -------------------===//
//
// This is greedy producer-consumer fusion with multi-output fusions, like XLA's
// InstructionFusion and MultiOutputFusion in one linear pass. It learns about
// an op from IndexingOpInterface: its loop kind, its cost and how it reads its
// operands.
//
// `survey` walks forwards, and finds the ops that are cheap enough to
// recompute. `visit` then walks backwards, so the kernels that read an op are
// known when its turn comes. Each op meets one of three fates:
// 1. A view or a cheap op is duplicated into every kernel that reads it. For a
//    contraction's operands, OperandProducers.h says which ops count as cheap.
// 2. Any other op joins the earliest kernel that reads it, if that kernel
//    computes each of its elements at most once. It becomes another output of
//    that kernel if others read it too. `findObstacle` lists what prevents it.
// 3. Otherwise it is the root of a new kernel, and its result is stored.
// A kernel has at most one anchor op, which is one that needs loops of its own.
// It runs where its root stood, and its other readers come later, so no cycle
// forms.
//
//   %e = exp %x              kernel A: joins its first reader, and is stored
//   %s = reduce add %e [1]   kernel A: a root, as B would repeat it per column
//   %b = broadcast %s [0]    kernel B: a view
//   %y = div %e, %b          kernel B: a root, since it is returned
//
// The plan leaves the IR unchanged. Fuse.cpp makes a `treadle.fusion` of each
// group, and SiblingFusions.cpp then merges fusions that read the same tensors.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/FusionPlan.h"
#include "Dialect/Treadle/IR/Remarks.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/OperandProducers.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/DebugLog.h"

#include <limits>
#include <optional>

using namespace mlir;
using namespace treadle;

/// The cost up to which an expression is cheaper to repeat than to store.
static constexpr int64_t kMaxRepeatedCost = 6;
static constexpr int64_t kMaxRepeatedDepth = 12;
/// A smaller tensor stays in the cache, in whatever order it is read.
static constexpr int64_t kMinStridedElements = 4096;

namespace {

/// One chain of uses through which a kernel reads a value. All reads on one
/// path are at the same index in the same iteration, so the element is computed
/// only once for them.
struct ReadPath {
  FusionGroup *group;
  /// The least regular access on the way from the kernel's results to the
  /// value.
  Access access = Access::Aligned;
  /// The kernel visits every element on this path, so it can store them.
  bool canStore = false;
  /// If the path leads into a contraction, which reads each element many times,
  /// only views, a widening conversion and these ops may be fused on it.
  const Producers *producers = nullptr;
  /// The code on this path is already duplicated by an unrolled reduction.
  bool isUnrolled = false;
};

/// The uses of a value that the backward walk has seen.
struct Demand {
  llvm::SmallSetVector<ReadPath *, 2> paths;
  /// The position of the first op that needs the value in memory.
  std::optional<int64_t> firstMemoryUse;
};

/// What the forward walk knows about an op.
struct OpFacts {
  Indexing indexing;
  /// Whether it is better computed by each reader than stored.
  bool isRepeatable = false;
  /// The cost and depth of the op together with its repeatable producers.
  int64_t cost = 0;
  int64_t depth = 0;
  /// Whether that expression reads a stored tensor.
  bool readsMemory = false;
  /// The tensor that it reads, if any, of more than half the size of its
  /// result.
  Value largeInput;
  /// Whether the op can be part of the epilogue of a contraction.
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
  std::deque<Producers> operandProducers;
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

/// Whether the op is a reduction that is short enough to be unrolled.
static bool isShortReduction(Operation *op, const Indexing &indexing) {
  return indexing.kind == LoopKind::Loop && op->getNumRegions() != 0;
}

/// Whether the op's result can use its operand's memory, as a reshape's can.
static bool isAlias(Operation *op) { return isa<ViewLikeOpInterface>(op); }

/// Whether the op is a transposition that moves the innermost dimension, which
/// a reshape then merges with others on the way into a reduction. If it were
/// fused, every order of the reduction's loops would read memory with a stride.
static bool isStridedForReduction(Operation *op, const Indexing &indexing,
                                  const Demand &demand) {
  ArrayRef<int64_t> permutation = indexing.permutation;
  if (permutation.empty() ||
      getNumElements(op->getResult(0)) < kMinStridedElements ||
      permutation.back() + 1 == std::ssize(permutation))
    return false;
  return llvm::any_of(op->getUsers(),
                      [&](Operation *user) {
                        return isAlias(user) &&
                               getShape(user->getResult(0)).back() >
                                   getShape(op->getResult(0)).back();
                      }) &&
         llvm::any_of(demand.paths, [](ReadPath *path) {
           return path->group->kind == LoopKind::Reduction;
         });
}

void Planner::survey(Region &region) {
  for (Operation &op : region.getOps()) {
    auto indexed = dyn_cast<IndexingOpInterface>(op);
    if (indexed && indexed.getIndexing().kind != LoopKind::Stored) {
      OpFacts facts = gatherFacts(indexed);
      if (facts.indexing.kind == LoopKind::Update)
        for (OpOperand &operand : op.getOpOperands())
          if (isUpdatedInPlace(operand))
            updated.insert(getMemoryOwner(operand.get()));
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

  // Recomputing an op with two large inputs would read more memory than storing
  // its result. It does not pay either if this op is the only user of a large
  // input that can be fused into it, since that input would then have to be
  // stored instead.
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
  auto isProducer = [&](ReadPath *path) {
    return path->producers && path->producers->contains(op) &&
           path->group->root->getBlock() == op->getBlock() &&
           path->group->ops.size() < kMaxGroupOps;
  };
  if (!demand.firstMemoryUse && llvm::all_of(demand.paths, isProducer))
    return true;
  if (!facts.isRepeatable || isStridedForReduction(op, facts.indexing, demand))
    return false;
  if (isView(facts)) {
    // A transposition before a loop must not be repeated on every iteration.
    return !llvm::is_contained(facts.indexing.accesses, Access::Permuted) ||
           llvm::all_of(demand.paths, [&](ReadPath *path) {
             return path->group->root->getBlock() == op->getBlock();
           });
  }
  if (demand.firstMemoryUse)
    return false;
  return isScalar(op) || llvm::all_of(demand.paths, [&](ReadPath *path) {
           if (path->producers)
             return isWidening(op) || isProducer(path);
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
  if (isStridedForReduction(op, facts.indexing, demand))
    return "a reduction could not read it in order";
  if (group.ops.size() >= kMaxGroupOps)
    return "the kernel of its reader is full";

  bool canBeAnchor = group.kind == LoopKind::Loop && host.canStore &&
                     host.access == Access::Aligned;
  if (demand.firstMemoryUse || demand.paths.size() > 1) {
    if (!host.canStore)
      return "it has several uses, and the first reads only part of it, or in "
             "another order";
    if (group.outputs.size() >= kMaxGroupOutputs)
      return "the kernel of its reader has too many results";
    if (facts.followsContraction && !canBeAnchor)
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
    return canBeAnchor ? nullptr
                       : "its reader takes only part of it, or another order";
  case LoopKind::Update:
    return "it works in place";
  case LoopKind::Sequence:
    return "it needs whole rows";
  case LoopKind::Stored:
    break;
  }
  llvm_unreachable("stored data is never planned");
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

  // An op that reads part of a value which an update overwrites is not fused
  // into a later kernel. That kernel might run after the update, and the whole
  // value would then have to be copied.
  bool readsUpdated = llvm::any_of(op->getOperands(), [&](Value operand) {
    return getNumElements(operand) > getNumElements(op->getResult(0)) &&
           updated.contains(getMemoryOwner(operand));
  });

  if (!readsUpdated && canRepeat(op, facts, demand)) {
    for (ReadPath *path : demand.paths)
      join(op, facts, path);
    demand.paths.clear();
    if (demand.firstMemoryUse && isAlias(op)) {
      // It needs no kernel, and stays outside the fusions.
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
    LDBG("treadle-fuse") << "'" << op->getName() << "' at " << op->getLoc()
                         << " is stored, as " << obstacle;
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

  auto read = [&](OpOperand &operand, Access access) {
    ReadPath *next = path;
    if (access != Access::Aligned) {
      next = &paths.emplace_back(*path);
      next->access = std::max(path->access, access);
      next->canStore =
          kind == LoopKind::Reduction && access == Access::Permuted;
      if (kind == LoopKind::Contraction)
        next->producers =
            &operandProducers.emplace_back(findOperandProducers(operand));
      next->isUnrolled |= isShortReduction(op, facts.indexing);
    }
    demands[operand.get()].paths.insert(next);
  };
  for (auto [operand, access] :
       llvm::zip_equal(op->getOpOperands(), facts.indexing.accesses)) {
    if (kind == LoopKind::Update && isUpdatedInPlace(operand))
      needInMemory(operand.get(), positions[op]);
    else
      read(operand, access);
  }
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *captured) {
    read(*captured, Access::Repeated);
  });
}

FusionPlan treadle::planFusions(Region &body) { return Planner().run(body); }
