//===- LaunchQueue.h - Launches kernels, as graphs when they repeat -------===//

#ifndef TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H
#define TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H

#include "Runtime/CUDA/BlasLt.h"

#include <map>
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
  /// The context is current.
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
  /// By the words of a LaunchQueue. Null for what has been seen only once.
  std::map<std::vector<void *>, CUgraphExec> graphs;
};

/// Holds a run's launches back until something else needs the stream. When the
/// same kernels come with the same addresses again, they go as one CUDA graph.
class LaunchQueue {
public:
  explicit LaunchQueue(std::span<std::byte> scratch) : scratch(scratch) {}

  void setModule(Module &loaded) { module = &loaded; }
  /// Whether to flush before this launch: at the start of a loop's trip, so
  /// that each batch of trips is like the last, or else when the queue is long.
  bool isDue(const Kernel &kernel) const;
  void add(const Kernel &kernel, void *const *buffers);
  absl::Status flush(CUstream stream);

private:
  absl::Status launchEach(CUstream stream, std::span<void *const> rest);
  absl::StatusOr<CUgraphExec> capture(CUstream stream,
                                      std::span<void *const> launches);

  std::span<std::byte> scratch;
  Module *module = nullptr;
  /// For each launch its Kernel, its buffers and the scratch memory.
  std::vector<void *> words;
  size_t numLaunches = 0;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_LAUNCHQUEUE_H
