//===- Entries.h - Puts C++ functions into the table ----------------------===//
//
// An entry is written as a lambda without captures, and its parameters choose
// the layout of the call.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_ENTRIES_H
#define TREADLE_PJRT_ENTRIES_H

#include "PJRT/Handles.h"
#include "Runtime/StatusMacros.h"

#include <ranges>

namespace treadle::pjrt {

/// Null for success.
inline ErrorHandle *toError(absl::Status status) {
  return status.ok() ? nullptr : new ErrorHandle{std::move(status)};
}

template <std::ranges::contiguous_range Range>
List<std::ranges::range_value_t<Range>> toList(const Range &range) {
  return {std::ranges::data(range), std::ranges::size(range)};
}

inline absl::string_view toView(Text text) { return {text.data, text.size}; }

/// `Body` takes a `Call` and returns a status.
template <typename Call, typename Body>
Function wrap(Body) {
  return [](Header *call) {
    // The standard library throws when it runs out of memory or threads, and
    // nothing may be thrown into the caller.
    try {
      return toError(Body()(*static_cast<Call *>(call)));
    } catch (const std::exception &error) {
      return toError(absl::ResourceExhaustedError(error.what()));
    }
  };
}

template <typename Call, typename Body>
void define(Table &table, Entry entry, Body body) {
  table.entries[static_cast<size_t>(entry)] = wrap<Call>(body);
}

/// `Body` takes the handle and returns a status.
template <typename Self, typename Body>
void defineCommand(Table &table, Entry entry, Body) {
  define<Command<Self>>(table, entry,
                        [](Command<Self> &call) { return Body()(*call.self); });
}

template <typename Self>
void defineDestroy(Table &table, Entry entry) {
  define<Command<Self>>(table, entry, [](Command<Self> &call) {
    delete call.self;
    return absl::OkStatus();
  });
}

/// `Body` takes the handle and returns a `Result` or a StatusOr of one.
template <typename Self, typename Result, typename Body>
void defineQuery(Table &table, Entry entry, Body) {
  using Call = Query<Self, Result>;
  define<Call>(table, entry, [](Call &call) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(call.result,
                             absl::StatusOr<Result>(Body()(*call.self)));
    return absl::OkStatus();
  });
}

/// `Body` takes the handle and the input, and returns a StatusOr.
template <typename Self, typename Input, typename Result, typename Body>
void defineLookup(Table &table, Entry entry, Body) {
  using Call = Lookup<Self, Input, Result>;
  define<Call>(table, entry, [](Call &call) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(call.result, Body()(*call.self, call.input));
    return absl::OkStatus();
  });
}

void defineBufferEntries(Table &table);
void defineChannelEntries(Table &table);
void defineClientEntries(Table &table);
void defineDeviceEntries(Table &table);
void defineErrorEntries(Table &table);
void defineEventEntries(Table &table);
void defineExecutableEntries(Table &table);
void defineLaunchEntries(Table &table);
void defineLayoutEntries(Table &table);
void defineShardingEntries(Table &table);

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_ENTRIES_H
