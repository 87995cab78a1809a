//===- Trace.h - Records where the time of runs goes ----------------------===//

#ifndef TREADLE_RUNTIME_TRACE_H
#define TREADLE_RUNTIME_TRACE_H

#include "treadle/Runtime/Event.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "absl/status/statusor.h"

#include <chrono>
#include <map>
#include <optional>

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
};

/// What was recorded between `start` and `stop`.
struct Recording {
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

  Clock::time_point begin = Clock::now();
  std::map<Activity, Total> totals;
  /// Only the earliest intervals are kept, to bound the memory.
  std::vector<Interval> intervals;
  /// The largest number of threads that any kernel had.
  int threads = 0;
};

/// There is one recording at a time, of the whole process.
absl::Status start();
absl::StatusOr<std::unique_ptr<Recording>> stop();
bool isOn();

void record(Activity activity, StreamId stream, Clock::time_point begin);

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
      record(std::move(open->first), stream, open->second);
  }
  Span(const Span &) = delete;
  Span &operator=(const Span &) = delete;

private:
  StreamId stream;
  std::optional<std::pair<Activity, Clock::time_point>> open;
};

/// While it lives, the kernels that `context` starts are recorded.
class KernelTimer {
public:
  KernelTimer(TreadleContext &context, const TreadleExecutable &executable,
              StreamId stream, int threads);
  ~KernelTimer();
  KernelTimer(const KernelTimer &) = delete;
  KernelTimer &operator=(const KernelTimer &) = delete;

private:
  struct Start {
    int64_t site;
    Clock::time_point begin, end;
  };

  static void runLoop(TreadleContext *context, TreadleKernel kernel,
                      void *const *buffers, int64_t units, int64_t grain);
  void flush();

  const TreadleExecutable &executable;
  StreamId stream;
  int threads;
  decltype(TreadleContext::parallelFor) parallelFor;
  /// If this run was started from another run's callback, this is the timer of
  /// that run.
  KernelTimer *outer;
  std::vector<Start> starts;
};

} // namespace treadle::trace

#endif // TREADLE_RUNTIME_TRACE_H
