//===- CudaDevice.cpp - NVIDIA GPUs as devices ----------------------------===//

#include "Runtime/CUDA/CudaDevice.h"

#include "Runtime/CPU/CpuDevice.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/CUDA/Calls.h"
#include "Runtime/CachingAllocator.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::cuda;

/// cuBLASLt requires this alignment of its workspace.
static constexpr size_t kScratchAlignment = 256;
/// Loads near the end of an array may be joined into one of this width.
static constexpr size_t kWidestLoadBytes = 16;

namespace {

/// Takes memory from the driver's stream-ordered pool, on a stream that is
/// otherwise idle. Unlike cuMemAlloc and cuMemFree, that never waits for the
/// kernels of other streams. The pool keeps nothing that is freed, as the
/// CachingAllocator above it frees only what it wants to give back.
class PoolAllocator final : public Allocator {
public:
  static absl::StatusOr<std::shared_ptr<Allocator>>
  create(const std::shared_ptr<Context> &context) {
    CUstream stream = nullptr;
    TREADLE_RETURN_IF_ERROR(context->run([&] {
      return TREADLE_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    }));
    return std::make_shared<PoolAllocator>(context, stream);
  }

  PoolAllocator(std::shared_ptr<Context> context, CUstream stream)
      : context(std::move(context)), stream(stream) {}
  ~PoolAllocator() override {
    context->cleanUp([&] { return TREADLE_CUDA(cuStreamDestroy, stream); });
  }

  absl::StatusOr<MemoryBlock> allocate(size_t size) override {
    size = roundUp(std::max<size_t>(size, 1), kWidestLoadBytes);
    CUdeviceptr address = 0;
    absl::Status status = context->run([&] {
      TREADLE_RETURN_IF_ERROR(
          TREADLE_CUDA(cuMemAllocAsync, &address, size, stream));
      // After this wait, any stream may use the memory.
      return TREADLE_CUDA(cuStreamSynchronize, stream);
    });
    if (!status.ok())
      return status;
    return MemoryBlock{reinterpret_cast<std::byte *>(address), size};
  }

  void deallocate(MemoryBlock block) override {
    context->cleanUp([&] {
      return TREADLE_CUDA(cuMemFreeAsync, toDevicePointer(block.data), stream);
    });
  }

  absl::string_view getPlatform() const override { return "cuda"; }

private:
  const std::shared_ptr<Context> context;
  const CUstream stream;
};

class CudaDevice final : public Device {
public:
  CudaDevice(Description description, std::shared_ptr<Allocator> allocator,
             CUdevice handle, std::shared_ptr<Context> context)
      : Device(std::move(description), std::move(allocator)), handle(handle),
        context(std::move(context)) {}

  std::unique_ptr<Stream> createStream() override {
    return std::make_unique<CudaStream>(*this, context);
  }
  /// The driver compiles the PTX, but the entry point is code for the host.
  absl::Status checkTarget(const TreadleExecutable &executable) const override {
    return checkCpuFeatures(executable);
  }
  std::string describeLibraries() const override {
    return absl::StrCat(describeBlasLt(), ", ", describeNccl());
  }
  absl::StatusOr<bool> awaitForeignMemory(const void *data) override;
  absl::Status execute(Run &run) override;
  absl::Status copy(Stream &stream, void *target, const void *source,
                    size_t bytes, CopyDirection direction) override {
    return static_cast<CudaStream &>(stream).copy(target, source, bytes,
                                                  direction);
  }

private:
  const CUdevice handle;
  const std::shared_ptr<Context> context;
};

} // namespace

