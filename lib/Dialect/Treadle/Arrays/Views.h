//===- Views.h - Functions that move elements -----------------------------===//
//
// A function that would return its operand unchanged builds no op.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_ARRAYS_VIEWS_H
#define TREADLE_DIALECT_TREADLE_ARRAYS_VIEWS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

namespace treadle {

/// One size may be -1, and is then inferred.
Array reshape(Array x, Sizes shape);
Array expandDims(Array x, int64_t axis);
Array dropAxis(Array x, int64_t axis);
Array broadcastTo(Array x, Sizes shape);
/// Axis `i` of `x` becomes axis `axes[i]`.
Array broadcastAlong(Array x, Sizes shape, Sizes axes);
Array transpose(Array x, Sizes permutation);
Array moveAxis(Array x, int64_t from, int64_t to);
Array reverse(Array x, Sizes axes);
Array slice(Array x, Sizes starts, Sizes limits, Sizes strides = {});
Array sliceAxis(Array x, int64_t axis, int64_t start, int64_t limit);
/// Returns the slice at one position, without that axis.
Array pick(Array x, int64_t axis, int64_t position);
Array pad(Array x, const ArrayOrNumber &value, Sizes low, Sizes high,
          Sizes interior = {});
Array padAxis(Array x, const ArrayOrNumber &value, int64_t axis, int64_t low,
              int64_t high);
Array concatenate(llvm::ArrayRef<Array> pieces, int64_t axis);
Array stack(llvm::ArrayRef<Array> pieces, int64_t axis);

/// Missing starts are 0. All starts are clamped, so that the slice is in
/// bounds.
Array dynamicSlice(Array x, llvm::ArrayRef<Array> starts, Sizes sizes);
Array dynamicUpdate(Array x, Array update, llvm::ArrayRef<Array> starts);
/// Takes slices along one axis, as `numpy.take` does. The first `batchRank`
/// axes of `x` and `indices` correspond. Indices are clamped.
Array gather(Array x, Array indices, int64_t axis = 0, int64_t batchRank = 0);
/// The last axis of `indices` holds an index into the leading axes of `x`, as
/// in TensorFlow's and ONNX's GatherND. Indices are clamped.
Array gatherNd(Array x, Array indices);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_ARRAYS_VIEWS_H
