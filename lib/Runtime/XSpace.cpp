//===- XSpace.cpp - A recording as XLA's profiler stores it ---------------===//
//
// The lines join the plane of the host, as the events of XLA's own CPU client
// do. Viewers always show that plane, but leave out those of unknown devices
// when a trace has a GPU's.
//
//===----------------------------------------------------------------------===//

#include "Runtime/XSpace.h"

#include "Runtime/TraceText.h"
#include "Runtime/Wire.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <vector>

using namespace treadle;
using namespace treadle::trace;

/// The host's own lines are numbered by thread, and lines of one number would
/// be merged. Viewers keep only 32 bits of it.
static constexpr uint64_t kFirstLineId = 1 << 30;

namespace {

/// The numbers of the fields of each message.
namespace xspace {
enum Space : uint8_t { Planes = 1 };
enum Plane : uint8_t { PlaneName = 2, Lines, EventNames, StatNames };
enum Line : uint8_t { LineId = 1, LineName, StartNanoseconds, Events };
enum Event : uint8_t { EventId = 1, OffsetPicoseconds, Picoseconds, Stats };
enum Stat : uint8_t { StatId = 1, Integer = 4, StatNameAsText = 7 };
/// Both an entry of a map and the metadata in it begin with these.
enum Entry : uint8_t { Key = 1, Value };
} // namespace xspace

/// Builds a plane, which has each name once and refers to it by a number.
class PlaneWriter {
public:
  explicit PlaneWriter(const Recording &recording) : recording(recording) {
    wire::appendBytes(plane, xspace::PlaneName, "/host:CPU");
  }

  void addLine(absl::string_view name,
               const std::vector<const Recording::Interval *> &intervals);

  std::string plane;

private:
  uint64_t intern(xspace::Plane table, absl::string_view name);
  const std::string &getCommonFields(const Activity &activity);

  const Recording &recording;
  std::map<std::pair<xspace::Plane, std::string>, uint64_t> ids;
  std::map<const Activity *, std::string> commonFields;
  uint64_t nextLineId = kFirstLineId;
};

} // namespace

static uint64_t toNanoseconds(std::chrono::nanoseconds time) {
  return time.count();
}

uint64_t PlaneWriter::intern(xspace::Plane table, absl::string_view name) {
  auto [found, isNew] =
      ids.try_emplace({table, toPlainText(name)}, ids.size() + 1);
  if (isNew) {
    std::string metadata, entry;
    wire::appendInteger(metadata, xspace::Key, found->second);
    wire::appendBytes(metadata, xspace::Value, found->first.second);
    wire::appendInteger(entry, xspace::Key, found->second);
    wire::appendBytes(entry, xspace::Value, metadata);
    wire::appendBytes(plane, table, entry);
  }
  return found->second;
}

/// What all events of an activity have. The stats cannot go with the event's
/// name, because the profiler keeps one entry for each name.
const std::string &PlaneWriter::getCommonFields(const Activity &activity) {
  std::string &fields = commonFields[&activity];
  if (!fields.empty())
    return fields;
  wire::appendInteger(fields, xspace::EventId,
                      intern(xspace::EventNames, activity.name));
  auto addStat = [&](const char *name, xspace::Stat form, uint64_t value) {
    if (value == 0)
      return;
    std::string stat;
    wire::appendInteger(stat, xspace::StatId, intern(xspace::StatNames, name));
    wire::appendInteger(stat, form, value);
    wire::appendBytes(fields, xspace::Stats, stat);
  };
  auto addText = [&](const char *name, absl::string_view text) {
    if (!text.empty())
      addStat(name, xspace::StatNameAsText, intern(xspace::StatNames, text));
  };
  addText("kind", getKindName(activity.kind));
  addText("source", activity.source);
  addText("device", activity.device);
  addStat("threads", xspace::Integer, activity.threads);
  addStat("flops", xspace::Integer, activity.flops);
  addStat("bytes", xspace::Integer, activity.bytes);
  return fields;
}

void PlaneWriter::addLine(
    absl::string_view name,
    const std::vector<const Recording::Interval *> &intervals) {
  Clock::time_point start =
      std::ranges::min(intervals, {}, &Recording::Interval::begin)->begin;
  std::string line;
  wire::appendInteger(line, xspace::LineId, nextLineId++);
  wire::appendBytes(line, xspace::LineName, name);
  wire::appendInteger(line, xspace::StartNanoseconds,
                      toNanoseconds(recording.wallBegin.time_since_epoch() +
                                    (start - recording.begin)));
  for (const Recording::Interval *interval : intervals) {
    std::string event = getCommonFields(*interval->activity);
    wire::appendInteger(event, xspace::OffsetPicoseconds,
                        1000 * toNanoseconds(interval->begin - start));
    wire::appendInteger(event, xspace::Picoseconds,
                        1000 * toNanoseconds(interval->end - interval->begin));
    wire::appendBytes(line, xspace::Events, event);
  }
  wire::appendBytes(plane, xspace::Lines, line);
}

std::string trace::encodeXSpace(const Recording &recording) {
  std::map<int64_t, std::vector<const Recording::Interval *>> tracks;
  // The events of a line must nest, and a stream's waits do not.
  for (const Recording::Interval &interval : recording.intervals)
    if (interval.activity->kind != Kind::Wait)
      tracks[interval.track].push_back(&interval);
  std::map<int64_t, std::string> names = nameTracks(recording);
  PlaneWriter writer(recording);
  for (const auto &[track, intervals] : tracks)
    writer.addLine("Treadle " + names[track], intervals);
  std::string space;
  wire::appendBytes(space, xspace::Planes, writer.plane);
  return space;
}
