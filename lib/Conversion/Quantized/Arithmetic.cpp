//===- Arithmetic.cpp - Between floats and quantised integers -------------===//

#include "Conversion/Quantized/Arithmetic.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace treadle::stablehlo {

quant::QuantizedType getQuantizedElement(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor ? dyn_cast<quant::QuantizedType>(tensor.getElementType())
                : nullptr;
}

IntegerType getStorageType(quant::QuantizedType element) {
  return IntegerType::get(
      element.getContext(), element.getStorageTypeIntegralWidth(),
      element.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
}

QuantizationParameters::QuantizationParameters(quant::QuantizedType element) {
  if (auto whole = dyn_cast<quant::UniformQuantizedType>(element)) {
    scales = {whole.getScale()};
    zeroPoints = {whole.getZeroPoint()};
    return;
  }
  auto sliced = cast<quant::UniformQuantizedPerAxisType>(element);
  axis = sliced.getQuantizedDimension();
  llvm::append_range(scales, sliced.getScales());
  llvm::append_range(zeroPoints, sliced.getZeroPoints());
}

/// Its messages leave the type out, as that may have thousands of scales.
LogicalResult checkQuantizedType(Type type, Location loc) {
  quant::QuantizedType element = getQuantizedElement(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor ||
      !isa<quant::UniformQuantizedType, quant::UniformQuantizedPerAxisType>(
          element))
    return emitError(loc, "expected a quantised tensor to have a known rank, "
                          "and one scale or a list of them along one axis");
  Type storage = element.getStorageType();
  if (!isa<IntegerType>(storage) ||
      !llvm::is_contained({2U, 4U, 8U, 16U, 32U},
                          storage.getIntOrFloatBitWidth()))
    return emitError(loc) << "expected quantised elements to be stored in 2, "
                             "4, 8, 16 or 32 bits, but got "
                          << storage;
  Type expressed = element.getExpressedType();
  if (!isa<BFloat16Type, Float16Type, Float32Type, Float64Type>(expressed))
    return emitError(loc) << "expected quantised elements to express f16, "
                             "bf16, f32 or f64, but got "
                          << expressed;

  QuantizationParameters parameters(element);
  if (std::optional<int64_t> axis = parameters.axis) {
    if (*axis < 0 || *axis >= tensor.getRank())
      return emitError(loc) << "expected a quantised dimension in [0, "
                            << tensor.getRank() << "), but got " << *axis;
    if (tensor.isDynamicDim(*axis))
      return emitError(loc) << "expected the quantised dimension " << *axis
                            << " to have a static size";
    if (tensor.getDimSize(*axis) != std::ssize(parameters.scales))
      return emitError(loc) << "expected " << tensor.getDimSize(*axis)
                            << " scales for dimension " << *axis << ", but got "
                            << parameters.scales.size();
  }
  for (double scale : parameters.scales)
    if (APFloat rounded = FloatAttr::get(expressed, scale).getValue();
        !rounded.isFiniteNonZero() || rounded.isNegative())
      return emitError(loc)
             << "expected a scale that is positive and finite in " << expressed
             << ", but got " << scale;
  for (int64_t zero : parameters.zeroPoints)
    if (zero < element.getStorageTypeMin() ||
        zero > element.getStorageTypeMax())
      return emitError(loc)
             << "expected a zero point from " << element.getStorageTypeMin()
             << " to " << element.getStorageTypeMax() << ", but got " << zero;
  return success();
}

Value QuantizationBuilder::build(StringRef name, ValueRange operands, Type type,
                                 NamedAttrList attributes) {
  return OpBuilder::create(getLoc(), getStringAttr(name), operands, type,
                           attributes.getAttrs())
      ->getResult(0);
}

Value QuantizationBuilder::convert(Value value, Type element) {
  return build("stablehlo.convert", value,
               cast<ShapedType>(value.getType()).clone(element));
}

Value QuantizationBuilder::buildConstant(ArrayRef<double> values, Type element,
                                         std::optional<int64_t> axis) {
  SmallVector<Attribute> elements;
  for (double value : values)
    elements.push_back(isa<FloatType>(element)
                           ? Attribute(getFloatAttr(element, value))
                           : getIntegerAttr(element, int64_t(value)));
  auto type = RankedTensorType::get(
      SmallVector<int64_t>(axis ? 1 : 0, values.size()), element);
  NamedAttrList attributes;
  attributes.set("value", DenseElementsAttr::get(type, elements));
  return build("stablehlo.constant", {}, type, attributes);
}

Value QuantizationBuilder::apply(StringRef name, Value value,
                                 ArrayRef<double> constants,
                                 std::optional<int64_t> axis) {
  NamedAttrList attributes;
  if (axis)
    attributes.set("broadcast_dimensions", getDenseI64ArrayAttr(*axis));
  Value constant = buildConstant(constants, getElementTypeOrSelf(value), axis);
  return build(name, {value, constant}, value.getType(), attributes);
}

Value QuantizationBuilder::applyZeroPoints(
    StringRef name, Value value, const QuantizationParameters &parameters) {
  if (llvm::all_of(parameters.zeroPoints, std::logical_not()))
    return value;
  return apply(name, value, llvm::to_vector_of<double>(parameters.zeroPoints),
               parameters.axis);
}

Value QuantizationBuilder::center(Value quantized, Type element) {
  return applyZeroPoints(
      "chlo.broadcast_subtract", convert(quantized, element),
      QuantizationParameters(getQuantizedElement(quantized.getType())));
}

Value QuantizationBuilder::scale(Value value, Type element,
                                 ArrayRef<double> scales,
                                 std::optional<int64_t> axis) {
  if (getElementTypeOrSelf(value) != element)
    value = convert(value, element);
  return apply("chlo.broadcast_multiply", value, scales, axis);
}

Value QuantizationBuilder::dequantize(Value quantized) {
  quant::QuantizedType element = getQuantizedElement(quantized.getType());
  QuantizationParameters parameters(element);
  auto expressed = cast<FloatType>(element.getExpressedType());
  // The zero point is subtracted in a type that holds the difference exactly.
  bool isExact =
      element.getStorageTypeIntegralWidth() <= expressed.getFPMantissaWidth() ||
      llvm::all_of(parameters.zeroPoints, std::logical_not());
  return scale(center(quantized, isExact ? Type(expressed) : getI64Type()),
               expressed, parameters.scales, parameters.axis);
}

Value QuantizationBuilder::quantize(Value real, Type type) {
  quant::QuantizedType element = getQuantizedElement(type);
  QuantizationParameters parameters(element);
  Value value =
      apply("chlo.broadcast_divide", real, parameters.scales, parameters.axis);
  value = applyZeroPoints("chlo.broadcast_add", value, parameters);
  Type expressed = element.getExpressedType();
  Value low = buildConstant(double(element.getStorageTypeMin()), expressed);
  Value high = buildConstant(double(element.getStorageTypeMax()), expressed);
  value = build("stablehlo.clamp", {low, value, high}, value.getType());
  value = build("stablehlo.round_nearest_even", value, value.getType());
  return build("stablehlo.convert", value, type);
}

} // namespace treadle::stablehlo
