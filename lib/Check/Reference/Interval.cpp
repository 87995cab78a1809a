//===- Interval.cpp - The values that an element may have -----------------===//

#include "Check/Reference/Interval.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Format.h"

using namespace mlir;

namespace treadle::check {

Format::Format(Type tensorOrElement)
    : type(getElementTypeOrSelf(tensorOrElement)),
      width(type.getIntOrFloatBitWidth()), isFloat(isa<FloatType>(type)),
      isUnsigned(type.isUnsignedInteger() || width == 1) {
  if (!isFloat) {
    anything = isUnsigned
                   ? Interval(0, wrap(UINT64_MAX))
                   : Interval(llvm::minIntN(width), llvm::maxIntN(width));
    return;
  }
  anything = {asWord(-INFINITY), asWord(INFINITY)};
  const llvm::fltSemantics &rules = cast<FloatType>(type).getFloatSemantics();
  roundoff =
      std::ldexp(1.0, -static_cast<int>(APFloat::semanticsPrecision(rules)));
  wideRoundoff = std::min(roundoff, 0x1p-24);
  leastNormal = std::ldexp(1.0, APFloat::semanticsMinExponent(rules));
  greatest = std::ldexp(2 - 2 * roundoff, APFloat::semanticsMaxExponent(rules));
  flushedBelow = type.isF16() ? 0 : leastNormal;
}

bool Format::contains(Interval interval, Word word) const {
  if (isNaN(word))
    return isNaN(interval.low) || interval == anything;
  return !isLess(word, interval.low) && !isLess(interval.high, word);
}

/// Adding a number whose last bit is worth this type's last bit does the
/// rounding.
double Format::roundNarrow(double real) const {
  double magnitude = std::abs(real);
  if (std::isnan(real))
    return real;
  if (magnitude < 2 * greatest) {
    double binade = asReal(asWord(magnitude) & asWord(INFINITY));
    double shift = std::max(binade, leastNormal) * roundoff * 0x1p53;
    magnitude = magnitude + shift - shift;
  }
  return std::copysign(magnitude > greatest ? INFINITY : magnitude, real);
}

Word Format::decode(uint64_t bits) const {
  if (!isFloat || width == 64)
    return wrap(bits);
  if (type.isF16())
    return asWord(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
  return asWord(
      std::bit_cast<float>(static_cast<uint32_t>(bits << (32 - width))));
}

uint64_t Format::encode(Word word) const {
  if (!isFloat || width == 64)
    return word;
  auto real = static_cast<float>(round(asReal(word)));
  if (type.isF16())
    return std::bit_cast<uint16_t>(static_cast<_Float16>(real));
  return std::bit_cast<uint32_t>(real) >> (32 - width);
}

double Format::toReal(Word word) const {
  if (isFloat)
    return asReal(word);
  return isUnsigned ? static_cast<double>(static_cast<uint64_t>(word))
                    : static_cast<double>(word);
}

std::string Format::print(Word word) const {
  if (!isFloat)
    return isUnsigned ? std::to_string(static_cast<uint64_t>(word))
                      : std::to_string(word);
  std::string text;
  llvm::raw_string_ostream(text)
      << llvm::format("%.*g", width == 64 ? 17 : 9, asReal(word));
  return text;
}

} // namespace treadle::check
