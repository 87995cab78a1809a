//===- PlanBuffers.cpp - Give each tensor a place in memory ---------------===//
//
// Every address is fixed at compile time. A block has destinations, where what
// it yields must end up: the function's results, a loop's state or a branch's
// results. A value is written straight to its destination if that is free by
// then, else over an input that dies with it, else to a new slot of the arena.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/Remarks.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/ArenaLayout.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

#include <deque>

namespace treadle {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

namespace {

struct Storage {
  BufferKind kind;
  /// Outside the arena, only the offset counts: it is the buffer's number.
  ArenaSlot slot;
  /// The block whose ops may write here.
  Block *writer = nullptr;
  /// It is one of that block's destinations, and so not for temporaries.
  bool isDestination = false;
  /// The last use of what it holds now.
  int64_t busyUntil = -1;
};

/// When an op starts, and when it and all that it contains have ended.
struct Span {
  int64_t begin, end;
};

class BufferPlanner {
public:
  LogicalResult run(func::FuncOp function);
  unsigned getNumCopies() const { return numCopies; }

private:
  LogicalResult number(Block &block);
  int64_t getLastUse(Value value, Block &block);
  Storage *create(BufferKind kind, int64_t position, Block *writer);
  Storage *createTemporary(Value value, Operation *op);
  void assign(Value value, Storage *storage, Operation *op);
  Storage *getFreeDestination(Value value, Operation *op);
  void insertCopy(OpOperand &operand, Storage *target, StringRef reason);

  void planBlock(Block &block, ArrayRef<Storage *> destinations);
  void findDestinations(Block &block, ArrayRef<Storage *> destinations);
  void planFusion(FusionOp fusion);
  void planUpdates(Operation *op, ArrayRef<OpOperand *> bases);
  void planRegions(Operation *op);
  void planYield(Operation *yield, ArrayRef<Storage *> destinations);

