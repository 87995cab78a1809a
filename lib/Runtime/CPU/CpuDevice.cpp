//===- CpuDevice.cpp - The host's processors as a device ------------------===//

#include "Runtime/CPU/CpuDevice.h"

#include "Runtime/CPU/CpuStream.h"
#include "Runtime/CPU/DeviceThreads.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/CPU/LoopGroup.h"
#include "Runtime/CPU/ThreadCount.h"
#include "Runtime/CachingAllocator.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/System/Cgroups.h"
#include "Runtime/System/ISA.h"
#include "Runtime/System/OS.h"
#include "Runtime/Trace.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <algorithm>
#include <cstring>
#include <span>

using namespace treadle;

static void runLoop(TreadleContext *context, TreadleKernel kernel,
                    void *const *buffers, int64_t units, int64_t grain) {
  auto *run = static_cast<Run *>(context);
  ThreadPool::Loop loop{units, grain, std::exchange(run->unitsPerBlock, 0)};
  int64_t deferrableBuffers = std::exchange(run->deferrableBuffers, 0);
  if (run->shouldStop())
    return;
  int threads = static_cast<LoopGroup *>(run->deviceState)
                    ->run(kernel, buffers, loop, deferrableBuffers);
  run->threadsUsed = std::max(run->threadsUsed, threads);
}

namespace {

class CpuDevice final : public Device {
public:
  CpuDevice(int ordinal, std::shared_ptr<DeviceThreads> threads,
            std::shared_ptr<Allocator> allocator)
      : Device({"cpu", ordinal, "cpu", arch::describeCpuFeatures()},
               std::move(allocator)),
        threads(std::move(threads)) {}

  std::unique_ptr<Stream> createStream() override {
    return std::make_unique<CpuStream>(*this);
  }
  absl::Status checkTarget(const TreadleExecutable &executable) const override {
    return checkCpuFeatures(executable);
  }
  absl::Status execute(Run &run) override {
    return threads->use(run.getLocalIndex(), run.getLocalCount(),
                        [&](ThreadPool &pool) { return executeIn(pool, run); });
  }
  absl::Status copy(Stream &, void *target, const void *source, size_t bytes,
                    CopyDirection) override {
    if (bytes != 0)
      std::memmove(target, source, bytes);
    return absl::OkStatus();
  }

private:
  static absl::Status executeIn(ThreadPool &pool, Run &run);

  const std::shared_ptr<DeviceThreads> threads;
};

} // namespace

absl::Status treadle::checkCpuFeatures(const TreadleExecutable &executable) {
  std::vector<std::string> missing =
      arch::findMissingCpuFeatures(executable.targetFeatures);
  if (missing.empty())
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "'", executable.name, "' was compiled for ", executable.targetCpu,
      ", but this CPU lacks ", absl::StrJoin(missing, ", ")));
}

size_t treadle::countScratchBytes(const TreadleExecutable &executable,
                                  int threads) {
  auto getTotal = [&](TreadleScratchNeed need) {
    size_t total = 0;
    return __builtin_mul_overflow(roundUp(need.bytes, TREADLE_ALIGNMENT),
                                  std::min<int64_t>(need.threads, threads),
                                  &total)
               ? SIZE_MAX
               : total;
  };
  size_t most = getTotal({executable.scratchBytes, threads});
  for (TreadleScratchNeed need :
       std::span(executable.scratchNeeds, executable.numScratchNeeds))
    most = std::max(most, getTotal(need));
  return most;
}

absl::Status CpuDevice::executeIn(ThreadPool &pool, Run &run) {
  const TreadleExecutable &executable = run.getDescriptor();
  // One block holds the arena, and then the scratch memory. The pool writes to
  // the start of each thread's part, whatever the kernel needs.
  size_t arenaBytes = roundUp(executable.arenaBytes, TREADLE_ALIGNMENT);
  size_t scratchBytes =
      std::max(countScratchBytes(executable, pool.getThreadCount()),
               size_t{TREADLE_ALIGNMENT} * pool.getThreadCount());
  size_t bytes = 0;
  if (__builtin_add_overflow(scratchBytes, arenaBytes, &bytes))
    bytes = SIZE_MAX;
  TREADLE_ASSIGN_OR_RETURN(MemoryBlock block, run.allocator.allocate(bytes));

  LoopGroup loops(pool, {block.data + arenaBytes, scratchBytes});
  run.arena = block.data;
  run.parallelFor = runLoop;
  run.deviceState = &loops;
  absl::Status status = [&] {
    std::optional<trace::KernelTimer> timer;
    if (trace::isOn())
      timer.emplace(run, pool.getThreadCount());
    arch::FlushDenormals flush;
    return run.enter();
  }();
  run.allocator.deallocate(block);
  return status;
}

absl::StatusOr<Platform::Devices>
treadle::createCpuDevices(const PlatformOptions &options, int threads) {
  TREADLE_ASSIGN_OR_RETURN(int count, chooseDeviceCount(options.cpuDevices));
  auto pools = std::make_shared<DeviceThreads>(threads);
  TREADLE_RETURN_IF_ERROR(pools->getPool(0, 1).status());

  // Linux may overcommit memory and kill the process when it is first touched,
  // so the allocator enforces a limit of its own.
  os::MemorySize memory = os::getMemorySize();
  size_t allowed = Cgroups().readMemoryLimit().value_or(INT64_MAX);
  size_t total = memory.physicalBytes + memory.swapBytes;
  CachingAllocator::Limits limits{
      .bytesInUse = options.memoryLimit.value_or(std::min(total, allowed)),
      .bytesCached = std::min(memory.physicalBytes, allowed) / 4 / count};

  Platform::Devices devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::shared_ptr<Allocator> source = options.createAllocator
                                            ? options.createAllocator(ordinal)
                                            : std::make_shared<HostAllocator>();
    if (!source || source->getPlatform() != "cpu")
      return absl::InvalidArgumentError(absl::StrCat(
          "expected an allocator of host memory for the device cpu:", ordinal));
    devices.emplace_back(std::make_unique<CpuDevice>(
        ordinal, pools,
        std::make_shared<CachingAllocator>(std::move(source), limits)));
  }
  return devices;
}
