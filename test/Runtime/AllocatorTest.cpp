//===- AllocatorTest.cpp - Host memory and its cache ----------------------===//

#include "Fixture.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/CachingAllocator.h"

#include <cstring>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

CachingAllocator makeAllocator(CachingAllocator::Limits limits = {}) {
  return {std::make_shared<HostAllocator>(), limits};
}

void allocateAndFree(Allocator &allocator, size_t size) {
  allocator.deallocate(allocator.allocate(size).value());
}

TEST(HostAllocatorTest, BlocksAreAlignedAndWritable) {
  HostAllocator allocator;
  for (size_t base : {size_t{64}, kMebibyte / 8 - 64, kMebibyte / 8,
                      2 * kMebibyte, 5 * kMebibyte})
    for (size_t size : {base - 64, base - 1, base, base + 1}) {
      MemoryBlock block = allocator.allocate(size).value();
      EXPECT_GE(block.size, size);
      EXPECT_LE(block.size, size + 4096);
      size_t alignment =
          size >= 2 * kMebibyte ? 2 * kMebibyte : TREADLE_ALIGNMENT;
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data) % alignment, 0U);
      std::memset(block.data, 1, block.size);
      allocator.deallocate(block);
    }
}

TEST(HostAllocatorTest, ImpossibleSizesAreResourceExhausted) {
  for (size_t size : {SIZE_MAX, SIZE_MAX / 4})
    EXPECT_TRUE(fails(HostAllocator().allocate(size).status(),
                      StatusCode::kResourceExhausted, std::to_string(size)));
}

TEST(CachingAllocatorTest, ReusesTheLatestBlockOfAboutTheRightSize) {
  CachingAllocator allocator = makeAllocator();
  MemoryBlock earlier = allocator.allocate(kMebibyte).value();
  MemoryBlock later = allocator.allocate(kMebibyte).value();
  allocator.deallocate(earlier);
  allocator.deallocate(later);
  MemoryBlock reused = allocator.allocate(kMebibyte - 5000).value();
  EXPECT_EQ(reused.data, later.data);
  allocateAndFree(allocator, kMebibyte / 2);

  AllocatorStatistics statistics = allocator.getStatistics();
  EXPECT_EQ(statistics.allocations, 4U);
  EXPECT_EQ(statistics.freshAllocations, 3U);
  EXPECT_EQ(statistics.bytesInUse, kMebibyte);
  EXPECT_EQ(statistics.peakBytesInUse, 2 * kMebibyte);
  EXPECT_EQ(statistics.bytesCached, kMebibyte + kMebibyte / 2);
  EXPECT_EQ(statistics.largestAllocation, kMebibyte);
  allocator.deallocate(reused);
}

TEST(CachingAllocatorTest, FootprintStaysNearThePeakInUse) {
  CachingAllocator allocator = makeAllocator();
  for (size_t size = 1; size <= 100; ++size)
    allocateAndFree(allocator, size * kMebibyte);
  EXPECT_LE(allocator.getStatistics().bytesCached, 160 * kMebibyte);
}

TEST(CachingAllocatorTest, EvictsTheOldestBeyondItsLimit) {
  CachingAllocator allocator = makeAllocator({.bytesCached = 6 * kMebibyte});
  for (size_t size : {2, 1, 4, 7})
    allocateAndFree(allocator, size * kMebibyte);
  EXPECT_EQ(allocator.getStatistics().bytesCached, 5 * kMebibyte);
}

TEST(CachingAllocatorTest, CacheGivesWayToTheLimitInUse) {
  CachingAllocator allocator = makeAllocator({.bytesInUse = 4 * kMebibyte});
  allocateAndFree(allocator, 2 * kMebibyte);
  MemoryBlock block = allocator.allocate(3 * kMebibyte).value();
  EXPECT_EQ(allocator.getStatistics().bytesCached, 0U);
  EXPECT_TRUE(fails(allocator.allocate(2 * kMebibyte).status(),
                    StatusCode::kResourceExhausted,
                    "2097152 bytes were requested, with 3145728 in use"));
  allocator.deallocate(block);
}

} // namespace
