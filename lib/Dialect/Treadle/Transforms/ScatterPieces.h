//===- ScatterPieces.h - The windows of a scatter, as rows with keys ------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_SCATTERPIECES_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_SCATTERPIECES_H

#include "Dialect/Treadle/IR/SliceGeometry.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// Rewrites a scatter in a normal form that can be sorted. Windows may overlap
/// in part, so they are split into pieces, any two of which either coincide or
/// are disjoint. Each piece is then one row of a tensor. Its key numbers the
/// place in the input where it lands.
class ScatterPieces : public ScatterGeometry {
public:
  ScatterPieces(TensorBuilder &b, ScatterOp op);

  /// Whether the scatter is indexed and not empty. If not, it has no keys.
  bool hasPlaces();
  /// The number of places, which is also the key of a piece that is dropped.
  int64_t getNumPlaces() const { return numPlaces; }
  /// The batch's dimensions, and then those along which windows are cut.
  llvm::ArrayRef<int64_t> getPieceShape() const { return pieceShape; }

  struct Sorted {
    mlir::Value keys;
    /// The rows of each update, in the same order.
    Values rows;
  };
  /// Sorts the pieces by key. The sort is stable.
  Sorted sortPieces();
  /// The rows of `input` at the places of `keys`.
  mlir::Value gatherRows(mlir::Value input, mlir::Value keys);
  /// A scatter of rows into the op's inputs. The caller gives it a body.
  ScatterOp scatterRows(mlir::ValueRange rows, mlir::Value keys);

private:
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
  /// An order of the updates' dimensions that puts those of `pieceShape` first.
  Integers permutation;
  /// The shape of one piece.
  Integers restShape;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_SCATTERPIECES_H
