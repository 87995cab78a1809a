//===- Allocator.h - Where device memory comes from -----------------------===//

#ifndef TREADLE_RUNTIME_ALLOCATOR_H
#define TREADLE_RUNTIME_ALLOCATOR_H

#include "absl/status/statusor.h"

#include <cstddef>

namespace treadle {

struct MemoryBlock {
  std::byte *data = nullptr;
  size_t size = 0;
};

struct AllocatorStatistics {
  size_t bytesInUse = 0;
  size_t peakBytesInUse = 0;
  size_t bytesCached = 0;
  size_t largestAllocation = 0;
  size_t bytesLimit = 0;
  size_t allocations = 0;
  /// The allocations that the cache could not serve.
  size_t freshAllocations = 0;
};

/// Implementations are thread-safe.
class Allocator {
public:
  virtual ~Allocator() = default;

  /// Returns a block of at least `size` bytes that is aligned to
  /// TREADLE_ALIGNMENT and is never null. Fails with ResourceExhausted. On a
  /// GPU, a kernel may read up to the next multiple of 16 bytes.
  virtual absl::StatusOr<MemoryBlock> allocate(size_t size) = 0;
  /// Frees a block, which must be exactly as `allocate` returned it.
  virtual void deallocate(MemoryBlock block) = 0;

  /// Returns the platform that the memory belongs to. The host can access it
  /// only if that is "cpu".
  virtual absl::string_view getPlatform() const { return "cpu"; }
  /// Returns zeros if the allocator keeps no statistics.
  virtual AllocatorStatistics getStatistics() const { return {}; }
};

} // namespace treadle

#endif // TREADLE_RUNTIME_ALLOCATOR_H
