//===- ThreadGovernor.cpp - Whether short kernels gain from threads -------===//

#include "Runtime/CPU/ThreadGovernor.h"

#include <algorithm>
#include <utility>

using namespace treadle;
using namespace std::chrono_literals;

/// A longer kernel always gains from threads. Grains tell most such kernels at
/// once, but those of a library's call can have any length.
static constexpr int64_t kMaxShortGrains = 64;
static constexpr ThreadGovernor::Time kMaxShortTime = 40us;
/// If the marker has not come again after so many kernels, its loop has ended.
static constexpr int64_t kMaxKernelsInTrip = 64;
/// Each way is tried for long enough that a sleeping worker joins in.
static constexpr ThreadGovernor::Time kMinPhase = 150us;
/// The time between trials, as a multiple of the time spent on the other way.
static constexpr int64_t kPauseMultiple = 100;
/// Threads are given up only for a clear gain.
static constexpr double kMaxSerialRatio = 0.95;

bool ThreadGovernor::shouldShare(const void *kernel, int64_t grains,
                                 absl::FunctionRef<Time()> getTime) {
  if (grains > kMaxShortGrains) {
    marker = nullptr;
    return true;
  }
  if (kernel == marker && grains == markerGrains) {
    endTrip(getTime());
  } else if (!marker || kernelsInTrip == kMaxKernelsInTrip) {
    *this = {};
    marker = kernel;
    markerGrains = grains;
  }
  ++kernelsInTrip;
  return shares != (phase == Phase::Other);
}

void ThreadGovernor::begin(Phase next, Time now) {
  phase = next;
  phaseStart = now;
  numTrips = 0;
}

void ThreadGovernor::endTrip(Time now) {
  samples[numTrips++ % samples.size()] = (now - tripStart) / kernelsInTrip;
  tripStart = now;
  int64_t kernels = std::exchange(kernelsInTrip, 0);
  if (phase == Phase::Settled) {
    if (now >= nextTrial)
      begin(Phase::Current, now);
    return;
  }
  if (numTrips < samples.size() || now - phaseStart < kMinPhase)
    return;

  // The median ignores the trips that wait for a worker, or for the next run.
  std::ranges::sort(samples);
  Time pace = samples[samples.size() / 2];
  if (phase == Phase::Current) {
    currentPace = pace;
    return begin(shares && pace > kMaxShortTime ? Phase::Current : Phase::Other,
                 now);
  }
  Time alone = shares ? pace : currentPace;
  Time shared = shares ? currentPace : pace;
  shares = alone > kMaxSerialRatio * shared;
  nextTrial = now + kPauseMultiple * pace * kernels * numTrips;
  begin(Phase::Settled, now);
}
