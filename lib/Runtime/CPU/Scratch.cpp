//===- Scratch.cpp - The scratch memory of a run on a CPU -----------------===//

#include "Runtime/CPU/Scratch.h"

#include "Runtime/CPU/HostAllocator.h"

#include <algorithm>
#include <span>

using namespace treadle;

size_t treadle::countScratchBytes(const TreadleExecutable &executable,
                                  int threads) {
  auto getTotal = [&](TreadleScratchNeed need) {
    size_t total = 0;
    return __builtin_mul_overflow(roundUp(need.bytes, TREADLE_ALIGNMENT),
                                  std::min<int64_t>(need.threads, threads),
                                  &total)
               ? SIZE_MAX
               : total;
  };
  size_t most = getTotal({executable.scratchBytes, threads});
  for (TreadleScratchNeed need :
       std::span(executable.scratchNeeds, executable.numScratchNeeds))
    most = std::max(most, getTotal(need));
  return most;
}
