//===- Launch.h - A kernel with its arguments -----------------------------===//

#ifndef TREADLE_RUNTIME_CUDA_LAUNCH_H
#define TREADLE_RUNTIME_CUDA_LAUNCH_H

#include "Runtime/CUDA/BlasLt.h"

#include <optional>
#include <vector>

namespace treadle::cuda {

/// The attributes of a call to TREADLE_CUDA_LAUNCH.
struct Kernel {
  std::string name;
  int64_t blocks, threads, sharedBytes, steps, numBuffers;
  /// A library may compute this in the kernel's place.
  std::optional<Matmul> matmul;
};

/// A kernel's code on one GPU.
struct Function {
  CUfunction handle = nullptr;
  /// Null unless the library computes it.
  std::unique_ptr<LibraryMatmul> matmul;
};

struct KernelLaunch {
  /// Calls `act` for each of the kernel's steps.
  template <typename Act>
  absl::Status forEachStep(Act act) const {
    int32_t step = 0;
    std::vector<void *> parameters;
    for (void *const &address : addresses)
      parameters.push_back(const_cast<void **>(&address));
    parameters.push_back(&step);
    CUDA_KERNEL_NODE_PARAMS launch{};
    launch.func = function.handle;
    launch.gridDimX = kernel.blocks;
    launch.blockDimX = kernel.threads;
    launch.gridDimY = launch.gridDimZ = launch.blockDimY = launch.blockDimZ = 1;
    launch.sharedMemBytes = kernel.sharedBytes;
    launch.kernelParams = parameters.data();
    absl::Status status;
    for (; step < kernel.steps && status.ok(); ++step)
      status = act(launch);
    return status;
  }
  absl::Status callLibrary(CUstream stream) const {
    return function.matmul->launch(
        stream, addresses.data(),
        {static_cast<std::byte *>(addresses.back()), scratchBytes});
  }

  const Kernel &kernel;
  Function &function;
  /// The buffers, and then the scratch memory.
  std::span<void *const> addresses;
  size_t scratchBytes;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_LAUNCH_H