absl::StatusOr<bool> CudaDevice::awaitForeignMemory(const void *data) {
  // The driver does not know ordinary host memory, and fails for it.
  unsigned kind = CU_MEMORYTYPE_HOST;
  TREADLE_RETURN_IF_ERROR(context->run([&]() -> absl::Status {
    if (driver.cuPointerGetAttribute(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                     toDevicePointer(data)) != CUDA_SUCCESS)
      kind = CU_MEMORYTYPE_HOST;
    if (kind != CU_MEMORYTYPE_DEVICE)
      return absl::OkStatus();
    int ordinal = 0;
    TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuPointerGetAttribute, &ordinal,
                                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                         toDevicePointer(data)));
    if (ordinal != getOrdinal())
      return absl::InvalidArgumentError(
          absl::StrCat("expected memory of ", getName(),
                       ", but got that of cuda:", ordinal));
    return TREADLE_CUDA(cuStreamSynchronize, CU_STREAM_LEGACY);
  }));
  return kind == CU_MEMORYTYPE_DEVICE;
}

absl::Status CudaDevice::execute(Run &run) {
  auto &stream = static_cast<CudaStream &>(run.stream);
  size_t arenaBytes = run.getDescriptor().arenaBytes;
  size_t scratchBytes = run.getDescriptor().scratchBytes;
  size_t room = scratchBytes + kScratchAlignment;
  TREADLE_ASSIGN_OR_RETURN(
      std::byte * arena,
      stream.borrowWorkspace(run.options.allocator, arenaBytes + room));
  void *scratch = arena + arenaBytes;
  std::align(kScratchAlignment, scratchBytes, scratch, room);

  RunState state{
      stream, handle,
      LaunchQueue({static_cast<std::byte *>(scratch), scratchBytes})};
  run.arena = arena;
  run.deviceState = &state;
  stream.setWaitingLaunches(&state.launches);
  absl::Status status = run.enter();
  if (status.ok())
    status = stream.getHandle().status();
  stream.setWaitingLaunches(nullptr);
  return status;
}

static absl::StatusOr<std::unique_ptr<Device>>
createDevice(int ordinal, const PlatformOptions &options) {
  CUdevice handle = 0;
  char name[256] = "";
  int major = 0, minor = 0;
  size_t memory = 0;
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuDeviceGet, &handle, ordinal));
  TREADLE_RETURN_IF_ERROR(
      TREADLE_CUDA(cuDeviceGetName, name, sizeof(name), handle));
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuDeviceTotalMem, &memory, handle));
  TREADLE_RETURN_IF_ERROR(
      TREADLE_CUDA(cuDeviceGetAttribute, &major,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle));
  TREADLE_RETURN_IF_ERROR(
      TREADLE_CUDA(cuDeviceGetAttribute, &minor,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle));
  std::string chip = absl::StrCat("sm_", major, minor);
  if (major < 8)
    return absl::FailedPreconditionError(absl::StrCat(
        "expected a GPU of sm_80 or later, but the ", name, " is ", chip));

  int hasPools = 0;
  TREADLE_RETURN_IF_ERROR(
      TREADLE_CUDA(cuDeviceGetAttribute, &hasPools,
                   CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, handle));
  if (hasPools == 0 && !options.createAllocator)
    return absl::FailedPreconditionError(
        absl::StrCat("the driver has no memory pools for the ", name));

  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Context> context,
                           Context::create(handle));
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Allocator> source,
                           options.createAllocator
                               ? options.createAllocator(ordinal)
                               : PoolAllocator::create(context));
  if (!source || source->getPlatform() != "cuda")
    return absl::InvalidArgumentError("expected an allocator of GPU memory");
  CachingAllocator::Limits limits{options.memoryLimit.value_or(memory), memory};
  return std::make_unique<CudaDevice>(
      Device::Description{"cuda", ordinal, name, chip},
      std::make_shared<CachingAllocator>(std::move(source), limits), handle,
      std::move(context));
}

absl::StatusOr<Platform::Devices>
treadle::createCudaDevices(const PlatformOptions &options, int) {
  TREADLE_RETURN_IF_ERROR(loadDriver());
  TREADLE_RETURN_IF_ERROR(registerCalls());
  int count = 0;
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuDeviceGetCount, &count));
  Platform::Devices devices;
  for (int ordinal = 0; ordinal < count; ++ordinal)
    devices.push_back(createDevice(ordinal, options));
  return devices;
}
