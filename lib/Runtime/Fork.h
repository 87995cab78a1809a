//===- Fork.h - State that a child of `fork` can go on using --------------===//

#ifndef TREADLE_RUNTIME_FORK_H
#define TREADLE_RUNTIME_FORK_H

#include "treadle/Runtime/ProcessTag.h"

#include "absl/status/status.h"

#include <atomic>
#include <memory>
#include <mutex>

namespace treadle {

/// `fork` locks every such mutex first, so the child finds it unlocked and its
/// data consistent. A thread that holds one must not take another.
class ForkSafeMutex : public std::mutex {
public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

/// Gives each process a `T` of its own, for state that belongs to threads. A
/// child never touches or destroys its parent's: locks in it may be held, and
/// joining its threads would never end. Thread-safe.
template <typename T>
class PerProcess {
public:
  ~PerProcess() {
    if (Entry *own = entry; !own->process.isInherited())
      delete own;
  }

  T &get() {
    Entry *current = entry.load(std::memory_order_acquire);
    if (!current->process.isInherited())
      return current->value;
    auto fresh = std::make_unique<Entry>();
    return entry.compare_exchange_strong(current, fresh.get())
               ? fresh.release()->value
               : current->value;
  }

private:
  struct Entry {
    ProcessTag process;
    T value;
  };

  std::atomic<Entry *> entry = new Entry();
};

/// Returns the error for using, in a child of `fork`, what only the parent can
/// use.
absl::Status refuseAfterFork(absl::string_view what);

} // namespace treadle

#endif // TREADLE_RUNTIME_FORK_H
