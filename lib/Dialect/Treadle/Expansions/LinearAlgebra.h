//===- LinearAlgebra.h - Transforms and factorisations --------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_LINEARALGEBRA_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_LINEARALGEBRA_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

namespace treadle {

/// The Fourier transform along the last `rank` dimensions. If `x` or `type` is
/// real, the other has half of the spectrum along the last dimension.
Array fourierTransform(Array x, int64_t rank, bool isInverse,
                       mlir::RankedTensorType type);

/// Calls `treadle.lapack.ROUTINE`, which has a letter for each option. Operands
/// and results of rank `batchRank + 2` are matrices, and row-major here. The
/// library checks the shapes when the program is loaded.
Values callLapack(ArrayBuilder &b, llvm::StringRef routine,
                  llvm::StringRef options, mlir::ValueRange operands,
                  mlir::TypeRange results, int64_t batchRank);

// The rest take batches of matrices of floats or complex numbers. A matrix that
// cannot be factored gives NaNs.

/// Gives zeros on the other side of the diagonal.
Array keepTriangle(Array a, bool isLower);

/// Reads one triangle, and gives zeros in the other.
Array cholesky(Array a, bool isLower);

struct Triangle {
  bool isLeft = true;
  bool isLower = true;
  bool isTransposed = false;
  /// Only if it is transposed.
  bool isConjugated = false;
  bool hasUnitDiagonal = false;
};
/// The x with a x = b or, if `a` is not on the left, x a = b.
Array triangularSolve(Array a, Array b, Triangle triangle);

/// Returns L and U packed in one matrix, and the pivots: the row, as an i32
/// from 0, that each row in turn was swapped with.
std::array<Array, 2> lu(Array a);
/// The rows of the matrix in the order that those swaps leave them.
Array getPermutation(Array swaps, int64_t rows);
/// Returns LAPACK's packed QR form, with R above the Householder reflectors,
/// and the reflectors' scale factors.
std::array<Array, 2> reflectors(Array a);
/// The first columns of Q, as many as `a` has.
Array householderProduct(Array a, Array factors);
/// Q and R.
std::array<Array, 2> qr(Array a, bool isFull);
/// Eigenvalues in ascending order, and the vectors as columns.
std::array<Array, 2> eigh(Array a, bool isLower);
/// U, the singular values, and the adjoint of V.
std::array<Array, 3> svd(Array a, bool isFull);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_LINEARALGEBRA_H
