//===- ShardArithmetic.cpp - Positions, masks and identities --------------===//

#include "Dialect/Treadle/IR/ShardArithmetic.h"

#include "Dialect/Treadle/Arrays/Elementwise.h"

using namespace mlir;

namespace treadle {

Array toPosition(Array integers) {
  if (integers.element().isUnsignedInteger(64))
    integers = min(integers, INT64_MAX);
  return convert(integers, integers.builder().getBuilder().getI64Type());
}

Value ShardArithmetic::position(int64_t value, IntegersRef shape) {
  return integers(RankedTensorType::get(shape, builder.getI64Type()), value);
}

Value ShardArithmetic::clamp(Value positions, int64_t min, int64_t max) {
  return treadle::min(treadle::max(Array(*this, positions), min), max);
}

Value ShardArithmetic::affine(Value x, int64_t factor, int64_t term) {
  if (factor != 1)
    x = make<MulOp>(x, position(factor, getShape(x)));
  return term == 0 ? x : make<AddOp>(x, position(term, getShape(x)));
}

Value ShardArithmetic::minus(Value positions, Value offset) {
  return make<SubOp>(positions, broadcast(offset, getShape(positions)));
}

Value ShardArithmetic::isWithin(Value positions, int64_t begin, int64_t end) {
  Array x(*this, positions), isAbove = x >= begin;
  return isAbove & (x < end);
}

Value ShardArithmetic::identity(Combiner combiner, Type tensorOrElement) {
  RankedTensorType type = getRankZeroType(tensorOrElement);
  Type element = type.getElementType();
  // These are only ever summed, and not all of them have a negative zero.
  if (isSmall(element))
    return zeros(type);
  if (isComplex(element)) {
    Value part = identity(combiner, getPartType(element));
    return make<ComplexOp>(type, part, part);
  }
  Attribute scalar = getIdentity(combiner, element);
  return make<ConstantOp>(
      DenseElementsAttr::get(getRankZeroType(getScalarType(element)), scalar)
          .bitcast(element));
}

Value ShardArithmetic::choose(Value condition, IntegersRef dimensions,
                              Value onTrue, Value onFalse) {
  IntegersRef shape = getShape(getShape(onTrue).empty() ? onFalse : onTrue);
  for (Value *choice : {&onTrue, &onFalse})
    if (getShape(*choice).empty())
      *choice = broadcast(*choice, shape);
  return make<SelectOp>(broadcast(condition, shape, dimensions), onTrue,
                        onFalse);
}

Value ShardArithmetic::mask(Value input, int64_t dimension, Value offset,
                            int64_t begin, int64_t end, Value otherwise) {
  int64_t size = getShape(input)[dimension];
  Value indices = iota(*this, size, 0, builder.getI64Type());
  indices = make<AddOp>(indices, broadcast(offset, size));
  return choose(isWithin(indices, begin, end), dimension, input, otherwise);
}

Value ShardArithmetic::pad(Value input, int64_t dimension, int64_t low,
                           int64_t high, Value value, int64_t interior) {
  if (low == 0 && high == 0 && interior == 0)
    return input;
  auto along = [&](int64_t entry) {
    SmallVector<int64_t> entries(getShape(input).size(), 0);
    entries[dimension] = entry;
    return entries;
  };
  if (!value)
    value = zeros(getRankZeroType(input.getType()));
  return make<PadOp>(input, value, along(low), along(high), along(interior));
}

Value ShardArithmetic::resize(Value input, int64_t dimension, int64_t size) {
  int64_t growth = size - getShape(input)[dimension];
  return growth < 0 ? slice(input, dimension, 0, size)
                    : pad(input, dimension, 0, growth);
}

Value ShardArithmetic::sliceAt(Value input, int64_t dimension, Value start,
                               int64_t size) {
  SmallVector<int64_t> shape(getShape(input));
  shape[dimension] = size;
  Values starts(shape.size(), shape.size() > 1 ? position(0) : Value());
  starts[dimension] = start;
  return make<DynamicSliceOp>(getTypeLike(input, shape), input, starts);
}

} // namespace treadle
