//===- FusionAnalysis.cpp - What the kernel of a fusion does --------------===//

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/IR/Signature.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace treadle;

IndexingOpInterface treadle::getMainOp(FusionOp fusion) {
  for (auto op : fusion.getBody().getOps<IndexingOpInterface>())
    if (op.getIndexing().kind != LoopKind::Loop)
      return op;
  return {};
}

static OpOperand *getUpdatedInput(FusionOp fusion, unsigned result) {
  auto yielded = dyn_cast<OpResult>(
      fusion.getBody().front().getTerminator()->getOperand(result));
  if (!yielded)
    return nullptr;
  auto op = dyn_cast<IndexingOpInterface>(yielded.getOwner());
  if (!op || op.getIndexing().kind != LoopKind::Update)
    return nullptr;
  auto base =
      dyn_cast<BlockArgument>(op->getOperand(yielded.getResultNumber()));
  return base ? &fusion->getOpOperand(base.getArgNumber()) : nullptr;
}

SmallVector<OpOperand *> treadle::getOverwritten(Operation *op) {
  if (isa<WhileOp>(op))
    return llvm::to_vector(llvm::make_pointer_range(op->getOpOperands()));
  SmallVector<OpOperand *> bases;
  if (auto call = dyn_cast<ExternalCallOp>(op))
    for (int64_t operand : call.getAliases())
      bases.push_back(operand < 0 ? nullptr : &op->getOpOperand(operand));
  if (auto fusion = dyn_cast<FusionOp>(op))
    for (unsigned result : llvm::seq(op->getNumResults()))
      if (OpOperand *base = getUpdatedInput(fusion, result))
        bases.push_back(base);
  return bases;
}

Value treadle::getMemoryOwner(Value value) {
  while (isa_and_present<BarrierOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(
        cast<OpResult>(value).getResultNumber());
  return value;
}

int64_t treadle::getByteSize(Value tensor) {
  return countBytes(tensor.getType());
}

std::string treadle::describeTensor(Value tensor) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << getElementTypeOrSelf(tensor) << '[';
  llvm::interleave(getShape(tensor), os, ",");
  os << ']';
  return text;
}

bool treadle::isWindows(Value value) {
  while (
      isa_and_nonnull<ReverseOp, ReshapeOp, TransposeOp>(value.getDefiningOp()))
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

  IndexingOpInterface main = getMainOp(fusion);
  LoopKind kind = main ? main.getIndexing().kind : LoopKind::Loop;
  if (kind == LoopKind::Update || kind == LoopKind::Sequence)
    return;
  Block &body = fusion.getBody().front();
  for (Value output : body.getTerminator()->getOperands()) {
    bool isInput = kind == LoopKind::Reduction &&
                   getNumElements(output) != getNumElements(main->getResult(0));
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
      else if (indexed == main && access == Access::Permuted)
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
  Operation *main = getMainOp(fusion);
  auto reduce = dyn_cast_or_null<ReduceOp>(main);
  return (!main || (reduce && getReducedRowLength(reduce) != 0)) &&
         frames.lookup_or(fusion->getRegion(0).getArgument(input),
                          Frame::Other) != Frame::Other;
}

/// Other tiles may be at any stage, so no stage may read outside its own tile.
bool OverwriteAnalysis::canOverwriteInTiles(unsigned result,
                                            unsigned input) const {
  Block &body = fusion->getRegion(0).front();
  auto output = cast<OpResult>(body.getTerminator()->getOperand(result));
  BlockArgument argument = body.getArgument(input);
  return llvm::is_contained(argument.getUsers(), output.getOwner()) &&
         llvm::all_of(argument.getUses(), [&](OpOperand &use) {
           OverwriteAnalysis stage(cast<FusionOp>(use.getOwner()));
           return stage.readsInOrder(use.getOperandNumber()) &&
                  (use.getOwner() == output.getOwner()
                       ? stage.canOverwrite(output.getResultNumber(),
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
