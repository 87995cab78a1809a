//===- Microkernels.h - Inner loops that kernels of any shape call --------===//
//
// A microkernel is a function of its own, which is compiled once for all the
// kernels that call it. Its arguments are listed in a struct: pointers, and i64
// counts and strides in elements.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_MICROKERNELS_H
#define TREADLE_CODEGEN_CPU_MICROKERNELS_H

#include "Codegen/CPU/DotProducts.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <functional>
#include <string>

namespace treadle::codegen::cpu {

/// A function that returns nothing. Its name encodes all that its code depends
/// on, so two microkernels with one name are the same.
struct Microkernel {
  bool operator<(const Microkernel &other) const { return name < other.name; }

  std::string name;
  std::function<mlir::LLVM::LLVMFuncOp(mlir::Location, const Target &)> build;
};

struct MicrokernelCall {
  Microkernel callee;
  llvm::SmallVector<mlir::Value> operands;
};

struct TransposeArguments {
  /// A contiguous square, and where its transpose goes. They may be the same.
  mlir::Value source, target;
  mlir::Value targetStride;
};
/// Transposes a square of `lanes` x `lanes` elements in registers.
MicrokernelCall getTransposeCall(int64_t elementBytes, int64_t lanes,
                                 const TransposeArguments &arguments);

/// The MR x NR accumulators of a matmul that stay in registers.
struct RegisterBlock {
  int64_t getNr() const { return vectors * lanes; }

  int64_t mr, vectors, lanes;
};

/// Which variant of the matmul microkernel to use.
struct MatmulVariant {
  mlir::Type accumulatorType;
  RegisterBlock block;
  /// If it is not null, each element of A and B is a group for this
  /// instruction.
  const DotProduct *dot = nullptr;
  /// If it is not 0, the loop over K is unrolled by kUnrollK, and this is the
  /// stride of A along K within one iteration. Each iteration then loads only
  /// one entry of the indirection table.
  int64_t lhsStep = 0;
  /// Whether the stride of B is NR, and so a constant.
  bool isRhsDense = false;
  /// If it is not 0, there is a prefetch at each k that is a multiple of it.
  int64_t prefetchInterval = 0;
};

struct MatmulArguments {
  /// MR pointers, and an indirection table of two i64 for each k. A(i, k) is
  /// `lhsRows[i][offsets[2 k]]`.
  mlir::Value lhsRows, offsets;
  /// The number of steps along K, at least 1.
  mlir::Value kCount;
  /// Each matrix is a pointer and the stride of its rows.
  mlir::Value rhs, rhsStride;
  mlir::Value result, resultStride;
  mlir::Value addend, addendStride;
  /// Step k prefetches the line that is `offsets[2 k + 1]` bytes after this.
  mlir::Value prefetchBase;
};
/// Computes result = addend + A B, for an MR x NR block.
MicrokernelCall getMatmulCall(const MatmulVariant &variant,
                              const MatmulArguments &arguments);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_MICROKERNELS_H
