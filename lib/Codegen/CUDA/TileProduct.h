//===- TileProduct.h - How a block multiplies tiles in shared memory ------===//

#ifndef TREADLE_CODEGEN_CUDA_TILEPRODUCT_H
#define TREADLE_CODEGEN_CUDA_TILEPRODUCT_H

#include "Codegen/CUDA/Kernel.h"

namespace treadle::codegen::cuda {

/// A matrix in shared memory. The rows of B's tile are B's columns.
struct StagedTile {
  Index getSlot(const Index &row, const Index &term) const {
    return row * rowStride + term * termStride;
  }

  Buffer buffer;
  int64_t rows, rowStride, termStride;
};

/// The kBlockThreads threads of a block hold the sums between them.
class TileProduct {
public:
  using Elements = ElementBuilder::Elements;

  /// On tensor cores, where the types and the precision allow.
  static std::unique_ptr<TileProduct> create(ContractOp op, mlir::Type sumType);
  virtual ~TileProduct() = default;

  /// `rows` and `columns` may be halved down to this.
  virtual int64_t getLeastSide() const = 0;
  virtual StagedTile allocate(KernelBuilder &builder, int64_t side) const = 0;
  /// Whether `round` changes a fetched scalar before it is staged.
  virtual bool rounds() const { return false; }
  virtual mlir::Value round(KernelBuilder &, mlir::Value fetched) const {
    return fetched;
  }

  virtual Elements getZeros(KernelBuilder &builder) const = 0;
  virtual Elements multiply(KernelBuilder &builder, const StagedTile &lhs,
                            const StagedTile &rhs,
                            mlir::ValueRange sums) const = 0;
  virtual void storeSums(KernelBuilder &builder, mlir::ValueRange sums,
                         const StagedTile &tile) const = 0;

  int64_t rows = 128, columns = 128, depth = 16;
  /// What the operands' elements are converted to.
  mlir::Type fetchedType;
};

/// Whether the program lets the products of an f32 contraction be in TF32.
bool allowsTF32(ContractOp op);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_TILEPRODUCT_H
