//===- DescribeExecutable.cpp - The entry point that launches the kernels -===//
//
// The entry point runs on the host, and reaches the GPU through the external
// calls that CallTargets.h lists for CUDA.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/LibraryMatmul.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Codegen/Host/DataBuilder.h"
#include "Codegen/Host/HostProgram.h"
#include "treadle/CallTargets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_DESCRIBEEXECUTABLEPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

namespace {

class CudaProgram : public HostProgram {
public:
  CudaProgram(ModuleOp module, StringAttr ptx) : HostProgram(module), ptx(ptx) {
    descriptor.platform = "cuda";
  }

private:
  LogicalResult addKernel(exec::KernelOp kernel) override;
  void addConstant(exec::ConstantOp constant) override;
  void beginEntry(HostBuilder &host) override;
  void dispatch(HostBuilder &host, exec::DispatchOp op,
                exec::KernelOp kernel) override;
  Value getConstantAddress(HostBuilder &host,
                           exec::ConstantOp constant) override {
    return host.offset(host.loadField(offsetof(TreadleContext, constants)),
                       constantOffsets.at(constant));
  }
  Value fetch(HostBuilder &host, Value buffer) override;

  StringAttr ptx;
  /// The external calls that launch each kernel's functions.
  DenseMap<exec::KernelOp, SmallVector<int64_t, 1>> launchCalls;
  std::string constantBytes;
  DenseMap<exec::ConstantOp, int64_t> constantOffsets;
};

} // namespace

LogicalResult CudaProgram::addKernel(exec::KernelOp kernel) {
  ArrayAttr launches = kernel.getLaunchesAttr();
  if (!launches || !llvm::all_of(launches, llvm::IsaPred<exec::GpuLaunchAttr>))
    return kernel.emitOpError("expected a list of #exec.gpu_launch");
  FusionOp fusion = kernel.getFusion();
  DictionaryAttr matmul = kernel.getStrategy() == kLibraryStrategy
                              ? describeLibraryMatmul(fusion)
                              : nullptr;
  Builder b(kernel);
  SmallVector<int64_t, 1> &calls = launchCalls[kernel];
  for (auto launch : launches.getAsRange<exec::GpuLaunchAttr>()) {
    descriptor.scratchBytes =
        std::max({descriptor.scratchBytes, launch.getScratchBytes(),
                  matmul ? kLibraryWorkspaceBytes : 0});
    NamedAttrList config(matmul);
    config.set("function", b.getStringAttr(launch.getFunction()));
    config.set("blocks", b.getI64IntegerAttr(launch.getBlocks()));
    config.set("threads", b.getI64IntegerAttr(launch.getThreads()));
    config.set("shared_bytes", b.getI64IntegerAttr(launch.getSharedBytes()));
    config.set("steps", b.getI64IntegerAttr(launch.getSteps()));
    config.set("num_buffers", b.getI64IntegerAttr(fusion.getNumOperands() +
                                                  fusion.getNumResults()));
    calls.push_back(descriptor.addCall(TREADLE_CUDA_LAUNCH, kernel.getLoc(),
                                       config.getDictionary(b.getContext())));
  }
  return success();
}

void CudaProgram::addConstant(exec::ConstantOp constant) {
  constantBytes.resize(llvm::alignTo(constantBytes.size(), TREADLE_ALIGNMENT));
  constantOffsets[constant] = std::ssize(constantBytes);
  constantBytes += getBytes(cast<DenseElementsAttr>(constant.getValue()));
}

void CudaProgram::beginEntry(HostBuilder &host) {
  auto call = [&](StringRef target, StringRef name, StringAttr value) {
    DictionaryAttr config =
        host.b.getDictionaryAttr(host.b.getNamedAttr(name, value));
    host.callRuntime(descriptor.addCall(target, main.getLoc(), config),
                     host.storeTable({}));
  };
  call(TREADLE_CUDA_LOAD, "ptx", ptx);
  if (!constantOffsets.empty())
    call(TREADLE_CUDA_CONSTANTS, "bytes", host.b.getStringAttr(constantBytes));
}

void CudaProgram::dispatch(HostBuilder &host, exec::DispatchOp op,
                           exec::KernelOp kernel) {
  Value buffers = host.storeBuffers(op);
  for (int64_t call : launchCalls.at(kernel)) {
    host.callRuntime(call, buffers);
    cost += kLaunchCost;
  }
}

Value CudaProgram::fetch(HostBuilder &host, Value buffer) {
  ImplicitLocOpBuilder &b = host.b;
  Value copy = host.allocateTable(1);
  Type type = RankedTensorType::get(
      {}, b.getIntegerType(8 * exec::getBufferBytes(buffer)));
  host.callRuntime(descriptor.addCall(TREADLE_CUDA_READ, b.getLoc(),
                                      b.getDictionaryAttr({}),
                                      b.getFunctionType(type, type)),
                   host.storeTable({host.getAddress(buffer), copy}));
  mayBlock = true;
  return copy;
}

namespace {
struct DescribeExecutablePass
    : cuda::impl::DescribeExecutablePassBase<DescribeExecutablePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto binary = module.lookupSymbol<gpu::BinaryOp>(kGpuModuleName);
    if (!binary) {
      emitError(module.getLoc(), "expected a gpu.binary with the kernels' PTX");
      return signalPassFailure();
    }
    StringAttr ptx = getEmbeddedPTX(module);
    binary.erase();
    FailureOr<Target> target = Target::of(module);
    if (failed(target) || failed(CudaProgram(module, ptx).lower(*target)))
      signalPassFailure();
  }
};
} // namespace
