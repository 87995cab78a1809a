//===- Fork.cpp - State that a child of `fork` can go on using ------------===//

#include "Runtime/Fork.h"

#include "absl/strings/str_cat.h"

#include <pthread.h>
#include <set>

using namespace treadle;

namespace {
struct ForkState {
  /// Never destroyed, as mutexes may outlive static objects.
  static ForkState &get() {
    static auto &state = *new ForkState;
    return state;
  }

  ForkState() {
    pthread_atfork([] { get().lockAll(); }, [] { get().unlockAll(); },
                   [] {
                     ++get().forks;
                     get().unlockAll();
                   });
  }

  void lockAll() {
    listMutex.lock();
    for (std::mutex *each : mutexes)
      each->lock();
  }
  void unlockAll() {
    for (std::mutex *each : mutexes)
      each->unlock();
    listMutex.unlock();
  }

  /// It changes only while the child has one thread.
  uint32_t forks = 0;
  std::mutex listMutex;
  std::set<std::mutex *> mutexes;
};
} // namespace

uint32_t ProcessTag::countForks() { return ForkState::get().forks; }

ForkSafeMutex::ForkSafeMutex() {
  ForkState &state = ForkState::get();
  std::lock_guard lock(state.listMutex);
  state.mutexes.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  ForkState &state = ForkState::get();
  std::lock_guard lock(state.listMutex);
  state.mutexes.erase(this);
}

absl::Status treadle::refuseAfterFork(absl::string_view what) {
  return absl::FailedPreconditionError(
      absl::StrCat("this process was made by fork, so it cannot use ", what));
}
