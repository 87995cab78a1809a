//===- KernelLibrary.cpp - The distinct kernels of a module ---------------===//

#include "Codegen/CPU/KernelLibrary.h"

#include "Codegen/Host/SplitModule.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

const KernelLibrary::Entry *KernelLibrary::get(FusionOp fusion,
                                               const KernelOptions &options) {
  std::tuple key(numbering.get(fusion), options.strips,
                 std::vector<unsigned>(options.isStripOnly.set_bits_begin(),
                                       options.isStripOnly.set_bits_end()));
  if (auto known = entries.find(key); known != entries.end())
    return &known->second;

  auto getInnerKernel = [&](FusionOp inner, const KernelOptions &innerOptions)
      -> std::pair<StringRef, const Kernel *> {
    const Entry *entry = get(inner, innerOptions);
    if (!entry)
      return {};
    return {LLVM::LLVMFuncOp(entry->function).getSymName(), &entry->kernel};
  };
  FailureOr<Kernel> kernel =
      fusion.getTiles() ? buildTileKernel(fusion, target, getInnerKernel)
                        : buildKernel(fusion, target, forced, options);
  if (failed(kernel))
    return nullptr;
  for (const Microkernel &microkernel : kernel->microkernels) {
    if (!microkernels.insert(microkernel.name).second)
      continue;
    LLVM::LLVMFuncOp function = microkernel.build(fusion.getLoc(), target);
    function.setSymName(microkernel.name);
    function->setDiscardableAttr(host::kMicrokernelAttrName,
                                 UnitAttr::get(fusion.getContext()));
    functions.push_back(function);
  }
  LLVM::LLVMFuncOp function = kernel->function.release();
  function.setSymName(getKernelName(fusion, entries.size()));
  functions.push_back(function);
  return &entries.emplace(key, Entry{function, std::move(*kernel)})
              .first->second;
}
