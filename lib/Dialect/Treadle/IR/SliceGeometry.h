//===- SliceGeometry.h - The dimensions of a gather or a scatter ----------===//
//
// Both ops relate an input, a tensor of indices, and the "slices", which are
// the result of a gather or the updates of a scatter. A dimension of the slices
// is either a batch dimension, which picks an index vector, or a window
// dimension, which is an offset from where that vector points. For `rows =
// table[ids]`:
//
//   table: tensor<9x4>   ids: tensor<3>   rows: tensor<3x4>
//   batchShape = [3]     windowShape = [4]     extents = [1, 4]
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SLICEGEOMETRY_H
#define TREADLE_DIALECT_TREADLE_IR_SLICEGEOMETRY_H

#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Relates the dimensions of the three tensors of a valid gather or scatter.
struct SliceGeometry {
  using Conditions = llvm::SmallVectorImpl<ElementBuilder::Condition>;

  explicit SliceGeometry(GatherOp op);
  explicit SliceGeometry(ScatterOp op);

  /// The index in the input at which the window of one batch element starts.
  /// Without `fits`, it is clamped, as in a gather. Otherwise `fits` gets the
  /// conditions under which the whole window is inside the input.
  Indices readStart(ElementBuilder &builder, llvm::ArrayRef<Index> batch,
                    Conditions *fits = nullptr) const;
  /// Adds a position within the window to the window's start.
  Indices addOffset(Indices start, llvm::ArrayRef<Index> window) const;
  /// The index in the input that goes with an index of the slices. This is
  /// `readStart` and then `addOffset`.
  Indices readInputIndex(ElementBuilder &builder, llvm::ArrayRef<Index> index,
                         Conditions *fits = nullptr) const;

  mlir::Value indices;
  IntegersRef inputShape;
  /// The dimension of `indices` that holds the index vectors, or its rank.
  int64_t vectorDim;
  /// The input's dimension for each entry of an index vector.
  IntegersRef indexMap;

  /// For each batch dimension: its size, and its number in the slices, in the
  /// indices and in the input. The last is -1 unless it is a batching
  /// dimension.
  Integers batchShape, batchSliceDims, batchIndicesDims, batchInputDims;
  /// For each window dimension: its size, and its number in the slices and in
  /// the input.
  Integers windowShape, windowSliceDims, windowInputDims;
  /// The size of a window along each dimension of the input.
  Integers extents;

private:
  template <typename Op>
  SliceGeometry(Op op, mlir::Value input, mlir::Value slices,
                IntegersRef windowDims, IntegersRef collapsedDims);
};

/// The geometry of a scatter, whose windows may collide.
struct ScatterGeometry : SliceGeometry {
  explicit ScatterGeometry(ScatterOp op) : SliceGeometry(op), op(op) {}

  /// The number of leading batch dimensions that are batching dimensions.
  /// Windows that differ in one of those cannot overlap.
  size_t countIndependentDims() const;
  /// The greatest number of windows that can land on one element.
  int64_t countMeetingWindows() const;

  ScatterOp op;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_SLICEGEOMETRY_H
