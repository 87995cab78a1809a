//===- CachingAllocator.h - Reuses freed blocks ---------------------------===//

#ifndef TREADLE_RUNTIME_CACHINGALLOCATOR_H
#define TREADLE_RUNTIME_CACHINGALLOCATOR_H

#include "Runtime/Fork.h"
#include "treadle/Runtime/Allocator.h"

#include <list>
#include <map>
#include <memory>
#include <mutex>

namespace treadle {

/// Keeps freed blocks for reuse, because page faults on fresh memory cost more
/// than most kernels do. The cache never takes the footprint far above the peak
/// in use, and it evicts the blocks that have been idle longest.
class CachingAllocator final : public Allocator {
public:
  struct Limits {
    size_t bytesInUse = SIZE_MAX;
    size_t bytesCached = SIZE_MAX;
  };

  CachingAllocator(std::shared_ptr<Allocator> source, Limits limits);
  ~CachingAllocator() override;

  absl::StatusOr<MemoryBlock> allocate(size_t size) override;
  void deallocate(MemoryBlock block) override;
  absl::string_view getPlatform() const override {
    return source->getPlatform();
  }
  AllocatorStatistics getStatistics() const override;

private:
  struct Idle;
  using IdleBySize = std::multimap<size_t, std::list<Idle>::iterator>;
  struct Idle {
    MemoryBlock block;
    IdleBySize::iterator bySize;
  };

  absl::StatusOr<MemoryBlock> allocateFresh(size_t size);
  MemoryBlock take(std::list<Idle>::iterator idle);
  void shrinkCacheTo(size_t bytes);

  const std::shared_ptr<Allocator> source;
  const Limits limits;
  mutable ForkSafeMutex mutex;
  AllocatorStatistics statistics;
  std::list<Idle> oldestFirst;
  IdleBySize idleBySize;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CACHINGALLOCATOR_H
