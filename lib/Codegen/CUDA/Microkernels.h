//===- Microkernels.h - How a warp multiplies panels in shared memory -----===//
//
// MatmulKernel.cpp shows the loop nest around this.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_MICROKERNELS_H
#define TREADLE_CODEGEN_CUDA_MICROKERNELS_H

#include "Codegen/CUDA/Panel.h"

namespace treadle::codegen::cuda {

/// The sides of a WarpTile, and the depth of a panel, are multiples of this.
inline constexpr int64_t kFragmentSide = 16;

/// The part of a block's product that one warp accumulates. It lies in the
/// registers as `mma.m16n8` has it, whichever instructions compute it. Of each
/// piece of 16 x 8, thread 4g + t has columns 2t and 2t + 1 of rows g and
/// g + 8.
struct WarpTile {
  /// The threads that share a row. They are adjacent.
  static constexpr int64_t kThreadsPerRow = 4;

  int64_t countAccumulators() const { return rows * columns / kWarpSize; }
  /// The rows and the columns that a thread has, counted in the block's
  /// product.
  Indices getRows(const KernelBuilder &builder) const;
  Indices getColumns(const KernelBuilder &builder) const;
  /// The number of the accumulator for an entry of each of those lists.
  size_t getNumber(size_t row, size_t column) const {
    return row * (columns / kThreadsPerRow) + column;
  }
  /// Stores a thread's accumulators in a panel of the block's product.
  void store(KernelBuilder &builder, mlir::ValueRange accumulators,
             const Panel &panel) const;

  int64_t rows, columns;
  Index firstRow, firstColumn;
};

/// A row-major panel that WarpTile::store writes with no bank conflict.
inline Panel describeProductPanel(mlir::Type element, int64_t rows,
                                  int64_t columns) {
  return {element, rows, columns, /*isRowMajor=*/true, /*padding=*/8};
}

/// Passes a block's product of `rows` x `columns` through shared memory, so
/// that `finish` gets vectors that are coalesced in whichever direction it
/// stores. It takes an element's row and column in the matrix, and its value.
/// This reuses all shared memory, and every thread must reach it.
void buildEpilogue(
    KernelBuilder &builder, const WarpTile &tile, mlir::ValueRange accumulators,
    int64_t rows, int64_t columns, const MatrixPart &part, int64_t maxLanes,
    llvm::function_ref<void(const Index &, const Index &, mlir::Value)> finish);

/// Builds the innermost part of a matmul. In the panel of A and in that of B,
/// the columns run along K.
class Microkernel {
public:
  /// Without `usesMma` it multiplies with scalar instructions, for any type.
  Microkernel(ContractOp op, bool usesMma);

  /// A panel for one of its operands.
  Panel describePanel(int64_t rows, int64_t columns) const;
  /// The padding that such a panel needs instead if it is column-major.
  int64_t getColumnPadding() const;

  Elements getZeros(KernelBuilder &builder, const WarpTile &tile) const {
    return Elements(tile.countAccumulators(), builder.zero(accumulatorType));
  }
  /// Adds the product of two panels to this thread's accumulators.
  Elements multiply(KernelBuilder &builder, const WarpTile &tile,
                    const Panel &lhs, const Panel &rhs,
                    mlir::ValueRange accumulators) const;
  /// The same where the warp has its rows of A in registers, as a WarpTile. It
  /// needs tensor cores.
  Elements multiply(KernelBuilder &builder, const WarpTile &tile,
                    mlir::ValueRange lhs, const Panel &rhs,
                    mlir::ValueRange accumulators) const;

  bool usesMma;
  mlir::Type accumulatorType;
  /// The type that the operands' elements have in a panel.
  mlir::Type panelType;
};

/// Whether the program lets the products of an f32 contraction be in TF32.
bool allowsTF32(ContractOp op);
/// Whether tensor cores can compute the contraction: from f16, bf16 or TF32,
/// with sums in f32.
bool allowsMma(ContractOp op);
/// Whether it rounds so much that a long chain of sums in f32 adds no error to
/// speak of.
bool isCoarse(ContractOp op);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_MICROKERNELS_H
