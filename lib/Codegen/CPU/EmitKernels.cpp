//===- EmitKernels.cpp - Generate a function for each kernel --------------===//

#include "Codegen/CPU/KernelLibrary.h"
#include "Codegen/CPU/Passes.h"
#include "Dialect/Exec/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

static llvm::StringSet<> findKernelsInLoops(ModuleOp module) {
  llvm::StringSet<> names;
  for (auto program : module.getOps<exec::ProgramOp>())
    program.walk([&](exec::DispatchOp dispatch) {
      if (dispatch->getParentOfType<exec::WhileOp>() ||
          dispatch->getParentOfType<exec::RepeatOp>())
        names.insert(dispatch.getKernel());
    });
  return names;
}

namespace {
struct EmitKernelsPass : cpu::impl::EmitKernelsPassBase<EmitKernelsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    EmitKernelsPassBase::getDependentDialects(registry);
    registerKernelModels(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Target> target = Target::of(module, targetCpu);
    if (failed(target) || failed(exec::checkIsPlanned(module)) ||
        failed(cpu::checkStrategyNames(module, *strategies)))
      return signalPassFailure();
    target->gpu.clear();
    target->attachTo(module);

    Block functions;
    KernelLibrary library(functions, *target, *strategies);
    llvm::StringSet<> inLoops = findKernelsInLoops(module);
    Builder b(module);
    for (auto op : module.getOps<exec::KernelOp>()) {
      const KernelLibrary::Entry *entry = library.get(
          op.getFusion(), {.isInLoop = inLoops.contains(op.getSymName())});
      if (!entry)
        return signalPassFailure();
      const Kernel &kernel = entry->kernel;
      std::string inner = llvm::join(kernel.innerStrategies, ", ");
      op.setStrategy(kernel.strategy + (inner.empty() ? "" : ": ") + inner);
      ++numKernels;
      if (kernel.units > 1)
        ++numParallel;
      op.setLaunchesAttr(b.getArrayAttr(b.getAttr<exec::CpuLaunchAttr>(
          SymbolRefAttr::get(entry->function), kernel.units,
          static_cast<int64_t>(
              std::ceil(std::min(kernel.instructions, 0x1p62))),
          kernel.scratchBytes, kernel.unitsPerBlock)));
    }
    SymbolTable symbols(module);
    for (auto function : functions.getOps<LLVM::LLVMFuncOp>())
      if (failed(exec::checkNameIsFree(symbols, function.getSymName())))
        return signalPassFailure();
    module.getBody()->getOperations().splice(module.end(),
                                             functions.getOperations());
  }
};
} // namespace
