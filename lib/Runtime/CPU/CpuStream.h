//===- CpuStream.h - A stream served by one host thread -------------------===//

#ifndef TREADLE_RUNTIME_CPU_CPUSTREAM_H
#define TREADLE_RUNTIME_CPU_CPUSTREAM_H

#include "Runtime/Fork.h"
#include "treadle/Runtime/Stream.h"

#include <thread>

namespace treadle {

class CpuStream : public Stream {
public:
  /// An idle stream runs work of fewer cycles than this on the calling thread.
  /// That saves two wake-ups, which together take up to 200,000 cycles.
  static constexpr int64_t kInlineCycles = 1'000'000;

  explicit CpuStream(Device &device);
  ~CpuStream() override;

  std::shared_ptr<Event> enqueue(Work work,
                                 int64_t estimatedCycles = INT64_MAX) override;
  void waitFor(std::shared_ptr<Event> event) override;
  void throttle(size_t limit) override;

protected:
  /// A device whose work finishes asynchronously overrides these two, and calls
  /// `stop` at the start of its destructor.
  virtual std::shared_ptr<Event> createEvent(uint64_t position);
  virtual void perform(Work work, const std::shared_ptr<Event> &event);
  /// Calls the work, unless it is cancelled.
  static absl::Status attempt(Work &work, Event &event);
  /// Cancels what is pending, and waits for the thread.
  void stop();

private:
  struct Item;
  struct Queue;

  void push(Item item, std::unique_lock<std::mutex> &lock);
  /// Does one piece of work on the calling thread, with `lock` released.
  void run(Work work, const std::shared_ptr<Event> &event,
           std::unique_lock<std::mutex> &lock);
  void serve();

  struct Worker {
    Worker();

    /// The callbacks of awaited events own this too, as they can outlive the
    /// stream.
    std::shared_ptr<Queue> queue;
    /// Started by the first work that needs it.
    std::thread thread;
  };
  Queue &getQueue() { return *worker.get().queue; }

  /// After a fork, the child starts with an empty queue.
  PerProcess<Worker> worker;
  /// Guarded by the queue's mutex.
  uint64_t lastPosition = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_CPUSTREAM_H
