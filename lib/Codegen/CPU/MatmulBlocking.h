//===- MatmulBlocking.h - Block sizes for matmuls -------------------------===//
//
// MatmulKernel.cpp shows the loop nest that these sizes are for.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_MATMULBLOCKING_H
#define TREADLE_CODEGEN_CPU_MATMULBLOCKING_H

#include "Codegen/CPU/Microkernels.h"

#include <optional>

namespace treadle::codegen::cpu {

/// `batch` products of an m x k matrix A with a k x n matrix B.
struct MatmulShape {
  int64_t getGroupSize() const { return dot ? dot->getGroupSize() : 1; }

  int64_t batch, m, n, k;
  /// The size of an accumulator, and of an element of A or B as the microkernel
  /// takes it.
  int64_t elementBytes;
  /// If it is not null, such an element is a group along K for this
  /// instruction, and `k` counts groups.
  const DotProduct *dot;
};

/// What the choice of blocks depends on, apart from the shape and the target.
struct BlockingOptions {
  /// Whether the blocks are work units. In a tile they all run on one thread.
  bool isParallel;
  /// Whether a run may need just one block of rows, however many there are.
  bool mayHaveFewRows;
  /// Whether the strategy is "matmul-streamed".
  bool isStreamed;
  bool packsLhs;
  /// Gives the stride of the rows of a panel of B with so many columns, if the
  /// microkernel could read the panel where it lies.
  llvm::function_ref<std::optional<int64_t>(int64_t columns)> getRhsStride;
};

struct MatmulBlocking {
  RegisterBlock registers;
  /// MC is a multiple of MR, NC of NR, and KC of the lanes of a vector.
  int64_t mc, nc, kc;
  bool packsLhs, packsRhs;
  /// An estimate for one step of the microkernel along K.
  double cycles;
  /// Threads may divide MC into slabs of this many rows.
  int64_t slab = 0;
};

MatmulBlocking chooseBlocking(const MatmulShape &shape, const Target &target,
                              const BlockingOptions &options);

/// Whether A has so few rows, and B is so large, that reading B is the limit.
bool isBoundByRhs(const MatmulShape &shape, const Target &target);

/// NR for large matmuls, in bytes.
int64_t getPanelBytes(const Target &target);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_MATMULBLOCKING_H
