//===- EmitKernels.cpp - Generate GPU functions for each kernel -----------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/Passes.h"
#include "Dialect/Exec/IR/Ops.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

static gpu::GPUModuleOp createGpuModule(ModuleOp module) {
  Location loc = module.getLoc();
  auto b = OpBuilder::atBlockEnd(module.getBody());
  auto functions = gpu::GPUModuleOp::create(b, loc, kGpuModuleName);
  b.setInsertionPointToEnd(functions.getBody());
  LLVM::GlobalOp::create(b, loc, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External,
                         kSharedName, Attribute(), kVectorBytes,
                         kSharedAddressSpace);
  return functions;
}

/// For each kernel, the inputs that a result overwrites in some dispatch.
using Overwritten = DenseSet<std::pair<StringRef, size_t>>;

static Overwritten findOverwritten(ModuleOp module) {
  Overwritten overwritten;
  module.walk([&](exec::DispatchOp op) {
    for (auto [number, buffer] : llvm::enumerate(op.getReads()))
      if (llvm::is_contained(op.getWrites(), buffer))
        overwritten.insert({op.getKernel(), number});
  });
  return overwritten;
}

/// Loads from the other inputs may then pass stores, and use the read-only
/// cache. Results are not marked: LLVM would move their accesses across
/// barriers.
static void markReadOnly(gpu::GPUFuncOp function, exec::KernelOp op,
                         const Overwritten &overwritten) {
  for (unsigned input : llvm::seq(op.getFusion().getNumOperands()))
    if (!overwritten.contains({op.getSymName(), input}))
      for (StringRef name : {LLVM::LLVMDialect::getNoAliasAttrName(),
                             LLVM::LLVMDialect::getReadonlyAttrName()})
        function.setArgAttr(input, name, UnitAttr::get(op.getContext()));
}

namespace {
struct EmitKernelsPass : cuda::impl::EmitKernelsPassBase<EmitKernelsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    EmitKernelsPassBase::getDependentDialects(registry);
    registerKernelModels(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(exec::checkIsPlanned(module)) ||
        failed(exec::checkNameIsFree(SymbolTable(module), kGpuModuleName)) ||
        failed(cuda::checkStrategyNames(module, *strategies)))
      return signalPassFailure();
    gpu::GPUModuleOp functions = createGpuModule(module);
    Builder b(module);
    Overwritten overwritten = findOverwritten(module);
    size_t number = 0;
    for (auto op : module.getOps<exec::KernelOp>()) {
      FailureOr<KernelSequence> sequence =
          buildKernels(op.getFusion(), *strategies);
      if (failed(sequence))
        return signalPassFailure();
      std::string stem = getKernelName(op.getFusion(), number++);
      SmallVector<Attribute> launches;
      for (Kernel &kernel : sequence->kernels) {
        std::string name = launches.empty()
                               ? stem
                               : stem + "_" + std::to_string(launches.size());
        kernel.function->setName(name);
        markReadOnly(*kernel.function, op, overwritten);
        functions.getBody()->push_back(kernel.function.release());
        launches.push_back(b.getAttr<exec::GpuLaunchAttr>(
            name, kernel.grid.blocks, kernel.grid.threads, kernel.sharedBytes,
            kernel.grid.steps, sequence->scratchBytes));
      }
      ++numKernels;
      numFunctions += launches.size();
      op.setStrategy(sequence->strategy);
      op.setLaunchesAttr(b.getArrayAttr(launches));
    }
  }
};
} // namespace
