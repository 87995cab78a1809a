//===- Descriptor.h - The TreadleExecutable that the runtime reads --------===//

#ifndef TREADLE_CODEGEN_HOST_DESCRIPTOR_H
#define TREADLE_CODEGEN_HOST_DESCRIPTOR_H

#include "Codegen/Target.h"
#include "Dialect/Exec/IR/Ops.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace treadle::codegen {

/// Gathers the descriptor's tables while the entry point is built.
class Descriptor {
public:
  /// Returns the index by which the entry point makes the call.
  int64_t addCall(llvm::StringRef target, mlir::Location loc,
                  mlir::DictionaryAttr config, mlir::FunctionType type = {});
  /// Returns the index by which a profile knows this dispatch.
  int64_t addKernelSite(exec::KernelOp kernel, mlir::Location loc);
  /// Notes that a kernel needs `bytes` on each of at most `threads` threads.
  void addScratchNeed(int64_t bytes, int64_t threads);

  /// Adds the descriptor and its tables to the module, as globals.
  void emit(mlir::ModuleOp module, exec::ProgramOp program,
            mlir::LLVM::LLVMFuncOp entry, const Target &target) const;

  /// These are as in TreadleExecutable.
  llvm::StringRef platform = "cpu";
  int64_t scratchBytes = 0;
  int64_t estimatedCycles = 0;

  struct Call {
    llvm::StringRef target;
    mlir::Location loc;
    mlir::DictionaryAttr config;
    mlir::FunctionType type;
  };

private:
  int64_t addKernelText(const std::string &text);

  llvm::SmallVector<Call> calls;
  llvm::SmallVector<TreadleKernelSite> kernelSites;
  /// What all sites of a kernel have in common.
  llvm::DenseMap<exec::KernelOp, TreadleKernelSite> siteOfKernel;
  std::string kernelText;
  llvm::StringMap<int64_t> textOffsets;
  /// The most bytes, by the number of threads.
  std::map<int64_t, int64_t> scratchNeeds;
};

/// Gives the descriptor of a module a second name, by which a C program can
/// tell it from others that it links.
void addDescriptorName(mlir::ModuleOp module, llvm::StringRef name);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_HOST_DESCRIPTOR_H
