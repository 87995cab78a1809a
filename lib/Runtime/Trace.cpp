//===- Trace.cpp - Records where the time of runs goes --------------------===//

#include "Runtime/Trace.h"

#include "Runtime/CPU/ThreadPool.h"
#include "Runtime/Run.h"
#include "Runtime/System/OS.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

using namespace treadle;
using namespace treadle::trace;

static constexpr size_t kMaxIntervals = 500'000;
static constexpr size_t kMaxListedShapes = 6;
/// A run hands over its kernels in batches, so timing one takes no lock.
static constexpr size_t kStartsPerBatch = 1 << 14;

namespace {
struct Recorder {
  std::mutex mutex;
  std::vector<Recording *> recordings;
};
} // namespace

static std::atomic<bool> isRecording = false;
static thread_local KernelTimer *innermostTimer = nullptr;

/// Never destroyed, as streams may outlive static objects.
static Recorder &getRecorder() {
  static auto &recorder = *new Recorder;
  return recorder;
}

Recording::Recording() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  recorder.recordings.push_back(this);
  isRecording = true;
}

void Recording::stop() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  std::erase(recorder.recordings, this);
  isRecording = !recorder.recordings.empty();
}

bool trace::isOn() { return isRecording.load(std::memory_order_relaxed); }

using Entry = decltype(Recording::totals)::value_type;

static void addInterval(Recording &recording, Entry &entry, StreamId stream,
                        Clock::time_point begin, Clock::time_point end) {
  // Work may have begun under an earlier recording.
  begin = std::max(begin, recording.begin);
  end = std::max(end, begin);
  ++entry.second.count;
  entry.second.time += end - begin;
  if (recording.intervals.size() < kMaxIntervals)
    recording.intervals.push_back({&entry.first,
                                   stream == kCallingThread
                                       ? -os::getThisThreadId()
                                       : static_cast<int64_t>(stream),
                                   begin, end});
}

void trace::record(const Activity &activity, StreamId stream,
                   Clock::time_point begin) {
  Clock::time_point end = Clock::now();
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  for (Recording *recording : recorder.recordings)
    addInterval(*recording, *recording->totals.try_emplace(activity).first,
                stream, begin, end);
}

Activity trace::describeCall(const CallSite &site, const char *location) {
  absl::string_view lines = absl::NullSafeStringView(location);
  Activity call{Kind::Call, site.target,
                std::string(lines.substr(lines.find('\n') + 1))};
  auto addShapes = [&](const std::vector<Shape> &shapes) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      call.bytes += static_cast<int64_t>(shapes[i].getByteSize());
      if (i <= kMaxListedShapes)
        absl::StrAppend(&call.name, " ",
                        i < kMaxListedShapes ? shapes[i].toString() : "...");
    }
  };
  addShapes(site.operands);
  if (!site.results.empty())
    call.name += " ->";
  addShapes(site.results);
  return call;
}

KernelTimer::KernelTimer(Run &run, int availableThreads)
    : run(run), availableThreads(availableThreads),
      parallelFor(std::exchange(run.parallelFor, runLoop)),
      outer(std::exchange(innermostTimer, this)) {
  run.kernelSite = -1;
  if (const char *text = std::getenv("TREADLE_MODEL_THREADS");
      text && *text &&
      (!absl::SimpleAtoi(text, &modelThreads) || modelThreads < 1))
    run.fail(absl::InvalidArgumentError(absl::StrCat(
        "TREADLE_MODEL_THREADS must be a positive number, but is '", text,
        "'")));
}

KernelTimer::~KernelTimer() {
  innermostTimer = outer;
  flush();
}

void KernelTimer::runLoop(TreadleContext *context, TreadleKernel kernel,
                          void *const *buffers, int64_t units, int64_t grain) {
  KernelTimer &self = *innermostTimer;
  // Each kernel runs alone, so that it has a time of its own.
  context->deferrableBuffers = 0;
  // A parallel loop that a library call starts has no kernel site.
  int64_t site = std::exchange(context->kernelSite, -1);
  if (self.modelThreads > 0 && units > 0)
    return self.timeChunks(site, kernel, buffers, units, grain);
  if (site < 0 || site >= self.run.getDescriptor().numKernelSites)
    return self.parallelFor(context, kernel, buffers, units, grain);
  self.run.threadsUsed = 1;
  Clock::time_point begin = Clock::now();
  self.parallelFor(context, kernel, buffers, units, grain);
  self.starts.push_back({site, self.run.threadsUsed, begin, Clock::now()});
  if (self.starts.size() == kStartsPerBatch)
    self.flush();
}

void KernelTimer::timeChunks(int64_t site, TreadleKernel kernel,
                             void *const *buffers, int64_t units,
                             int64_t grain) {
  Clock::time_point begin = Clock::now();
  grain = std::max<int64_t>(grain, 1);
  int threads = std::clamp<int64_t>(units / grain, 1, modelThreads);
  ThreadPool::Chunks chunks({units, threads == 1 ? units : grain,
                             std::exchange(run.unitsPerBlock, 0)},
                            threads);
  std::vector<Clock::time_point> times(chunks.count + 1);
  auto runChunks = [&](void *scratch) {
    times[0] = Clock::now();
    for (int64_t chunk = 0; chunk < chunks.count; ++chunk) {
      // Each thread would have to prepare its own scratch memory.
      if (chunk % chunks.perThread == 0)
        std::memset(scratch, 0, sizeof(int64_t));
      kernel(buffers, chunks.getStart(chunk), chunks.getStart(chunk + 1),
             scratch);
      times[chunk + 1] = Clock::now();
    }
  };
  void *state[] = {&runChunks};
  parallelFor(
      &run,
      [](void *const *state, int64_t, int64_t, void *scratch) {
        (*static_cast<decltype(runChunks) *>(state[0]))(scratch);
      },
      state, /*units=*/1, /*grain=*/1);

  const TreadleExecutable &executable = run.getDescriptor();
  Recording::Loop loop{run.lastCall ? run.lastCall->target : "", 0, units,
                       threads};
  if (site >= 0 && site < executable.numKernelSites) {
    loop.name =
        executable.kernelText + executable.kernelSites[site].description;
    loop.bytes = executable.kernelSites[site].bytes;
  }
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  for (Recording *recording : recorder.recordings) {
    auto &[count, sums, total] = recording->loops[loop];
    ++count;
    sums.resize(std::max<size_t>(sums.size(), chunks.count));
    for (int64_t chunk = 0; chunk < chunks.count; ++chunk)
      sums[chunk] += times[chunk + 1] - times[chunk];
    total += Clock::now() - begin;
  }
}

void KernelTimer::flush() {
  const TreadleExecutable &executable = run.getDescriptor();
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.mutex);
  for (Recording *recording : recorder.recordings) {
    recording->threads = std::max(recording->threads, availableThreads);
    std::vector<Entry *> entries(executable.numKernelSites);
    for (const Start &start : starts) {
      if (start.end < recording->begin)
        continue;
      Entry *&entry = entries[start.site];
      if (!entry || entry->first.threads != start.threads) {
        const TreadleKernelSite &site = executable.kernelSites[start.site];
        entry = &*recording->totals
                      .try_emplace({Kind::Kernel,
                                    executable.kernelText + site.description,
                                    executable.kernelText + site.location,
                                    site.flops, site.bytes, start.threads})
                      .first;
      }
      addInterval(*recording, *entry, run.stream.getId(), start.begin,
                  start.end);
    }
  }
  starts.clear();
}
