//===- ThreadGovernor.cpp - Whether short kernels gain from threads -------===//

#include "Runtime/CPU/ThreadGovernor.h"

#include <algorithm>

using namespace treadle;
using namespace std::chrono_literals;

/// A longer kernel always gains from threads.
static constexpr ThreadGovernor::Time kMaxShortTime = 200us;
/// Alone, a trip may be slower by the number of threads. So a loop has no trial
/// before it has run this many trips for each thread.
static constexpr int64_t kFirstTripsPerThread = 50;
/// If the marker has not come again after so many kernels, its loop has ended.
static constexpr int64_t kMaxKernelsInTrip = 64;
/// Each way is tried for long enough that a sleeping worker joins in.
static constexpr ThreadGovernor::Time kMinPhase = 150us;
/// The time between trials, as a multiple of the time spent on the other way.
static constexpr int64_t kPauseMultiple = 100;
/// Threads are given up only for a clear gain.
static constexpr double kMaxSerialRatio = 0.95;

bool ThreadGovernor::shouldShare(const void *kernel, int64_t units, int threads,
                                 absl::FunctionRef<Time()> getTime) {
  if (kernel == marker && units == markerUnits) {
    if (--tripsBeforeTrials < 0)
      endTrip(getTime());
    kernelsInTrip = 0;
  } else if (!marker || kernelsInTrip == kMaxKernelsInTrip) {
    *this = {};
    marker = kernel;
    markerUnits = units;
    tripsBeforeTrials = kFirstTripsPerThread * threads;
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
  nextTrial = now + kPauseMultiple * pace * kernelsInTrip * numTrips;
  begin(Phase::Settled, now);
}
