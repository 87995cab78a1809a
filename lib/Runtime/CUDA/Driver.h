//===- Driver.h - NVIDIA's driver, loaded at run time ---------------------===//

#ifndef TREADLE_RUNTIME_CUDA_DRIVER_H
#define TREADLE_RUNTIME_CUDA_DRIVER_H

#include "treadle/Runtime/ProcessTag.h"

#include "absl/status/statusor.h"

#include <cuda.h>
#include <memory>
#include <mutex>

// clang-format off
/// Every function that Treadle calls. All are in the drivers of CUDA 12.1.
#define TREADLE_CUDA_FUNCTIONS(X) \
  X(cuCtxPopCurrent) \
  X(cuCtxPushCurrent) \
  X(cuDeviceGet) \
  X(cuDeviceGetAttribute) \
  X(cuDeviceGetCount) \
  X(cuDeviceGetName) \
  X(cuDevicePrimaryCtxRelease) \
  X(cuDevicePrimaryCtxRetain) \
  X(cuDeviceTotalMem) \
  X(cuDriverGetVersion) \
  X(cuEventCreate) \
  X(cuEventDestroy) \
  X(cuEventQuery) \
  X(cuEventRecord) \
  X(cuEventSynchronize) \
  X(cuFuncSetAttribute) \
  X(cuGetErrorName) \
  X(cuGraphAddChildGraphNode) \
  X(cuGraphAddKernelNode) \
  X(cuGraphCreate) \
  X(cuGraphDestroy) \
  X(cuGraphExecChildGraphNodeSetParams) \
  X(cuGraphExecDestroy) \
  X(cuGraphExecKernelNodeSetParams) \
  X(cuGraphInstantiateWithFlags) \
  X(cuGraphLaunch) \
  X(cuInit) \
  X(cuLaunchKernel) \
  X(cuMemAllocAsync) \
  X(cuMemFreeAsync) \
  X(cuMemFreeHost) \
  X(cuMemHostAlloc) \
  X(cuMemcpyAsync) \
  X(cuMemcpyPeerAsync) \
  X(cuMemsetD8Async) \
  X(cuModuleGetFunction) \
  X(cuModuleLoadDataEx) \
  X(cuModuleUnload) \
  X(cuPointerGetAttribute) \
  X(cuStreamBeginCapture) \
  X(cuStreamCreate) \
  X(cuStreamDestroy) \
  X(cuStreamEndCapture) \
  X(cuStreamSynchronize) \
  X(cuStreamWaitEvent) \
  X(cuThreadExchangeStreamCaptureMode)
// clang-format on

/// Calls a function of the driver, and gives its result as a status.
#define TREADLE_CUDA(function, ...)                                            \
  ::treadle::cuda::check(::treadle::cuda::driver.function(__VA_ARGS__),        \
                         #function)

/// Expands to a function's symbol name, to which NVIDIA's headers may add a
/// version suffix.
#define TREADLE_SYMBOL_NAME(function) TREADLE_QUOTE(function)
#define TREADLE_QUOTE(text) #text
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `function`.
#define TREADLE_DECLARE_POINTER(function) decltype(&::function) function;

namespace treadle::cuda {

struct Driver {
  TREADLE_CUDA_FUNCTIONS(TREADLE_DECLARE_POINTER)
};

/// Usable once `loadDriver` has succeeded.
extern Driver driver;

/// Fails, with the reason, unless there is a driver that can run our code.
absl::Status loadDriver();

absl::Status check(CUresult result, const char *function);

inline CUdeviceptr toDevicePointer(const void *address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

/// Creates an event that `waitForEvent` can sleep on.
absl::Status createEvent(CUevent &event);
/// Polls for a moment, as sleeping would double the time of a small run.
absl::Status waitForEvent(CUevent event);

/// The primary context of a GPU, which other libraries in the process use too.
/// Every object that was created in it holds a reference to it. Thread-safe.
class Context {
public:
  static absl::StatusOr<std::shared_ptr<Context>> create(CUdevice device);
  ~Context();

  /// Runs `body` with the context current, and restores the thread's own.
  template <typename Body>
  absl::Status run(Body body) {
    if (isInherited())
      return getStatus();
    if (absl::Status status = TREADLE_CUDA(cuCtxPushCurrent, handle);
        !status.ok())
      return status;
    // In the default mode, another library's capture would make our calls fail.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    absl::Status status =
        TREADLE_CUDA(cuThreadExchangeStreamCaptureMode, &mode);
    if (status.ok()) {
      status = body();
      status.Update(TREADLE_CUDA(cuThreadExchangeStreamCaptureMode, &mode));
    }
    CUcontext popped = nullptr;
    status.Update(TREADLE_CUDA(cuCtxPopCurrent, &popped));
    return status;
  }
  /// Like `run`, for use in a destructor. A failure breaks the context.
  template <typename Body>
  void cleanUp(Body body) {
    fail(run(body));
  }

  /// Marks the context as broken. After a fault in a kernel, the driver refuses
  /// all further work.
  void fail(const absl::Status &status);
  absl::Status getStatus() const;
  /// The driver does not survive a fork, so a child leaves it alone.
  bool isInherited() const { return process.isInherited(); }

  const CUdevice device;
  const CUcontext handle;

private:
  Context(CUdevice device, CUcontext handle) : device(device), handle(handle) {}

  const ProcessTag process;
  mutable std::mutex mutex;
  absl::Status failure;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_DRIVER_H
