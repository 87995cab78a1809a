//===- Schedule.cpp - Order ops for short lifetimes and updates in place --===//
//
// This is list scheduling, with the program's own order as the priority, and
// three exceptions. A fusion that frees more memory than it takes runs as soon
// as it can. A fusion whose results are much larger than its operands is
// delayed until they are needed. An op that could overwrite a value in place is
// delayed, if possible, until the other readers of that value have run.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <set>

namespace treadle {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// Smaller values are not worth leaving the program's order for.
static constexpr int64_t kMinFreedBytes = int64_t{64} * 1024;

namespace {

struct Node {
  Operation *op = nullptr;
  /// The op's position, or that of its first user if it should wait for it.
  size_t priority = 0;
  /// The ops that must come later, and those that should, to work in place.
  SmallVector<size_t> users, overwriters;
  size_t numProducers = 0, numReaders = 0;
  /// The bytes of the temporaries that no other op still has to read.
  int64_t freedBytes = 0;
  bool isDone = false;
};

class BlockScheduler {
public:
  explicit BlockScheduler(Block &block) : block(block) {
    for (Operation &op : block.without_terminator()) {
      numbers[&op] = nodes.size();
      nodes.emplace_back().op = &op;
    }
    addDependences();
    addOverwrites();
    setPriorities();
    for (const auto &[owner, all] : readers)
      numUnread[owner] = all.size();
    for (Value kept : block.getTerminator()->getOperands())
      ++numUnread[getMemoryOwner(kept)];
  }

  void reorder();

private:
  void addDependences();
  void addOverwrites();
  void setPriorities();
  Node *findLastReader(Value owner);

  Block &block;
  SmallVector<Node> nodes;
  DenseMap<Operation *, size_t> numbers;
  /// The ops that read each value, directly or through an alias.
  DenseMap<Value, SmallVector<size_t>> readers;
  /// How many of those have not run yet. The terminator counts as one.
  DenseMap<Value, size_t> numUnread;
};

} // namespace

void BlockScheduler::addDependences() {
  std::optional<size_t> lastEffect;
  for (auto [number, node] : llvm::enumerate(nodes)) {
    auto follow = [&](size_t producer) {
      nodes[producer].users.push_back(number);
      ++node.numProducers;
    };
    for (Value value : getUsedValues(node.op)) {
      readers[getMemoryOwner(value)].push_back(number);
      if (auto found = numbers.find(value.getDefiningOp());
          found != numbers.end())
        follow(found->second);
    }
    if (!isMemoryEffectFree(node.op)) {
      if (lastEffect)
        follow(*lastEffect);
      lastEffect = number;
    }
  }
}

void BlockScheduler::addOverwrites() {
  // Of several ops that would overwrite one value, only the last can.
  DenseMap<Value, size_t> overwriters;
  auto replace = [&](Value state, unsigned yielded) {
    Value next = getMemoryOwner(block.getTerminator()->getOperand(yielded));
    if (auto found = numbers.find(next.getDefiningOp()); found != numbers.end())
      overwriters[state] = found->second;
  };
  auto function = dyn_cast<func::FuncOp>(block.getParentOp());
  auto loop = dyn_cast<LoopLikeOpInterface>(block.getParentOp());
  bool isLoopBody =
      loop && llvm::equal(loop.getRegionIterArgs(), block.getArguments());
  for (auto [number, state] : llvm::enumerate(block.getArguments())) {
    if (isLoopBody)
      replace(state, number);
    else if (auto result =
                 function ? getAliasedResult(function, number) : std::nullopt)
      replace(state, *result);
  }
  for (auto [number, node] : llvm::enumerate(nodes))
    for (Value result : node.op->getResults())
      if (Value source = getInPlaceSource(result);
          source && getMemoryOwner(result) == result)
        overwriters[getMemoryOwner(source)] = number;
  for (auto [value, overwriter] : overwriters) {
    for (size_t reader : readers.lookup(value)) {
      if (reader == overwriter)
        continue;
      nodes[reader].overwriters.push_back(overwriter);
      ++nodes[overwriter].numReaders;
    }
  }
}

static int64_t getBytes(ValueRange values) {
  return llvm::sum_of(llvm::map_range(values, getByteSize));
}

void BlockScheduler::setPriorities() {
  for (size_t number = nodes.size(); number-- > 0;) {
    Node &node = nodes[number];
    node.priority = number;
    if (!isa<FusionOp>(node.op) ||
        getBytes(node.op->getResults()) <= 2 * getBytes(node.op->getOperands()))
      continue;
    node.priority = nodes.size();
    for (size_t user : node.users)
      node.priority = std::min(node.priority, nodes[user].priority);
  }
}

/// Returns the one op that keeps a fusion's large result alive, if there is
/// one. The results of calls do not count, as a collective may still be
/// running.
Node *BlockScheduler::findLastReader(Value owner) {
  if (numUnread[owner] != 1 || !owner.getDefiningOp<FusionOp>() ||
      owner.getParentBlock() != &block || getByteSize(owner) < kMinFreedBytes)
    return nullptr;
  for (size_t reader : readers[owner])
    if (!nodes[reader].isDone)
      return &nodes[reader];
  return nullptr;
}

void BlockScheduler::reorder() {
  // An op that still has readers to wait for goes only if nothing else can.
  using Key = std::tuple<bool, size_t, size_t>;
  auto getKey = [&](size_t number) {
    return Key(nodes[number].numReaders != 0, nodes[number].priority, number);
  };
  std::set<Key> ready;
  for (auto [number, node] : llvm::enumerate(nodes))
    if (node.numProducers == 0)
      ready.insert(getKey(number));
  auto noteFreed = [&](Value owner) {
    Node *last = findLastReader(owner);
    if (!last || !isa<FusionOp>(last->op) ||
        (last->freedBytes += getByteSize(owner)) <=
            getBytes(last->op->getResults()))
      return;
    size_t number = last - nodes.data();
    bool wasReady = ready.erase(getKey(number)) != 0;
    last->priority = 0;
    if (wasReady)
      ready.insert(getKey(number));
  };
  while (!ready.empty()) {
    Node &node = nodes[std::get<2>(ready.extract(ready.begin()).value())];
    node.op->moveBefore(block.getTerminator());
    node.isDone = true;
    SetVector<Value> touched(llvm::from_range, node.op->getResults());
    for (Value value : getUsedValues(node.op)) {
      --numUnread[getMemoryOwner(value)];
      touched.insert(getMemoryOwner(value));
    }
    llvm::for_each(touched, noteFreed);
    for (size_t overwriter : node.overwriters) {
      bool wasReady = ready.erase(getKey(overwriter)) != 0;
      --nodes[overwriter].numReaders;
      if (wasReady)
        ready.insert(getKey(overwriter));
    }
    for (size_t user : node.users)
      if (--nodes[user].numProducers == 0)
        ready.insert(getKey(user));
  }
}

static void schedule(Region &region) {
  for (Block &block : region) {
    BlockScheduler(block).reorder();
    for (Operation &op : block)
      if (!isa<FusionOp, IndexingOpInterface>(op))
        llvm::for_each(op.getRegions(), schedule);
  }
}

namespace {
struct SchedulePass : treadle::impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override {
    if (failed(verifySignature(getOperation())))
      return signalPassFailure();
    schedule(getOperation().getBody());
  }
};
} // namespace
