//===- Inspection.cpp - What can be told about an executable --------------===//

#include "Client/Inspection.h"

#include "Client/Compilation.h"
#include "Codegen/KernelSummary.h"
#include "Runtime/Checking.h"

#include "absl/strings/str_format.h"
#include "llvm/Support/xxhash.h"

using namespace treadle;

std::string treadle::getFingerprint(const LocalExecutable &executable) {
  const TreadleExecutable &descriptor = executable.getDescriptor();
  CompileOptions options = getCompileOptions(executable.getBuildOptions());
  std::string target = absl::StrFormat("%s %s %d %d", descriptor.platform,
                                       descriptor.targetFeatures,
                                       options.arenaLimit, options.allowsTF32);
  return absl::StrFormat("%016x%016x",
                         llvm::xxh3_64bits(executable.getProgram().source),
                         llvm::xxh3_64bits(target));
}

std::string treadle::describeTarget(const Platform &platform) {
  const Device::Description &device =
      platform.getDefaultDevice().getDescription();
  CompileOptions options;
  return absl::StrFormat(
      "%s %016x", options.targetCpu.empty() ? device.kind : options.targetCpu,
      llvm::xxh3_64bits(device.architecture + options.strategies +
                        (options.allowsTF32 ? " TF32" : "") +
                        (getCheckVariable().empty() ? "" : " checked")));
}

static Program getSource(const LocalExecutable &executable) {
  return {executable.getProgram().source, executable.getBuildOptions().name};
}

static CompileOptions getOptions(const LocalExecutable &executable) {
  CompileOptions options = getCompileOptions(executable.getBuildOptions());
  options.platform = executable.getDescriptor().platform;
  return options;
}

absl::StatusOr<std::string>
treadle::printOptimized(const LocalExecutable &executable) {
  return toStatusOr(
      printAfterStage(getSource(executable), "buffers", getOptions(executable)),
      absl::StatusCode::kInternal);
}

absl::StatusOr<ProgramCost>
treadle::estimateCost(const LocalExecutable &executable) {
  ProgramCost cost;
  auto add = [&](const Work &work) {
    cost.flops += work.flops;
    cost.transcendentals += work.transcendentals;
    cost.bytesAccessed += work.bytes;
  };
  auto count = [&](mlir::Operation *module) {
    mlir::SymbolTable kernels(module);
    module->walk([&](exec::CallOp call) { add(countWork(call)); });
    module->walk([&](exec::DispatchOp dispatch) {
      add(countWork(
          kernels.lookup<exec::KernelOp>(dispatch.getKernel()).getFusion()));
    });
  };
  if (llvm::Error error = inspectAfterStage(getSource(executable), "buffers",
                                            getOptions(executable), count))
    return absl::InternalError(llvm::toString(std::move(error)));
  return cost;
}
