//===- Shapes.cpp - Ops that make or move elements ------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace treadle::stablehlo {

/// Text may keep a constant's bytes at the end of the file.
static Values resource(Converter &c, DenseResourceElementsAttr value) {
  // A resource has a byte for each boolean, where a raw buffer has a bit.
  if (value.getType() == c.type() && c.type().getElementType().isInteger(1) &&
      std::ssize(value.getData()) == value.size())
    return {c.make<ConstantOp>(
        DenseElementsAttr::get(c.type(), SmallVector<bool>(value.getData())))};
  bool isSplat = false;
  if (value.getType() != c.type() ||
      !DenseElementsAttr::isValidRawBuffer(c.type(), value.getData(), isSplat))
    return c.fail("expected the resource '" + value.getRawHandle().getKey() +
                  "' to have the bytes of " + toString(c.type()));
  return {c.make<ConstantOp>(
      DenseElementsAttr::getFromRawBuffer(c.type(), value.getData()))};
}

Values constant(Converter &c) {
  if (auto value = c.source->getAttrOfType<DenseResourceElementsAttr>("value"))
    return resource(c, value);
  auto value = c.attribute<DenseElementsAttr>("value", "a dense tensor");
  if (!value)
    return {};
  if (value.getElementType().isIndex())
    value = DenseElementsAttr::getFromRawBuffer(
        value.getType().clone(c.getBuilder().getI64Type()), value.getRawData());
  return {c.make<ConstantOp>(c.type(), value)};
}

/// This also converts `replica_id` and `partition_id` when there is only one
/// device.
Values zero(Converter &c) { return {c.zeros(c.type())}; }

Values iota(Converter &c) {
  return {c.make<IotaOp>(c.type(), c.integer("iota_dimension"))};
}

Values getDimensionSize(Converter &c) {
  ArrayRef<int64_t> shape = getShape(c.operands[0]);
  int64_t dimension = c.integer("dimension");
  if (dimension < 0 || dimension >= std::ssize(shape))
    return c.fail("expected a dimension of " + toString(shape) + ", but got " +
                  Twine(dimension));
  if (!llvm::isInt<32>(shape[dimension]))
    return c.fail("expected a size that fits in i32, but got " +
                  Twine(shape[dimension]));
  Type i32 = c.getBuilder().getI32Type();
  Extent size = c.getShapes().getExtents(c.operands[0])[dimension];
  if (std::optional<int64_t> known = size.getConstant())
    return {c.integers(getRankZeroType(i32), *known)};
  return {convert(c.getShapes().algebra.build(c, size), i32)};
}

Values broadcast(Converter &c) {
  Integers shape = join(c.list("broadcast_sizes"), getShape(c.operands[0]));
  if (ArrayRef(shape) != c.type().getShape())
    return c.fail("expected a result of shape " + toString(shape) +
                  ", but got " + toString(c.type().getShape()));
  return {broadcastTo(c.array(0), shape)};
}

Values broadcastInDim(Converter &c) {
  return {c.make<BroadcastOp>(c.type(), c.operands[0],
                              c.list("broadcast_dimensions"))};
}

Values reshape(Converter &c) {
  if (c.hasDynamicOperand() || !c.type().hasStaticShape())
    return reshapeDynamicOperand(c);
  return {c.make<ReshapeOp>(c.type(), c.operands[0])};
}

Values transpose(Converter &c) {
  return {c.make<TransposeOp>(c.type(), c.operands[0], c.list("permutation"))};
}

Values slice(Converter &c) {
  return {c.make<SliceOp>(c.type(), c.operands[0], c.list("start_indices"),
                          c.list("limit_indices"), c.list("strides"))};
}

Values reverse(Converter &c) {
  return {c.make<ReverseOp>(c.type(), c.operands[0], c.list("dimensions"))};
}

Values pad(Converter &c) {
  return {c.make<PadOp>(c.type(), c.operands[0], c.operands[1],
                        c.list("edge_padding_low"), c.list("edge_padding_high"),
                        c.list("interior_padding"))};
}

Values concatenate(Converter &c) {
  return {c.make<ConcatenateOp>(c.type(), c.operands, c.integer("dimension"))};
}

Values dynamicSlice(Converter &c) {
  Integers sizes = c.list("slice_sizes");
  if (ArrayRef(sizes) != c.type().getShape())
    return c.fail("expected a result of shape " + toString(sizes) +
                  ", but got " + toString(c.type().getShape()));
  return {c.make<DynamicSliceOp>(c.type(), c.operands[0],
                                 ValueRange(c.operands).drop_front())};
}

Values dynamicUpdateSlice(Converter &c) {
  return {c.make<DynamicUpdateSliceOp>(c.type(), c.operands[0], c.operands[1],
                                       ValueRange(c.operands).drop_front(2))};
}

Values gather(Converter &c) {
  return {c.make<GatherOp>(
      c.type(), c.operands[0], c.operands[1], c.list("offset_dims"),
      c.list("collapsed_slice_dims"), c.list("operand_batching_dims"),
      c.list("start_indices_batching_dims"), c.list("start_index_map"),
      c.integer("index_vector_dim"), c.list("slice_sizes"))};
}

/// Replaces one dimension of the input by the dimensions of the indices. Both
/// start with the same batch dimensions.
Values torchIndexSelect(Converter &c) {
  int64_t rank = c.array(0).rank(), indexRank = c.array(1).rank();
  int64_t selected = c.integer("dim"), batch = c.integer("batch_dims");
  selected += selected < 0 ? rank : 0;
  batch += batch < 0 ? indexRank : 0;
  if (batch < 0 || batch > std::min(selected, indexRank) || selected >= rank)
    return c.fail(
        "expected a dimension of the input after the batch, but got " +
        toString({selected, batch}));
  return {treadle::gather(c.array(0), c.array(1), selected, batch)};
}

} // namespace treadle::stablehlo
