//===- FusionEmitter.cpp - The inputs and results of a kernel -------------===//

#include "Codegen/FusionEmitter.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

void FusionEmitter::enter(FusionOp fusion, ArrayRef<Buffer> buffers) {
  for (Value input : fusion.getBody().getArguments())
    setBuffer(input, buffers.consume_front());
  outputs = fusion.getBody().front().getTerminator()->getOperands();
  results.assign(buffers);
}

Value FusionEmitter::readAligned(Value tensor, ArrayRef<Index> index,
                                 ArrayRef<int64_t> shape) {
  if (getShape(tensor) == shape)
    return read(tensor, index);
  return read(tensor, delinearize(linearize(index, shape), getShape(tensor)));
}

void FusionEmitter::storeOutputs(ArrayRef<Index> index,
                                 ArrayRef<int64_t> shape) {
  SmallVector<std::pair<Buffer, Value>> stores;
  for (auto [output, buffer] : llvm::zip(outputs, results))
    if (getNumElements(output) == llvm::product_of(shape))
      stores.emplace_back(buffer, readAligned(output, index, shape));
  for (const auto &[buffer, element] : stores)
    buffer.store(*this, linearize(index, shape), element);
}

Elements FusionEmitter::combine(Region &body, ValueRange lhs, ValueRange rhs) {
  Elements arguments(lhs);
  llvm::append_range(arguments, rhs);
  return apply(body, arguments);
}

Elements FusionEmitter::readScalars(ValueRange tensors) {
  return llvm::map_to_vector(tensors,
                             [&](Value tensor) { return read(tensor, {}); });
}

Elements FusionEmitter::selectEach(Value condition, ValueRange ifTrue,
                                   ValueRange ifFalse) {
  Elements chosen;
  for (auto [lhs, rhs] : llvm::zip_equal(ifTrue, ifFalse))
    chosen.push_back(select(condition, lhs, rhs));
  return chosen;
}

Elements FusionEmitter::loadEach(ArrayRef<Buffer> buffers,
                                 const Index &position) {
  return llvm::map_to_vector(buffers, [&](const Buffer &buffer) {
    return buffer.load(*this, position);
  });
}

void FusionEmitter::storeEach(ArrayRef<Buffer> buffers, const Index &position,
                              ValueRange elements) {
  for (auto [buffer, element] : llvm::zip_equal(buffers, elements))
    buffer.store(*this, position, element);
}

SmallVector<Value> codegen::getTensors(FusionOp fusion) {
  SmallVector<Value> tensors(fusion.getInputs());
  llvm::append_range(tensors, fusion.getResults());
  return tensors;
}

Buffer codegen::describeBuffer(Value pointer, Value tensor) {
  return {pointer, getScalarType(tensor.getType()), getNumElements(tensor)};
}

/// Every op but the anchor op must be able to build its elements one by one.
static LogicalResult checkBody(FusionOp fusion, Operation *anchor) {
  WalkResult walked = fusion.getBody().walk([&](Operation *op) {
    if (op == anchor || isa<YieldOp>(op))
      return WalkResult::advance();
    auto indexed = dyn_cast<IndexingOpInterface>(op);
    LoopKind kind = indexed ? indexed.getIndexing().kind : LoopKind::Sequence;
    if (kind == LoopKind::Loop || kind == LoopKind::Reduction)
      return WalkResult::advance();
    op->emitOpError("is not supported inside '")
        << op->getParentOp()->getName() << "'";
    return WalkResult::interrupt();
  });
  return failure(walked.wasInterrupted());
}

/// The anchor op's loop nest must visit every element of each output, in order
/// to store it.
static LogicalResult checkOutputs(FusionOp fusion, IndexingOpInterface anchor) {
  ValueRange outputs = fusion.getBody().front().getTerminator()->getOperands();
  LoopKind kind = anchor ? anchor.getIndexing().kind : LoopKind::Loop;
  if (kind == LoopKind::Update || kind == LoopKind::Sequence) {
    if (llvm::equal(outputs, anchor->getResults()))
      return success();
    return fusion.emitOpError("must yield just the results of '")
           << anchor->getName() << "'";
  }
  int64_t size =
      getNumElements(anchor ? anchor->getResult(0) : outputs.front());
  for (Value output : outputs)
    if (getNumElements(output) != size &&
        (kind != LoopKind::Reduction ||
         getNumElements(output) != getNumElements(anchor->getOperand(0))))
      return fusion.emitOpError("expects results of ")
             << size << " elements, but has " << output.getType();
  return success();
}

LogicalResult codegen::checkFusion(FusionOp fusion) {
  if (fusion.getTiles())
    return success(
        llvm::all_of(fusion.getBody().getOps<FusionOp>(), [](FusionOp inner) {
          return succeeded(checkFusion(inner));
        }));
  IndexingOpInterface anchor = getAnchorOp(fusion);
  return success(succeeded(checkBody(fusion, anchor)) &&
                 succeeded(checkOutputs(fusion, anchor)));
}

std::string codegen::getKernelName(FusionOp fusion, size_t number) {
  Operation *anchor = getAnchorOp(fusion);
  StringRef kind = fusion.getTiles() ? "tiles"
                   : anchor          ? anchor->getName().stripDialect()
                                     : "loop";
  return (kind + "_" + Twine(number)).str();
}
