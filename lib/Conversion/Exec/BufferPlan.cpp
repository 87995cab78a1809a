//===- BufferPlan.cpp - Give each tensor a place in memory ----------------===//
//
// This is static buffer assignment, as in XLA, by destination passing and a
// linear scan. Every address is fixed at compile time.
//
// A block has destinations, where the values that it yields must end up: the
// function's results, a loop's state, or a branch's results. A backward walk
// tells each value which destination it would best be computed in. A forward
// walk then gives each result of an op the first of these that is possible:
//
//   1. its destination, if what that holds is dead by then;
//   2. the buffer of an input that dies at this op, if the kernel reads each
//      element just before it writes the same one (see OverwriteAnalysis);
//   3. a new temporary.
//
// An op that updates an operand in place, such as a loop or a scatter, takes
// that operand's buffer, and gets a copy first if the operand is still needed.
// A value that has missed its destination is copied there at the end of the
// block. Last, ArenaLayout packs the temporaries, so that those which are never
// live together share memory. For example, with each op a kernel:
//
//   %a = exp %x            a temporary, as %x belongs to the caller
//   %b = tanh %a           the buffer of %a, which dies here
//   %c = contract %b, %w   result 0, which the backward walk passed up from %d
//   %d = neg %c            result 0 again, in place
//   return %d
//
//===----------------------------------------------------------------------===//

#include "Conversion/Exec/BufferPlan.h"

#include "Conversion/Exec/RuntimeCalls.h"
#include "Dialect/Treadle/IR/Promises.h"
#include "Dialect/Treadle/IR/Remarks.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace treadle;

namespace {

/// When an op starts, and when it and all that it contains have ended.
struct Span {
  int64_t begin, end;
};

class BufferPlanner {
public:
  explicit BufferPlanner(BufferPlan &plan)
      : plan(plan), bufferOf(plan.bufferOf) {}

  LogicalResult run(func::FuncOp function);

private:
  LogicalResult number(Block &block);
  int64_t getLastUse(Value value, Block &block);
  PlannedBuffer *create(PlannedBuffer::Kind kind, unsigned number,
                        Block *writer);
  PlannedBuffer *createTemporary(Value value, Operation *op);
  void assign(Value value, PlannedBuffer *buffer, Operation *op);
  PlannedBuffer *getFreeDestination(Value value, Operation *op);
  void insertCopy(OpOperand &operand, PlannedBuffer *target, StringRef reason);

  void planBlock(Block &block, ArrayRef<PlannedBuffer *> destinations);
  void findDestinations(Block &block, ArrayRef<PlannedBuffer *> destinations);
  Value findDyingInput(OpResult result);
  void planFusion(FusionOp fusion);
  void planBranch(Operation *op);
  void planUpdates(Operation *op, ArrayRef<OpOperand *> bases);
  void planRegions(Operation *op);
  void planYield(Operation *yield, ArrayRef<PlannedBuffer *> destinations);

  BufferPlan &plan;
  DenseMap<Value, PlannedBuffer *> &bufferOf;
  /// The destination that each value would best be computed in.
  DenseMap<Value, PlannedBuffer *> wanted;
  DenseMap<Operation *, Span> spans;
  int64_t clock = 0;
};

} // namespace

/// The planner and the exec dialect know how each of these passes on values.
static bool isControlFlow(Operation &op) {
  return isa<WhileOp, IfOp, CaseOp>(op);
}

