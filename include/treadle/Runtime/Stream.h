//===- Stream.h - An ordered queue of work on a device --------------------===//

#ifndef TREADLE_RUNTIME_STREAM_H
#define TREADLE_RUNTIME_STREAM_H

#include "treadle/Runtime/Event.h"

#include <memory>

namespace treadle {

class Device;

/// Runs work in the order in which it was enqueued. A failure stays in the
/// event of the work that failed, and the stream carries on. Destroying a
/// stream cancels what is pending. Thread-safe.
class Stream {
public:
  /// Work receives its own event, so that it can check for cancellation.
  using Work = absl::AnyInvocable<absl::Status(Event &)>;

  explicit Stream(Device &device) : device(device) {}
  virtual ~Stream() = default;

  StreamId getId() const { return id; }
  Device &getDevice() const { return device; }
  /// Returns an error once the stream itself is broken, for example by a
  /// hardware fault.
  virtual absl::Status getStatus() const { return absl::OkStatus(); }

  /// `work`, and everything that it retains, is destroyed before its event
  /// completes. If `estimatedCycles` is small, the stream may do the work on
  /// the calling thread before it returns.
  virtual std::shared_ptr<Event>
  enqueue(Work work, int64_t estimatedCycles = INT64_MAX) = 0;

  /// Holds later work back until `event` completes, whether or not it fails.
  /// Does not block the caller.
  virtual void waitFor(std::shared_ptr<Event> event) = 0;

  /// Blocks the caller until fewer than `limit` items are queued.
  virtual void throttle(size_t limit) = 0;

  /// Waits for all that has been enqueued so far, and gives `getStatus`.
  absl::Status synchronize();

private:
  static StreamId takeId();

  Device &device;
  const StreamId id = takeId();
};

} // namespace treadle

#endif // TREADLE_RUNTIME_STREAM_H
