//===- SmallFloats.cpp - Floats of at most 8 bits, held in bytes ----------===//

#include "Dialect/Treadle/Expansions/SmallFloats.h"

using namespace mlir;

namespace treadle {
namespace {

/// The parameters of a float format. Without its sign bit, a larger code always
/// means a larger magnitude.
struct Format {
  explicit Format(const llvm::fltSemantics &semantics)
      : mantissa(APFloat::semanticsPrecision(semantics) - 1),
        hasZero(APFloat::semanticsHasZero(semantics)),
        bias(hasZero - APFloat::semanticsMinExponent(semantics)),
        width(APFloat::semanticsSizeInBits(semantics)),
        signBit(APFloat::semanticsHasSignedRepr(semantics)
                    ? uint64_t(1) << (width - 1)
                    : 0),
        largest(getBits(APFloat::getLargest(semantics))) {
    if (APFloat::semanticsHasInf(semantics))
      infinity = getBits(APFloat::getInf(semantics));
    if (APFloat::semanticsHasNaN(semantics))
      nan = getBits(APFloat::getQNaN(semantics));
  }

  static int64_t getBits(const APFloat &value) {
    return value.bitcastToAPInt().getZExtValue();
  }
  /// Some formats give the code of -0 to NaN.
  bool hasNegativeZero() const { return signBit != 0 && nan != signBit; }
  /// The value of the least denormal is 2 to this power.
  int getLeastExponent() const { return 1 - bias - mantissa; }

  int mantissa;
  bool hasZero;
  int bias, width;
  int64_t signBit, largest;
  std::optional<int64_t> infinity, nan;
};

} // namespace

Array decodeSmallFloat(Array bytes, FloatType type) {
  Format from(type.getFloatSemantics()), to(APFloat::IEEEsingle());
  Type f32 = Float32Type::get(type.getContext());
  Array bits = toUnsigned(bytes, 32);
  Array size = bits & (llvm::maxUIntN(from.width) ^ from.signBit);
  Array wide = (size << (to.mantissa - from.mantissa)) +
               ((to.bias - from.bias) << to.mantissa);
  if (from.hasZero) {
    Array denormal =
        convert(bitcast(size, IntegerType::get(type.getContext(), 32)), f32) *
        std::ldexp(1.0, from.getLeastExponent());
    wide = select(size < 1 << from.mantissa, getBits(denormal), wide);
  } else {
    // The least power of two is a denormal f32.
    wide = max(wide, 1 << (to.mantissa - 1));
  }
  if (from.nan)
    wide = select(*from.nan == from.signBit ? bits == from.signBit
                                            : size > from.largest,
                  *to.nan, wide);
  if (from.infinity)
    wide = select(size == *from.infinity, *to.infinity, wide);
  return bitcast(wide | (bits & from.signBit) << (to.width - from.width), f32);
}

Array encodeSmallFloat(Array x, FloatType type) {
  Format from(getSemantics(x)), to(type.getFloatSemantics());
  Array bits = getBits(x), size = bits & ~from.signBit;
  // Adding just under half a unit, plus the lowest bit that is kept, rounds to
  // nearest with ties to even. Without a mantissa, that bit is the implicit
  // one.
  int dropped = from.mantissa - to.mantissa;
  Array odd = to.mantissa == 0 ? fullLike(size, 1) : size >> dropped & 1;
  Array rounded = (size + odd + llvm::maxUIntN(dropped - 1)) >> dropped;
  int64_t rebias = int64_t(from.bias - to.bias) << to.mantissa;
  Array code = max(rounded, rebias) - rebias;
  if (to.hasZero) {
    // After adding this anchor, the last bit of the sum is worth one least
    // denormal of the target, so the addition does the rounding.
    Array anchor =
        fullLike(x, std::ldexp(1.0, to.getLeastExponent() + from.mantissa));
    Array denormal = getBits(abs(x) + anchor) - getBits(anchor);
    code = select(abs(x) < std::ldexp(1.0, 1 - to.bias), denormal, code);
  } else {
    // The target's two least powers of two are a denormal f32 and the least
    // normal one, so their boundary needs its own test.
    if (rebias == 0)
      code = select(size <= int64_t(1) << (from.mantissa - 1), 0, code);
    code = select((size == 0) | hasSignBit(x), *to.nan, code);
  }

  Array sign = bits >> (from.width - to.width) & to.signBit;
  if (!to.hasNegativeZero())
    sign = select(code == 0, 0, sign);
  code = select(code > to.largest,
                to.infinity.value_or(to.nan.value_or(to.largest)), code);
  return toUnsigned(select(isNaN(x),
                           to.nan ? sign | *to.nan : sign ^ to.signBit,
                           code | sign),
                    8);
}

} // namespace treadle
