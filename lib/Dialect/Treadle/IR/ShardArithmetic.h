//===- ShardArithmetic.h - Positions, masks and identities ----------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDARITHMETIC_H
#define TREADLE_DIALECT_TREADLE_IR_SHARDARITHMETIC_H

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// Converts integers of any type to i64, such that one out of range stays so.
Array toPosition(Array integers);

/// Positions are tensors of i64.
class ShardArithmetic : public TensorBuilder {
public:
  using TensorBuilder::TensorBuilder;

  mlir::Value position(int64_t value, IntegersRef shape = {});
  mlir::Value clamp(mlir::Value positions, int64_t min, int64_t max);
  /// `x * factor + term`
  mlir::Value affine(mlir::Value x, int64_t factor, int64_t term = 0);
  /// Subtracts a scalar.
  mlir::Value minus(mlir::Value positions, mlir::Value offset);
  mlir::Value isWithin(mlir::Value positions, int64_t begin, int64_t end);

  /// The scalar that leaves any other unchanged.
  mlir::Value identity(Combiner combiner, mlir::Type tensorOrElement);
  /// Either choice may be a scalar, and `condition` runs along `dimensions`.
  mlir::Value choose(mlir::Value condition, IntegersRef dimensions,
                     mlir::Value onTrue, mlir::Value onFalse);
  /// Keeps the elements whose index along a dimension, plus `offset`, is in
  /// [begin, end).
  mlir::Value mask(mlir::Value input, int64_t dimension, mlir::Value offset,
                   int64_t begin, int64_t end, mlir::Value otherwise);
  /// With zeros if `value` is null.
  mlir::Value pad(mlir::Value input, int64_t dimension, int64_t low,
                  int64_t high, mlir::Value value = {}, int64_t interior = 0);
  /// Cuts off or adds elements at the end.
  mlir::Value resize(mlir::Value input, int64_t dimension, int64_t size);
  /// The start is clamped.
  mlir::Value sliceAt(mlir::Value input, int64_t dimension, mlir::Value start,
                      int64_t size);
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDARITHMETIC_H
