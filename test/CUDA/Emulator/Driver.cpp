//===- Driver.cpp - A stand-in for libcuda.so.1 ---------------------------===//
//
// It has the functions that Treadle calls, and refuses what the driver's
// documentation forbids, and whatever it does not model.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include "PTX/Warp.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>
#include <map>
#include <mutex>

using namespace treadle::emulator;

#define REQUIRE_DEVICE(device)                                                 \
  REQUIRE(isInitialized, NOT_INITIALIZED);                                     \
  REQUIRE((device) >= 0 && (device) < getDeviceCount(), INVALID_DEVICE)

/// The least of the GPUs from sm_80 on.
static constexpr int kMaxSharedBytes = 99 * 1024;

static std::atomic<bool> isInitialized;
static CUctx_st primaryContexts[16];
static thread_local auto &contexts = *new std::vector<CUcontext>;

static int getDeviceCount() {
  return std::min<int>(getSetting("DEVICES", 1), std::size(primaryContexts));
}

CUcontext treadle::emulator::getCurrentContext() {
  return contexts.empty() ? nullptr : contexts.back();
}

int treadle::emulator::getDevice(CUcontext context) {
  return static_cast<int>(context - primaryContexts);
}

extern "C" int64_t treadleEmulatorCount(const char *name) {
  return getCount(name);
}

//===----------------------------------------------------------------------===//
// Devices and contexts
//===----------------------------------------------------------------------===//

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(result)                                                           \
  {                                                                            \
    CUDA_ERROR_##result, "CUDA_ERROR_" #result                                 \
  }
  static const std::map<CUresult, const char *> names = {
      NAME(ILLEGAL_ADDRESS),    NAME(INVALID_CONTEXT), NAME(INVALID_HANDLE),
      NAME(INVALID_PTX),        NAME(INVALID_VALUE),   NAME(LAUNCH_FAILED),
      NAME(MISALIGNED_ADDRESS), NAME(OUT_OF_MEMORY)};
  REQUIRE(names.contains(error), INVALID_VALUE);
  *name = names.at(error);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = static_cast<int>(getSetting("DRIVER", 12010));
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  REQUIRE(flags == 0, INVALID_VALUE);
  REQUIRE(getDeviceCount() > 0, NO_DEVICE);
  isInitialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  REQUIRE(isInitialized, NOT_INITIALIZED);
  *count = getDeviceCount();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  REQUIRE_DEVICE(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  REQUIRE_DEVICE(device);
  std::snprintf(name, length, "Emulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  REQUIRE_DEVICE(device);
  *bytes = getMemoryLimit();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  REQUIRE_DEVICE(device);
  if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) {
    *value = static_cast<int>(getSetting("POOLS", 1));
    return CUDA_SUCCESS;
  }
  bool isMajor = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  REQUIRE(isMajor || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
          NOT_SUPPORTED);
  auto capability = static_cast<int>(getSetting("SM", 80));
  *value = isMajor ? capability / 10 : capability % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  REQUIRE_DEVICE(device);
  *context = &primaryContexts[device];
  ++(*context)->references;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  REQUIRE_DEVICE(device);
  REQUIRE(primaryContexts[device].references-- > 0, INVALID_CONTEXT);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  REQUIRE(context && context->references > 0, INVALID_CONTEXT);
  contexts.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  REQUIRE(!contexts.empty(), INVALID_CONTEXT);
  *context = contexts.back();
  contexts.pop_back();
  return CUDA_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Streams and events
//===----------------------------------------------------------------------===//

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  REQUIRE_CONTEXT();
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, NOT_SUPPORTED);
  *stream = new CUstream_st{contexts.back(), getDevice(contexts.back())};
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuStreamSynchronize(CUstream stream) {
  // Nothing is ever put on the default stream.
  if (stream == CU_STREAM_LEGACY) {
    REQUIRE_CONTEXT();
    count("waits for the default stream");
    return getFault();
  }
  REQUIRE_UNCAPTURED(stream);
  count("stream synchronizations");
  waitUntil(mark(stream->queue));
  return getFault();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  REQUIRE_UNCAPTURED(stream);
  REQUIRE(event && flags == 0, INVALID_VALUE);
  count(event->marker ? "waits" : "waits for unrecorded events");
  submit(stream->queue, nullptr, event->marker);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  REQUIRE_CONTEXT();
  count("events that spin", (flags & CU_EVENT_BLOCKING_SYNC) == 0 ? 1 : 0);
  *event = new CUevent_st{contexts.back(), nullptr};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  REQUIRE_UNCAPTURED(stream);
  REQUIRE(event && event->context == stream->context, INVALID_HANDLE);
  event->marker = mark(stream->queue);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  REQUIRE_CONTEXT();
  REQUIRE(event, INVALID_HANDLE);
  REQUIRE(!event->marker || isReached(event->marker), NOT_READY);
  return getFault();
}

