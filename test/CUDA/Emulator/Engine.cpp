//===- Engine.cpp - Runs streams late, and in shuffled order --------------===//

#include "Engine.h"

#include "Memory.h"

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <map>
#include <random>
#include <thread>

using namespace treadle;
using namespace treadle::emulator;

/// Long enough for the host to submit what it should have made wait.
static constexpr std::chrono::microseconds kLag(300);
static constexpr size_t kMaxQueued = 1024;

namespace {

struct Engine {
  Engine() {
    std::thread([this] { serve(); }).detach();
  }

  void push(const std::shared_ptr<Queue> &queue, Queue::Item item) {
    std::unique_lock lock(mutex);
    advanced.wait(lock, [&] { return queue->items.size() < kMaxQueued; });
    if (queue->items.empty())
      busy.push_back(queue);
    queue->items.push_back(std::move(item));
    submitted.notify_one();
  }

  /// A wait is only ever for an earlier submission, so some queue can go on.
  std::shared_ptr<Queue> choose() {
    while (true) {
      const std::shared_ptr<Queue> &queue = busy[random() % busy.size()];
      if (const Marker &awaited = queue->items.front().awaited;
          !awaited || *awaited)
        return queue;
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      if (busy.empty()) {
        submitted.wait(lock, [&] { return !busy.empty(); });
        lock.unlock();
        std::this_thread::sleep_for(kLag);
        lock.lock();
      }
      std::shared_ptr<Queue> queue = choose();
      Queue::Item &item = queue->items.front();
      lock.unlock();
      bool isDone =
          !item.command || getFault() != CUDA_SUCCESS || item.command();
      if (isDone)
        item.command = nullptr;
      lock.lock();
      if (!isDone)
        continue;
      if (item.reached)
        *item.reached = true;
      if (item.reached || queue->items.size() == kMaxQueued)
        advanced.notify_all();
      queue->items.pop_front();
      if (queue->items.empty())
        std::erase(busy, queue);
    }
  }

  std::mutex mutex;
  std::condition_variable submitted, advanced;
  std::vector<std::shared_ptr<Queue>> busy;
  std::mt19937 random{static_cast<unsigned>(getSetting("SEED", 0))};
  std::map<std::string, int64_t> counts;
};

} // namespace

static std::atomic<CUresult> fault = CUDA_SUCCESS;

static Engine &getEngine() {
  static Engine &engine = *new Engine;
  return engine;
}

void emulator::submit(const std::shared_ptr<Queue> &queue, Command command,
                      Marker awaited) {
  getEngine().push(queue, {std::move(command), std::move(awaited), nullptr});
}

Marker emulator::mark(const std::shared_ptr<Queue> &queue) {
  auto marker = std::make_shared<bool>(false);
  getEngine().push(queue, {nullptr, nullptr, marker});
  return marker;
}

bool emulator::isReached(const Marker &marker) {
  std::lock_guard lock(getEngine().mutex);
  return *marker;
}

void emulator::waitUntil(const Marker &marker) {
  std::unique_lock lock(getEngine().mutex);
  getEngine().advanced.wait(lock, [&] { return *marker; });
}

void emulator::raiseFault(CUresult result, const std::string &reason) {
  CUresult none = CUDA_SUCCESS;
  if (fault.compare_exchange_strong(none, result))
    std::fprintf(stderr, "emulated GPU: %s\n", reason.c_str());
}

CUresult emulator::getFault() { return fault; }

void emulator::count(const std::string &name, int64_t amount) {
  std::lock_guard lock(getEngine().mutex);
  getEngine().counts[name] += amount;
}

int64_t emulator::getCount(const std::string &name) {
  std::lock_guard lock(getEngine().mutex);
  return getEngine().counts[name];
}

void CUstream_st::add(Command command) {
  if (captured)
    captured->push_back(std::move(command));
  else
    submit(queue, std::move(command));
}
