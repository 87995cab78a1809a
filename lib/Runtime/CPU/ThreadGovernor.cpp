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
/// Each way is tried for long enough that a sleeping worker joins in.
static constexpr ThreadGovernor::Time kMinPhase = 150us;
/// The time between trials, as a multiple of the time spent on the other way.
static constexpr int64_t kPauseMultiple = 100;
/// Threads are given up only for a clear gain.
static constexpr double kMaxSerialRatio = 0.95;

bool ThreadGovernor::shouldShare(const void *kernel, int64_t units, int threads,
                                 absl::FunctionRef<Time()> getTime) {
  Kernel next{kernel, units};
  if (next == trip.front().kernel) {
    if (--tripsBeforeTrials < 0)
      endTrip(getTime());
    if (isSharing())
      std::fill(trip.begin() + kernelsInTrip, trip.end(), Step());
    kernelsInTrip = 0;
  } else if (kernelsInTrip == 0 || kernelsInTrip == std::ssize(trip)) {
    *this = {};
    tripsBeforeTrials = kFirstTripsPerThread * threads;
  }
  Step &step = trip[kernelsInTrip++];
  if (isSharing())
    step = {next, /*repeats=*/step.kernel == next};
  // The trial says nothing of a kernel that is no part of the loop.
  return isSharing() || !step.repeats || step.kernel != next;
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
