//===- LaunchQueue.h - Launches kernels, as graphs when they repeat -------===//

#ifndef TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H
#define TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H

#include "Runtime/CUDA/BlasLt.h"

#include <map>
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

/// The code of one executable on one GPU.
class Module {
public:
  /// The context must be current.
  static absl::StatusOr<std::shared_ptr<Module>>
  load(std::shared_ptr<Context> context, CUdevice device,
       const std::string &ptx);
  ~Module();

private:
  friend class LaunchQueue;

  struct Function {
    CUfunction handle = nullptr;
    std::unique_ptr<LibraryMatmul> matmul;
  };

  Module(std::shared_ptr<Context> context, CUdevice device)
      : context(std::move(context)), device(device) {}

  absl::StatusOr<const Function *> getFunction(const Kernel &kernel,
                                               size_t scratchBytes);
  absl::Status dropGraphs();

  const std::shared_ptr<Context> context;
  const CUdevice device;
  CUmodule handle = nullptr;
  std::mutex mutex;
  std::map<const Kernel *, Function> functions;
  /// Maps the contents of a LaunchQueue to its graph, which is null if that
  /// sequence has been seen only once.
  std::map<std::vector<void *>, CUgraphExec> graphs;
};

/// Queues a run's kernel launches until something else needs the stream. When
/// the same kernels are queued with the same addresses again, they are launched
/// as one CUDA graph.
class LaunchQueue {
public:
  explicit LaunchQueue(std::span<std::byte> scratch) : scratch(scratch) {}

  void setModule(Module &loaded) { module = &loaded; }
  /// Returns whether to flush before this launch. That is at the start of a
  /// loop iteration, so that each batch of iterations has the same launches, or
  /// else when the queue is long.
  bool isDue(const Kernel &kernel) const;
  void add(const Kernel &kernel, void *const *buffers);
  absl::Status flush(CUstream stream);

private:
  absl::Status launchEach(CUstream stream, std::span<void *const> rest);
  absl::StatusOr<CUgraphExec> capture(CUstream stream,
                                      std::span<void *const> launches);

  std::span<std::byte> scratch;
  Module *module = nullptr;
  /// For each launch, this holds its Kernel, its buffers and the scratch
  /// memory.
  std::vector<void *> words;
  size_t numLaunches = 0;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H
