//===- Races.cpp - Finds accesses that nothing puts in order --------------===//

#include "PTX/Races.h"

#include "PTX/Warp.h"

using namespace treadle::emulator;

static constexpr Address kPageBytes = 4096;
static constexpr uint32_t kThreadBits = 11, kSeveralThreads = 1024;
/// The reader of memory that must not change. It is in no block's phases.
static constexpr uint32_t kForAllTime = 1;

bool Shadow::record(Address address, size_t bytes, Use use, unsigned thread,
                    const Clock &clock) {
  if (Address page = address / kPageBytes; page != lastPage) {
    lastPage = page;
    lastStamps =
        pages.try_emplace(page, kPageBytes >> shift).first->second.data();
  }
  if (clock.phase >> (32 - kThreadBits) != 0)
    throw Fault{CUDA_ERROR_LAUNCH_FAILED, "too many barriers to emulate"};
  uint32_t now = clock.phase << kThreadBits, self = now | thread;
  uint32_t blockStart = isSharedByBlocks ? clock.blockStart << kThreadBits : 0;
  auto isOfOtherBlock = [&](uint32_t stamp) {
    return stamp != 0 && stamp < blockStart;
  };
  auto isUnordered = [&](uint32_t stamp) {
    return isOfOtherBlock(stamp) || (stamp >= now && stamp != self);
  };
  Stamps *first = lastStamps + (address % kPageBytes >> shift);
  for (Stamps *at = first; at != first + (bytes >> shift); ++at) {
    if (isUnordered(at->writer) ||
        (use == Use::Write && isUnordered(at->reader)) ||
        (use == Use::ReadOnly && at->writer != 0))
      return false;
    if (use == Use::Write)
      at->writer = self;
    else if (use == Use::ReadOnly)
      at->reader = kForAllTime;
    else if (!isOfOtherBlock(at->reader))
      at->reader = isUnordered(at->reader) ? now | kSeveralThreads : self;
  }
  return true;
}
