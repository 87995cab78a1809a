//===- EmitKernels.cpp - The program that launches a GPU's kernels --------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/LibraryProduct.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/HostProgram.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// What a launch takes of the host's time, in instructions.
static constexpr double kLaunchCost = 20000;
/// What NVIDIA recommends for cuBLASLt on the GPUs that can use the most.
static constexpr int64_t kLibraryWorkspaceBytes = int64_t{32} << 20;

namespace {

class CudaProgram : public HostProgram {
private:
  void beginEntry(HostBuilder &host, func::FuncOp main) override;
  LogicalResult startKernel(HostBuilder &host, FusionOp fusion) override;
  void defineConstant(ConstantOp constant) override;
  Value getConstantAddress(HostBuilder &host, ConstantOp constant) override {
    return host.offset(host.loadField(offsetof(TreadleContext, constants)),
                       constantOffsets.at(constant));
  }
  Value fetch(HostBuilder &host, Value scalar) override;
  void finish(HostBuilder &entry) override;
  LogicalResult addKernels(FusionOp fusion);

  gpu::GPUModuleOp kernels;
  FusionNumbering numbering;
  /// By the fusion's number, the calls that launch its kernels.
  SmallVector<SmallVector<int64_t, 1>> launches;
  /// The entry point's first call.
  Operation *load = nullptr;
  std::string constantBytes;
  DenseMap<ConstantOp, int64_t> constantOffsets;
};

} // namespace

void CudaProgram::beginEntry(HostBuilder &host, func::FuncOp main) {
  Location loc = main.getLoc();
  OpBuilder b(loc.getContext());
  main->getParentOp()->setAttr(kPlatformAttrName, b.getStringAttr("cuda"));
  b.setInsertionPointToEnd(&symbols);
  kernels = gpu::GPUModuleOp::create(b, loc, "kernels");
  b.setInsertionPointToEnd(kernels.getBody());
  LLVM::GlobalOp::create(b, loc, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External,
                         kSharedName, Attribute(), kVectorBytes,
                         kSharedAddressSpace);

  host.callRuntime(interface.addCall(TREADLE_CUDA_LOAD, loc, ""),
                   host.storeTable({}));
  load = &host.b.getInsertionBlock()->back();
}

void CudaProgram::defineConstant(ConstantOp constant) {
  constantBytes.resize(llvm::alignTo(constantBytes.size(), TREADLE_ALIGNMENT));
  constantOffsets[constant] = std::ssize(constantBytes);
  constantBytes += getBytes(constant);
}

void CudaProgram::finish(HostBuilder &entry) {
  if (constantOffsets.empty())
    return;
  entry.b.setInsertionPointAfter(load);
  entry.callRuntime(
      interface.addCall(TREADLE_CUDA_CONSTANTS, load->getLoc(), constantBytes),
      entry.storeTable({}, /*needsOwnTable=*/true));
}

Value CudaProgram::fetch(HostBuilder &host, Value scalar) {
  Value copy = host.allocateTable(1);
  Type type = scalar.getType();
  host.callRuntime(interface.addCall(TREADLE_CUDA_READ, host.b.getLoc(), "",
                                     host.b.getFunctionType(type, type)),
                   host.storeTable({host.getAddress(scalar), copy}));
  mayBlock = true;
  return copy;
}

LogicalResult CudaProgram::addKernels(FusionOp fusion) {
  FailureOr<KernelSequence> sequence = buildKernels(fusion);
  if (failed(sequence))
    return failure();
  std::optional<TreadleCudaProduct> product = describeLibraryProduct(fusion);
  scratchBytes = std::max({scratchBytes, sequence->scratchBytes,
                           product ? kLibraryWorkspaceBytes : 0});
  std::string stem = getKernelName(fusion, launches.size());
  SmallVector<int64_t, 1> &calls = launches.emplace_back();
  for (Kernel &kernel : sequence->kernels) {
    std::string name =
        calls.empty() ? stem : stem + "_" + std::to_string(calls.size());
    kernel.function->setName(name);
    kernels.getBody()->push_back(kernel.function.release());
    TreadleCudaLaunch launch{kernel.grid.blocks,
                             kernel.grid.threads,
                             kernel.sharedBytes,
                             kernel.grid.steps,
                             std::ssize(getTensors(fusion)),
                             product.value_or(TreadleCudaProduct{})};
    calls.push_back(interface.addCall(
        TREADLE_CUDA_LAUNCH, fusion.getLoc(),
        std::string(reinterpret_cast<const char *>(&launch), sizeof(launch)) +
            name));
  }
  return success();
}

LogicalResult CudaProgram::startKernel(HostBuilder &host, FusionOp fusion) {
  size_t number = numbering.get(fusion);
  if (number == launches.size() && failed(addKernels(fusion)))
    return failure();
  Value buffers = host.storeBuffers(fusion);
  for (int64_t call : launches[number]) {
    host.callRuntime(call, buffers);
    cost += kLaunchCost;
  }
  return success();
}

namespace {
struct EmitKernels : cuda::impl::EmitKernelsPassBase<EmitKernels> {
  void runOnOperation() override {
    if (failed(CudaProgram().emit(getOperation())))
      signalPassFailure();
  }
};
} // namespace
