//===- KernelLibrary.cpp - The distinct kernels of a module ---------------===//

#include "Codegen/CPU/KernelLibrary.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

const KernelLibrary::Entry *KernelLibrary::get(FusionOp fusion,
                                               const StageOptions &stage) {
  std::tuple key(numbering.get(fusion), stage.tiles,
                 std::vector<unsigned>(stage.isTileOnly.set_bits_begin(),
                                       stage.isTileOnly.set_bits_end()));
  if (auto known = entries.find(key); known != entries.end())
    return &known->second;

  auto getStage =
      [&](FusionOp inner,
          const StageOptions &options) -> std::pair<StringRef, const Kernel *> {
    const Entry *entry = get(inner, options);
    if (!entry)
      return {};
    return {LLVM::LLVMFuncOp(entry->function).getSymName(), &entry->kernel};
  };
  FailureOr<Kernel> kernel = fusion.getTiles()
                                 ? buildTileKernel(fusion, target, getStage)
                                 : buildKernel(fusion, target, stage);
  if (failed(kernel))
    return nullptr;
  for (const Subroutine &subroutine : kernel->subroutines) {
    if (!subroutines.insert(subroutine.name).second)
      continue;
    LLVM::LLVMFuncOp function = subroutine.build(fusion.getLoc(), target);
    function.setSymName(subroutine.name);
    functions.push_back(function);
  }
  LLVM::LLVMFuncOp function = kernel->function.release();
  function.setSymName(getKernelName(fusion, entries.size()));
  functions.push_back(function);
  return &entries.emplace(key, Entry{function, std::move(*kernel)})
              .first->second;
}
