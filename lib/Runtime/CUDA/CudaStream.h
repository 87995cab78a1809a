//===- CudaStream.h - A stream of a GPU -----------------------------------===//

#ifndef TREADLE_RUNTIME_CUDA_CUDASTREAM_H
#define TREADLE_RUNTIME_CUDA_CUDASTREAM_H

#include "Runtime/CPU/CpuStream.h"
#include "Runtime/CUDA/Staging.h"
#include "treadle/CallTargets.h"
#include "treadle/Runtime/Buffer.h"
#include "treadle/Runtime/Device.h"

#include <array>
#include <deque>

namespace treadle::cuda {

class LaunchQueue;

/// Work on this stream only submits commands to a CUDA stream, and then records
/// a CUDA event. A second thread waits for those events, releases what the work
/// retained, and completes our own events.
class CudaStream final : public CpuStream {
public:
  CudaStream(Device &device, std::shared_ptr<Context> context);
  ~CudaStream() override;

  absl::Status getStatus() const override;
  std::shared_ptr<Event> enqueue(Work work, int64_t estimatedCycles) override;
  void waitFor(std::shared_ptr<Event> event) override;

  /// Only the stream's own work, which has the context current, may call the
  /// methods below.
  ///
  /// Returns the CUDA stream, after submitting any launches that are still
  /// queued for it.
  absl::StatusOr<CUstream> getHandle();
  /// Returns the stream of a collective's slot, which waits for all that this
  /// one has been given so far.
  absl::StatusOr<CUstream> fork(size_t slot);
  /// Makes this stream wait for all that that one has been given.
  absl::Status join(size_t slot);
  void setWaitingLaunches(LaunchQueue *queue) { waitingLaunches = queue; }
  absl::Status copy(void *target, const void *source, size_t bytes,
                    CopyDirection direction);
  /// Returns memory that the current work may use until it ends. Earlier work
  /// on this stream may still be using the same memory, which is safe because
  /// the stream runs them in order.
  absl::StatusOr<std::byte *>
  borrowWorkspace(const std::shared_ptr<Allocator> &allocator, size_t bytes);

  const std::shared_ptr<Context> context;

private:
  class CudaEvent;
  struct Submission {
    std::shared_ptr<CudaEvent> event;
    absl::Status status;
    Work work;
    std::shared_ptr<Buffer> workspace;
  };

  std::shared_ptr<Event> createEvent(uint64_t position) override;
  void perform(Work work, const std::shared_ptr<Event> &event) override;
  void completeSubmissions();

  CUstream handle = nullptr;
  std::array<CUstream, TREADLE_COLLECTIVE_SLOTS> forks{};
  absl::Status creation;
  Staging staging;
  LaunchQueue *waitingLaunches = nullptr;
  std::shared_ptr<Buffer> borrowed;
  std::weak_ptr<Buffer> workspace;
  const Allocator *workspaceAllocator = nullptr;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Submission> submissions;
  bool isStopping = false;
  std::thread completer;
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_CUDASTREAM_H
