//===- Trace.h - Records where the time of runs goes ----------------------===//

#ifndef TREADLE_RUNTIME_TRACE_H
#define TREADLE_RUNTIME_TRACE_H

#include "treadle/Runtime/Event.h"
#include "treadle/Runtime/ExecutableABI.h"
#include "treadle/Runtime/ExternalCall.h"

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace treadle::trace {

using Clock = std::chrono::steady_clock;

enum class Kind : uint8_t { Run, Kernel, Call, Transfer, Wait };

/// The stream id for work that a caller's thread does outside any stream.
inline constexpr StreamId kCallingThread = 0;

/// Something that takes time, perhaps many times over.
struct Activity {
  auto operator<=>(const Activity &) const = default;

  Kind kind;
  std::string name, source = {};
  /// These count one occurrence.
  int64_t flops = 0, bytes = 0;
  /// The number of the host's threads that shared a kernel or a call, or 0.
  int threads = 0;
  /// The device of a run or a transfer.
  std::string device = {};
};

/// `location` is TreadleExternalCall::location.
Activity describeCall(const CallSite &site, const char *location);

/// Records the whole process from its construction until `stop`, after which
/// its fields may be read. Recordings may overlap, and each gets everything.
struct Recording {
  Recording();
  ~Recording() { stop(); }
  Recording(const Recording &) = delete;
  Recording &operator=(const Recording &) = delete;

  void stop();

  struct Total {
    int64_t count = 0;
    Clock::duration time{};
  };
  struct Interval {
    const Activity *activity;
    /// A stream, or the negated number of a thread.
    int64_t track;
    Clock::time_point begin, end;
  };

  /// A parallel loop that was cut for `threads`, but ran on one.
  struct Loop {
    auto operator<=>(const Loop &) const = default;

    /// A kernel's description, or a call's target.
    std::string name;
    int64_t bytes, units;
    int threads;
  };
  struct ChunkTimes {
    int64_t count = 0;
    /// In order, and summed over all the times that the loop ran.
    std::vector<Clock::duration> chunks;
    /// With the time that this bookkeeping took.
    Clock::duration total{};
  };

  /// One moment, on both clocks.
  const Clock::time_point begin = Clock::now();
  const std::chrono::system_clock::time_point wallBegin =
      std::chrono::system_clock::now();
  std::map<Activity, Total> totals;
  /// Only the earliest intervals are kept, to bound the memory.
  std::vector<Interval> intervals;
  /// Empty unless TREADLE_MODEL_THREADS is set.
  std::map<Loop, ChunkTimes> loops;
  /// The largest number of threads that any kernel had.
  int threads = 0;
};

/// Whether any recording is going on.
bool isOn();

void record(const Activity &activity, StreamId stream, Clock::time_point begin);

/// Records its own lifetime. `describe` is called only during a recording.
class Span {
public:
  template <typename Describe>
  Span(StreamId stream, Describe describe) : stream(stream) {
    if (isOn())
      open.emplace(describe(), Clock::now());
  }
  ~Span() {
    if (open)
      record(open->first, stream, open->second);
  }
  Span(const Span &) = delete;
  Span &operator=(const Span &) = delete;

  void setThreads(int threads) {
    if (open)
      open->first.threads = threads;
  }

private:
  StreamId stream;
  std::optional<std::pair<Activity, Clock::time_point>> open;
};

/// While it lives, the kernels that `run` starts are recorded.
class KernelTimer {
public:
  KernelTimer(Run &run, int availableThreads);
  ~KernelTimer();
  KernelTimer(const KernelTimer &) = delete;
  KernelTimer &operator=(const KernelTimer &) = delete;

private:
  struct Start {
    int64_t site;
    int threads;
    Clock::time_point begin, end;
  };

  static void runLoop(TreadleContext *context, TreadleKernel kernel,
                      void *const *buffers, int64_t units, int64_t grain);
  void timeChunks(int64_t site, TreadleKernel kernel, void *const *buffers,
                  int64_t units, int64_t grain);
  void flush();

  Run &run;
  int availableThreads;
  /// If this is positive, loops are cut for so many threads, and run on one.
  int modelThreads = 0;
  decltype(TreadleContext::parallelFor) parallelFor;
  /// If this run was started from another run's callback, this is the timer of
  /// that run.
  KernelTimer *outer;
  std::vector<Start> starts;
};

} // namespace treadle::trace

#endif // TREADLE_RUNTIME_TRACE_H
