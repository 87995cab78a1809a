//===- HostAllocator.cpp - Memory from the operating system ---------------===//

#include "Runtime/CPU/HostAllocator.h"

#include "Runtime/System/OS.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "absl/strings/str_cat.h"

#include <cstdlib>

using namespace treadle;

static constexpr size_t kMinMappedBytes = size_t{128} << 10;

absl::StatusOr<MemoryBlock> HostAllocator::allocate(size_t size) {
  MemoryBlock block;
  if (size <= kMinMappedBytes - TREADLE_ALIGNMENT) {
    block.size = roundUp(std::max<size_t>(size, 1), TREADLE_ALIGNMENT);
    block.data = static_cast<std::byte *>(
        std::aligned_alloc(TREADLE_ALIGNMENT, block.size));
  } else if (size <= PTRDIFF_MAX) {
    block.size = roundUp(size, os::getPageBytes());
    block.data = os::mapPages(block.size);
  }
  if (!block.data)
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: the system refused ", size, " bytes"));
  return block;
}

void HostAllocator::deallocate(MemoryBlock block) {
  if (block.size < kMinMappedBytes)
    std::free(block.data);
  else
    os::unmapPages(block.data, block.size);
}
