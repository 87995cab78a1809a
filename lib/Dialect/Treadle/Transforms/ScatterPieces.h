//===- ScatterPieces.h - The windows of a scatter, as rows with keys ------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_SCATTERPIECES_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_SCATTERPIECES_H

#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// A scatter, with the dimensions of its updates split into batch and window.
struct ScatterGeometry {
  explicit ScatterGeometry(ScatterOp op);

  /// The dimension of the indices that goes with one of the batch.
  size_t getIndicesDim(size_t batchDim);
  /// How many of the first batch dimensions are batching dimensions. Windows
  /// that differ in one of those cannot meet.
  size_t countIndependentDims();
  /// The most windows that can land on one element.
  int64_t countMeetingWindows();

  ScatterOp op;
  llvm::ArrayRef<int64_t> inputShape;
  /// Of a window, along each dimension of the input.
  llvm::SmallVector<int64_t> extents;
  llvm::SmallVector<int64_t> batchShape, windowShape;
  /// The input's dimension for each of `windowShape`.
  llvm::SmallVector<size_t> windowInputDims;
};

/// Cuts windows that can shift against each other into pieces that cannot, so
/// that any two pieces are either equal or apart. A piece is then a row of a
/// tensor, and its key is the number of the place where it lands.
class ScatterPieces : public ScatterGeometry {
public:
  ScatterPieces(TensorBuilder &b, ScatterOp op);

  /// Without this, there are no keys to build.
  bool hasPlaces();
  /// The key of a piece that is dropped.
  int64_t getNumPlaces() const { return numPlaces; }
  /// The batch's dimensions, and then those along which windows are cut.
  llvm::ArrayRef<int64_t> getPieceShape() const { return pieceShape; }

  struct Sorted {
    mlir::Value keys;
    /// The rows of each update, in the same order.
    TensorBuilder::Values rows;
  };
  /// Sorts the pieces by key. Those of one place keep their order.
  Sorted sortPieces();
  /// The rows of `input` at the places of `keys`.
  mlir::Value gatherRows(mlir::Value input, mlir::Value keys);
  /// A scatter of rows into the op's inputs. The caller gives it a body.
  ScatterOp scatterRows(mlir::ValueRange rows, mlir::Value keys);

private:
  using Integers = llvm::SmallVector<int64_t>;

  mlir::Value getComponent(size_t component, mlir::Type integer);
  mlir::Value getKeys();
  mlir::Value getIndices(mlir::Value keys);
  mlir::Value getSorted(mlir::Value update, mlir::Value order);
  Integers getRowDims() const;
  Integers getCollapsedDims();

  TensorBuilder &b;
  /// The input's dimensions in which pieces can start anywhere.
  Integers placedDims;
  int64_t numPlaces = 1;
  Integers pieceShape;
  /// The input's dimension for each of `pieceShape` that belongs to the window.
  Integers cutDims;
  /// The updates' dimensions: those of `pieceShape` first.
  Integers permutation;
  Integers restShape;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_SCATTERPIECES_H
