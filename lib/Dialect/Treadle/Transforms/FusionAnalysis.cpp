//===- FusionAnalysis.cpp - What the kernel of a fusion does --------------===//

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace treadle;

IndexingOpInterface treadle::getAnchorOp(FusionOp fusion) {
  for (auto op : fusion.getBody().getOps<IndexingOpInterface>())
    if (LoopKind kind = op.getIndexing().kind;
        kind != LoopKind::Loop && kind != LoopKind::Stored)
      return op;
  return {};
}

/// The op, if it needs the loops of an update.
static DestinationStyleOpInterface matchUpdate(Operation *op) {
  auto update = dyn_cast_if_present<DestinationStyleOpInterface>(op);
  auto indexed = update ? dyn_cast<IndexingOpInterface>(op) : nullptr;
  return indexed && indexed.getIndexing().kind == LoopKind::Update ? update
                                                                   : nullptr;
}

bool treadle::isUpdatedInPlace(OpOperand &operand) {
  DestinationStyleOpInterface update = matchUpdate(operand.getOwner());
  return update && update.isDpsInit(&operand);
}

static OpOperand *getUpdatedInput(FusionOp fusion, unsigned result) {
  Value yielded = fusion.getBody().front().getTerminator()->getOperand(result);
  DestinationStyleOpInterface update = matchUpdate(yielded.getDefiningOp());
  if (!update)
    return nullptr;
  auto base = dyn_cast<BlockArgument>(
      update.getTiedOpOperand(cast<OpResult>(yielded))->get());
  return base ? &fusion->getOpOperand(base.getArgNumber()) : nullptr;
}

SmallVector<OpOperand *> treadle::getOverwritten(Operation *op) {
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
    return llvm::to_vector(llvm::make_pointer_range(loop.getInitsMutable()));
  SmallVector<OpOperand *> bases;
  if (isa<AllReduceOp>(op))
    bases.push_back(&op->getOpOperand(0));
  if (auto call = dyn_cast<ExternalCallOp>(op))
    for (int64_t operand : call.getAliases())
      bases.push_back(operand < 0 ? nullptr : &op->getOpOperand(operand));
  if (auto fusion = dyn_cast<FusionOp>(op))
    for (unsigned result : llvm::seq(op->getNumResults()))
      if (OpOperand *base = getUpdatedInput(fusion, result))
        bases.push_back(base);
  return bases;
}

Value treadle::getInPlaceSource(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return {};
  Operation *op = result.getOwner();
  unsigned number = result.getResultNumber();
  if (isa<BarrierOp, ViewLikeOpInterface>(op))
    return op->getOperand(number);
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
    return loop.getInits()[number];
  if (!isBranch(op)) {
    SmallVector<OpOperand *> bases = getOverwritten(op);
    return number < bases.size() && bases[number] ? bases[number]->get()
                                                  : Value();
  }
  for (Region &region : op->getRegions()) {
    Value source = region.front().getTerminator()->getOperand(number);
    while (source && source.getParentRegion() == &region)
      source = getInPlaceSource(source);
    if (source)
      return source;
  }
  return {};
}

Value treadle::getMemoryOwner(Value value) {
  while (isa_and_present<BarrierOp, ViewLikeOpInterface>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(
        cast<OpResult>(value).getResultNumber());
  return value;
}

int64_t treadle::getByteSize(Value tensor) {
  return countBytes(tensor.getType());
}

std::string treadle::describeTensor(Type tensor) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << getElementTypeOrSelf(tensor) << '[';
  llvm::interleave(cast<ShapedType>(tensor).getShape(), os, ",");
  os << ']';
  return text;
}

bool treadle::isWindows(Value value) {
  auto onlyRearranges = [](IndexingOpInterface op) {
    return op && op->getNumOperands() == 1 && op.getIndexing().cost == 0 &&
           op.getIndexing().accesses.front() <= Access::Permuted;
  };
  while (onlyRearranges(value.getDefiningOp<IndexingOpInterface>()))
    value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp<WindowsOp>() != nullptr;
}

