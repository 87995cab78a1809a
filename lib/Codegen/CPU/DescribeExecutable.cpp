//===- DescribeExecutable.cpp - The entry point that calls the kernels ----===//
//
// A kernel is started in one of three ways. Most go through the runtime's
// `parallelFor`. A small one is called directly, and within a loop the smallest
// are inlined, so that LLVM can keep the loop's state in registers.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/DispatchGroups.h"
#include "Codegen/CPU/Grain.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Codegen/Host/DataBuilder.h"
#include "Codegen/Host/HostProgram.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AsmState.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_DESCRIBEEXECUTABLEPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

namespace {

class CpuProgram : public HostProgram {
public:
  using HostProgram::HostProgram;

private:
  LogicalResult addKernel(exec::KernelOp kernel) override;
  void addConstant(exec::ConstantOp constant) override;
  void beginEntry(HostBuilder &) override;
  void dispatch(HostBuilder &host, exec::DispatchOp op,
                exec::KernelOp kernel) override;
  Value getConstantAddress(HostBuilder &host,
                           exec::ConstantOp constant) override {
    return LLVM::AddressOfOp::create(host.b, globals.at(constant));
  }
  void finish() override;
  LLVM::LLVMFuncOp getInlinedCopy(LLVM::LLVMFuncOp function);

  struct Code {
    exec::CpuLaunchAttr launch;
    LLVM::LLVMFuncOp function;
  };
  DenseMap<exec::KernelOp, Code> codeOf;
  DenseMap<exec::ConstantOp, LLVM::GlobalOp> globals;
  DenseMap<LLVM::LLVMFuncOp, LLVM::LLVMFuncOp> inlinedCopies;
  /// By the function that they are inlined in.
  DenseMap<LLVM::LLVMFuncOp, int64_t> numInlined;
  /// The functions that are called somewhere without being inlined.
  DenseSet<LLVM::LLVMFuncOp> called;
  /// All but the last dispatch of each group.
  DenseSet<exec::DispatchOp> deferrable;
};

} // namespace

LogicalResult CpuProgram::addKernel(exec::KernelOp kernel) {
  Code &code = codeOf[kernel];
  if (ArrayAttr launches = kernel.getLaunchesAttr();
      launches && launches.size() == 1)
    code.launch = dyn_cast<exec::CpuLaunchAttr>(launches[0]);
  if (code.launch)
    code.function =
        symbols.lookup<LLVM::LLVMFuncOp>(code.launch.getCallee().getAttr());
  if (!code.function || code.function.getNumArguments() != 4 ||
      code.launch.getUnits() < 0)
    return kernel.emitOpError("expected one #exec.cpu_launch of a function in "
                              "this module");
  return success();
}

/// The bytes of a constant. A large one is not copied: it becomes a resource
/// that points into the attribute, which lives as long as the context does.
static Attribute getInitializer(DenseElementsAttr value) {
  Builder b(value.getContext());
  ArrayRef<char> raw = value.getRawData();
  if (std::ssize(raw) < kMinSharedConstantBytes ||
      value.getElementType().isInteger(1))
    return b.getStringAttr(getBytes(value));
  return DenseResourceElementsAttr::get(
      RankedTensorType::get(std::ssize(raw), b.getI8Type()), "constant",
      UnmanagedAsmResourceBlob::allocateInferAlign(raw));
}

void CpuProgram::addConstant(exec::ConstantOp constant) {
  auto value = cast<DenseElementsAttr>(constant.getValue());
  OpBuilder b(constant.getContext());
  auto global = LLVM::GlobalOp::create(
      b, constant.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), exec::getBufferBytes(constant)),
      /*isConstant=*/true, LLVM::Linkage::Private,
      "constant_" + std::to_string(globals.size()), getInitializer(value),
      TREADLE_ALIGNMENT);
  symbols.insert(global);
  globals[constant] = global;
}

LLVM::LLVMFuncOp CpuProgram::getInlinedCopy(LLVM::LLVMFuncOp function) {
  LLVM::LLVMFuncOp &copy = inlinedCopies[function];
  if (!copy) {
    copy = function.clone();
    copy.setSymName((function.getSymName() + "_inlined").str());
    copy.setAlwaysInline(true);
    symbols.insert(copy);
  }
  return copy;
}

void CpuProgram::beginEntry(HostBuilder &) {
  auto getLaunch = [&](exec::DispatchOp op) {
    return codeOf.at(symbols.lookup<exec::KernelOp>(op.getKernel())).launch;
  };
  for (const DispatchGroup &group : findDispatchGroups(main, getLaunch)) {
    int64_t scratchBytes = 0, threads = 0;
    for (exec::CpuLaunchAttr launch : llvm::map_range(group, getLaunch)) {
      scratchBytes = std::max(scratchBytes, launch.getScratchBytes());
      threads += getMaxThreads(launch);
    }
    descriptor.addScratchNeed(scratchBytes, threads);
    deferrable.insert_range(ArrayRef(group).drop_back());
  }
}

void CpuProgram::dispatch(HostBuilder &host, exec::DispatchOp op,
                          exec::KernelOp kernel) {
  ImplicitLocOpBuilder &b = host.b;
  Type pointer = host.pointer;
  auto [launch, function] = codeOf.at(kernel);
  auto kernelCost = static_cast<double>(launch.getCost());
  int64_t units = launch.getUnits();
  cost += kernelCost;

  bool isDirect = isCalledDirectly(launch);
  bool isInlined = isDirect && !host.runsOnce &&
                   kernelCost <= kMaxInlinedCost &&
                   numInlined[host.function]++ < kMaxInlinedKernels;
  if (!isInlined)
    called.insert(function);
  Value buffers = host.storeBuffers(op, /*needsOwnTable=*/isInlined);

  if (isDirect) {
    LLVM::CallOp::create(b, isInlined ? getInlinedCopy(function) : function,
                         ValueRange{buffers, host.number(0), host.number(1),
                                    LLVM::ZeroOp::create(b, pointer)});
    return;
  }
  descriptor.addScratchNeed(launch.getScratchBytes(), getMaxThreads(launch));
  auto setField = [&](int64_t offset, int64_t value) {
    LLVM::StoreOp::create(b, host.number(value),
                          host.offset(host.context, offset));
  };
  setField(offsetof(TreadleContext, kernelSite),
           descriptor.addKernelSite(kernel, op.getLoc()));
  if (launch.getUnitsPerBlock() > 1)
    setField(offsetof(TreadleContext, unitsPerBlock),
             launch.getUnitsPerBlock());
  if (deferrable.contains(op))
    setField(offsetof(TreadleContext, deferrableBuffers), op->getNumOperands());
  Type i64 = b.getI64Type();
  LLVM::CallOp::create(
      b,
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer, pointer, i64, i64}),
      ValueRange{host.loadField(offsetof(TreadleContext, parallelFor)),
                 host.context, LLVM::AddressOfOp::create(b, function), buffers,
                 host.number(units), host.number(getGrain(launch))});
}

void CpuProgram::finish() {
  for (LLVM::LLVMFuncOp function : llvm::make_first_range(inlinedCopies))
    if (!called.contains(function))
      symbols.erase(function);
}

namespace {
struct DescribeExecutablePass
    : cpu::impl::DescribeExecutablePassBase<DescribeExecutablePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = Target::of(getOperation(), targetCpu);
    if (failed(target) || failed(CpuProgram(getOperation()).lower(*target)))
      signalPassFailure();
  }
};
} // namespace
