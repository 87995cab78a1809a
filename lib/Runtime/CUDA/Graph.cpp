//===- Graph.cpp - One sequence of kernels, as a CUDA graph ---------------===//

#include "Runtime/CUDA/Graph.h"

#include "Runtime/StatusMacros.h"

#include <algorithm>

using namespace treadle;
using namespace treadle::cuda;

// A graph may be running: the driver frees it when it ends.
Graph::~Graph() {
  if (executable)
    TREADLE_CUDA(cuGraphExecDestroy, executable).IgnoreError();
  if (source)
    TREADLE_CUDA(cuGraphDestroy, source).IgnoreError();
}

/// Captures the library's call, and lends the graph of it to `use`.
template <typename Use>
static absl::Status withCaptured(CUstream stream, const KernelLaunch &launch,
                                 Use use) {
  if (!launch.function.matmul)
    return absl::AbortedError("the library has been given up");
  // In the stricter modes, more of other threads' calls would spoil it.
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuStreamBeginCapture, stream,
                                       CU_STREAM_CAPTURE_MODE_RELAXED));
  absl::Status status = launch.callLibrary(stream);
  CUgraph child = nullptr;
  status.Update(TREADLE_CUDA(cuStreamEndCapture, stream, &child));
  if (status.ok())
    status = use(child);
  if (child)
    status.Update(TREADLE_CUDA(cuGraphDestroy, child));
  return status;
}

absl::Status Graph::build(CUstream stream,
                          std::span<const KernelLaunch> launches) {
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuGraphCreate, &source, 0));
  CUgraphNode last = nullptr;
  for (const KernelLaunch &launch : launches) {
    Entry &entry = entries.emplace_back(
        Entry{{},
              {launch.addresses.begin(), launch.addresses.end()},
              launch.function.matmul != nullptr});
    auto add = [&](auto *addNode, auto contents) {
      CUgraphNode before = last;
      absl::Status status =
          check(addNode(&last, source, before ? &before : nullptr,
                        before ? 1 : 0, contents),
                "adding a graph's node");
      entry.nodes.push_back(last);
      return status;
    };
    TREADLE_RETURN_IF_ERROR(
        entry.isChildGraph
            ? withCaptured(stream, launch,
                           [&](CUgraph child) {
                             return add(driver.cuGraphAddChildGraphNode, child);
                           })
            : launch.forEachStep([&](const CUDA_KERNEL_NODE_PARAMS &step) {
                return add(driver.cuGraphAddKernelNode, &step);
              }));
  }
  return TREADLE_CUDA(cuGraphInstantiateWithFlags, &executable, source, 0);
}

absl::Status Graph::patch(CUstream stream, const KernelLaunch &launch,
                          Entry &entry) {
  if (std::ranges::equal(launch.addresses, entry.addresses))
    return absl::OkStatus();
  std::ranges::copy(launch.addresses, entry.addresses.begin());
  const CUgraphNode *node = entry.nodes.data();
  if (entry.isChildGraph)
    return withCaptured(stream, launch, [&](CUgraph child) {
      return TREADLE_CUDA(cuGraphExecChildGraphNodeSetParams, executable, *node,
                          child);
    });
  return launch.forEachStep([&](const CUDA_KERNEL_NODE_PARAMS &step) {
    return TREADLE_CUDA(cuGraphExecKernelNodeSetParams, executable, *node++,
                        &step);
  });
}

absl::Status Graph::launch(CUstream stream,
                           std::span<const KernelLaunch> launches) {
  if (!executable)
    TREADLE_RETURN_IF_ERROR(build(stream, launches));
  for (size_t i = 0; i < launches.size(); ++i)
    TREADLE_RETURN_IF_ERROR(patch(stream, launches[i], entries[i]));
  return TREADLE_CUDA(cuGraphLaunch, executable, stream);
}
