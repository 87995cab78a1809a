//===- Bits.cpp - Ops on the bits of numbers ------------------------------===//

#include "Dialect/Treadle/Expansions/Bits.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"

using namespace mlir;

namespace treadle {

unsigned getElementBits(Type tensorOrElement) {
  Type part = getElementTypeOrSelf(getPartType(tensorOrElement));
  return part.getIntOrFloatBitWidth() * (isComplex(tensorOrElement) ? 2 : 1);
}

/// Cuts each element into parts along a new last axis.
static Array splitBits(Array bits, unsigned partWidth) {
  Integers shape = join(bits.shape(), bits.width() / partWidth);
  Array copies = broadcastAlong(bits, shape, range(bits.rank()));
  Array part = iota(bits.builder(), shape, -1, bits.element());
  return toUnsigned(copies >> part * partWidth, partWidth);
}

static Array joinBits(Array parts, unsigned width) {
  Array joined = toUnsigned(pick(parts, -1, 0), width);
  for (int64_t i : range(1, parts.size(-1)))
    joined = joined | toUnsigned(pick(parts, -1, i), width)
                          << i * parts.width();
  return joined;
}

Array reinterpret(Array input, Type element) {
  if (input.element() == element)
    return input;
  unsigned from = getElementBits(input.type()), to = getElementBits(element);
  if (!isComplex(input.type()) && !isComplex(element)) {
    if (from == to)
      return bitcast(input, element);
    Array bits = getBits(input);
    return bitcast(from > to ? splitBits(bits, to) : joinBits(bits, to),
                   element);
  }

  // With complex numbers on either side, go through a tensor that has one row
  // of real numbers for each element of the wider type.
  Sizes outer = input.shape().drop_back(from < to);
  Type part = getPartType(element);
  Array reals =
      isComplex(input.type()) ? stack({real(input), imag(input)}, -1) : input;
  int64_t rowBits = std::max(from, to), have = reals.width(),
          want = getElementBits(part);
  if (have < want)
    reals = reshape(reals, join(outer, {rowBits / want, want / have}));
  reals = reinterpret(reals, part);
  Integers shape(outer);
  if (from > to)
    shape.push_back(from / to);
  if (!isComplex(element))
    return reshape(reals, shape);
  reals = reshape(reals, join(shape, 2));
  return complex(pick(reals, -1, 0), pick(reals, -1, 1));
}

Array reducePrecision(Array x, int64_t exponentBits, int64_t mantissaBits) {
  int64_t mantissa = APFloat::semanticsPrecision(getSemantics(x)) - 1;
  int64_t exponent = x.width() - 1 - mantissa;
  Array bits = getBits(x);
  if (int64_t dropped = mantissa - mantissaBits; dropped > 0) {
    // Adding just under half a unit, plus the lowest bit that is kept, rounds
    // to nearest with ties to even.
    int64_t unit = int64_t(1) << dropped;
    bits = (bits + ((bits >> dropped & 1) + (unit / 2 - 1))) & -unit;
  }
  if (exponentBits < exponent) {
    int64_t bias = llvm::maxIntN(exponent), range = llvm::maxIntN(exponentBits);
    int64_t infinity = llvm::maxUIntN(exponent) << mantissa;
    Array field = bits & infinity, zero = bits & llvm::minIntN(x.width());
    bits = select(field > (bias + range) << mantissa, zero | infinity, bits);
    bits = select(field <= (bias - range) << mantissa, zero, bits);
  }
  return select(isNaN(x), x, bitcast(bits, x.element()));
}

/// This compares bits and not floats, because kernels read denormals as zero.
Array nextAfter(Array x, Array target) {
  int64_t signBit = llvm::minIntN(x.width());
  Array from = getBits(x), to = getBits(target);
  Array size = from & ~signBit, targetSize = to & ~signBit;
  Array shrinks = (size > targetSize) | (((from ^ to) & signBit) != 0);
  Array next = select(size == 0, (to & signBit) | 1,
                      select(shrinks, from - 1, from + 1));
  next = select((from == to) | ((size | targetSize) == 0), to, next);
  return select(isNaN(x), x,
                select(isNaN(target), target, bitcast(next, x.element())));
}

Array multiplyHigh(Array a, Array b) {
  auto type = cast<IntegerType>(a.element());
  unsigned width = type.getWidth();
  if (width < 64) {
    Type wide =
        IntegerType::get(type.getContext(), 2 * width, type.getSignedness());
    return convert(convert(a, wide) * convert(b, wide) >> width, type);
  }
  constexpr int64_t kLow = 0xFFFFFFFF;
  auto top = [](Array x) { return apply<ShiftRightLogicalOp>(x, 32); };
  Array lower = top(a) * (b & kLow) + top((a & kLow) * (b & kLow));
  Array upper = (a & kLow) * top(b) + (lower & kLow);
  Array high = top(a) * top(b) + top(lower) + top(upper);
  return type.isUnsigned() ? high
                           : high - select(a < 0, b, 0) - select(b < 0, a, 0);
}

} // namespace treadle