  std::deque<Storage> storages;
  DenseMap<Value, Storage *> places, wanted;
  DenseMap<Operation *, Span> spans;
  int64_t clock = 0;
  int64_t numConstants = 0;
  unsigned numCopies = 0;
};

} // namespace

LogicalResult BufferPlanner::number(Block &block) {
  for (Operation &op : block) {
    // Odd times mark memory that an op has claimed for a result.
    int64_t begin = clock += 2;
    if (isa<WhileOp, IfOp, CaseOp>(op)) {
      for (Region &region : op.getRegions())
        if (failed(number(region.front())))
          return failure();
      clock += 2;
    } else if (!isa<FusionOp, ExternalCallOp, ReshapeOp, ConstantOp, YieldOp,
                    func::ReturnOp>(op)) {
      return op.emitOpError("must be in a fusion before buffers are planned");
    }
    spans[&op] = {begin, clock};
  }
  return success();
}

int64_t BufferPlanner::getLastUse(Value value, Block &block) {
  int64_t last = -1;
  for (Operation *user : value.getUsers())
    if (Operation *ancestor = block.findAncestorOpInBlock(*user))
      last = std::max(last, spans[ancestor].end);
  return last;
}

Storage *BufferPlanner::create(BufferKind kind, int64_t position,
                               Block *writer) {
  return &storages.emplace_back(Storage{kind, {.offset = position}, writer});
}

Storage *BufferPlanner::createTemporary(Value value, Operation *op) {
  Storage *storage = create(BufferKind::Arena, 0, op->getBlock());
  storage->slot = {getByteSize(value), spans[op].begin, spans[op].end};
  return storage;
}

void BufferPlanner::assign(Value value, Storage *storage, Operation *op) {
  places[value] = storage;
  if (storage->writer != op->getBlock())
    return;
  storage->busyUntil = std::max({storage->busyUntil, spans[op].end + 1,
                                 getLastUse(value, *op->getBlock())});
  storage->slot.last = std::max(storage->slot.last, storage->busyUntil);
}

Storage *BufferPlanner::getFreeDestination(Value value, Operation *op) {
  Storage *destination = wanted.lookup(value);
  return destination && destination->busyUntil < spans[op].begin ? destination
                                                                 : nullptr;
}

void BufferPlanner::insertCopy(OpOperand &operand, Storage *target,
                               StringRef reason) {
  Operation *user = operand.getOwner();
  Value source = operand.get();
  if (wantsRemarks(user))
    emitRemark(user->getLoc())
        << "copied: " << describeTensor(source) << ", as " << reason;
  OpBuilder builder(user);
  auto copy = FusionOp::create(builder, user->getLoc(),
                               TypeRange(source.getType()), ValueRange(source));
  Block *body = builder.createBlock(&copy.getBody(), {}, source.getType(),
                                    user->getLoc());
  YieldOp::create(builder, user->getLoc(), body->getArguments());
  int64_t now = spans[user].begin;
  spans[copy] = {now, now};
  places[copy.getResult(0)] = target;
  operand.set(copy.getResult(0));
  ++numCopies;
}

void BufferPlanner::findDestinations(Block &block,
                                     ArrayRef<Storage *> destinations) {
  auto want = [&](Value value, Storage *storage) {
    if (storage && value.getParentBlock() == &block)
      wanted.try_emplace(value, storage);
  };
  for (auto [value, destination] :
       llvm::zip(block.getTerminator()->getOperands(), destinations))
    want(value, destination);
  for (Operation &op : llvm::reverse(block)) {
    if (isa<ReshapeOp>(op))
      want(op.getOperand(0), wanted.lookup(op.getResult(0)));
    // A branch may pass on a value from outside it.
    if (isa<IfOp>(op))
      for (auto [result, value] : llvm::zip(
               op.getResults(), op.getRegion(1).front().back().getOperands()))
        want(value, wanted.lookup(result));
    for (auto [result, base] : llvm::zip(op.getResults(), getOverwritten(&op)))
      if (base)
        want(base->get(), wanted.lookup(result));
  }
}

void BufferPlanner::planFusion(FusionOp fusion) {
  OverwriteAnalysis analysis(fusion);
  int64_t now = spans[fusion].end;
  for (OpResult result : fusion.getResults()) {
    auto isAvailable = [&](Storage *storage) {
      if (storage->writer != fusion->getBlock() || storage->busyUntil > now)
        return false;
      return llvm::all_of(fusion->getOpOperands(), [&](OpOperand &input) {
        return places[input.get()] != storage ||
               analysis.canOverwrite(result.getResultNumber(),
                                     input.getOperandNumber());
      });
    };
    Storage *chosen = wanted.lookup(result);
    if (chosen && !isAvailable(chosen))
      chosen = nullptr;
    for (Value input : fusion.getInputs())
      if (!chosen && !places[input]->isDestination &&
          isAvailable(places[input]))
        chosen = places[input];
    assign(result, chosen ? chosen : createTemporary(result, fusion), fusion);
  }
}

void BufferPlanner::planUpdates(Operation *op, ArrayRef<OpOperand *> bases) {
  DenseMap<Storage *, unsigned> numReads;
  for (Value operand : op->getOperands())
    ++numReads[places[operand]];
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *captured) {
    ++numReads[places[captured->get()]];
  });
  for (auto [result, base] : llvm::zip(op->getResults(), bases)) {
    Storage *storage = base ? places[base->get()] : nullptr;
    // The copy runs first, so the last of several bases can keep the memory.
    if (!base || storage->writer != op->getBlock() ||
        storage->busyUntil > spans[op].end || numReads[storage]-- > 1) {
      bool isArgument = base && storage->kind == BufferKind::Argument;
      storage = getFreeDestination(result, op);
      if (!storage)
        storage = createTemporary(result, op);
      if (base)
        insertCopy(*base, storage,
                   isArgument ? "it is changed in place, but is an argument "
                                "that is not donated"
                              : "it is changed in place, but is still needed");
    }
    assign(result, storage, op);
  }
}

void BufferPlanner::planRegions(Operation *op) {
  bool isLoop = isa<WhileOp>(op);
  SmallVector<Storage *> destinations;
  SmallVector<Storage> saved;
  for (Value result : op->getResults()) {
    destinations.push_back(places[result]);
    saved.push_back(*places[result]);
  }
  for (Region &region : op->getRegions()) {
    Block &block = region.front();
    for (auto [argument, state] : llvm::zip(block.getArguments(), destinations))
      places[argument] = state;
    if (isLoop && region.getRegionNumber() == 0) {
      planBlock(block, {});
      continue;
    }
    for (Storage *destination : destinations) {
      destination->writer = &block;
      destination->isDestination = true;
      destination->busyUntil = -1;
    }
    SetVector<Value> incoming(llvm::from_range, block.getArguments());
    getUsedValuesDefinedAbove(region, region, incoming);
    for (Value value : incoming)
      if (Storage *storage = places[value]; storage->writer == &block)
        storage->busyUntil =
            std::max(storage->busyUntil, getLastUse(value, block));
    planBlock(block, destinations);
  }
  for (auto [destination, before] : llvm::zip(destinations, saved))
    *destination = before;
}

