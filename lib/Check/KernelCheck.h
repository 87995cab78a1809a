//===- KernelCheck.h - Compare one kernel's results with the reference ----===//

#ifndef TREADLE_CHECK_KERNELCHECK_H
#define TREADLE_CHECK_KERNELCHECK_H

#include "Check/Finding.h"
#include "Dialect/Exec/IR/Ops.h"

namespace treadle::check {

/// Checks the runs of one dispatch, or of one call that has no effects.
class KernelCheck {
public:
  /// `fusion` is null for a call.
  KernelCheck(mlir::Operation *op, FusionOp fusion, const Settings &settings);

  /// These two are given the addresses of the op's reads, and of its writes.
  void before(void *const *buffers);
  std::optional<Finding> after(void *const *buffers);

  /// Why the op's values are not compared, or "".
  std::string obstacle;
  int64_t runs = 0;
  /// The elements that were compared, and those that could have had any value.
  int64_t numCompared = 0, numUnbounded = 0;

private:
  bool isCompared() const;
  RefTensors load(mlir::TypeRange types, void *const *buffers) const;
  std::optional<Finding> compare(llvm::ArrayRef<RefTensor> results);
  std::optional<Finding> findOrigin(llvm::ArrayRef<RefTensor> results,
                                    bool (*matches)(double),
                                    llvm::StringRef what);

  mlir::Operation *op;
  FusionOp fusion;
  mlir::FunctionType type;
  Settings settings;
  /// A kernel may overwrite its inputs, so they are copied before it runs.
  RefTensors inputs;
};

/// The types of the buffers of a dispatch of `fusion`, or of a call.
mlir::FunctionType getBufferTypes(mlir::Operation *op, FusionOp fusion);

} // namespace treadle::check

#endif // TREADLE_CHECK_KERNELCHECK_H