/// Gives each op its span, and refuses those that have no place in a program.
LogicalResult BufferPlanner::number(Block &block) {
  for (Operation &op : block) {
    // Ops have even times. The odd time after one keeps a buffer that it has
    // taken for one result from being taken for another.
    int64_t begin = clock += 2;
    if (isControlFlow(op)) {
      for (Region &region : op.getRegions())
        if (failed(number(region.front())))
          return failure();
      clock += 2;
    } else if (!hasContiguousChunks(&op)) {
      return op.emitOpError("must work along dimension 0 before buffers are "
                            "planned; run treadle-lower-collectives");
    } else if (!isRuntimeCall(&op) &&
               !isa<FusionOp, ReshapeOp, ConstantOp, YieldOp, func::ReturnOp>(
                   op)) {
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

PlannedBuffer *BufferPlanner::create(PlannedBuffer::Kind kind, unsigned number,
                                     Block *writer) {
  return &plan.buffers.emplace_back(
      PlannedBuffer{.kind = kind, .number = number, .writer = writer});
}

PlannedBuffer *BufferPlanner::createTemporary(Value value, Operation *op) {
  PlannedBuffer *buffer = create(PlannedBuffer::Temporary, 0, op->getBlock());
  buffer->slot = {getByteSize(value), spans[op].begin, spans[op].end};
  return buffer;
}

void BufferPlanner::assign(Value value, PlannedBuffer *buffer, Operation *op) {
  bufferOf[value] = buffer;
  if (buffer->writer != op->getBlock())
    return;
  buffer->busyUntil = std::max({buffer->busyUntil, spans[op].end + 1,
                                getLastUse(value, *op->getBlock())});
  buffer->slot.last = std::max(buffer->slot.last, buffer->busyUntil);
}

PlannedBuffer *BufferPlanner::getFreeDestination(Value value, Operation *op) {
  PlannedBuffer *destination = wanted.lookup(value);
  return destination && destination->busyUntil < spans[op].begin ? destination
                                                                 : nullptr;
}

void BufferPlanner::insertCopy(OpOperand &operand, PlannedBuffer *target,
                               StringRef reason) {
  Operation *user = operand.getOwner();
  Value source = operand.get();
  if (wantsRemarks(user))
    emitRemark(user->getLoc())
        << "copied: " << describeTensor(source) << ", as " << reason;
  OpBuilder builder(user);
  Location loc = user->getLoc();
  // A broken promise gives the reason, at the line that makes the new state.
  if (hasPromises(user))
    loc = builder.getFusedLoc(
        {isa<YieldOp>(user) && isa<OpResult>(source) ? source.getLoc() : loc,
         loc},
        builder.getStringAttr(reason));
  auto copy = FusionOp::create(builder, loc, TypeRange(source.getType()),
                               ValueRange(source));
  Block *body = builder.createBlock(&copy.getBody(), {}, source.getType(),
                                    user->getLoc());
  YieldOp::create(builder, user->getLoc(), body->getArguments());
  int64_t now = spans[user].begin;
  spans[copy] = {now, now};
  bufferOf[copy.getResult(0)] = target;
  operand.set(copy.getResult(0));
  ++plan.numCopies;
}

void BufferPlanner::findDestinations(Block &block,
                                     ArrayRef<PlannedBuffer *> destinations) {
  auto want = [&](Value value, PlannedBuffer *buffer) {
    if (buffer && value.getParentBlock() == &block)
      wanted.try_emplace(value, buffer);
  };
  for (auto [value, destination] :
       llvm::zip(block.getTerminator()->getOperands(), destinations))
    want(value, destination);
  for (Operation &op : llvm::reverse(block)) {
    for (OpResult result : op.getResults()) {
      PlannedBuffer *destination = wanted.lookup(result);
      Value source = destination ? getInPlaceSource(result) : Value();
      if (destination && !source)
        source = findDyingInput(result);
      if (source)
        want(source, destination);
    }
  }
}

/// For a result of a fusion, an input that it can overwrite, and that is
/// computed in the same block, has no destination yet, and is not needed
/// afterwards.
Value BufferPlanner::findDyingInput(OpResult result) {
  auto fusion = dyn_cast<FusionOp>(result.getOwner());
  if (!fusion)
    return {};
  auto diesHere = [&](Value input) {
    // The memory of a reshape could be read later under another name.
    for (; auto reshape = input.getDefiningOp<ReshapeOp>();
         input = reshape.getInput())
      if (!reshape.getInput().hasOneUse())
        return false;
    return isa<OpResult>(input) && input.getParentBlock() == fusion->getBlock();
  };
  std::optional<OverwriteAnalysis> analysis;
  for (auto [number, input] : llvm::enumerate(fusion.getInputs())) {
    if (wanted.contains(input) || getByteSize(input) != getByteSize(result) ||
        !diesHere(input) ||
        llvm::any_of(input.getUsers(), llvm::IsaPred<ReshapeOp>) ||
        getLastUse(input, *fusion->getBlock()) != spans[fusion].end)
      continue;
    if (!analysis)
      analysis.emplace(fusion);
    if (analysis->canOverwrite(result.getResultNumber(), number))
      return input;
  }
  return {};
}

void BufferPlanner::planFusion(FusionOp fusion) {
  OverwriteAnalysis analysis(fusion);
  int64_t now = spans[fusion].end;
  for (OpResult result : fusion.getResults()) {
    auto isAvailable = [&](PlannedBuffer *buffer) {
      if (buffer->writer != fusion->getBlock() || buffer->busyUntil > now)
        return false;
      return llvm::all_of(fusion->getOpOperands(), [&](OpOperand &input) {
        return bufferOf[input.get()] != buffer ||
               analysis.canOverwrite(result.getResultNumber(),
                                     input.getOperandNumber());
      });
    };
    PlannedBuffer *chosen = wanted.lookup(result);
    if (chosen && !isAvailable(chosen))
      chosen = nullptr;
    for (Value input : fusion.getInputs())
      if (!chosen && !bufferOf[input]->isDestination &&
          isAvailable(bufferOf[input]))
        chosen = bufferOf[input];
    assign(result, chosen ? chosen : createTemporary(result, fusion), fusion);
  }
}

void BufferPlanner::planUpdates(Operation *op, ArrayRef<OpOperand *> bases) {
  DenseMap<PlannedBuffer *, unsigned> numReads;
  for (Value operand : op->getOperands())
    ++numReads[bufferOf[operand]];
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *captured) {
    ++numReads[bufferOf[captured->get()]];
  });
  for (auto [result, base] : llvm::zip(op->getResults(), bases)) {
    PlannedBuffer *buffer = base ? bufferOf[base->get()] : nullptr;
    // Copies run before the op. So if it updates one tensor in several
    // operands, the last of them needs no copy.
    if (!base || buffer->writer != op->getBlock() ||
        buffer->busyUntil > spans[op].end || numReads[buffer]-- > 1) {
      bool isArgument = base && buffer->kind == PlannedBuffer::Argument;
      buffer = getFreeDestination(result, op);
      if (!buffer)
        buffer = createTemporary(result, op);
      if (base)
        insertCopy(*base, buffer,
                   isArgument ? "it is changed in place, but is an argument "
                                "that is not donated"
                              : "it is changed in place, but is still needed");
    }
    assign(result, buffer, op);
  }
}

/// A result of a branch may take a buffer whose contents are last used in it.
void BufferPlanner::planBranch(Operation *op) {
  auto isAvailable = [&](PlannedBuffer *buffer) {
    return buffer && buffer->writer == op->getBlock() &&
           buffer->busyUntil <= spans[op].end;
  };
  for (Value result : op->getResults()) {
    PlannedBuffer *buffer = wanted.lookup(result);
    if (!isAvailable(buffer))
      buffer = bufferOf.lookup(getInPlaceSource(result));
    assign(result, isAvailable(buffer) ? buffer : createTemporary(result, op),
           op);
  }
}

void BufferPlanner::planRegions(Operation *op) {
  bool isLoop = isa<WhileOp>(op);
  SmallVector<PlannedBuffer *> destinations;
  SmallVector<PlannedBuffer> saved;
  for (Value result : op->getResults()) {
    destinations.push_back(bufferOf[result]);
    saved.push_back(*bufferOf[result]);
  }
  for (Region &region : op->getRegions()) {
    Block &block = region.front();
    for (auto [argument, state] : llvm::zip(block.getArguments(), destinations))
      bufferOf[argument] = state;
    if (isLoop && region.getRegionNumber() == 0) {
      planBlock(block, {});
      continue;
    }
    for (PlannedBuffer *destination : destinations) {
      destination->writer = &block;
      destination->isDestination = true;
      destination->busyUntil = -1;
    }
    SetVector<Value> incoming(llvm::from_range, block.getArguments());
    getUsedValuesDefinedAbove(region, region, incoming);
    for (Value value : incoming)
      if (PlannedBuffer *buffer = bufferOf[value]; buffer->writer == &block)
        buffer->busyUntil =
            std::max(buffer->busyUntil, getLastUse(value, block));
    planBlock(block, destinations);
  }
  for (auto [destination, before] : llvm::zip(destinations, saved))
    *destination = before;
}

void BufferPlanner::planYield(Operation *yield,
                              ArrayRef<PlannedBuffer *> destinations) {
  SmallVector<std::pair<OpOperand *, PlannedBuffer *>> moves;
  DenseSet<PlannedBuffer *> overwritten;
  for (auto [operand, destination] :
       llvm::zip(yield->getOpOperands(), destinations)) {
    if (bufferOf[operand.get()] != destination) {
      moves.emplace_back(&operand, destination);
      overwritten.insert(destination);
    }
  }
  // If values of the state swap buffers, all are read before any is written.
  for (auto [operand, destination] : moves)
    if (overwritten.contains(bufferOf[operand->get()]))
      insertCopy(*operand, createTemporary(operand->get(), yield),
                 "values of the state change places");
  for (auto [operand, destination] : moves)
    insertCopy(*operand, destination,
               isa<func::ReturnOp>(yield)
                   ? "each result needs memory of its own"
                   : "it could not be computed where the state is kept");
}

void BufferPlanner::planBlock(Block &block,
                              ArrayRef<PlannedBuffer *> destinations) {
  findDestinations(block, destinations);
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    if (isa<ConstantOp>(op)) {
      bufferOf[op.getResult(0)] = create(PlannedBuffer::Constant, 0, nullptr);
    } else if (isa<ReshapeOp>(op)) {
      assign(op.getResult(0), bufferOf[op.getOperand(0)], &op);
    } else if (auto bases = getOverwritten(&op); !bases.empty()) {
      planUpdates(&op, bases);
    } else if (isRuntimeCall(&op)) {
      planUpdates(&op, SmallVector<OpOperand *>(op.getNumResults()));
    } else if (auto fusion = dyn_cast<FusionOp>(op)) {
      planFusion(fusion);
    } else {
      planBranch(&op);
    }
    if (isControlFlow(op))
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

  SmallVector<PlannedBuffer *> results;
  for (unsigned result : llvm::seq(function.getNumResults())) {
    results.push_back(create(PlannedBuffer::Result, result, &body));
    results.back()->isDestination = true;
  }
  // A donated argument starts in its result's buffer.
  for (auto [position, argument] : llvm::enumerate(body.getArguments())) {
    if (std::optional<unsigned> result = getAliasedResult(function, position)) {
      bufferOf[argument] = results[*result];
      results[*result]->busyUntil = getLastUse(argument, body);
    } else {
      bufferOf[argument] = create(PlannedBuffer::Argument, position, nullptr);
    }
  }
  planBlock(body, results);

  SmallVector<ArenaSlot *> slots;
  for (PlannedBuffer &buffer : plan.buffers)
    if (buffer.kind == PlannedBuffer::Temporary)
      slots.push_back(&buffer.slot);
  plan.arenaBytes = layOutArena(slots);
  return success();
}

LogicalResult treadle::planBuffers(func::FuncOp function, BufferPlan &plan) {
  return BufferPlanner(plan).run(function);
}