void BufferPlanner::planYield(Operation *yield,
                              ArrayRef<Storage *> destinations) {
  SmallVector<std::pair<OpOperand *, Storage *>> moves;
  DenseSet<Storage *> overwritten;
  for (auto [operand, destination] :
       llvm::zip(yield->getOpOperands(), destinations)) {
    if (places[operand.get()] != destination) {
      moves.emplace_back(&operand, destination);
      overwritten.insert(destination);
    }
  }
  // State that changes places must all be read before any is written.
  for (auto [operand, destination] : moves)
    if (overwritten.contains(places[operand->get()]))
      insertCopy(*operand, createTemporary(operand->get(), yield),
                 "values of the state change places");
  for (auto [operand, destination] : moves)
    insertCopy(*operand, destination,
               isa<func::ReturnOp>(yield)
                   ? "each result needs memory of its own"
                   : "it could not be computed where the state is kept");
}

void BufferPlanner::planBlock(Block &block, ArrayRef<Storage *> destinations) {
  findDestinations(block, destinations);
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    if (isa<ConstantOp>(op)) {
      places[op.getResult(0)] =
          create(BufferKind::Constant, numConstants++, nullptr);
    } else if (isa<ReshapeOp>(op)) {
      assign(op.getResult(0), places[op.getOperand(0)], &op);
    } else if (auto bases = getOverwritten(&op); !bases.empty()) {
      planUpdates(&op, bases);
    } else if (isa<ExternalCallOp>(op)) {
      planUpdates(&op, SmallVector<OpOperand *>(op.getNumResults()));
    } else if (auto fusion = dyn_cast<FusionOp>(op)) {
      planFusion(fusion);
    } else {
      // A branch takes over a destination whose contents die in it.
      for (Value result : op.getResults()) {
        Storage *storage = wanted.lookup(result);
        if (!storage || storage->busyUntil > spans[&op].end)
          storage = createTemporary(result, &op);
        assign(result, storage, &op);
      }
    }
    if (isa<WhileOp, IfOp, CaseOp>(op))
      planRegions(&op);
  }
  planYield(block.getTerminator(), destinations);
}

LogicalResult BufferPlanner::run(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("must have a body of one block");
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !tensor.hasStaticShape() ||
        !tensor.getElementType().isIntOrFloat())
      return function.emitOpError("expects static tensors, but has ") << type;
  }
  Block &body = function.front();
  if (failed(verifySignature(function)) || failed(number(body)))
    return failure();

  SmallVector<Storage *> results;
  for (unsigned result : llvm::seq(function.getNumResults())) {
    results.push_back(create(BufferKind::Result, result, &body));
    results.back()->isDestination = true;
  }
  // An aliased argument is to its result as the state of a loop to the next.
  for (auto [position, argument] : llvm::enumerate(body.getArguments())) {
    if (std::optional<unsigned> result = getAliasedResult(function, position)) {
      places[argument] = results[*result];
      results[*result]->busyUntil = getLastUse(argument, body);
    } else {
      places[argument] = create(BufferKind::Argument, position, nullptr);
    }
  }
  planBlock(body, results);

  SmallVector<ArenaSlot *> slots;
  for (Storage &storage : storages)
    if (storage.kind == BufferKind::Arena)
      slots.push_back(&storage.slot);
  Builder builder(function);
  function->setAttr(kArenaBytesAttrName,
                    builder.getI64IntegerAttr(layOutArena(slots)));
  for (Operation *op : llvm::make_first_range(spans)) {
    SmallVector<Attribute> buffers;
    for (Value result : op->getResults())
      buffers.push_back(BufferAttr::get(op->getContext(), places[result]->kind,
                                        places[result]->slot.offset));
    if (!buffers.empty())
      op->setAttr(kBuffersAttrName, builder.getArrayAttr(buffers));
  }
  return success();
}

namespace {
struct PlanBuffers : treadle::impl::PlanBuffersPassBase<PlanBuffers> {
  void runOnOperation() override {
    BufferPlanner planner;
    if (failed(planner.run(getOperation())))
      signalPassFailure();
    numCopies += planner.getNumCopies();
  }
};
} // namespace
