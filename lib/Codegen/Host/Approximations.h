//===- Approximations.h - Inline f32 math functions -----------------------===//

#ifndef TREADLE_CODEGEN_HOST_APPROXIMATIONS_H
#define TREADLE_CODEGEN_HOST_APPROXIMATIONS_H

#include "Codegen/Host/LaneBuilder.h"

namespace treadle::codegen::host {

// Each is within 5 ULP, and right for NaN, infinities and signed zeros, as long
// as denormals are flushed.
mlir::Value buildExp(LaneBuilder &b, mlir::Value x);
mlir::Value buildExpm1(LaneBuilder &b, mlir::Value x);
mlir::Value buildTanh(LaneBuilder &b, mlir::Value x);
mlir::Value buildLog(LaneBuilder &b, mlir::Value x);
mlir::Value buildLog1p(LaneBuilder &b, mlir::Value x);
mlir::Value buildErf(LaneBuilder &b, mlir::Value x);
mlir::Value buildErfc(LaneBuilder &b, mlir::Value x);

/// For any float type.
mlir::Value buildRsqrt(LaneBuilder &b, mlir::Value x);

/// These need a fused multiply-add, and a magnitude below kLargestAngle.
mlir::Value buildSin(LaneBuilder &b, mlir::Value x);
mlir::Value buildCos(LaneBuilder &b, mlir::Value x);
constexpr double kLargestAngle = 0x1p17;

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_APPROXIMATIONS_H
