//===- ApproximationsF32.cpp - Inline f32 math functions ------------------===//
//
// The coefficients are minimax fits of the function's relative error on the
// interval that each comment gives, lowest degree first.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Host/Approximations.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numbers>

using namespace mlir;
using std::numbers::ln2;
using std::numbers::log2e;

namespace treadle::codegen::host::f32 {

/// The product of this and an exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = ln2 - kLn2High;
constexpr unsigned kMantissaBits = 23;
constexpr int kExponentBias = 127;
constexpr int64_t kAvx512Lanes = 16;

static bool fillsAvx512Register(LaneBuilder &b) {
  return b.target.hasFeature("avx512vl") && b.target.vectorBytes == 64 &&
         b.getNumLanes() >= kAvx512Lanes;
}

/// Calls a masked AVX-512 intrinsic on all lanes.
static Value callAvx512(LaneBuilder &b, StringRef name, ValueRange operands,
                        bool takesRoundingMode) {
  return b.mapPieces(operands, kAvx512Lanes, [&](ValueRange pieces) {
    constexpr int kCurrentRoundingMode = 4;
    SmallVector<Value> arguments(pieces);
    arguments.push_back(pieces.front());
    arguments.push_back(arith::ConstantIntOp::create(b, -1, kAvx512Lanes));
    if (takesRoundingMode)
      arguments.push_back(
          arith::ConstantIntOp::create(b, kCurrentRoundingMode, 32));
    return LLVM::CallIntrinsicOp::create(
               b, pieces.front().getType(),
               b.getStringAttr("llvm.x86.avx512." + name), arguments)
        .getResult(0);
  });
}

/// 2^(n + bias - kExponentBias).
static Value powerOfTwo(LaneBuilder &b, Rounded n) {
  return b.fromBits(b.shiftLeft(n.biasedBits, kMantissaBits));
}

static Value subtractLn2Times(LaneBuilder &b, Value x, Value n) {
  return b.fma(n, b.f32(-kLn2Low), b.fma(n, b.f32(-kLn2High), x));
}

//===----------------------------------------------------------------------===//
// Exponentials: exp(x) = 2^n * exp(r), with |r| <= ln(2) / 2
//===----------------------------------------------------------------------===//

/// x * 2^n for an n with twice the bias, which may overflow or underflow.
static Value scale(LaneBuilder &b, Value x, Rounded n) {
  if (fillsAvx512Register(b))
    return callAvx512(b, "mask.scalef.ps.512", {x, n.value},
                      /*takesRoundingMode=*/true);
  // 2^n need not be a float, so apply half of n at a time.
  Value half =
      b.bitAnd(b.shiftLeft(n.biasedBits, kMantissaBits - 1), b.i32(0x7f800000));
  Value rest = b.sub(b.shiftLeft(n.biasedBits, kMantissaBits), half);
  return b.mul(b.mul(x, b.fromBits(half)), b.fromBits(rest));
}

/// exp(r) - 1, one degree more accurate than buildExp needs.
static Value reducedExpm1(LaneBuilder &b, Value r) {
  Value tail = polynomial(b, r,
                          {0.49999997f, 0.166665465f, 0.0416674353f,
                           0.00836627185f, 0.00138706958f});
  return b.fma(b.mul(r, r), tail, r);
}

static Value expOfBounded(LaneBuilder &b, Value x) {
  Rounded n = roundProduct(b, x, log2e, 2 * kExponentBias);
  Value r = subtractLn2Times(b, x, n.value);
  return scale(b,
               polynomial(b, r,
                          {1.0f, 0.999999702f, 0.499991477f, 0.166676491f,
                           0.0418982469f, 0.00828968454f}),
               n);
}

Value buildExp(LaneBuilder &b, Value x) {
  return expOfBounded(b, atMost(b, atLeast(b, x, -104), 89));
}

Value buildExpm1(LaneBuilder &b, Value x) {
  Value bounded = atMost(b, atLeast(b, x, -20), 89);
  // Compute half the result, as 2^128 is not a float.
  Rounded n = roundProduct(b, bounded, log2e, kExponentBias - 1);
  Value power = powerOfTwo(b, n);
  Value half =
      b.fma(power, reducedExpm1(b, subtractLn2Times(b, bounded, n.value)),
            b.sub(power, b.f32(0.5)));
  return b.select(b.less(b.abs(x), b.f32(0x1p-25)), x, b.add(half, half));
}

Value buildTanh(LaneBuilder &b, Value x) {
  // tanh(a) = e / (e + 2) for e = exp(2a) - 1, which never exceeds 1. Here
  // |r| <= ln(2) / 4, and the error of r fades as n grows.
  Value a = atMost(b, b.abs(x), 10);
  Rounded n = roundProduct(b, a, 2 * log2e, kExponentBias);
  Value r = b.fma(n.value, b.f32(-ln2 / 2), a);
  Value reduced =
      b.mul(r, polynomial(b, r,
                          {2.0f, 1.99999988f, 1.33332372f, 0.666678965f,
                           0.267720699f, 0.0887724534f}));
  Value power = powerOfTwo(b, n);
  Value e = b.fma(power, reduced, b.sub(power, b.f32(1)));
  return b.copySign(b.div(e, b.add(e, b.f32(2))), x);
}

//===----------------------------------------------------------------------===//
// Logarithms: log(x) = n * ln(2) + log(1 + f), with 1 + f in [1/√2, √2)
//===----------------------------------------------------------------------===//

static Value logOfPositive(LaneBuilder &b, Value x) {
  Value lowest = b.i32(0x3f3504f3);
  Value offset = b.sub(b.toBits(x), lowest);
  Value n = b.convert<arith::SIToFPOp>(
      arith::ShRSIOp::create(b, offset, b.i32(kMantissaBits)), b.getF32Type());
  Value mantissa = b.add(b.bitAnd(offset, b.i32(0x007fffff)), lowest);
  Value f = b.sub(b.fromBits(mantissa), b.f32(1));
  Value tail =
      polynomial(b, f,
                 {-0.499999911f, 0.333339483f, -0.250017822f, 0.199621513f,
                  -0.165701091f, 0.149169251f, -0.143093601f, 0.0873943046f});
  return b.fma(n, b.f32(ln2), b.fma(b.mul(f, f), tail, f));
}

Value buildLog(LaneBuilder &b, Value x) {
  return withLogEdges(b, x, logOfPositive(b, x));
}

Value buildLog1p(LaneBuilder &b, Value x) {
  // Add back, to first order, what rounding the sum has lost.
  Value sum = b.add(x, b.f32(1));
  Value lost = b.sub(x, b.sub(sum, b.f32(1)));
  Value usual = b.add(logOfPositive(b, sum), b.div(lost, sum));
  return b.copySign(withLogEdges(b, sum, usual), x);
}

//===----------------------------------------------------------------------===//
// Error functions
//===----------------------------------------------------------------------===//

Value buildErf(LaneBuilder &b, Value x) {
  Value one = b.f32(1);
  Value a = atMost(b, b.abs(x), 4);
  // erf(a) / a on [0, 1], and log(erfc(a)) on [1, 4].
  Value small =
      b.mul(a, polynomial(b, b.mul(a, a),
                          {1.128379121f, -0.37612325f, 0.112801753f,
                           -0.0267112274f, 0.00491748378f, -0.000563121634f}));
  Value logOfRest =
      polynomial(b, b.sub(a, one),
                 {-1.84960556f, -2.63895988f, -0.843218088f, -0.0410471186f,
                  0.00904623605f, -0.00115691603f});
  Value large = b.sub(one, expOfBounded(b, logOfRest));
  return b.copySign(b.select(b.less(a, one), small, large), x);
}

/// y - a * a, without the error of rounding the square.
static Value subtractSquare(LaneBuilder &b, Value y, Value a) {
  if (b.target.hasFma)
    return b.fma(b.neg(a), a, y);
  Value high = b.fromBits(b.bitAnd(b.toBits(a), b.i32(0xfffff000)));
  return b.sub(b.sub(y, b.mul(high, high)),
               b.mul(b.sub(a, high), b.add(a, high)));
}

Value buildErfc(LaneBuilder &b, Value x) {
  // erfc(a) = exp(-a^2) / (√π a + p / q) on [0, 9.3]; beyond that it
  // underflows. In this form the rounding errors of q mostly cancel.
  Value a = atMost(b, b.abs(x), 10.5);
  Value p = polynomial(b, a, {1.0f, 0.697998285f, 0.253204376f, 0.0398352295f});
  Value q = polynomial(
      b, a, {1.0f, 1.34207058f, 0.844396949f, 0.28459549f, 0.0449941047f});
  Value ratio =
      b.div(q, b.fma(b.mul(a, b.f32(1 / std::numbers::inv_sqrtpi)), q, p));
  Rounded n = roundProduct(b, b.mul(a, a), -log2e, 2 * kExponentBias);
  Value r = b.fma(n.value, b.f32(-kLn2Low),
                  subtractSquare(b, b.mul(n.value, b.f32(-kLn2High)), a));
  Value tail = scale(b, b.fma(ratio, reducedExpm1(b, r), ratio), n);
  return b.select(b.less(x, b.f32(0)), b.sub(b.f32(2), tail), tail);
}

//===----------------------------------------------------------------------===//
// Sine and cosine: a = n * π/2 + r, with |r| <= π/4
//===----------------------------------------------------------------------===//

/// sin(a + quarterTurns * π/2), for a >= 0.
static Value turnedSin(LaneBuilder &b, Value a, unsigned quarterTurns) {
  Rounded n = roundProduct(b, a, 2 / std::numbers::pi, 0);
  Value r = a;
  for (float partOfHalfPi : {1.57079637f, -4.37113883e-8f, -1.71509942e-15f})
    r = b.fma(n.value, b.f32(-partOfHalfPi), r);
  Value square = b.mul(r, r);
  Value sin = b.fma(
      b.mul(r, square),
      polynomial(b, square, {-0.166666538f, 0.00833209325f, -0.000195051456f}),
      r);
  Value cos = polynomial(
      b, square, {1.0f, -0.5f, 0.0416666418f, -0.00138871302f, 2.44120802e-5f});
  return pickQuadrant(b, b.add(n.biasedBits, b.i32(quarterTurns)), sin, cos);
}

Value buildSin(LaneBuilder &b, Value x) {
  Value sign = b.bitAnd(b.toBits(x), b.i32(0x80000000));
  return b.fromBits(b.bitXor(b.toBits(turnedSin(b, b.abs(x), 0)), sign));
}

Value buildCos(LaneBuilder &b, Value x) { return turnedSin(b, b.abs(x), 1); }

Value buildRsqrt(LaneBuilder &b, Value x) {
  if (!fillsAvx512Register(b))
    return b.div(b.f32(1), math::SqrtOp::create(b, x));
  // One Newton step. It gives NaN at 0 and infinity, where the guess is exact.
  Value guess = callAvx512(b, "rsqrt14.ps.512", x, /*takesRoundingMode=*/false);
  Value error = b.fma(b.neg(b.mul(x, guess)), guess, b.f32(1));
  Value refined = b.fma(b.mul(guess, b.f32(0.5)), error, guess);
  return b.select(b.isNaN(error), guess, refined);
}

} // namespace treadle::codegen::host::f32
