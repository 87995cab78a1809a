//===- Event.h - The outcome of work that may still be pending ------------===//

#ifndef TREADLE_RUNTIME_EVENT_H
#define TREADLE_RUNTIME_EVENT_H

#include "treadle/Runtime/ProcessTag.h"

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace treadle {

/// Identifies a stream. Unlike an address, it is never reused.
using StreamId = uint64_t;

/// An event completes once, with a status. If it is pending at a `fork`, it
/// counts as failed in the child, where no thread would complete it.
/// Thread-safe.
class Event {
public:
  using Callback = absl::AnyInvocable<void(const absl::Status &)>;

  /// `position` orders the events of one stream.
  explicit Event(uint64_t position = 0) : position(position) {}
  virtual ~Event() = default;

  uint64_t getPosition() const { return position; }

  /// Wakes every waiter and runs the callbacks. Later calls have no effect.
  void complete(absl::Status outcome);

  bool isReady() const {
    return ready.load(std::memory_order_acquire) || process.isInherited();
  }
  /// Returns the outcome without waiting, or OK while the event is pending.
  absl::Status poll() const {
    return isReady() ? getOutcome() : absl::OkStatus();
  }
  /// Sleeps until the event is ready.
  absl::Status wait() const;
  /// Returns whether the event became ready in time.
  bool waitFor(std::chrono::nanoseconds timeout) const;

  /// Calls back at once if the event is ready, and otherwise from the thread
  /// that completes it. That may be a stream's thread, so the callback must not
  /// wait for other work.
  void onReady(Callback callback);

  /// Asks the work behind this event to stop. Unless it finishes first, the
  /// event completes with the first reason that was given.
  void
  cancel(absl::Status reason = absl::CancelledError("the work was cancelled"));
  bool isCancelled() const {
    return __atomic_load_n(&cancelled, __ATOMIC_ACQUIRE);
  }
  /// Returns the reason that was given to `cancel`, or OK if it was not called.
  absl::Status getCancellation() const;
  /// Returns the flag behind `isCancelled`, which generated code polls.
  const int32_t *getCancellationFlag() const { return &cancelled; }

private:
  absl::Status getOutcome() const;

  const uint64_t position;
  const ProcessTag process;
  std::atomic<bool> ready = false;
  int32_t cancelled = 0;
  absl::Status cancellation;
  absl::Status status;
  mutable std::mutex mutex;
  mutable std::condition_variable completed;
  std::vector<Callback> callbacks;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_EVENT_H
