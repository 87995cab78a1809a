//===- CombineCollectives.cpp - Make one call of several collectives ------===//
//
// A collective's level is the length of the longest chain of collectives that
// ends in it. Those of one level cannot depend on each other, however they are
// merged.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Exec/Passes.h"
#include "Conversion/Exec/RuntimeCalls.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/IR/Promises.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

#include "llvm/ADT/MapVector.h"

namespace treadle {
#define GEN_PASS_DEF_COMBINECOLLECTIVESPASS
#include "Conversion/Exec/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// All the arrays of a call are alive at once, which for most collectives takes
/// more memory. At this size a network's latency is small beside the transfer.
static constexpr int64_t kMaxCombinedBytes = int64_t{4} << 20;
/// An all-reduce works in place, so its calls may be larger: a third of all the
/// bytes, so that the first calls overlap the rest of a backward pass. The
/// bound limits the messages' memory.
static constexpr int64_t kAllReduceCalls = 3;
static constexpr int64_t kMaxAllReduceBytes = int64_t{1} << 30;
/// Under a limit on the arena, a call takes only a small part of that.
static constexpr int64_t kCallsInArena = 16;

using Ops = SmallVector<Operation *>;

static bool canCombine(Operation *op) {
  return isa<AllGatherOp, AllReduceOp, AllToAllOp, CollectiveBroadcastOp,
             PermuteOp, ReduceScatterOp>(op) &&
         hasContiguousChunks(op);
}

static int64_t getLargerSize(Operation *collective) {
  return std::max(getByteSize(collective->getOperand(0)),
                  getByteSize(collective->getResult(0)));
}

/// The call takes the place of the first, and what the others need moves above
/// it.
static void merge(Ops members) {
  llvm::sort(members, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  Operation *first = members.front();
  SmallVector<Value> inputs;
  SmallVector<Type> types;
  SmallVector<int64_t> aliases;
  DenseSet<Operation *> needed;
  for (Operation *op : members) {
    if (isa<AllReduceOp>(op))
      aliases.push_back(std::ssize(inputs));
    inputs.push_back(op->getOperand(0));
    types.push_back(op->getResult(0).getType());
    needed.insert(inputs.back().getDefiningOp());
  }
  Ops moved;
  for (Operation *op = members.back(); op != first; op = op->getPrevNode()) {
    if (!needed.contains(op))
      continue;
    moved.push_back(op);
    for (Value value : getUsedValues(op))
      needed.insert(value.getDefiningOp());
  }
  for (Operation *op : llvm::reverse(moved))
    op->moveBefore(first);

  OpBuilder builder(first);
  Location loc = first->getLoc();
  if (hasPromises(first))
    loc = builder.getFusedLoc(
        llvm::map_to_vector(members, std::mem_fn(&Operation::getLoc)));
  auto call = ExternalCallOp::create(builder, loc, types, *getCallTarget(first),
                                     inputs, getCallConfig(first).getValue(),
                                     aliases, /*hasEffects=*/true);
  for (auto [op, result] : llvm::zip_equal(members, call.getResults())) {
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }
}

/// Cuts collectives that could be one call into calls of a bounded size, and
/// returns how many calls that saves.
static size_t combine(ArrayRef<Operation *> alike, int64_t arenaLimit) {
  int64_t limit = kMaxCombinedBytes;
  size_t callsLeft = SIZE_MAX;
  if (arenaLimit > 0) {
    limit = std::min(limit, arenaLimit / kCallsInArena);
  } else if (isa<AllReduceOp>(alike.front())) {
    int64_t share = llvm::divideCeilSigned(
        llvm::sum_of(llvm::map_range(alike, getLargerSize)), kAllReduceCalls);
    limit = std::clamp(share, kMaxCombinedBytes, kMaxAllReduceBytes);
    if (share <= limit)
      callsLeft = kAllReduceCalls;
  }
  size_t saved = 0;
  while (!alike.empty()) {
    if (--callsLeft == 0)
      limit = kMaxAllReduceBytes;
    Ops members = {alike.consume_front()};
    for (int64_t bytes = getLargerSize(members.front());
         !alike.empty() && (bytes += getLargerSize(alike.front())) <= limit;)
      members.push_back(alike.consume_front());
    saved += members.size() - 1;
    if (members.size() > 1)
      merge(members);
  }
  return saved;
}

static size_t combineIn(Block &block, int64_t arenaLimit) {
  // The level, the kind, and the groups with the reduction.
  llvm::MapVector<std::tuple<int64_t, OperationName, Attribute>, Ops> alike;
  DenseMap<Operation *, int64_t> levels;
  int64_t lowest = 0, highest = 0;
  for (Operation &op : block) {
    int64_t level = lowest;
    for (Value value : getUsedValues(&op))
      level = std::max(level, levels.lookup(value.getDefiningOp()));
    if (canCombine(&op))
      alike[{++level, op.getName(), getCallConfig(&op)}].push_back(&op);
    else if (!isMemoryEffectFree(&op))
      // Nothing is combined across any other effect, and so none is moved.
      level = lowest = highest;
    highest = std::max(highest, level);
    levels[&op] = level;
  }
  return llvm::sum_of(llvm::map_range(alike, [&](const auto &entry) {
    return combine(entry.second, arenaLimit);
  }));
}

namespace {
struct CombineCollectivesPass
    : treadle::impl::CombineCollectivesPassBase<CombineCollectivesPass> {
  using Base::Base;

  void runOnOperation() override {
    // Where ops are pinned, each device has its own program, and they might not
    // combine the same collectives.
    if (getOperation()->getParentOp()->hasAttr(kPartitionAttrName))
      return;
    SetVector<Block *> blocks;
    getOperation().walk([&](Operation *op) {
      if (canCombine(op))
        blocks.insert(op->getBlock());
    });
    for (Block *block : blocks)
      numSaved += combineIn(*block, arenaLimit);
  }
};
} // namespace
