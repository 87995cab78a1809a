//===- CachingAllocator.cpp - Reuses freed blocks -------------------------===//

#include "Runtime/CachingAllocator.h"

#include "Runtime/StatusMacros.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

/// Returns how far cached blocks may take the footprint above the peak in use.
/// Without headroom, two programs that alternate would evict each other's
/// blocks.
static size_t getHeadroom(size_t peak) { return peak / 2 + (size_t{8} << 20); }

/// How much larger than the request a reused block may be.
static size_t getTolerableWaste(size_t size) {
  return size / 8 + TREADLE_ALIGNMENT;
}

CachingAllocator::CachingAllocator(std::shared_ptr<Allocator> source,
                                   Limits limits)
    : source(std::move(source)), limits(limits) {
  statistics.bytesLimit = limits.bytesInUse;
}

CachingAllocator::~CachingAllocator() { shrinkCacheTo(0); }

absl::StatusOr<MemoryBlock> CachingAllocator::allocate(size_t size) {
  std::lock_guard lock(mutex);
  if (size > limits.bytesInUse ||
      statistics.bytesInUse > limits.bytesInUse - size)
    return absl::ResourceExhaustedError(absl::StrCat(
        "out of memory: ", size, " bytes were requested, with ",
        statistics.bytesInUse, " in use and a limit of ", limits.bytesInUse));

  MemoryBlock block;
  auto fit = idleBySize.lower_bound(size);
  if (fit != idleBySize.end() && fit->first - size <= getTolerableWaste(size)) {
    block = take(fit->second);
  } else {
    TREADLE_ASSIGN_OR_RETURN(block, allocateFresh(size));
    ++statistics.freshAllocations;
  }
  ++statistics.allocations;
  statistics.bytesInUse += block.size;
  statistics.peakBytesInUse =
      std::max(statistics.peakBytesInUse, statistics.bytesInUse);
  statistics.largestAllocation = std::max(statistics.largestAllocation, size);
  return block;
}

absl::StatusOr<MemoryBlock> CachingAllocator::allocateFresh(size_t size) {
  size_t inUse = statistics.bytesInUse + size;
  size_t peak = std::max(statistics.peakBytesInUse, inUse);
  shrinkCacheTo(
      std::min(peak - inUse + getHeadroom(peak), limits.bytesInUse - inUse));
  absl::StatusOr<MemoryBlock> block = source->allocate(size);
  if (block.ok() || oldestFirst.empty())
    return block;
  shrinkCacheTo(0);
  return source->allocate(size);
}

void CachingAllocator::deallocate(MemoryBlock block) {
  std::lock_guard lock(mutex);
  statistics.bytesInUse -= block.size;
  if (block.size > limits.bytesCached) {
    source->deallocate(block);
    return;
  }
  shrinkCacheTo(limits.bytesCached - block.size);
  statistics.bytesCached += block.size;
  auto idle = oldestFirst.insert(oldestFirst.end(), {block, {}});
  // Insert the block before others of its size, so that it is reused first: it
  // is the most likely to be in the CPU's caches.
  idle->bySize = idleBySize.emplace_hint(idleBySize.lower_bound(block.size),
                                         block.size, idle);
}

AllocatorStatistics CachingAllocator::getStatistics() const {
  std::lock_guard lock(mutex);
  return statistics;
}

MemoryBlock CachingAllocator::take(std::list<Idle>::iterator idle) {
  MemoryBlock block = idle->block;
  statistics.bytesCached -= block.size;
  idleBySize.erase(idle->bySize);
  oldestFirst.erase(idle);
  return block;
}

void CachingAllocator::shrinkCacheTo(size_t bytes) {
  while (statistics.bytesCached > bytes)
    source->deallocate(take(oldestFirst.begin()));
}
