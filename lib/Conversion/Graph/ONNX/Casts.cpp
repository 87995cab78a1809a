//===- Casts.cpp - Conversions between element types ----------------------===//

#include "Conversion/Graph/ONNX/Families.h"

using namespace mlir;

namespace treadle::graph::onnx {

Array castTo(Array x, Type element, bool saturates) {
  Builder &b = x.builder().getBuilder();
  if (x.element() == element || !element.isIntOrFloat() ||
      !x.element().isIntOrFloat())
    return convert(x, element);
  unsigned width = element.getIntOrFloatBitWidth();
  // A float that is out of range has no defined result. For integers of less
  // than a byte, ONNX's reference gives zero.
  if (element.isInteger() && width > 1 && width < 8 && x.isFloat()) {
    x = convert(x, b.getI32Type());
    x = select(convert(convert(x, element), x.element()) == x, x, 0);
  }
  // The formats of less than a byte have nothing to overflow to.
  if (auto real = dyn_cast<FloatType>(element);
      real && (width < 8 || (width == 8 && saturates))) {
    double greatest =
        APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
    x = x.isFloat() ? widen(x) : convert(x, b.getF64Type());
    x = clamp(x, -greatest, greatest);
  }
  return convert(x, element);
}

/// The format is a bare exponent, with the bias of f32. It has no zero.
static Array castToExponent(Node &n, Array x, Type element) {
  enum : uint8_t { kUp, kDown, kNearest };
  size_t mode = n.choose("round_mode", {"up", "down", "nearest"}, "up");
  constexpr int64_t kMantissa = 52, kRebias = 1023 - 127, kNaNBits = 255;
  Builder &b = n.getBuilder();
  x = abs(convert(x, b.getF64Type()));
  int64_t carry = mode == kUp     ? (int64_t{1} << kMantissa) - 1
                  : mode == kDown ? 0
                                  : int64_t{1} << (kMantissa - 1);
  Array exponent =
      ((bitcast(x, b.getI64Type()) + carry) >> kMantissa) - kRebias;
  Array fitted = clamp(exponent, 0, kNaNBits - 1);
  Array isInvalid = isNaN(x);
  if (!getFlag(n, "saturate", true))
    isInvalid = isInvalid | (fitted != exponent);
  return bitcast(toUnsigned(select(isInvalid, kNaNBits, fitted), 8), element);
}

static Array lowerCast(Node &n, Type element) {
  return isa<Float8E8M0FNUType>(element) && n[0].element() != element
             ? castToExponent(n, n[0], element)
             : castTo(n[0], element, getFlag(n, "saturate", true));
}

static Array lowerBitCast(Node &n) {
  // A boolean is stored as a byte.
  Array x = n[0].element().isInteger(1) ? toUnsigned(n[0], 8) : n[0];
  Type element = getElementType(n, "to");
  if (element.isInteger(1))
    return bitcast(x, n.getBuilder().getI8Type()) != 0;
  return n.require(element.isIntOrFloat() && x.element().isIntOrFloat(),
                   "expected real numbers")
             ? bitcast(x, element)
             : x;
}

void addCastOps(OpRegistry &ops) {
  ops.beginFamily("Casts");
  add(ops, "Cast", 1, "round_mode saturate to",
      [](Node &n) { return lowerCast(n, getElementType(n, "to")); });
  add(ops, "CastLike", 2, "round_mode saturate",
      [](Node &n) { return lowerCast(n, n[1].element()); });
  add(ops, "BitCast", 1, "to", lowerBitCast);
}

} // namespace treadle::graph::onnx
