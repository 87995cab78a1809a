//===- Fields.cpp - The fields of an attribute or type in bytecode --------===//

#include "Import/Fields.h"

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

using namespace mlir;

namespace treadle {

Attribute Fields::real(FloatType type) {
  if (!ok)
    return {};
  FailureOr<APFloat> value =
      reader.readAPFloatWithKnownSemantics(type.getFloatSemantics());
  ok = succeeded(value);
  return ok ? getFloatAttr(type, *value) : Attribute();
}

/// Reads one field of the kind that a letter names. A capital letter is a list
/// of the kind that its lower case names.
Attribute Fields::field(char kind) {
  switch (kind) {
  case 'a':
    return attribute();
  case 'A':
    return getArrayAttr(list(&Fields::attribute));
  case 'i':
    return getI64IntegerAttr(integer());
  case 'I':
    return getDenseI64ArrayAttr(list(&Fields::integer));
  case 'n':
    return getI64IntegerAttr(natural());
  case 'd':
    return float64();
  case 'D':
    return getArrayAttr(list(&Fields::float64));
  case 's':
    return getStringAttr(string());
  case 't':
    return TypeAttr::get(type());
  case 'b':
    return getBoolAttr(read<bool>(&Reader::readBool));
  // An optional attribute has two encodings.
  case 'o':
    return read<Attribute>(&Reader::readOptionalAttribute);
  case '?':
    return natural() ? attribute() : Attribute();
  }
  llvm_unreachable("unknown kind of field");
}

/// Reads a field for each letter of `layout`. A record of one field is returned
/// as just that field.
Attribute Fields::record(StringRef layout) {
  SmallVector<Attribute> fields;
  for (char kind : layout) {
    Attribute value = field(kind);
    fields.push_back(value ? value : getUnitAttr());
  }
  return fields.size() == 1 ? fields[0] : getArrayAttr(fields);
}

Attribute Fields::number() {
  Type scalar = type();
  if (!scalar.isIndex() &&
      (!scalar.isIntOrFloat() || scalar.getIntOrFloatBitWidth() > 64))
    return refuse("expected the type of a number, but got ", scalar);
  if (auto floatType = dyn_cast<FloatType>(scalar))
    return real(floatType);
  FailureOr<APInt> value = reader.readAPIntWithKnownWidth(
      scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth());
  ok = succeeded(value);
  return ok ? getIntegerAttr(scalar, *value) : Attribute();
}

NamedAttribute Fields::entry() {
  auto name = dyn_cast<StringAttr>(attribute());
  if (!name || name.empty()) {
    refuse("expected a name in a dictionary");
    name = getStringAttr("?");
  }
  return {name, attribute()};
}

Attribute Fields::dictionary() {
  NamedAttrList entries(list(&Fields::entry));
  if (std::optional<NamedAttribute> twice = entries.findDuplicate())
    return refuse("a dictionary has ", twice->getName(), " twice");
  return entries.getDictionary(getContext());
}

/// Producers have written booleans both as bits and as bytes.
static Attribute decodeBooleans(ShapedType type, ArrayRef<char> data) {
  size_t count = type.getNumElements();
  bool isPacked = data.size() == llvm::divideCeil(count, 8);
  if (data.size() == 1 && (count <= 1 || !isPacked))
    return DenseElementsAttr::get(type, data[0] != 0);
  if (!isPacked && data.size() != count)
    return {};
  SmallVector<bool> values;
  for (size_t i = 0; i < count; ++i)
    values.push_back(isPacked ? data[i / 8] >> (i % 8) & 1 : data[i] != 0);
  return DenseElementsAttr::get(type, values);
}

Attribute Fields::tensor() {
  Type declared = type();
  ArrayRef<char> data = blob();
  auto shapedType = dyn_cast<ShapedType>(declared);
  if (!ok || !shapedType || !shapedType.hasStaticShape())
    return refuse("expected a constant of static shape, but got ", declared);
  // MLIR computes sizes in bits, and the widest element has 128, so that
  // product must not overflow.
  int64_t bits = 128;
  for (int64_t size : shapedType.getShape())
    if (llvm::MulOverflow(bits, size, bits))
      return refuse("a constant of type ", declared, " has too many elements");

  Type scalar = shapedType.getElementType();
  if (!isa<IntegerType, IndexType, FloatType, ComplexType>(scalar))
    return TypeAttr::get(declared);
  bool isSplat;
  if (scalar.isInteger(1)) {
    if (Attribute booleans = decodeBooleans(shapedType, data))
      return booleans;
  } else if (DenseElementsAttr::isValidRawBuffer(shapedType, data, isSplat)) {
    return DenseElementsAttr::getFromRawBuffer(shapedType, data);
  }
  return refuse("a constant of type ", declared, " cannot have ", data.size(),
                " bytes");
}

Type Fields::complex() {
  Type part = type();
  if (!isa<FloatType>(part))
    return refuse("expected complex parts to be floats, but got ", part);
  return ComplexType::get(part);
}

Type Fields::function() {
  SmallVector<Type> inputs = list(&Fields::type);
  return getFunctionType(inputs, list(&Fields::type));
}

Type Fields::element() {
  Type scalar = type();
  if (TensorType::isValidElementType(scalar))
    return scalar;
  refuse("expected the type of an element, but got ", scalar);
  return getI1Type();
}

double Fields::scale() {
  Attribute value = float64();
  return value ? cast<FloatAttr>(value).getValueAsDouble() : 1;
}

Type Fields::quantized(bool isPerAxis) {
  unsigned flags = natural() & quant::QuantizationFlags::Signed;
  Type storage = type(), expressed = type();
  int32_t axis = 0;
  int64_t low = 0, high = 0;
  SmallVector<double> scales;
  SmallVector<int64_t> zeroPoints;
  if (isPerAxis) {
    axis = std::min<uint64_t>(natural(), INT32_MAX);
    low = integer();
    high = integer();
    scales = list(&Fields::scale);
    zeroPoints = list(&Fields::integer);
  } else {
    scales = {scale()};
    zeroPoints = {integer()};
    low = integer();
    high = integer();
  }
  if (!ok || !isa<IntegerType>(storage) || !isa<FloatType>(expressed))
    return refuse("expected a quantised type to store floats as integers");
  // Text gives the sign by the flags alone, and the two must give equal types.
  storage = getIntegerType(storage.getIntOrFloatBitWidth());
  getContext()->loadDialect<quant::QuantDialect>();
  auto report = [&] { return reader.emitError(); };
  Type result = isPerAxis ? Type(quant::UniformQuantizedPerAxisType::getChecked(
                                report, flags, storage, expressed, scales,
                                zeroPoints, axis, low, high))
                          : quant::UniformQuantizedType::getChecked(
                                report, flags, storage, expressed, scales[0],
                                zeroPoints[0], low, high);
  ok = result != nullptr;
  return result;
}

Type Fields::shaped(bool isBuffer, Attribute encoding) {
  SmallVector<int64_t> shape = list(&Fields::integer);
  Type scalar = element();
  for (int64_t size : shape)
    if (size < 0 && size != ShapedType::kDynamic)
      return refuse("a dimension has size ", size);
  return isBuffer ? opaque("buffer")
                  : RankedTensorType::get(shape, scalar, encoding);
}

} // namespace treadle
