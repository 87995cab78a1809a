//===- TensorBuilder.h - The array functions, on plain values -------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_TENSORBUILDER_H
#define TREADLE_DIALECT_TREADLE_IR_TENSORBUILDER_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

namespace treadle {

/// An `ArrayBuilder` for code that holds `mlir::Value`s, as a pass does. Most
/// methods call the function in ../Arrays that has the same job, so an op that
/// would change nothing is not built.
class TensorBuilder : public ArrayBuilder {
public:
  TensorBuilder(mlir::OpBuilder &builder, mlir::Location loc)
      : ArrayBuilder(builder, loc) {}

  /// Builds a splat whose bits are all zero.
  mlir::Value zeros(mlir::Type type);
  /// Builds a splat of an integer type. The value wraps.
  mlir::Value integers(mlir::Type type, int64_t value);
  mlir::Value broadcast(mlir::Value input, IntegersRef shape,
                        IntegersRef dimensions = {});
  mlir::Value reshape(mlir::Value input, IntegersRef shape);
  mlir::Value transpose(mlir::Value input, IntegersRef permutation);
  /// Builds a transpose in a fusion of its own, so that it is materialised and
  /// its readers cannot fold it away.
  mlir::Value storeTransposed(mlir::Value input, IntegersRef permutation);
  /// Takes the elements [start, limit) along one dimension.
  mlir::Value slice(mlir::Value input, int64_t dimension, int64_t start,
                    int64_t limit);
  mlir::Value convert(mlir::Value input, mlir::Type element);
  mlir::Value bitcast(mlir::Value input, mlir::Type element);
  mlir::Value sumAlong(mlir::Value input, IntegersRef dimensions);
  /// A constant of rank 0, with the bits of `value` and the element type of
  /// `type`.
  mlir::Value scalar(mlir::TypedAttr value, mlir::Type type);

  /// Whether `map` takes a block with this op.
  static bool canMap(mlir::Operation &op);
  /// Applies a block of ops on scalars to each element of `operands`, and
  /// returns what it yields.
  Values map(mlir::Block &scalars, mlir::ValueRange operands);
};

/// Returns the type of `tensor` with another shape, or with other elements.
mlir::RankedTensorType getTypeLike(mlir::Value tensor,
                                   llvm::ArrayRef<int64_t> shape);
mlir::RankedTensorType getTypeLike(mlir::Value tensor, mlir::Type element);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_TENSORBUILDER_H
