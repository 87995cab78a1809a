//===- LaunchQueue.cpp - Collects the launches of a run -------------------===//

#include "Runtime/CUDA/LaunchQueue.h"

#include <utility>

using namespace treadle;
using namespace treadle::cuda;

static constexpr size_t kMinLoopLaunches = 32, kMaxLaunches = 256;

bool LaunchQueue::isDue(const Kernel &kernel) const {
  return kernels.size() >= kMaxLaunches ||
         (kernels.size() >= kMinLoopLaunches && firsts.contains(&kernel));
}

void LaunchQueue::add(const Kernel &kernel, void *const *buffers) {
  if (kernels.empty())
    firsts.insert(&kernel);
  kernels.push_back(&kernel);
  addresses.insert(addresses.end(), buffers, buffers + kernel.numBuffers);
  addresses.push_back(scratch.data());
}

absl::Status LaunchQueue::flush(CUstream stream) {
  if (kernels.empty())
    return absl::OkStatus();
  if (!module)
    return absl::InvalidArgumentError(
        "a kernel is launched before any is loaded");
  return module->launch(stream, std::exchange(kernels, {}),
                        std::exchange(addresses, {}), scratch.size());
}
