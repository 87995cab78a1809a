//===- LaunchQueue.h - Collects the launches of a run ---------------------===//

#ifndef TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H
#define TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H

#include "Runtime/CUDA/Module.h"

#include <set>

namespace treadle::cuda {

/// Queues a run's kernel launches until something else needs the stream, so
/// that they can be submitted as one CUDA graph.
class LaunchQueue {
public:
  explicit LaunchQueue(std::span<std::byte> scratch) : scratch(scratch) {}

  void setModule(Module &loaded) { module = &loaded; }
  /// Returns whether to flush before this launch. That is when the queue is
  /// long, or at a kernel that has begun a batch before. The batches of a loop
  /// then repeat, however long its body is.
  bool isDue(const Kernel &kernel) const;
  void add(const Kernel &kernel, void *const *buffers);
  absl::Status flush(CUstream stream);

private:
  std::span<std::byte> scratch;
  Module *module = nullptr;
  std::vector<const Kernel *> kernels;
  std::vector<void *> addresses;
  std::set<const Kernel *> firsts;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H
