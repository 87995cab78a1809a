//===- Trace.cpp - Records where the time of runs goes --------------------===//

#include "Runtime/Trace.h"

#include "Runtime/System/OS.h"

using namespace treadle;
using namespace treadle::trace;

static constexpr size_t kMaxIntervals = 500'000;
/// A run hands over its kernels in batches, so timing one takes no lock.
static constexpr size_t kStartsPerBatch = 1 << 14;

namespace {
struct Recorder {
  std::mutex mutex;
  std::unique_ptr<Recording> recording;
};
} // namespace

static std::atomic<bool> isRecording = false;
static thread_local KernelTimer *innermostTimer = nullptr;

/// Never destroyed, as streams may outlive static objects.
static Recorder &getRecorder() {
  static auto &recorder = *new Recorder;
  return recorder;
}

absl::Status trace::start() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  if (recorder.recording)
    return absl::FailedPreconditionError("a profile is already being recorded");
  recorder.recording = std::make_unique<Recording>();
  isRecording = true;
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Recording>> trace::stop() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  if (!recorder.recording)
    return absl::FailedPreconditionError("no profile is being recorded");
  isRecording = false;
  return std::move(recorder.recording);
}

bool trace::isOn() { return isRecording.load(std::memory_order_relaxed); }

using Entry = decltype(Recording::totals)::value_type;

static void addInterval(Recording &recording, Entry &entry, StreamId stream,
                        Clock::time_point begin, Clock::time_point end) {
  ++entry.second.count;
  entry.second.time += end - begin;
  if (recording.intervals.size() < kMaxIntervals)
    recording.intervals.push_back({&entry.first,
                                   stream == kCallingThread
                                       ? -os::getThisThreadId()
                                       : static_cast<int64_t>(stream),
                                   begin, end});
}

void trace::record(Activity activity, StreamId stream,
                   Clock::time_point begin) {
  Clock::time_point end = Clock::now();
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  if (Recording *recording = recorder.recording.get())
    addInterval(*recording,
                *recording->totals.try_emplace(std::move(activity)).first,
                stream, begin, end);
}

KernelTimer::KernelTimer(TreadleContext &context,
                         const TreadleExecutable &executable, StreamId stream,
                         int threads)
    : executable(executable), stream(stream), threads(threads),
      parallelFor(std::exchange(context.parallelFor, runLoop)),
      outer(std::exchange(innermostTimer, this)) {
  context.kernelSite = -1;
}

KernelTimer::~KernelTimer() {
  innermostTimer = outer;
  flush();
}

void KernelTimer::runLoop(TreadleContext *context, TreadleKernel kernel,
                          void *const *buffers, int64_t units, int64_t grain) {
  KernelTimer &self = *innermostTimer;
  // A parallel loop that a library call starts has no kernel site.
  int64_t site = std::exchange(context->kernelSite, -1);
  Clock::time_point begin = Clock::now();
  self.parallelFor(context, kernel, buffers, units, grain);
  if (site < 0 || site >= self.executable.numKernelSites)
    return;
  self.starts.push_back({site, begin, Clock::now()});
  if (self.starts.size() == kStartsPerBatch)
    self.flush();
}

void KernelTimer::flush() {
  std::vector<Start> batch = std::exchange(starts, {});
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  Recording *recording = recorder.recording.get();
  if (!recording)
    return;
  recording->threads = std::max(recording->threads, threads);
  std::vector<Entry *> entries(executable.numKernelSites);
  for (const Start &start : batch) {
    Entry *&entry = entries[start.site];
    if (!entry) {
      const TreadleKernelSite &site = executable.kernelSites[start.site];
      entry = &*recording->totals
                    .try_emplace({Kind::Kernel,
                                  executable.kernelText + site.description,
                                  executable.kernelText + site.location,
                                  site.flops, site.bytes})
                    .first;
    }
    addInterval(*recording, *entry, stream, start.begin, start.end);
  }
}
