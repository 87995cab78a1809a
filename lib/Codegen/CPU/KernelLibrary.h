//===- KernelLibrary.h - The distinct kernels of a module -----------------===//

#ifndef TREADLE_CODEGEN_CPU_KERNELLIBRARY_H
#define TREADLE_CODEGEN_CPU_KERNELLIBRARY_H

#include "Codegen/CPU/Kernel.h"
#include "Dialect/Treadle/Transforms/FusionNumbering.h"

#include "llvm/ADT/StringSet.h"

#include <map>
#include <tuple>
#include <vector>

namespace treadle::codegen::cpu {

/// Builds one kernel for all fusions with the same body.
class KernelLibrary {
public:
  /// The kernels and their microkernels are added to `functions`.
  KernelLibrary(mlir::Block &functions, const Target &target,
                ForcedStrategies forced)
      : functions(functions), target(target), forced(forced) {}

  struct Entry {
    mlir::LLVM::LLVMFuncOp function;
    Kernel kernel;
  };

  /// Builds the fusion's kernel unless an equal fusion has one. Returns null
  /// after reporting an error.
  const Entry *get(FusionOp fusion, const KernelOptions &options = {});

private:
  mlir::Block &functions;
  const Target &target;
  ForcedStrategies forced;
  /// The key is the fusion's number, `strips` and `isStripOnly`.
  std::map<std::tuple<size_t, Strips, std::vector<unsigned>>, Entry> entries;
  FusionNumbering numbering;
  llvm::StringSet<> microkernels;
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_KERNELLIBRARY_H
