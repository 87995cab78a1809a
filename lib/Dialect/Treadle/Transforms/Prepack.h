//===- Prepack.h - Rearrange weights ahead of their uses ------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_PREPACK_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_PREPACK_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace treadle {

/// Stores the weights that an op reads in another order, at a time when that
/// costs less than the op would lose by the order that they have.
class Prepacker {
public:
  Prepacker(mlir::Operation *op, mlir::Value weights);

  /// Whether that costs a run nothing, as for a constant with no other use, or
  /// an argument that is bound once.
  bool isFree() const { return constant || isBound; }
  /// Whether the weights are small, and a loop around the op does not change
  /// them. They can then be rearranged before that loop.
  bool isInvariant() const;
  /// The weights, reshaped to `shape` and transposed, in memory. One of the two
  /// tests must hold.
  mlir::Value rearrange(IntegersRef shape, IntegersRef permutation) const;

  /// The outermost loop around the op that does not change the weights, if any.
  mlir::LoopLikeOpInterface getLoop() const { return loop; }

private:
  mlir::Operation *op;
  mlir::Value weights;
  mlir::DenseElementsAttr constant;
  bool isBound;
  mlir::LoopLikeOpInterface loop;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_PREPACK_H
