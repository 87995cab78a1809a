//===- Entries.h - Puts C++ functions into the table ----------------------===//
//
// Each function of PJRT_Api is written as a lambda without captures. The
// template arguments of `define` and its variants give the layout of its *_Args
// struct.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_ENTRIES_H
#define TREADLE_PJRT_ENTRIES_H

#include "PJRT/Handles.h"
#include "Runtime/StatusMacros.h"

#include <ranges>

namespace treadle::pjrt {

/// Null for success.
inline PJRT_Error *toError(absl::Status status) {
  return status.ok() ? nullptr : new PJRT_Error{std::move(status)};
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
void define(PJRT_Api &api, Entry entry, Body body) {
  api.entries[static_cast<size_t>(entry)] = wrap<Call>(body);
}

/// `Body` takes the handle and returns a status.
template <typename Self, typename Body>
void defineCommand(PJRT_Api &api, Entry entry, Body) {
  define<Command<Self>>(api, entry,
                        [](Command<Self> &call) { return Body()(*call.self); });
}

template <typename Self>
void defineDestroy(PJRT_Api &api, Entry entry) {
  define<Command<Self>>(api, entry, [](Command<Self> &call) {
    delete call.self;
    return absl::OkStatus();
  });
}

/// `Body` takes the handle and returns a `Result` or a StatusOr of one.
template <typename Self, typename Result, typename Body>
void defineQuery(PJRT_Api &api, Entry entry, Body) {
  using Call = Query<Self, Result>;
  define<Call>(api, entry, [](Call &call) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(call.result,
                             absl::StatusOr<Result>(Body()(*call.self)));
    return absl::OkStatus();
  });
}

/// `Body` takes the handle and the input, and returns a StatusOr.
template <typename Self, typename Input, typename Result, typename Body>
void defineLookup(PJRT_Api &api, Entry entry, Body) {
  using Call = Lookup<Self, Input, Result>;
  define<Call>(api, entry, [](Call &call) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(call.result, Body()(*call.self, call.input));
    return absl::OkStatus();
  });
}

void defineBufferEntries(PJRT_Api &api);
void defineChannelEntries(PJRT_Api &api);
void defineClientEntries(PJRT_Api &api);
void defineDeviceEntries(PJRT_Api &api);
void defineErrorEntries(PJRT_Api &api);
void defineEventEntries(PJRT_Api &api);
void defineExecutableEntries(PJRT_Api &api);
void defineLaunchEntries(PJRT_Api &api);
void defineLayoutEntries(PJRT_Api &api);
void defineShardingEntries(PJRT_Api &api);

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_ENTRIES_H
