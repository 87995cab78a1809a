//===- TraceReport.cpp - A recording as a trace and as a table ------------===//

#include "Runtime/TraceReport.h"

#include "Runtime/CPU/MachineLimits.h"
#include "Runtime/Quantities.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/Trace.h"
#include "Runtime/TraceText.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include <fstream>
#include <memory>
#include <mutex>
#include <utility>

using namespace treadle;
using namespace treadle::trace;

static constexpr size_t kMaxRows = 25;

static std::mutex profileMutex;
/// A plain pointer, so that nothing is destroyed while streams may still run.
static Recording *currentProfile = nullptr;

static double toSeconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

static std::string quoteJson(absl::string_view text) {
  return '"' +
         absl::StrReplaceAll(toPlainText(text),
                             {{"\"", "\\\""}, {"\\", "\\\\"}}) +
         '"';
}

/// The trace format groups tracks by process id, so streams use 1 and threads
/// use 2.
static int getProcessOfTrack(int64_t track) { return track > 0 ? 1 : 2; }

static std::string formatEvents(const Recording &recording,
                                const Recording::Interval &interval) {
  const Activity &activity = *interval.activity;
  double begin = 1e6 * toSeconds(interval.begin - recording.begin);
  double end = 1e6 * toSeconds(interval.end - recording.begin);
  std::string common = absl::StrFormat(
      R"("name":%s,"cat":"%s","pid":%d,"tid":%d)", quoteJson(activity.name),
      getKindName(activity.kind), getProcessOfTrack(interval.track),
      std::abs(interval.track));
  // A stream's waits begin when they are enqueued, so they can overlap.
  if (activity.kind == Kind::Wait && interval.track > 0)
    return absl::StrFormat(
        R"({%1$s,"ph":"b","id":%2$d,"ts":%3$.3f},{%1$s,"ph":"e","id":%2$d,"ts":%4$.3f})",
        common, &interval - recording.intervals.data(), begin, end);
  return absl::StrFormat(
      R"({%s,"ph":"X","ts":%.3f,"dur":%.3f,"args":{"source":%s,"flops":%d,"bytes":%d,"threads":%d}})",
      common, begin, end - begin, quoteJson(activity.source), activity.flops,
      activity.bytes, activity.threads);
}

static void formatLoop(std::string *text,
                       const decltype(Recording::loops)::value_type &entry) {
  const auto &[loop, times] = entry;
  absl::StrAppendFormat(
      text,
      R"({"name":%s,"bytes":%d,"units":%d,"threads":%d,"count":%d,"total":%.9f,"chunks":[%s]})",
      quoteJson(loop.name), loop.bytes, loop.units, loop.threads, times.count,
      toSeconds(times.total),
      absl::StrJoin(times.chunks, ",", [](std::string *out, auto time) {
        absl::StrAppend(out, toSeconds(time));
      }));
}

static absl::Status writeEvents(const Recording &recording,
                                MachineLimits limits, const char *path) {
  std::ofstream file(path);
  file << absl::StreamFormat(
      R"({"otherData":{"flopsPerSecond":%.0f,"bytesPerSecond":%.0f,"loops":[%s]},)",
      limits.flopsPerSecond, limits.bytesPerSecond,
      absl::StrJoin(recording.loops, ",\n", formatLoop));
  file << R"("traceEvents":[
{"ph":"M","name":"process_name","pid":1,"args":{"name":"streams"}},
{"ph":"M","name":"process_name","pid":2,"args":{"name":"threads"}})";
  for (const auto &[track, name] : nameTracks(recording))
    file << absl::StreamFormat(
        R"(,{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":%s}})",
        getProcessOfTrack(track), std::abs(track), quoteJson(name));
  for (const Recording::Interval &interval : recording.intervals)
    file << ",\n" << formatEvents(recording, interval);
  if (!(file << "]}\n" << std::flush))
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
  return absl::OkStatus();
}

static std::string tabulate(const Recording &recording, MachineLimits limits) {
  std::vector<std::pair<Activity, Recording::Total>> rows;
  Recording::Total runs;
  Clock::duration listed{}, transfers{};
  size_t count = 0;
  for (const auto &[activity, total] : recording.totals) {
    count += total.count;
    if (activity.kind == Kind::Run) {
      runs.count += total.count;
      runs.time += total.time;
    } else if (activity.kind == Kind::Transfer) {
      transfers += total.time;
    } else if (activity.kind != Kind::Wait) {
      listed += total.time;
      rows.emplace_back(activity, total);
    }
  }
  std::string text =
      absl::StrFormat("Runs: %d, in %.3f ms. Transfers: %.3f ms.\n", runs.count,
                      1e3 * toSeconds(runs.time), 1e3 * toSeconds(transfers));
  if (runs.count == 0)
    return text;
  if (count > recording.intervals.size())
    absl::StrAppendFormat(&text, "The trace has the first %d of %d events.\n",
                          recording.intervals.size(), count);
  if (recording.threads != 0)
    absl::StrAppendFormat(
        &text,
        "Measured limits at a thread count of %d: %s in f32, %s from memory.\n",
        recording.threads, formatQuantity(limits.flopsPerSecond, "FLOP/s"),
        formatQuantity(limits.bytesPerSecond, "B/s"));

  rows.push_back({{Kind::Run, "the smallest kernels, and control flow"},
                  {runs.count, std::max(runs.time - listed, {})}});
  std::ranges::sort(rows, std::greater(),
                    [](const auto &row) { return row.second.time; });
  auto formatShare = [](double part, double whole) {
    return part > 0 && whole > 0 ? absl::StrFormat("%.0f%%", 100 * part / whole)
                                 : "";
  };
  text += "\n        ms  share  threads   count  compute  memory  what\n";
  for (const auto &[activity, total] :
       absl::MakeSpan(rows).subspan(0, kMaxRows)) {
    double seconds = toSeconds(total.time);
    double each = seconds / static_cast<double>(total.count);
    absl::StrAppendFormat(
        &text, "%10.3f %6s %8s %7d %8s %7s  %s%s%s\n", 1e3 * seconds,
        formatShare(seconds, toSeconds(runs.time)),
        activity.threads != 0 ? absl::StrCat(activity.threads) : "",
        total.count,
        formatShare(static_cast<double>(activity.flops),
                    each * limits.flopsPerSecond),
        formatShare(static_cast<double>(activity.bytes),
                    each * limits.bytesPerSecond),
        toPlainText(activity.name), activity.source.empty() ? "" : " at ",
        toPlainText(activity.source));
  }
  if (rows.size() > kMaxRows)
    absl::StrAppendFormat(&text, "and %d more\n", rows.size() - kMaxRows);
  return text;
}

absl::Status trace::start() {
  std::lock_guard lock(profileMutex);
  if (currentProfile)
    return absl::FailedPreconditionError("a profile is already being recorded");
  currentProfile = new Recording;
  return absl::OkStatus();
}

absl::StatusOr<std::string> trace::finish(const char *path) {
  std::unique_lock lock(profileMutex);
  std::unique_ptr<Recording> recording(std::exchange(currentProfile, nullptr));
  lock.unlock();
  if (!recording)
    return absl::FailedPreconditionError("no profile is being recorded");
  recording->stop();
  MachineLimits limits{};
  if (recording->threads != 0)
    limits = measureMachineLimits(recording->threads);
  if (path)
    TREADLE_RETURN_IF_ERROR(writeEvents(*recording, limits, path));
  return tabulate(*recording, limits);
}
