//===- EmitKernels.cpp - The program that calls the CPU's kernels ---------===//
//
// A loop has its smallest kernels inlined.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/KernelLibrary.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/HostProgram.h"
#include "treadle/Runtime/ExecutableABI.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// The instructions that pay for handing work to another thread.
static constexpr double kGrainCost = 8000;
/// A call is a good part of a kernel that costs no more than this.
static constexpr double kMaxInlinedCost = 200;
static constexpr int64_t kMaxInlinedKernels = 64;
/// Larger kernels are started through the runtime, where a profile sees them.
static constexpr double kMaxUnprofiledCost = 4000;

namespace {

class CpuProgram : public HostProgram {
public:
  explicit CpuProgram(const Target &target) : kernels(symbols, target) {}

private:
  LogicalResult startKernel(HostBuilder &host, FusionOp fusion) override;
  void defineConstant(ConstantOp constant) override;
  Value getConstantAddress(HostBuilder &host, ConstantOp constant) override {
    return LLVM::AddressOfOp::create(host.b, globals.at(constant));
  }
  void finish(HostBuilder &entry) override;
  LLVM::LLVMFuncOp getInlinedCopy(LLVM::LLVMFuncOp kernel);

  KernelLibrary kernels;
  DenseMap<ConstantOp, LLVM::GlobalOp> globals;
  DenseMap<LLVM::LLVMFuncOp, LLVM::LLVMFuncOp> inlinedCopies;
  /// By the function that they are inlined in.
  DenseMap<LLVM::LLVMFuncOp, int64_t> numInlined;
  /// The kernels that are called somewhere without being inlined.
  DenseSet<LLVM::LLVMFuncOp> called;
};

} // namespace

void CpuProgram::defineConstant(ConstantOp constant) {
  std::string bytes = getBytes(constant);
  std::string name = "constant_" + std::to_string(globals.size());
  OpBuilder b(constant.getContext());
  b.setInsertionPointToEnd(&symbols);
  globals[constant] = LLVM::GlobalOp::create(
      b, constant.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, name, b.getStringAttr(bytes),
      TREADLE_ALIGNMENT);
}

LLVM::LLVMFuncOp CpuProgram::getInlinedCopy(LLVM::LLVMFuncOp kernel) {
  LLVM::LLVMFuncOp &copy = inlinedCopies[kernel];
  if (!copy) {
    copy = kernel.clone();
    copy.setSymName((kernel.getSymName() + "_inlined").str());
    copy.setAlwaysInline(true);
    symbols.push_back(copy);
  }
  return copy;
}

LogicalResult CpuProgram::startKernel(HostBuilder &host, FusionOp fusion) {
  ImplicitLocOpBuilder &b = host.b;
  Type pointer = host.pointer;
  const KernelLibrary::Entry *entry = kernels.get(fusion);
  if (!entry)
    return failure();
  const Kernel &kernel = entry->kernel;
  cost += kernel.cost;

  bool isDirect = kernel.units == 1 && kernel.scratchBytes == 0 &&
                  kernel.cost <= kMaxUnprofiledCost;
  bool isInlined = isDirect && !host.runsOnce &&
                   kernel.cost <= kMaxInlinedCost &&
                   numInlined[host.function]++ < kMaxInlinedKernels;
  if (!isInlined)
    called.insert(entry->function);
  Value buffers = host.storeBuffers(fusion, /*needsOwnTable=*/isInlined);

  if (isDirect) {
    LLVM::CallOp::create(
        b, isInlined ? getInlinedCopy(entry->function) : entry->function,
        ValueRange{buffers, host.number(0), host.number(1),
                   LLVM::ZeroOp::create(b, pointer)});
    return success();
  }
  auto grain = static_cast<int64_t>(
      std::ceil(kGrainCost * static_cast<double>(kernel.units) /
                std::max(kernel.cost, kGrainCost)));
  interface.addScratchNeed(kernel.scratchBytes,
                           std::max<int64_t>(kernel.units / grain, 1));
  LLVM::StoreOp::create(
      b, host.number(interface.addKernelSite(fusion)),
      host.offset(host.context, offsetof(TreadleContext, kernelSite)));
  Type i64 = b.getI64Type();
  LLVM::CallOp::create(
      b,
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer, pointer, i64, i64}),
      ValueRange{host.loadField(offsetof(TreadleContext, parallelFor)),
                 host.context, LLVM::AddressOfOp::create(b, entry->function),
                 buffers, host.number(kernel.units), host.number(grain)});
  return success();
}

void CpuProgram::finish(HostBuilder &) {
  for (LLVM::LLVMFuncOp kernel : llvm::make_first_range(inlinedCopies))
    if (!called.contains(kernel))
      kernel.erase();
}

namespace {
struct EmitKernels : cpu::impl::EmitKernelsPassBase<EmitKernels> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = getTarget(targetCpu, getOperation());
    if (failed(target) || failed(CpuProgram(*target).emit(getOperation())))
      signalPassFailure();
  }
};
} // namespace
