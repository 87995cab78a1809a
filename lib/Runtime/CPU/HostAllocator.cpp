//===- HostAllocator.cpp - Memory from the operating system ---------------===//

#include "Runtime/CPU/HostAllocator.h"

#include "treadle/Runtime/ExecutableABI.h"

#include "absl/strings/str_cat.h"

#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

using namespace treadle;

static constexpr size_t smallestMapping = size_t{128} << 10;
static constexpr size_t hugePage = size_t{2} << 20;

static std::byte *map(size_t size) {
  void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return data == MAP_FAILED ? nullptr : static_cast<std::byte *>(data);
}

/// The part after the last whole huge page gets small pages: nothing is wasted.
static std::byte *mapOnHugePages(size_t size) {
  std::byte *start = map(size + hugePage);
  if (!start)
    return nullptr;
  size_t skipped = -reinterpret_cast<uintptr_t>(start) % hugePage;
  std::byte *data = start + skipped;
  if (skipped != 0)
    munmap(start, skipped);
  munmap(data + size, hugePage - skipped);
  madvise(data, size, MADV_HUGEPAGE);
  return data;
}

absl::StatusOr<MemoryBlock> HostAllocator::allocate(size_t size) {
  MemoryBlock block;
  if (size <= smallestMapping - TREADLE_ALIGNMENT) {
    block.size = roundUp(std::max<size_t>(size, 1), TREADLE_ALIGNMENT);
    block.data = static_cast<std::byte *>(
        std::aligned_alloc(TREADLE_ALIGNMENT, block.size));
  } else if (size <= PTRDIFF_MAX) {
    block.size = roundUp(size, getpagesize());
    block.data =
        block.size < hugePage ? map(block.size) : mapOnHugePages(block.size);
  }
  if (!block.data)
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: the system refused ", size, " bytes"));
  return block;
}

void HostAllocator::deallocate(MemoryBlock block) {
  if (block.size < smallestMapping)
    std::free(block.data);
  else
    munmap(block.data, block.size);
}
