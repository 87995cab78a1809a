//===- Approximations.cpp - The steps that f32 and f64 functions share ----===//

#include "Codegen/Host/Approximations.h"

#include <limits>

using namespace mlir;

namespace treadle::codegen::host {

Value polynomial(LaneBuilder &b, Value x, ArrayRef<double> coefficients) {
  // A long chain of steps waits on each in turn. The even and the odd terms
  // make two chains of half the length.
  constexpr size_t kMaxChain = 8;
  if (coefficients.size() > kMaxChain) {
    SmallVector<double> halves[2];
    for (auto [degree, coefficient] : llvm::enumerate(coefficients))
      halves[degree % 2].push_back(coefficient);
    Value square = b.mul(x, x), odd = polynomial(b, square, halves[1]);
    return b.fma(odd, x, polynomial(b, square, halves[0]));
  }
  Value sum = b.like(x, coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = b.fma(sum, x, b.like(x, coefficient));
  return sum;
}

Value atMost(LaneBuilder &b, Value x, double limit) {
  Value bound = b.like(x, limit);
  return b.select(b.less(bound, x), bound, x);
}

Value atLeast(LaneBuilder &b, Value x, double limit) {
  Value bound = b.like(x, limit);
  return b.select(b.less(x, bound), bound, x);
}

Rounded roundProduct(LaneBuilder &b, Value x, double factor, int bias) {
  // A sum with this number has no bits left for a fraction.
  double large = LaneBuilder::getWidth(x) == 64 ? 0x1.8p52 : 0x1.8p23;
  Value shift = b.like(x, large + bias);
  Value sum = b.fma(x, b.like(x, factor), shift);
  return {b.sub(sum, shift), b.toBits(sum)};
}

Value withLogEdges(LaneBuilder &b, Value x, Value usual) {
  using Limits = std::numeric_limits<double>;
  Value zero = b.like(x, 0);
  Value notPositive =
      b.select(b.compare(arith::CmpFPredicate::OEQ, x, zero),
               b.like(x, -Limits::infinity()), b.like(x, Limits::quiet_NaN()));
  Value isFinite = b.less(x, b.like(x, Limits::infinity()));
  return b.select(b.less(zero, x), b.select(isFinite, usual, x), notPositive);
}

Value pickQuadrant(LaneBuilder &b, Value quadrant, Value sin, Value cos) {
  unsigned width = LaneBuilder::getWidth(quadrant);
  Value isEven =
      b.compare(arith::CmpIPredicate::eq,
                b.bitAnd(quadrant, b.integer(width, 1)), b.integer(width, 0));
  Value sign = b.shiftLeft(b.bitAnd(quadrant, b.integer(width, 2)), width - 2);
  return b.fromBits(b.bitXor(b.toBits(b.select(isEven, sin, cos)), sign));
}

} // namespace treadle::codegen::host
