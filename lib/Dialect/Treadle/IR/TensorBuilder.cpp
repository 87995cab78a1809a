//===- TensorBuilder.cpp - Short ways to build common ops -----------------===//

#include "Dialect/Treadle/IR/TensorBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle {

RankedTensorType getTypeLike(Value tensor, ArrayRef<int64_t> shape) {
  return RankedTensorType::get(shape, getElementTypeOrSelf(tensor));
}

RankedTensorType getTypeLike(Value tensor, Type element) {
  return RankedTensorType::get(getShape(tensor), element);
}

Value TensorBuilder::zeros(Type type) {
  SmallVector<char> bytes(getElementBytes(type), 0);
  return make<ConstantOp>(
      DenseElementsAttr::getFromRawBuffer(getRankZeroType(type), bytes)
          .resizeSplat(cast<ShapedType>(type)));
}

Value TensorBuilder::integers(Type type, int64_t value) {
  auto tensor = cast<ShapedType>(type);
  return make<ConstantOp>(DenseElementsAttr::get(
      tensor, APInt(64, value).trunc(tensor.getElementTypeBitWidth())));
}

Value TensorBuilder::broadcast(Value input, List shape, List dimensions) {
  if (getShape(input).empty() && shape.empty())
    return input;
  return make<BroadcastOp>(getTypeLike(input, shape), input, dimensions);
}

Value TensorBuilder::reshape(Value input, List shape) {
  if (getShape(input) == shape)
    return input;
  return make<ReshapeOp>(getTypeLike(input, shape), input);
}

Value TensorBuilder::transpose(Value input, List permutation) {
  if (llvm::is_sorted(permutation))
    return input;
  return make<TransposeOp>(input, permutation);
}

Value TensorBuilder::storeTransposed(Value input, List permutation) {
  Type type =
      getTypeLike(input, applyPermutation(getShape(input), permutation));
  auto copy = make<FusionOp>(TypeRange(type), ValueRange(input));
  fill(copy.getBody(), input.getType(), [&](ValueRange inputs) {
    return Values{transpose(inputs.front(), permutation)};
  });
  return copy.getResult(0);
}

Value TensorBuilder::slice(Value input, int64_t dimension, int64_t start,
                           int64_t limit) {
  SmallVector<int64_t> limits(getShape(input));
  SmallVector<int64_t> starts(limits.size(), 0), strides(limits.size(), 1);
  starts[dimension] = start;
  limits[dimension] = limit;
  return make<SliceOp>(input, starts, limits, strides);
}

Value TensorBuilder::convert(Value input, Type element) {
  if (getElementTypeOrSelf(input) == element)
    return input;
  return make<ConvertOp>(getTypeLike(input, element), input);
}

Value TensorBuilder::bitcast(Value input, Type element) {
  if (getElementTypeOrSelf(input) == element)
    return input;
  return make<BitcastOp>(getTypeLike(input, element), input);
}

Value TensorBuilder::sumAlong(Value input, List dimensions) {
  Type scalar = getRankZeroType(input.getType());
  auto op = make<ReduceOp>(input, zeros(scalar), dimensions);
  fill(op.getBody(), {scalar, scalar}, [&](ValueRange pair) -> Values {
    return {make<AddOp>(pair[0], pair[1])};
  });
  return op.getResult(0);
}

void TensorBuilder::fill(Region &region, TypeRange arguments,
                         function_ref<Values(ValueRange)> build) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(
      &region, {}, arguments, SmallVector<Location>(arguments.size(), loc));
  make<YieldOp>(build(block->getArguments()));
}

} // namespace treadle
