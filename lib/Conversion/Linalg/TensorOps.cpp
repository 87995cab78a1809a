//===- TensorOps.cpp - Ops that the tensor dialect has too ----------------===//

#include "Conversion/Linalg/Lowerings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace treadle {

/// Constants stay out of the operands, so that types are inferred as static.
template <typename Range>
static SmallVector<OpFoldResult> getMixed(ScalarBuilder &b, const Range &list) {
  SmallVector<OpFoldResult> mixed;
  for (const Index &index : list)
    if (index.isConstant())
      mixed.push_back(b.getOpBuilder().getIndexAttr(index.getConstantTerm()));
    else
      mixed.push_back(b.getValue(index));
  return mixed;
}

static Indices readStarts(ScalarBuilder &b, ValueRange starts, Value whole,
                          Value part) {
  Indices index;
  for (auto [start, outer, inner] :
       llvm::zip_equal(starts, getShape(whole), getShape(part)))
    index.push_back(b.readIndex(start, {}, 0, outer - inner));
  return index;
}

Value extractBox(ScalarBuilder &b, Value tensor, ArrayRef<Index> start,
                 ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  if (shape == getShape(tensor))
    return tensor;
  SmallVector<int64_t> steps(strides);
  steps.resize(shape.size(), 1);
  return b.make<tensor::ExtractSliceOp>(tensor, getMixed(b, start),
                                        getMixed(b, shape), getMixed(b, steps));
}

Lowered lowerToLinalg(ScalarBuilder &b, ConstantOp op) {
  return {b.make<arith::ConstantOp>(
      op.getValue().bitcast(getScalarType(op.getType())))};
}

Lowered lowerToLinalg(ScalarBuilder &b, SliceOp op) {
  return {extractBox(b, op.getInput(),
                     llvm::to_vector_of<Index>(op.getStarts()), getShape(op),
                     op.getStrides())};
}

Lowered lowerToLinalg(ScalarBuilder &b, DynamicSliceOp op) {
  return {extractBox(b, op.getInput(),
                     readStarts(b, op.getStarts(), op.getInput(), op),
                     getShape(op))};
}

Lowered lowerToLinalg(ScalarBuilder &b, DynamicUpdateSliceOp op) {
  Value update = op.getUpdate();
  if (getNumElements(update) == 0)
    return {op.getInput()};
  if (getShape(update) == getShape(op))
    return {update};
  Indices start = readStarts(b, op.getStarts(), op, update);
  return {b.make<tensor::InsertSliceOp>(
      update, op.getInput(), getMixed(b, start), getMixed(b, getShape(update)),
      getMixed(b, Indices(start.size(), 1)))};
}

Lowered lowerToLinalg(ScalarBuilder &b, ConcatenateOp op) {
  Lowered pieces = llvm::filter_to_vector(
      op.getInputs(), [](Value piece) { return getNumElements(piece) != 0; });
  return {b.make<tensor::ConcatOp>(op.getType(), op.getDimension(), pieces)};
}

Lowered lowerToLinalg(ScalarBuilder &b, PadOp op) {
  auto isNegative = [](int64_t edge) { return edge < 0; };
  if (llvm::any_of(op.getLow(), isNegative) ||
      llvm::any_of(op.getHigh(), isNegative) ||
      llvm::sum_of(op.getInterior()) != 0 || getShape(op).empty() ||
      getNumElements(op.getInput()) == 0)
    return lowerToGeneric(b, op);
  return {b.make<tensor::PadOp>(
      op.getType(), op.getInput(), getMixed(b, op.getLow()),
      getMixed(b, op.getHigh()), b.read(op.getValue(), {}))};
}

/// One of the two shapes has rank 1.
static Value regroup(ScalarBuilder &b, Value input, RankedTensorType type) {
  auto from = cast<RankedTensorType>(input.getType());
  if (from.getShape() == type.getShape())
    return input;
  SmallVector<ReassociationIndices> groups;
  if (from.getRank() != 0 && type.getRank() != 0)
    groups.push_back(llvm::to_vector<2>(
        llvm::seq(std::max(from.getRank(), type.getRank()))));
  if (from.getRank() > type.getRank())
    return b.make<tensor::CollapseShapeOp>(type, input, groups);
  return b.make<tensor::ExpandShapeOp>(type, input, groups);
}

/// Collapses to a vector, and then expands. Upstream's canonicalisation merges
/// the two steps where one would do.
Lowered lowerToLinalg(ScalarBuilder &b, ReshapeOp op) {
  Value flat =
      regroup(b, op.getInput(), op.getType().clone({getNumElements(op)}));
  return {regroup(b, flat, op.getType())};
}

} // namespace treadle
