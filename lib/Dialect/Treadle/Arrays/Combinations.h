//===- Combinations.h - Reductions, scatters, products and loops ----------===//

#ifndef TREADLE_DIALECT_TREADLE_ARRAYS_COMBINATIONS_H
#define TREADLE_DIALECT_TREADLE_ARRAYS_COMBINATIONS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

namespace treadle {

/// Combines two elements, as `apply<AddOp>` does.
using BinaryFunction = Array (*)(const ArrayOrNumber &, const ArrayOrNumber &);

BinaryFunction getFunction(Combiner combiner);
/// Returns `update`. A scatter with this function overwrites elements.
Array overwrite(const ArrayOrNumber &old, const ArrayOrNumber &update);
/// Returns the result of a sum, product, minimum or maximum of no elements.
/// That is the combiner's identity, except that a sum starts from +0.
double getInitialValue(ArrayBuilder &b, Combiner combiner);

/// Gives an empty region a block, which yields what `body` returns.
void fill(ArrayBuilder &b, mlir::Region &region, mlir::TypeRange arguments,
          llvm::function_ref<Arrays(llvm::ArrayRef<Array>)> body);
/// Fills the body of an op that combines two elements of type `element`.
void fill(ArrayBuilder &b, mlir::Region &region, mlir::Type element,
          BinaryFunction combine);

/// Reduces with Add, Mul, Min or Max. Sums and products of narrow floats are
/// accumulated in f32, and rounded once.
Array reduce(Array x, Sizes axes, Combiner combiner, bool keepAxes = false);
/// Builds exactly one `treadle.reduce`, in the type of `x`. The dimensions must
/// not be negative.
Array buildReduce(Array x, Sizes dimensions, Combiner combiner);
Array sum(Array x, Sizes axes, bool keepAxes = false);
Array mean(Array x, Sizes axes, bool keepAxes = false);
Array scan(Array x, int64_t axis, Combiner combiner, bool reverse = false);
Array replaceNaN(Array x, double value);
/// Returns the position of the first greatest or least element that is not NaN.
Array argReduce(Array x, int64_t axis, Combiner combiner, mlir::Type index);
/// Sorts along the last axis, and returns the first `count` elements and their
/// original positions.
std::pair<Array, Array> sortLast(Array x, int64_t count, bool descending);

/// Combines `updates` into the slices of `x` that `gatherNd` would read. An
/// update whose index is out of range is dropped.
Array scatterNd(Array x, Array indices, Array updates, BinaryFunction combine);
/// Does the same with indices into the first axis only.
Array scatter(Array x, Array indices, Array updates, BinaryFunction combine);

/// An einsum whose labels, here called factors, are numbers. An axis of size 1
/// broadcasts.
Array contract(Array lhs, Sizes lhsFactors, Array rhs, Sizes rhsFactors,
               Sizes resultFactors);
/// The leading axes broadcast.
Array matmul(Array lhs, Array rhs, bool transposeLhs = false,
             bool transposeRhs = false);

/// Builds a loop that runs `body` on a counter and the state, `count` times.
Arrays repeat(Array count, llvm::ArrayRef<Array> state,
              llvm::function_ref<Arrays(Array, llvm::ArrayRef<Array>)> body);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_ARRAYS_COMBINATIONS_H
