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
  RandomBits random = generate(c, c.term(0).getBits(), type.clone(word));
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
  Type word = c.getBuilder().getIntegerType(64, /*isSigned=*/false);
  Value state =
      c.make<ExternalCallOp>(TypeRange(RankedTensorType::get(3, word)),
                             "treadle.random_state", ValueRange(),
                             "0 0 " + std::to_string(type.getNumElements()),
                             ArrayRef<int64_t>(), /*has_effects=*/true)
          .getResult(0);
  Term bits(c, generatePhilox(c, state, type.clone(word)).bits);
  Term a(c, c.broadcast(c.operands[0], type.getShape()));
  Term b(c, c.broadcast(c.operands[1], type.getShape()));
  if (element.isInteger(1))
    return {(bits & 1).convert(element)};
  if (isa<IntegerType>(element))
    return {a + treadle::multiplyHigh(bits, b.convert(word) - a.convert(word))
                    .convert(element)};
  Type f64 = c.getBuilder().getF64Type();
  Term unit = ((bits >> 12).convert(f64) + 0.5) * 0x1p-52;
  if (isNormal)
    return {a +
            b * (erfInv(2 * unit - 1) * std::numbers::sqrt2).convert(element)};
  // Rounding must not reach the end of the range.
  Term value = (a.convert(f64) + (b.convert(f64) - a.convert(f64)) * unit)
                   .convert(element);
  return {treadle::select(value < b, value, a)};
}

} // namespace treadle::stablehlo
