//===- PythonHooks.cpp - What the Python package needs and PJRT lacks -----===//

#include "PJRT/PythonHooks.h"

#include "CAPI/Handles.h"
#include "Client/Inspection.h"
#include "Compiler/ShardingProbe.h"
#include "Runtime/Collectives/Processes.h"
#include "Runtime/StatusMacros.h"

#include <csignal>
#include <semaphore.h>

using namespace treadle;

namespace {
struct State {
  State() { sem_init(&interrupts, /*pshared=*/0, 0); }

  /// Never destroyed, as Python's threads may outlive static objects.
  static State &get() {
    static auto &state = *new State;
    return state;
  }

  std::mutex mutex;
  std::multimap<std::string, std::weak_ptr<const LocalExecutable>> executables;
  /// Expired entries are next removed when the map reaches this size.
  size_t pruneAt = 0;

  std::atomic<void (*)(int)> pythonHandler = nullptr;
  sem_t interrupts;
  std::vector<std::shared_ptr<Event>> pending;
  std::vector<std::shared_ptr<Event>> interrupted;
};
} // namespace

std::string
pjrt::publish(const std::shared_ptr<const LocalExecutable> &executable) {
  std::string fingerprint = getFingerprint(*executable);
  State &state = State::get();
  std::lock_guard lock(state.mutex);
  if (state.executables.size() >= state.pruneAt) {
    std::erase_if(state.executables,
                  [](const auto &entry) { return entry.second.expired(); });
    state.pruneAt = 2 * state.executables.size();
  }
  state.executables.emplace(fingerprint, executable);
  return fingerprint;
}

static thread_local std::weak_ptr<Tensor> lastAddressed;

void pjrt::noteAddressed(const std::shared_ptr<Tensor> &tensor) {
  lastAddressed = tensor;
}

TreadleStatus *treadleJaxViewLastBuffer(TreadleView **view) {
  return capi::guard({{view, "view"}}, [&]() -> absl::Status {
    std::shared_ptr<Tensor> tensor = lastAddressed.lock();
    if (!tensor)
      return absl::NotFoundError("the buffer has been deleted");
    TREADLE_ASSIGN_OR_RETURN(auto memory, tensor->view());
    *view = new TreadleView{std::move(memory)};
    return absl::OkStatus();
  });
}

const char *treadleJaxPrint(const char *fingerprint) {
  State &state = State::get();
  std::unique_lock lock(state.mutex);
  std::shared_ptr<const LocalExecutable> executable;
  for (auto [next, end] = state.executables.equal_range(fingerprint);
       next != end && !executable; ++next)
    executable = next->second.lock();
  lock.unlock();
  absl::StatusOr<std::string> printed =
      executable ? printOptimized(*executable)
                 : absl::NotFoundError("the executable has been deleted");
  static thread_local std::string text;
  text = printed.ok() ? *std::move(printed) : printed.status().ToString();
  return text.c_str();
}

const char *treadleJaxProbeShardings(const char *program) {
  static thread_local std::string report;
  report = probeShardings(program);
  return report.c_str();
}

static void onInterrupt(int signal) {
  State &state = State::get();
  sem_post(&state.interrupts);
  state.pythonHandler.load()(signal);
}

void pjrt::makeInterruptible(const std::shared_ptr<Event> &launch) {
  State &state = State::get();
  if (!state.pythonHandler)
    return;
  std::lock_guard lock(state.mutex);
  std::erase_if(state.pending, std::mem_fn(&Event::isReady));
  state.pending.push_back(launch);
  // A notebook sets Python's handler anew for each cell.
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == state.pythonHandler) {
    action.sa_handler = onInterrupt;
    sigaction(SIGINT, &action, nullptr);
  }
}

void treadleJaxWatchInterrupts() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
      action.sa_handler != onInterrupt && !(action.sa_flags & SA_SIGINFO))
    State::get().pythonHandler = action.sa_handler;
}

void treadleJaxAwaitInterrupt() {
  State &state = State::get();
  while (sem_wait(&state.interrupts) != 0)
    continue;
  std::lock_guard lock(state.mutex);
  state.interrupted = state.pending;
}

void treadleJaxCancelInterrupted(double graceSeconds) {
  State &state = State::get();
  std::unique_lock lock(state.mutex);
  std::vector<std::shared_ptr<Event>> launches = std::move(state.interrupted);
  lock.unlock();
  auto grace = std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::chrono::duration<double>(graceSeconds));
  bool isStuck = false;
  for (const std::shared_ptr<Event> &launch : launches) {
    isStuck = isStuck || !launch->waitFor(grace);
    if (isStuck)
      launch->cancel(absl::CancelledError("interrupted by Ctrl-C"));
  }
}

TreadleStatus *treadleJaxBroadcast(uint64_t *words, int count) {
  return capi::guard({{words, "words"}}, [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Processes * processes, Processes::get());
    TREADLE_ASSIGN_OR_RETURN(std::vector<uint64_t> all,
                             processes->gather(absl::MakeSpan(words, count)));
    std::copy_n(all.begin(), count, words);
    return absl::OkStatus();
  });
}

void treadleJaxLeaveProcesses() { Processes::leave(); }
