//===- ThreadGovernor.h - Whether short kernels gain from threads ---------===//
//
// A program's loop of short kernels can be slower on several threads than on
// one, if each kernel reads what another core has just written. That depends on
// how the kernels divide their data, and on the machine. So the trips of such a
// loop are timed both ways from time to time, and the faster way is kept.
// Results are the same either way.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADGOVERNOR_H
#define TREADLE_RUNTIME_CPU_THREADGOVERNOR_H

#include "absl/functional/function_ref.h"

#include <array>
#include <chrono>
#include <cstdint>
#include <utility>

namespace treadle {

/// Not thread-safe.
class ThreadGovernor {
public:
  using Time = std::chrono::nanoseconds;

  /// Called before each kernel that could be shared, by a pool of `threads`.
  /// `kernel` and `units` identify it.
  bool shouldShare(const void *kernel, int64_t units, int threads,
                   absl::FunctionRef<Time()> getTime);

private:
  /// A trial times the way in use, and then the other.
  enum class Phase : uint8_t { Settled, Current, Other };

  using Kernel = std::pair<const void *, int64_t>;
  struct Step {
    Kernel kernel;
    /// Whether the trip before had the same kernel in this place.
    bool repeats;
  };

  bool isSharing() const { return shares != (phase == Phase::Other); }
  void endTrip(Time now);
  void begin(Phase next, Time now);

  /// The last trip that was shared. A trip ends when its first kernel comes
  /// again, and the loop has ended if that takes more kernels than fit here.
  std::array<Step, 64> trip{};
  int64_t kernelsInTrip = 0, tripsBeforeTrials = 0;
  Time tripStart{}, phaseStart{}, nextTrial{};

  Phase phase = Phase::Settled;
  bool shares = true;
  /// The time for each kernel in the latest trips, and the number of trips.
  std::array<Time, 7> samples{};
  size_t numTrips = 0;
  Time currentPace{};
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADGOVERNOR_H
