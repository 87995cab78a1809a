//===- Driver.cpp - A stand-in for libcuda.so.1 ---------------------------===//
//
// It has the functions that Treadle calls, and refuses what the driver's
// documentation forbids, and whatever it does not model.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "Engine.h"
#include "Program.h"

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

using namespace treadle::emulator;

#define REQUIRE(condition, result)                                             \
  do {                                                                         \
    if (!(condition))                                                          \
      return CUDA_ERROR_##result;                                              \
  } while (false)
#define REQUIRE_DEVICE(device)                                                 \
  REQUIRE(isInitialized, NOT_INITIALIZED);                                     \
  REQUIRE((device) >= 0 && (device) < getDeviceCount(), INVALID_DEVICE)
#define REQUIRE_CONTEXT()                                                      \
  REQUIRE(!contexts.empty(), INVALID_CONTEXT);                                 \
  if (CUresult fault = getFault())                                             \
  return fault
#define REQUIRE_STREAM(stream)                                                 \
  REQUIRE_CONTEXT();                                                           \
  REQUIRE((stream) && (stream)->context == contexts.back(), INVALID_HANDLE)
#define REQUIRE_UNCAPTURED(stream)                                             \
  REQUIRE_STREAM(stream);                                                      \
  REQUIRE(!(stream)->captured, STREAM_CAPTURE_UNSUPPORTED)

/// The least of the GPUs from sm_80 on.
static constexpr int kMaxSharedBytes = 99 * 1024;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
struct CUctx_st {
  std::atomic<int> references;
};

struct CUevent_st {
  CUcontext context;
  Marker marker;
};

struct CUfunc_st {
  CUcontext context;
  std::string name;
  /// Expires when the module is unloaded.
  std::weak_ptr<Program> program;
  int maxSharedBytes = 48 * 1024;
};

struct CUmod_st {
  CUcontext context;
  std::shared_ptr<Program> program;
  std::map<std::string, CUfunc_st> functions;
};

struct CUgraph_st {
  CUcontext context;
  std::vector<Command> commands;
};

struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming)

static std::atomic<bool> isInitialized;
static CUctx_st primaryContexts[16];
static thread_local auto &contexts = *new std::vector<CUcontext>;

static int getDeviceCount() {
  return std::min<int>(getSetting("DEVICES", 1), std::size(primaryContexts));
}

template <typename T>
static CUresult destroy(T *object) {
  REQUIRE(object, INVALID_HANDLE);
  delete object;
  return CUDA_SUCCESS;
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
  *stream = new CUstream_st{contexts.back()};
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuStreamSynchronize(CUstream stream) {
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

CUresult cuEventCreate(CUevent *event, unsigned) {
  REQUIRE_CONTEXT();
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
  std::optional<Address> base = reserve(bytes);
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

static void *locate(CUdeviceptr address, size_t bytes) {
  auto *host = reinterpret_cast<void *>(address);
  return isPinned(host, bytes) ? host : translate(address, bytes);
}

/// The driver would also take pageable memory, but then no longer overlap.
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes,
                       CUstream stream) {
  REQUIRE_STREAM(stream);
  for (CUdeviceptr address : {target, source})
    REQUIRE(isDeviceAddress(address) || locate(address, bytes), INVALID_VALUE);
  count(isDeviceAddress(target) ? "copies to the device"
                                : "copies to the host");
  stream->add([=] {
    void *to = locate(target, bytes), *from = locate(source, bytes);
    if (to && from)
      std::memcpy(to, from, bytes);
    else
      raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 "a copy is out of bounds, or its memory is freed");
    return true;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes,
                         CUstream stream) {
  REQUIRE_STREAM(stream);
  REQUIRE(isDeviceAddress(target), INVALID_VALUE);
  stream->add([=] {
    if (std::byte *memory = translate(target, bytes))
      std::memset(memory, value, bytes);
    else
      raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 "a fill is out of bounds, or its memory is freed");
    return true;
  });
  return CUDA_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Kernels and graphs
//===----------------------------------------------------------------------===//

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image,
                            unsigned numOptions, CUjit_option *options,
                            void **values) {
  REQUIRE_CONTEXT();
  auto program = Program::compile(static_cast<const char *>(image));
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

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  REQUIRE_STREAM(stream);
  REQUIRE(function && function->context == stream->context, INVALID_HANDLE);
  REQUIRE(gridY == 1 && gridZ == 1 && blockY == 1 && blockZ == 1 && !extra,
          NOT_SUPPORTED);
  const Program::Kernel &kernel =
      function->program.lock()->kernels.at(function->name);
  REQUIRE(gridX >= 1 && gridX <= INT32_MAX && blockX >= 1 &&
              blockX <= std::min(kernel.maxThreads, 1024U) &&
              std::cmp_less_equal(sharedBytes, function->maxSharedBytes),
          INVALID_VALUE);
  KernelLaunch launch{function->name, kernel.entry, {},
                      gridX,          blockX,       sharedBytes};
  for (size_t bytes : kernel.parameterBytes)
    std::memcpy(&launch.parameters.emplace_back(), *parameters++, bytes);
  count("kernel launches");
  stream->add([launch, program = function->program, done = 0U]() mutable {
    // Blocks come from both ends, as their order is not defined either.
    unsigned block = done % 2 == 0 ? launch.blocks - 1 - done / 2 : done / 2;
    if (std::shared_ptr<Program> loaded = program.lock())
      runBlock(launch, block);
    else
      raiseFault(CUDA_ERROR_LAUNCH_FAILED,
                 "the module of " + launch.name + " is unloaded");
    return ++done == launch.blocks;
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  REQUIRE_UNCAPTURED(stream);
  stream->captured.emplace();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  REQUIRE(stream && stream->captured, ILLEGAL_STATE);
  *graph = new CUgraph_st{stream->context,
                          *std::exchange(stream->captured, std::nullopt)};
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  REQUIRE_CONTEXT();
  REQUIRE(graph && flags == 0, INVALID_VALUE);
  *executable = new CUgraphExec_st{*graph};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  REQUIRE_UNCAPTURED(stream);
  REQUIRE(executable && executable->context == stream->context, INVALID_VALUE);
  count("graph launches");
  for (const Command &command : executable->commands)
    stream->add(command);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return destroy(executable);
}