CUresult cuEventSynchronize(CUevent event) {
  REQUIRE_CONTEXT();
  REQUIRE(event, INVALID_HANDLE);
  if (event->marker)
    waitUntil(event->marker);
  return getFault();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t bytes, CUstream stream) {
  REQUIRE_UNCAPTURED(stream);
  REQUIRE(bytes != 0, INVALID_VALUE);
  std::optional<Address> base = reserve(bytes, stream->device);
  REQUIRE(base, OUT_OF_MEMORY);
  count("allocations");
  *pointer = *base;
  stream->add([base] {
    commit(*base);
    return true;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  REQUIRE_UNCAPTURED(stream);
  REQUIRE(claimForRelease(pointer), INVALID_VALUE);
  stream->add([pointer] {
    release(pointer);
    return true;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  REQUIRE_CONTEXT();
  *memory = allocatePinned(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
  REQUIRE(freePinned(memory), INVALID_VALUE);
  return CUDA_SUCCESS;
}

static void *locate(CUdeviceptr address, size_t bytes, int device) {
  auto *host = reinterpret_cast<void *>(address);
  return isPinned(host, bytes) ? host : translate(address, bytes, device);
}

/// The driver would also take pageable memory, but then no longer overlap.
CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext targetContext,
                           CUdeviceptr source, CUcontext sourceContext,
                           size_t bytes, CUstream stream) {
  REQUIRE_STREAM(stream);
  int to = getDevice(targetContext), from = getDevice(sourceContext);
  for (auto [address, device] : {std::pair(target, to), {source, from}})
    REQUIRE(getOwner(address) == device ||
                (!isDeviceAddress(address) && locate(address, bytes, device)),
            INVALID_VALUE);
  count(to != from                ? "copies between GPUs"
        : isDeviceAddress(target) ? "copies to the device"
                                  : "copies to the host");
  stream->add([=] {
    void *written = locate(target, bytes, to),
         *read = locate(source, bytes, from);
    if (written && read)
      std::memcpy(written, read, bytes);
    else
      raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 "a copy is out of bounds, or its memory is freed");
    return true;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes,
                       CUstream stream) {
  REQUIRE_STREAM(stream);
  return cuMemcpyPeerAsync(target, stream->context, source, stream->context,
                           bytes, stream);
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute,
                               CUdeviceptr pointer) {
  // Memory from a pool belongs to no context.
  bool wantsKind = attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  REQUIRE(wantsKind || attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
          NOT_SUPPORTED);
  REQUIRE(isDeviceAddress(pointer), INVALID_VALUE);
  *static_cast<int *>(value) =
      wantsKind ? CU_MEMORYTYPE_DEVICE : getOwner(pointer);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes,
                         CUstream stream) {
  REQUIRE_STREAM(stream);
  REQUIRE(isDeviceAddress(target), INVALID_VALUE);
  stream->add([=, device = stream->device] {
    if (std::byte *memory = translate(target, bytes, device))
      std::memset(memory, value, bytes);
    else
      raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 "a fill is out of bounds, or its memory is freed");
    return true;
  });
  return CUDA_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image,
                            unsigned numOptions, CUjit_option *options,
                            void **values) {
  REQUIRE_CONTEXT();
  auto program = Program::parse(static_cast<const char *>(image),
                                getDevice(contexts.back()));
  if (program) {
    *module = new CUmod_st{contexts.back(), std::move(*program), {}};
    return CUDA_SUCCESS;
  }
  std::string reason = toString(program.takeError());
  std::map<CUjit_option, void *> given;
  for (unsigned option = 0; option < numOptions; ++option)
    given[options[option]] = values[option];
  std::snprintf(
      static_cast<char *>(given[CU_JIT_ERROR_LOG_BUFFER]),
      reinterpret_cast<size_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]), "%s",
      reason.c_str());
  return CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleUnload(CUmodule module) {
  REQUIRE(!contexts.empty(), INVALID_CONTEXT);
  return destroy(module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  REQUIRE_CONTEXT();
  REQUIRE(module->program->kernels.contains(name), NOT_FOUND);
  *function =
      &module->functions
           .try_emplace(name, CUfunc_st{module->context, name, module->program})
           .first->second;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  REQUIRE_CONTEXT();
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          NOT_SUPPORTED);
  REQUIRE(value <= kMaxSharedBytes, INVALID_VALUE);
  function->maxSharedBytes = value;
  return CUDA_SUCCESS;
}

CUresult treadle::emulator::prepareLaunch(const CUDA_KERNEL_NODE_PARAMS &launch,
                                          Command &command) {
  CUfunction function = launch.func;
  REQUIRE(function && function->context == getCurrentContext(), INVALID_HANDLE);
  REQUIRE(launch.gridDimY == 1 && launch.gridDimZ == 1 &&
              launch.blockDimY == 1 && launch.blockDimZ == 1 && !launch.extra,
          NOT_SUPPORTED);
  const Kernel &kernel = function->program.lock()->kernels.at(function->name);
  unsigned blocks = launch.gridDimX, threads = launch.blockDimX;
  REQUIRE(
      blocks >= 1 && blocks <= INT32_MAX && threads >= 1 &&
          threads <= std::min(kernel.maxThreads, 1024U) &&
          std::cmp_less_equal(launch.sharedMemBytes, function->maxSharedBytes),
      INVALID_VALUE);
  std::vector<uint64_t> uniforms = kernel.uniforms;
  for (auto [number, parameter] : llvm::enumerate(kernel.parameters))
    std::memcpy(&uniforms[~parameter.slot], launch.kernelParams[number],
                parameter.bytes);
  command = [=, &kernel, program = function->program,
             device = getDevice(function->context),
             sharedBytes = launch.sharedMemBytes,
             grid = std::shared_ptr<Grid>(), done = 0U]() mutable {
    std::shared_ptr<Program> loaded = program.lock();
    if (!loaded) {
      raiseFault(CUDA_ERROR_LAUNCH_FAILED, "a kernel's module is unloaded");
      return true;
    }
    if (!grid) {
      grid.reset(new Grid{
          kernel, device, threads, {}, std::vector<std::byte>(sharedBytes)});
      for (uint64_t value : uniforms)
        grid->uniforms.emplace_back().fill(value);
    }
    // Blocks come from both ends, as their order is not defined either.
    grid->runBlock(done % 2 == 0 ? blocks - 1 - done / 2 : done / 2);
    return ++done == blocks;
  };
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  REQUIRE_STREAM(stream);
  Command command;
  if (CUresult result =
          prepareLaunch({function, gridX, gridY, gridZ, blockX, blockY, blockZ,
                         sharedBytes, parameters, extra, nullptr, nullptr},
                        command))
    return result;
  count("kernel launches");
  stream->add(std::move(command));
  return CUDA_SUCCESS;
}
