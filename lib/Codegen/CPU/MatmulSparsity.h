//===- MatmulSparsity.h - Skip the products that a mask hides -------------===//
//
// Causal attention discards half of its scores, and then multiplies as many
// zeros by the values. Both are found at run time, so any mask serves, and the
// results are the same as if nothing were skipped.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_MATMULSPARSITY_H
#define TREADLE_CODEGEN_CPU_MATMULSPARSITY_H

#include "Codegen/CPU/MatmulOperands.h"

namespace treadle::codegen::cpu {

/// Runs `multiply`, unless a `select` in the epilogue discards the whole block
/// of C that begins at `corner`. `columns` is a multiple of the lanes.
void whenAnyIsUsed(MatmulOperands &matmul, const MatmulPoint &corner,
                   llvm::function_ref<Index()> countRows, int64_t columns,
                   llvm::function_ref<void()> multiply);

/// Whether it pays to look for zeros at the end of the rows of A.
bool maySkipZeros(MatmulOperands &matmul);
/// An i1 that says whether one matrix B is free of NaNs and infinities, whose
/// products with zero would not be zero.
mlir::Value isRhsFinite(MatmulOperands &matmul, const Index &batch);
/// A k from which on `rows` rows of A, from `first`, are all zero. It is K
/// unless `isFinite`.
Index findUsedK(MatmulOperands &matmul, const MatmulPoint &first,
                const Index &rows, mlir::Value isFinite);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_MATMULSPARSITY_H
