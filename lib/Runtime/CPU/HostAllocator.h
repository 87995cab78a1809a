//===- HostAllocator.h - Memory from the operating system -----------------===//

#ifndef TREADLE_RUNTIME_CPU_HOSTALLOCATOR_H
#define TREADLE_RUNTIME_CPU_HOSTALLOCATOR_H

#include "treadle/Runtime/Allocator.h"

namespace treadle {

inline size_t roundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// Large blocks are mapped directly, so that freeing them returns the memory to
/// the system, and they use huge pages where they can.
class HostAllocator final : public Allocator {
public:
  absl::StatusOr<MemoryBlock> allocate(size_t size) override;
  void deallocate(MemoryBlock block) override;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_HOSTALLOCATOR_H
