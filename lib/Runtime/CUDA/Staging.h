//===- Staging.h - Copies between ordinary memory and a GPU ---------------===//

#ifndef TREADLE_RUNTIME_CUDA_STAGING_H
#define TREADLE_RUNTIME_CUDA_STAGING_H

#include "Runtime/CUDA/Driver.h"

#include <array>

namespace treadle::cuda {

/// The GPU copies at full speed only from and to pinned memory. So copies are
/// double-buffered: the GPU transfers one pinned buffer while the host fills or
/// empties the other.
class Staging {
public:
  explicit Staging(std::shared_ptr<Context> context)
      : context(std::move(context)) {}
  Staging(const Staging &) = delete;
  ~Staging();

  /// The host memory may be reused as soon as either of these returns.
  absl::Status upload(CUstream stream, void *target, const void *source,
                      size_t bytes);
  absl::Status download(CUstream stream, void *target, const void *source,
                        size_t bytes);

private:
  struct Slot {
    void *memory = nullptr;
    /// This is recorded after the last copy that used the memory.
    CUevent copied = nullptr;
  };

  /// The next buffer, once it is idle.
  absl::StatusOr<Slot *> take();

  const std::shared_ptr<Context> context;
  std::array<Slot, 2> slots;
  size_t turn = 0;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_STAGING_H
