//===- Module.h - The code of one executable on one GPU -------------------===//

#ifndef TREADLE_RUNTIME_CUDA_MODULE_H
#define TREADLE_RUNTIME_CUDA_MODULE_H

#include "Runtime/CUDA/Graph.h"

#include <map>

namespace treadle::cuda {

/// The context must be current in every call. Thread-safe.
class Module {
public:
  static absl::StatusOr<std::shared_ptr<Module>>
  load(std::shared_ptr<Context> context, const std::string &ptx);
  ~Module();

  /// Submits the kernels, as a graph if they have come in this order before.
  /// `addresses` has the buffers and the scratch memory of each in turn.
  absl::Status launch(CUstream stream, std::vector<const Kernel *> kernels,
                      std::span<void *const> addresses, size_t scratchBytes);

private:
  explicit Module(std::shared_ptr<Context> context)
      : context(std::move(context)) {}

  absl::StatusOr<Function *> getFunction(const Kernel &kernel,
                                         size_t scratchBytes);

  const std::shared_ptr<Context> context;
  CUmodule handle = nullptr;
  std::mutex mutex;
  std::map<const Kernel *, Function> functions;
  /// Each stream has its own, as the launches of one graph run in order. A
  /// graph is null if it has failed.
  std::map<std::pair<CUstream, std::vector<const Kernel *>>,
           std::unique_ptr<Graph>>
      graphs;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_MODULE_H
