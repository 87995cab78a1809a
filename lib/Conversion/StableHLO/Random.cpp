//===- Random.cpp - Random bits and numbers -------------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Expansions/RandomBits.h"

#include <numbers>

using namespace mlir;

namespace treadle::stablehlo {

Values rngBitGenerator(Converter &c) {
  constexpr int64_t kThreefry = 1;
  Value state = c.operands[0];
  if (!llvm::is_contained({2, 3}, getNumElements(state)) ||
      getShape(state).size() != 1 || !getElementTypeOrSelf(state).isInteger(64))
    return c.fail("expected a state of two or three 64-bit integers, but got " +
                  toString(state.getType()));
  auto type =
      dyn_cast<RankedTensorType>(c.types.size() == 2 ? c.types[1] : c.type());
  if (c.types.size() != 2 || isComplex(type) || getElementBits(type) < 8)
    return c.fail(
        "expected a state and real numbers of at least 8 bits, but got " +
        toString(TypeRange(c.types)));
  // Philox is XLA's default on a CPU and on a GPU.
  auto *generate = c.integer("rng_algorithm") == kThreefry ? generateThreefry
                                                           : generatePhilox;
  Type word =
      c.getBuilder().getIntegerType(getElementBits(type), /*isSigned=*/false);
  RandomBits random = generate(getBits(c.array(0)), type.clone(word));
  return {c.bitcast(random.state, getElementTypeOrSelf(state)),
          c.bitcast(random.bits, type.getElementType())};
}

/// The op has no state of its own, so each run of it asks for a new counter.
Values rng(Converter &c) {
  constexpr int64_t kNormal = 2;
  RankedTensorType type = c.type();
  Type element = type.getElementType(), scalar = getRankZeroType(type);
  bool isNormal = c.integer("rng_distribution") == kNormal;
  if (c.operands[0].getType() != scalar || c.operands[1].getType() != scalar ||
      isComplex(type) || (isNormal && !isa<FloatType>(element)))
    return c.fail("expected two real scalars of the result's type, but got " +
                  toString(ValueRange(c.operands).take_front(2).getTypes()));
  // The range excludes its end, so one of booleans holds only its start.
  if (element.isInteger(1))
    return {c.broadcast(c.operands[0], type.getShape())};
  Type word = c.getBuilder().getIntegerType(64, /*isSigned=*/false);
  Array state = takeRandomState(c, {0, 0}, type.getNumElements());
  Array bits = generatePhilox(state, type.clone(word)).bits;
  Array a(c, c.broadcast(c.operands[0], type.getShape()));
  Array b(c, c.broadcast(c.operands[1], type.getShape()));
  if (isa<IntegerType>(element))
    return {a + convert(treadle::multiplyHigh(bits, convert(b, word) -
                                                        convert(a, word)),
                        element)};
  Type f64 = c.getBuilder().getF64Type();
  Array unit = (convert(bits >> 12, f64) + 0.5) * 0x1p-52;
  if (isNormal)
    return {a +
            b * convert(erfInv(2 * unit - 1) * std::numbers::sqrt2, element)};
  // Rounding must not reach the end of the range.
  Array value = convert(
      convert(a, f64) + (convert(b, f64) - convert(a, f64)) * unit, element);
  return {treadle::select(value < b, value, a)};
}

} // namespace treadle::stablehlo
