//===- OverlapCollectives.cpp - Compute while collectives run -------------===//
//
// A collective gets a slot, and a second call finishes what is in that slot.
// The second call takes the first one's results in place, and reads its
// operands, so the buffer planner keeps both for as long as they are in use.
//
// Effects keep their order, so processes agree on it even if their kernels
// differ. With two slots, at most one more collective than before holds memory.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Exec/OverlapCollectives.h"

#include "Conversion/Exec/RuntimeCalls.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/CallTargets.h"

#include <array>

using namespace mlir;
using namespace treadle;

/// A fusion that reads no more than this may wait for its first user.
static constexpr int64_t kMaxDelayedBytes = 4096;

static bool canOverlap(Operation *op) {
  // A config that is a string has no place for a slot.
  if (auto call = dyn_cast<ExternalCallOp>(op)) {
    auto config = dyn_cast_or_null<DictionaryAttr>(call.getConfigAttr());
    if (!config || config.contains(TREADLE_SLOT_ATTRIBUTE))
      return false;
  }
  return hasContiguousChunks(op) && !isMemoryEffectFree(op) &&
         llvm::is_contained<std::optional<StringRef>>(
             {TREADLE_ALL_GATHER, TREADLE_ALL_REDUCE, TREADLE_ALL_TO_ALL,
              TREADLE_COLLECTIVE_BROADCAST, TREADLE_PERMUTE,
              TREADLE_REDUCE_SCATTER},
             getCallTarget(op));
}

static bool isOtherEffect(Operation *op) {
  return !canOverlap(op) && !isMemoryEffectFree(op);
}

static bool computes(Operation &op) {
  return op.getNumRegions() != 0 ||
         (isRuntimeCall(&op) && isMemoryEffectFree(&op));
}

static bool uses(Operation *user, Operation *producer) {
  return llvm::any_of(getUsedValues(user), [&](Value value) {
    return value.getDefiningOp() == producer;
  });
}

/// Whether `op` changes an operand of `collective` in place, and so would need
/// a copy if it came before the finish.
static bool overwritesOperand(Operation *op, Operation *collective) {
  return llvm::any_of(getOverwritten(op), [&](OpOperand *base) {
    return base && llvm::is_contained(collective->getOperands(), base->get());
  });
}

/// Moves a collective up to its operands, to the last effect, or to the last
/// reader of what it overwrites. Reshapes are free, and come along.
static void hoist(Operation *collective) {
  DenseSet<Value> overwritten;
  for (OpOperand *base : getOverwritten(collective))
    if (base)
      overwritten.insert(getMemoryOwner(base->get()));
  SetVector<Operation *> moved;
  moved.insert(collective);
  Operation *place = nullptr;
  size_t numBelowPlace = 0;
  for (Operation *op = collective->getPrevNode(); op && isMemoryEffectFree(op);
       op = op->getPrevNode()) {
    bool isNeeded = llvm::any_of(
        op->getUsers(), [&](Operation *user) { return moved.contains(user); });
    if (!isa<ReshapeOp, ConstantOp>(op) &&
        (isNeeded || llvm::any_of(getUsedValues(op), [&](Value value) {
           return overwritten.contains(getMemoryOwner(value));
         })))
      break;
    if (isNeeded)
      moved.insert(op);
    else
      std::tie(place, numBelowPlace) = std::pair(op, moved.size());
  }
  for (Operation *op :
       llvm::reverse(moved.getArrayRef().take_front(numBelowPlace)))
    op->moveBefore(place);
}

/// Finishes a collective just before `next`, unless nothing has been computed
/// since it began.
static bool finish(Operation *collective, int64_t slot, Operation *next) {
  auto between = llvm::make_range(std::next(collective->getIterator()),
                                  next->getIterator());
  if (llvm::none_of(between, computes))
    return false;
  SmallVector<Value> operands(collective->getResults());
  SmallVector<OpOperand *> overwritten = getOverwritten(collective);
  for (OpOperand &operand : collective->getOpOperands())
    if (!llvm::is_contained(overwritten, &operand))
      operands.push_back(operand.get());

  OpBuilder builder(next);
  IntegerAttr number = builder.getI64IntegerAttr(slot);
  collective->setDiscardableAttr(kSlotAttrName, number);
  auto call = ExternalCallOp::create(
      builder, collective->getLoc(), collective->getResultTypes(),
      TREADLE_FINISH_COLLECTIVE, operands,
      builder.getNamedAttr(TREADLE_SLOT_ATTRIBUTE, number),
      llvm::to_vector(llvm::seq<int64_t>(collective->getNumResults())),
      /*hasEffects=*/true);
  for (auto [begun, ended] :
       llvm::zip_equal(collective->getResults(), call.getResults()))
    begun.replaceAllUsesExcept(ended, call);
  return true;
}

/// Moves what follows cheaply from a collective, such as a reshape or the mean
/// of a loss, down to its first user. It would end the overlap at once.
static void delayFollowers(Block &block) {
  SetVector<Operation *> followers;
  for (Operation &op : block) {
    bool isCheap =
        isa<ReshapeOp>(op) ||
        (isa<FusionOp>(op) &&
         llvm::sum_of(llvm::map_range(op.getOperands(), getByteSize)) <=
             kMaxDelayedBytes);
    if (isCheap && llvm::any_of(op.getOperands(), [&](Value operand) {
          Operation *producer = operand.getDefiningOp();
          return producer &&
                 (canOverlap(producer) || followers.contains(producer));
        }))
      followers.insert(&op);
  }
  // Nothing moves until all places are known, as a move renumbers the block.
  DenseMap<Operation *, Operation *> places;
  for (Operation *op : llvm::reverse(followers)) {
    Operation *first = block.getTerminator();
    for (Operation *user : op->getUsers()) {
      user = block.findAncestorOpInBlock(*user);
      if (user = places.lookup_or(user, user); user->isBeforeInBlock(first))
        first = user;
    }
    places[op] = first;
  }
  for (Operation *op : followers)
    op->moveBefore(places.at(op));
}

static size_t overlapIn(Block &block) {
  delayFollowers(block);
  size_t count = 0;
  std::array<Operation *, TREADLE_COLLECTIVE_SLOTS> running{};
  auto end = [&](size_t slot, Operation *next) {
    count += finish(std::exchange(running[slot], nullptr),
                    static_cast<int64_t>(slot), next);
  };
  size_t free = 0;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    // The older one is in the slot that is used next.
    for (size_t age = 0; age < running.size(); ++age) {
      size_t slot = (free + age) % running.size();
      if (running[slot] &&
          (op == block.getTerminator() || isOtherEffect(op) ||
           uses(op, running[slot]) || overwritesOperand(op, running[slot]) ||
           (age == 0 && canOverlap(op))))
        end(slot, op);
    }
    if (canOverlap(op)) {
      hoist(op);
      running[free] = op;
      free = (free + 1) % running.size();
    }
  }
  return count;
}

size_t treadle::overlapCollectives(func::FuncOp function) {
  SetVector<Block *> blocks;
  function.walk([&](Operation *op) {
    if (canOverlap(op))
      blocks.insert(op->getBlock());
  });
  return llvm::sum_of(
      llvm::map_range(blocks, [](Block *block) { return overlapIn(*block); }));
}
