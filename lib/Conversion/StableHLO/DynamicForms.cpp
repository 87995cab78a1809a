//===- DynamicForms.cpp - Ops whose attributes are operands ---------------===//
//
// A dynamic op whose only extra operand is its result's shape is not here. It
// is converted as its static form, once its result type has been refined.
//
//===----------------------------------------------------------------------===//

#include "Conversion/StableHLO/Conversions.h"

using namespace mlir;

namespace treadle::stablehlo {

static void setList(Converter &c, StringRef name, ArrayRef<int64_t> entries) {
  c.source->setAttr(name, c.getBuilder().getDenseI64ArrayAttr(entries));
}

/// Turns operands into the attributes of the static form, and converts that.
static Values convertAs(Converter &c, Conversion *convert,
                        ArrayRef<StringRef> attributes) {
  size_t first = c.operands.size() - attributes.size();
  for (auto [i, name] : llvm::enumerate(attributes))
    setList(c, name, c.evaluate(first + i));
  c.operands.truncate(first);
  refineResultTypes(c);
  return c.hasFailed() ? Values() : convert(c);
}

bool hasResultShape(Converter &c) {
  Value operand = c.operands.back();
  ArrayRef<int64_t> shape = c.type().getShape();
  if (getShape(operand) != ArrayRef(c.type().getRank()) ||
      !isa<IntegerType>(getElementTypeOrSelf(operand)))
    c.fail("expected a size for each of " + Twine(shape.size()) +
           " dimensions, but got " + toString(operand.getType()));
  else if (std::optional<Integers> sizes = c.tryEvaluate(operand);
           sizes && ArrayRef(*sizes) != shape)
    c.fail("expected a result of shape " + toString(*sizes) + ", but got " +
           toString(shape));
  return !c.hasFailed();
}

Values dynamicConv(Converter &c) {
  return convertAs(c, convolution, {"padding"});
}

Values dynamicGather(Converter &c) {
  return convertAs(c, gather, {"slice_sizes"});
}

Values dynamicPad(Converter &c) {
  return convertAs(
      c, pad, {"edge_padding_low", "edge_padding_high", "interior_padding"});
}

/// The starts may be computed at run time if the sizes are not.
Values realDynamicSlice(Converter &c) {
  Value starts = c.operands[1], limits = c.operands[2];
  if (c.tryEvaluate(starts))
    return convertAs(c, slice, {"start_indices", "limit_indices", "strides"});

  Integers sizes(c.type().getShape()), strides = c.evaluate(3);
  if (auto sum = limits.getDefiningOp<AddOp>(); sum && sum.getLhs() == starts)
    sizes = c.tryEvaluate(sum.getRhs()).value_or(sizes);
  int64_t rank = sizes.size();
  if (getShape(starts) != ArrayRef(rank) || strides != Integers(rank, 1) ||
      llvm::any_of(sizes, [](int64_t size) { return size < 0; }))
    return c.fail(
        "expected known sizes, and strides of 1, with starts that are "
        "computed at run time");
  Values scalars;
  for (int64_t i : llvm::seq(rank))
    scalars.push_back(c.reshape(c.slice(starts, 0, i, i + 1), {}));
  return {
      c.make<DynamicSliceOp>(c.type().clone(sizes), c.operands[0], scalars)};
}

Values setDimensionSize(Converter &c) {
  ArrayRef<int64_t> shape = getShape(c.operands[0]);
  size_t dimension = c.integer("dimension");
  Integers size = c.evaluate(1);
  if (dimension >= shape.size() || size.size() != 1 || size[0] < 0 ||
      size[0] > shape[dimension])
    return c.fail("expected a size within a dimension of " + toString(shape) +
                  ", but got " + toString(size));
  return {c.slice(c.operands[0], dimension, 0, size[0])};
}

} // namespace treadle::stablehlo
