//===- CpuStream.cpp - A stream served by one host thread -----------------===//

#include "Runtime/CPU/CpuStream.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/System/OS.h"
#include "Runtime/Trace.h"

#include <deque>

using namespace treadle;

/// An item is either work and the event that it completes, or only an event to
/// wait for.
struct CpuStream::Item {
  Work work;
  std::shared_ptr<Event> event;
};

struct CpuStream::Queue {
  /// Whether the stream's thread can take the first item.
  bool canAdvance() const {
    return !running && !items.empty() &&
           (stopping || items.front().work || items.front().event->isReady());
  }

  std::mutex mutex;
  std::condition_variable advanced;
  std::condition_variable shortened;
  std::deque<Item> items;
  Event *running = nullptr;
  bool stopping = false;
};

CpuStream::Worker::Worker() : queue(std::make_shared<Queue>()) {}

CpuStream::CpuStream(Device &device) : Stream(device) {}

CpuStream::~CpuStream() { stop(); }

void CpuStream::stop() {
  Queue &queue = getQueue();
  {
    std::lock_guard lock(queue.mutex);
    queue.stopping = true;
    if (queue.running)
      queue.running->cancel();
  }
  queue.advanced.notify_one();
  if (std::thread &thread = worker.get().thread; thread.joinable())
    thread.join();
}

std::shared_ptr<Event> CpuStream::createEvent(uint64_t position) {
  return std::make_shared<Event>(position);
}

absl::Status CpuStream::attempt(Work &work, Event &event) {
  if (event.isCancelled())
    return event.getCancellation();
  // An exception must not escape on the stream's own thread, where nothing
  // would catch it.
  return catchExceptions([&] { return work(event); });
}

void CpuStream::perform(Work work, const std::shared_ptr<Event> &event) {
  absl::Status status = attempt(work, *event);
  work = nullptr;
  event->complete(std::move(status));
}

void CpuStream::run(Work work, const std::shared_ptr<Event> &event,
                    std::unique_lock<std::mutex> &lock) {
  Queue &queue = getQueue();
  queue.running = event.get();
  lock.unlock();
  perform(std::move(work), event);
  lock.lock();
  queue.running = nullptr;
}

std::shared_ptr<Event> CpuStream::enqueue(Work work, int64_t estimatedCycles) {
  Queue &queue = getQueue();
  std::unique_lock lock(queue.mutex);
  auto event = createEvent(++lastPosition);
  if (estimatedCycles >= kInlineCycles || queue.running ||
      !queue.items.empty()) {
    push({std::move(work), event}, lock);
    return event;
  }
  run(std::move(work), event, lock);
  if (!queue.items.empty())
    queue.advanced.notify_one();
  return event;
}

void CpuStream::waitFor(std::shared_ptr<Event> event) {
  if (event->isReady())
    return;
  if (trace::isOn())
    event->onReady(
        [id = getId(), begin = trace::Clock::now()](const absl::Status &) {
          trace::record({trace::Kind::Wait, "wait for an event"}, id, begin);
        });
  event->onReady([shared = worker.get().queue](const absl::Status &) {
    std::lock_guard lock(shared->mutex);
    shared->advanced.notify_one();
  });
  std::unique_lock lock(getQueue().mutex);
  push({nullptr, std::move(event)}, lock);
}

void CpuStream::throttle(size_t limit) {
  Queue &queue = getQueue();
  std::unique_lock lock(queue.mutex);
  queue.shortened.wait(lock, [&] { return queue.items.size() < limit; });
}

void CpuStream::push(Item item, std::unique_lock<std::mutex> &lock) {
  Queue &queue = getQueue();
  if (std::thread &thread = worker.get().thread; !thread.joinable())
    thread = std::thread([this] { serve(); });
  queue.items.push_back(std::move(item));
  lock.unlock();
  queue.advanced.notify_one();
}

void CpuStream::serve() {
  Queue &queue = getQueue();
  os::nameThisThread("treadle-stream");
  std::unique_lock lock(queue.mutex);
  auto isDrained = [&] { return queue.stopping && queue.items.empty(); };
  while (true) {
    queue.advanced.wait(lock,
                        [&] { return queue.canAdvance() || isDrained(); });
    if (isDrained())
      return;
    Item item = std::move(queue.items.front());
    queue.items.pop_front();
    queue.shortened.notify_all();
    if (!item.work)
      continue;
    if (queue.stopping)
      item.event->cancel();
    run(std::move(item.work), item.event, lock);
  }
}
