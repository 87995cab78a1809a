//===- Buffer.h - The memory of one array ---------------------------------===//

#ifndef TREADLE_RUNTIME_BUFFER_H
#define TREADLE_RUNTIME_BUFFER_H

#include "treadle/Runtime/Allocator.h"

#include "absl/functional/any_invocable.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

namespace treadle {

/// Tensors and the pending work that uses a buffer own it together, so it is
/// freed after the last of them. The memory is allocated when it is first
/// needed, so a queued launch holds none for its results. Thread-safe.
class Buffer {
public:
  Buffer(std::shared_ptr<Allocator> allocator, size_t size)
      : allocator(std::move(allocator)), size(size) {}
  /// Uses memory that someone else owns, and calls `release` when done.
  Buffer(std::byte *data, size_t size, absl::AnyInvocable<void()> release,
         bool isOnHost = true)
      : size(size), data(data), release(std::move(release)),
        isLentByHost(isOnHost) {}
  ~Buffer();

  size_t getSize() const { return size; }
  bool isOnHost() const {
    return allocator ? allocator->getPlatform() == "cpu" : isLentByHost;
  }
  /// Returns the address, and allocates the memory on the first call.
  absl::StatusOr<std::byte *> materialize();
  /// Keeps only the first `bytes`, once the memory has been allocated. Nobody
  /// else may be using the buffer.
  void shrink(size_t bytes) { size = std::min(size, bytes); }
  /// Whether another library owns or views the memory.
  bool isHeldExternally() const { return !allocator || views != 0; }

private:
  friend class Tensor;

  const std::shared_ptr<Allocator> allocator;
  size_t size;
  std::mutex mutex;
  std::atomic<std::byte *> data = nullptr;
  size_t capacity = 0;
  absl::AnyInvocable<void()> release;
  const bool isLentByHost = false;
  std::atomic<int> views = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_BUFFER_H
