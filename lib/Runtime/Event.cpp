//===- Event.cpp - The outcome of work that may still be pending ----------===//

#include "treadle/Runtime/Event.h"

#include "Runtime/Fork.h"
#include "Runtime/Trace.h"

using namespace treadle;

void Event::complete(absl::Status outcome) {
  std::vector<Callback> due;
  {
    std::lock_guard lock(mutex);
    if (isReady())
      return;
    status = std::move(outcome);
    ready.store(true, std::memory_order_release);
    due.swap(callbacks);
  }
  completed.notify_all();
  for (Callback &callback : due)
    callback(status);
}

absl::Status Event::getOutcome() const {
  return ready.load(std::memory_order_acquire)
             ? status
             : refuseAfterFork(
                   "the result of work that was still pending then");
}

static trace::Activity describeWait() { return {trace::Kind::Wait, "wait"}; }

absl::Status Event::wait() const {
  if (!isReady()) {
    trace::Span span(trace::kCallingThread, describeWait);
    std::unique_lock lock(mutex);
    completed.wait(lock, [&] { return isReady(); });
  }
  return getOutcome();
}

bool Event::waitFor(std::chrono::nanoseconds timeout) const {
  if (isReady())
    return true;
  trace::Span span(trace::kCallingThread, describeWait);
  std::unique_lock lock(mutex);
  // The deadline of a longer wait could overflow, and lie in the past.
  constexpr std::chrono::nanoseconds kMaxTimeout = std::chrono::years(100);
  return completed.wait_for(lock, std::min(timeout, kMaxTimeout),
                            [&] { return isReady(); });
}

void Event::onReady(Callback callback) {
  if (!isReady()) {
    std::lock_guard lock(mutex);
    if (!isReady()) {
      callbacks.push_back(std::move(callback));
      return;
    }
  }
  callback(getOutcome());
}

void Event::cancel(absl::Status reason) {
  std::lock_guard lock(mutex);
  if (isCancelled())
    return;
  cancellation = reason.ok() ? absl::CancelledError() : std::move(reason);
  std::atomic_ref(cancelled).store(1);
}

absl::Status Event::getCancellation() const {
  return isCancelled() ? cancellation : absl::OkStatus();
}
