//===- Microkernels.h - How a block multiplies panels in shared memory ----===//
//
// MatmulKernel.cpp shows the loop nest around this.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_MICROKERNELS_H
#define TREADLE_CODEGEN_CUDA_MICROKERNELS_H

#include "Codegen/CUDA/Kernel.h"

#include <memory>

namespace treadle::codegen::cuda {

/// A matrix in shared memory. In a panel of A or of B, `column` runs along K,
/// so the rows of B's panel are the columns of B.
struct SharedPanel {
  Index getSlot(const Index &row, const Index &column) const {
    return row * rowStride + column * columnStride;
  }

  Buffer buffer;
  int64_t rows, rowStride, columnStride;
};

/// Builds the innermost part of a matmul. The BM x BN accumulators are spread
/// over the registers of the kBlockThreads threads of a block.
class Microkernel {
public:
  virtual ~Microkernel() = default;

  /// BM and BN may be halved down to this.
  virtual int64_t getMinSide() const = 0;
  /// Allocates a panel of `side` x BK, in the layout that `multiply` reads.
  virtual SharedPanel allocate(KernelBuilder &builder, int64_t side) const = 0;
  /// Whether `round` changes a fetched scalar before it is stored in a panel.
  virtual bool rounds() const { return false; }
  virtual mlir::Value round(KernelBuilder &, mlir::Value fetched) const {
    return fetched;
  }

  /// This thread's accumulators at the start.
  virtual Elements getZeros(KernelBuilder &builder) const = 0;
  /// Adds the product of two panels to this thread's accumulators.
  virtual Elements multiply(KernelBuilder &builder, const SharedPanel &lhs,
                            const SharedPanel &rhs,
                            mlir::ValueRange accumulators) const = 0;
  /// Stores this thread's accumulators at their places in a BM x BN panel.
  virtual void storeAccumulators(KernelBuilder &builder,
                                 mlir::ValueRange accumulators,
                                 const SharedPanel &panel) const = 0;

  int64_t bm = kMaxMatmulSide, bn = kMaxMatmulSide, bk = kFmaBk;
  /// The type that the operands' elements are converted to as they are fetched.
  mlir::Type fetchedType;
};

/// Multiplies with scalar instructions, for any type.
std::unique_ptr<Microkernel> createFmaMicrokernel(mlir::Type accumulatorType);
/// Multiplies f16, bf16, or f32 as TF32, on tensor cores. It accumulates in
/// f32.
std::unique_ptr<Microkernel> createMmaMicrokernel(mlir::Type element);

/// Whether the program lets the products of an f32 contraction be in TF32.
bool allowsTF32(ContractOp op);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_MICROKERNELS_H
