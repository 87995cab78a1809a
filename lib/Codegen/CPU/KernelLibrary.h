//===- KernelLibrary.h - The distinct kernels of a module -----------------===//

#ifndef TREADLE_CODEGEN_CPU_KERNELLIBRARY_H
#define TREADLE_CODEGEN_CPU_KERNELLIBRARY_H

#include "Codegen/CPU/Kernel.h"

#include "llvm/ADT/StringSet.h"

#include <map>

namespace treadle::codegen::cpu {

/// Builds one kernel for all fusions with the same body.
class KernelLibrary {
public:
  /// The kernels and their subroutines are added to `functions`.
  KernelLibrary(mlir::Block &functions, const Target &target)
      : functions(functions), target(target) {}

  struct Entry {
    mlir::LLVM::LLVMFuncOp function;
    Kernel kernel;
  };

  /// Returns null after reporting an error.
  const Entry *get(FusionOp fusion, const StageOptions &stage = {});

private:
  mlir::Block &functions;
  const Target &target;
  /// By the number of the fusion, its tiles, and the buffers that hold one.
  std::map<std::tuple<size_t, int64_t, std::vector<unsigned>>, Entry> entries;
  FusionNumbering numbering;
  llvm::StringSet<> subroutines;
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_KERNELLIBRARY_H
