//===- Tasks.cpp - The threads that handlers give tasks to ----------------===//

#include "PJRT/FFI/Tasks.h"

#include "PJRT/Entries.h"
#include "Runtime/CPU/ThreadCount.h"
#include "Runtime/Fork.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

using namespace treadle;

namespace {
struct TaskQueue {
  /// A child of `fork` has none of the threads, and so gets a new queue. None
  /// is ever destroyed, as its threads outlive static objects.
  static TaskQueue &get() {
    static auto &queue = *new PerProcess<TaskQueue>;
    return queue.get();
  }

  void serve() {
    // A task may run Python, which may compute with JAX.
    pjrt::CallbackScope scope;
    std::unique_lock lock(mutex);
    while (true) {
      ++idleThreads;
      filled.wait(lock, [&] { return !tasks.empty(); });
      --idleThreads;
      auto [task, data] = tasks.front();
      tasks.pop_front();
      lock.unlock();
      task(data);
      lock.lock();
    }
  }

  std::mutex mutex;
  std::condition_variable filled;
  std::deque<std::pair<void (*)(void *), void *>> tasks;
  int threads = 0;
  size_t idleThreads = 0;
};
} // namespace

int ffi::countTaskThreads() {
  static const int count = chooseThreadCount(std::nullopt).value_or(1);
  return count;
}

void ffi::scheduleTask(void (*task)(void *), void *data) {
  TaskQueue &queue = TaskQueue::get();
  std::unique_lock lock(queue.mutex);
  if (queue.idleThreads <= queue.tasks.size() &&
      queue.threads < countTaskThreads()) {
    try {
      std::thread(&TaskQueue::serve, &queue).detach();
      ++queue.threads;
    } catch (const std::system_error &) {
      // The system has no more threads, and a task may run on its caller's.
      lock.unlock();
      return task(data);
    }
  }
  queue.tasks.emplace_back(task, data);
  queue.filled.notify_one();
}
