//===- Arithmetic.h - Between floats and quantised integers ---------------===//

#ifndef TREADLE_CONVERSION_QUANTIZED_ARITHMETIC_H
#define TREADLE_CONVERSION_QUANTIZED_ARITHMETIC_H

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/Builders.h"

namespace treadle::stablehlo {

/// A tensor's element type, if that is quantised. Null for any other type.
mlir::quant::QuantizedType getQuantizedElement(mlir::Type type);
/// The integer type with the sign that the conversion expects.
mlir::IntegerType getStorageType(mlir::quant::QuantizedType element);

/// An element stands for `(stored - zeroPoint) * scale`.
struct QuantizationParameters {
  explicit QuantizationParameters(mlir::quant::QuantizedType element);

  /// The dimension along which the lists run. Without it, each has one entry.
  std::optional<int64_t> axis;
  llvm::SmallVector<double, 1> scales;
  llvm::SmallVector<int64_t, 1> zeroPoints;
};

/// Checks the specification's constraints on a quantised tensor. The rest of
/// this file takes only types that pass.
llvm::LogicalResult checkQuantizedType(mlir::Type type, mlir::Location loc);

/// Builds imported ops. They are all elementwise, so that they fuse into the
/// op that uses them.
class QuantizationBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit QuantizationBuilder(mlir::Operation *before)
      : ImplicitLocOpBuilder(before->getLoc(), before) {}

  mlir::Value dequantize(mlir::Value quantized);
  /// `real` has the shape of `type`, and its expressed type.
  mlir::Value quantize(mlir::Value real, mlir::Type type);
  mlir::Value convert(mlir::Value value, mlir::Type element);
  /// The stored integers less their zero points, in `element`.
  mlir::Value center(mlir::Value quantized, mlir::Type element);
  /// Converts `value` to the float type `element`, and multiplies it.
  mlir::Value scale(mlir::Value value, mlir::Type element,
                    llvm::ArrayRef<double> scales, std::optional<int64_t> axis);

private:
  mlir::Value build(llvm::StringRef name, mlir::ValueRange operands,
                    mlir::Type type, mlir::NamedAttrList attributes = {});
  /// A scalar, or a vector if there is an `axis`.
  mlir::Value buildConstant(llvm::ArrayRef<double> values, mlir::Type element,
                            std::optional<int64_t> axis = std::nullopt);
  /// Applies one of CHLO's broadcasting ops to `value` and such a constant.
  mlir::Value apply(llvm::StringRef name, mlir::Value value,
                    llvm::ArrayRef<double> constants,
                    std::optional<int64_t> axis);
  mlir::Value applyZeroPoints(llvm::StringRef name, mlir::Value value,
                              const QuantizationParameters &parameters);
};

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_QUANTIZED_ARITHMETIC_H