int64_t treadle::getReducedRowLength(ReduceOp op) {
  int64_t length = 1;
  for (auto [dim, size] : llvm::enumerate(getShape(op.getInputs().front()))) {
    if (llvm::is_contained(op.getDimensions(), dim))
      length *= size;
    else if (size != 1 && length != 1)
      return 0;
  }
  return length;
}

OverwriteAnalysis::OverwriteAnalysis(FusionOp fusion) : fusion(fusion) {
  auto readAt = [&](Value value, Frame frame) {
    auto [entry, isNew] = frames.try_emplace(value, frame);
    if (!isNew && entry->second != frame)
      entry->second = Frame::Other;
  };

  IndexingOpInterface anchor = getAnchorOp(fusion);
  LoopKind kind = anchor ? anchor.getIndexing().kind : LoopKind::Loop;
  if (kind == LoopKind::Update || kind == LoopKind::Sequence)
    return;
  Block &body = fusion.getBody().front();
  for (Value output : body.getTerminator()->getOperands()) {
    bool isInput =
        kind == LoopKind::Reduction &&
        getNumElements(output) != getNumElements(anchor->getResult(0));
    readAt(output, isInput ? Frame::ReductionInput : Frame::Result);
  }

  for (Operation &op : llvm::reverse(body.without_terminator())) {
    auto indexed = dyn_cast<IndexingOpInterface>(op);
    if (!indexed) {
      frames.clear();
      return;
    }
    Frame own = op.getNumResults() == 1
                    ? frames.lookup_or(op.getResult(0), Frame::Other)
                    : Frame::Other;
    for (auto [operand, access] :
         llvm::zip(op.getOperands(), indexed.getIndexing().accesses)) {
      if (access == Access::Aligned)
        readAt(operand, own);
      else if (indexed == anchor && access == Access::Permuted)
        readAt(operand, Frame::ReductionInput);
      else
        readAt(operand, Frame::Other);
    }
    visitUsedValuesDefinedAbove(op.getRegions(), [&](OpOperand *captured) {
      readAt(captured->get(), Frame::Other);
    });
  }
}

bool OverwriteAnalysis::readsInOrder(unsigned input) const {
  Operation *anchor = getAnchorOp(fusion);
  auto reduce = dyn_cast_or_null<ReduceOp>(anchor);
  return (!anchor || (reduce && getReducedRowLength(reduce) != 0)) &&
         frames.lookup_or(fusion->getRegion(0).getArgument(input),
                          Frame::Other) != Frame::Other;
}

/// Other threads may already have overwritten their tiles, so no inner fusion
/// may read the input outside its own tile.
bool OverwriteAnalysis::canOverwriteInTiles(unsigned result,
                                            unsigned input) const {
  Block &body = fusion->getRegion(0).front();
  auto output = cast<OpResult>(body.getTerminator()->getOperand(result));
  BlockArgument argument = body.getArgument(input);
  return llvm::is_contained(argument.getUsers(), output.getOwner()) &&
         llvm::all_of(argument.getUses(), [&](OpOperand &use) {
           OverwriteAnalysis inner(cast<FusionOp>(use.getOwner()));
           return inner.readsInOrder(use.getOperandNumber()) &&
                  (use.getOwner() == output.getOwner()
                       ? inner.canOverwrite(output.getResultNumber(),
                                            use.getOperandNumber())
                       : use.getOwner()->isBeforeInBlock(output.getOwner()));
         });
}

bool OverwriteAnalysis::canOverwrite(unsigned result, unsigned input) const {
  if (FusionOp(fusion).getTiles())
    return canOverwriteInTiles(result, input);
  Block &body = fusion->getRegion(0).front();
  Value output = body.getTerminator()->getOperand(result);
  Value argument = body.getArgument(input);
  if (getNumElements(output) != getNumElements(argument) ||
      getByteSize(output) != getByteSize(argument))
    return false;
  Frame frame = frames.lookup_or(output, Frame::Other);
  return frame != Frame::Other &&
         frame == frames.lookup_or(argument, Frame::Other);
}
