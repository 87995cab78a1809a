//===- Graph.h - One sequence of kernels, as a CUDA graph -----------------===//
//
// A training step runs the same kernels each time, but mostly on other
// addresses. So a graph belongs to a sequence of kernels, and the nodes whose
// addresses have changed are patched before each launch. Our kernels are added
// as nodes, and only a library's are captured, each as a child graph.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CUDA_GRAPH_H
#define TREADLE_RUNTIME_CUDA_GRAPH_H

#include "Runtime/CUDA/Launch.h"

namespace treadle::cuda {

/// The context must be current in every call, and in the destructor.
class Graph {
public:
  Graph() = default;
  Graph(const Graph &) = delete;
  ~Graph();

  /// Takes the same kernels each time. After a failure, none of them has been
  /// submitted, and the graph is of no more use.
  absl::Status launch(CUstream stream, std::span<const KernelLaunch> launches);

private:
  /// The nodes of one launch, and the addresses that they have.
  struct Entry {
    std::vector<CUgraphNode> nodes;
    std::vector<void *> addresses;
    bool isChildGraph;
  };

  absl::Status build(CUstream stream, std::span<const KernelLaunch> launches);
  absl::Status patch(CUstream stream, const KernelLaunch &launch, Entry &entry);

  /// Its nodes name those of `executable`, so it has to be kept.
  CUgraph source = nullptr;
  CUgraphExec executable = nullptr;
  std::vector<Entry> entries;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_GRAPH_H
