//===- TensorBuilder.cpp - The array functions, on plain values -----------===//

#include "Dialect/Treadle/IR/TensorBuilder.h"

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Views.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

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
  return full(*this, tensor.getShape(), tensor.getElementType(),
              Number::wrapping(value));
}

Value TensorBuilder::broadcast(Value input, IntegersRef shape,
                               IntegersRef dimensions) {
  return broadcastAlong({*this, input}, shape, dimensions);
}

Value TensorBuilder::reshape(Value input, IntegersRef shape) {
  return treadle::reshape({*this, input}, shape);
}

Value TensorBuilder::transpose(Value input, IntegersRef permutation) {
  return treadle::transpose({*this, input}, permutation);
}

Value TensorBuilder::storeTransposed(Value input, IntegersRef permutation) {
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
  return sliceAxis({*this, input}, dimension, start, limit);
}

Value TensorBuilder::convert(Value input, Type element) {
  return treadle::convert({*this, input}, element);
}

Value TensorBuilder::bitcast(Value input, Type element) {
  return treadle::bitcast({*this, input}, element);
}

Value TensorBuilder::scalar(TypedAttr value, Type type) {
  RankedTensorType wanted = getRankZeroType(type);
  return make<ConstantOp>(
      DenseElementsAttr::get(wanted.clone(value.getType()), value)
          .bitcast(wanted.getElementType()));
}

bool TensorBuilder::canMap(Operation &op) {
  return isa<ElementwiseOpInterface, ComplexOp, RealOp, ImagOp, ConstantOp>(
             op) &&
         getShape(op.getResult(0)).empty();
}

Values TensorBuilder::map(Block &scalars, ValueRange operands) {
  ArrayRef<int64_t> shape = getShape(operands.front());
  IRMapping whole;
  whole.map(scalars.getArguments(), operands);
  auto spread = [&](Value scalar) {
    return shape.empty() ? scalar : broadcast(scalar, shape);
  };
  auto lift = [&](Value scalar) {
    if (!whole.contains(scalar))
      whole.map(scalar, spread(scalar));
    return whole.lookup(scalar);
  };
  for (Operation &op : scalars.without_terminator()) {
    llvm::for_each(op.getOperands(), lift);
    Value result = getBuilder().clone(op, whole)->getResult(0);
    if (isa<ConstantOp>(op))
      whole.map(op.getResult(0), spread(result));
    else
      result.setType(getTypeLike(result, shape));
  }
  return llvm::map_to_vector(scalars.back().getOperands(), lift);
}

Value TensorBuilder::sumAlong(Value input, IntegersRef dimensions) {
  return buildReduce({*this, input}, dimensions, Combiner::Add);
}

} // namespace treadle
