//===- Approximations.h - Inline math functions ---------------------------===//

#ifndef TREADLE_CODEGEN_HOST_APPROXIMATIONS_H
#define TREADLE_CODEGEN_HOST_APPROXIMATIONS_H

#include "Codegen/Host/LaneBuilder.h"

namespace treadle::codegen::host {

// Each function is right for NaN, infinities and signed zeros, as long as
// denormals are flushed. The sine and the cosine need a fused multiply-add, and
// a magnitude of at most this.
constexpr double kLargestAngle = 0x1p17;

/// These are within 5 ULP.
namespace f32 {
mlir::Value buildExp(LaneBuilder &b, mlir::Value x);
mlir::Value buildExpm1(LaneBuilder &b, mlir::Value x);
mlir::Value buildTanh(LaneBuilder &b, mlir::Value x);
mlir::Value buildLog(LaneBuilder &b, mlir::Value x);
mlir::Value buildLog1p(LaneBuilder &b, mlir::Value x);
mlir::Value buildErf(LaneBuilder &b, mlir::Value x);
mlir::Value buildErfc(LaneBuilder &b, mlir::Value x);
mlir::Value buildRsqrt(LaneBuilder &b, mlir::Value x);
mlir::Value buildSin(LaneBuilder &b, mlir::Value x);
mlir::Value buildCos(LaneBuilder &b, mlir::Value x);
} // namespace f32

/// These are within 2 ULP.
namespace f64 {
mlir::Value buildExp(LaneBuilder &b, mlir::Value x);
mlir::Value buildExpm1(LaneBuilder &b, mlir::Value x);
mlir::Value buildTanh(LaneBuilder &b, mlir::Value x);
mlir::Value buildLog(LaneBuilder &b, mlir::Value x);
mlir::Value buildLog1p(LaneBuilder &b, mlir::Value x);
mlir::Value buildSin(LaneBuilder &b, mlir::Value x);
mlir::Value buildCos(LaneBuilder &b, mlir::Value x);
} // namespace f64

//===----------------------------------------------------------------------===//
// The steps that both types share
//===----------------------------------------------------------------------===//

/// The first coefficient is that of the lowest degree.
mlir::Value polynomial(LaneBuilder &b, mlir::Value x,
                       llvm::ArrayRef<double> coefficients);

/// Both keep a NaN, and are one instruction.
mlir::Value atMost(LaneBuilder &b, mlir::Value x, double limit);
mlir::Value atLeast(LaneBuilder &b, mlir::Value x, double limit);

/// A small integer n, both as a float and, plus a bias, in the low bits of an
/// integer of that width.
struct Rounded {
  mlir::Value value;
  mlir::Value biasedBits;
};
/// The integer nearest to x * factor.
Rounded roundProduct(LaneBuilder &b, mlir::Value x, double factor, int bias);

/// `usual` where x is positive and finite, and log(x) elsewhere.
mlir::Value withLogEdges(LaneBuilder &b, mlir::Value x, mlir::Value usual);

/// sin(r + quadrant * π/2), from the sine and the cosine of r.
mlir::Value pickQuadrant(LaneBuilder &b, mlir::Value quadrant, mlir::Value sin,
                         mlir::Value cos);

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_APPROXIMATIONS_H
