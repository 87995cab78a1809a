//===- Entries.h - Puts C++ functions into the table ----------------------===//
//
// Each function of PJRT_Api is written as a C++ function or as a lambda without
// captures. The templates here turn one into a table entry, and derive the
// layout of its *_Args struct from its parameters.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_ENTRIES_H
#define TREADLE_PJRT_ENTRIES_H

#include "PJRT/Handles.h"
#include "Runtime/StatusMacros.h"
#include "treadle/Runtime/ExternalCall.h"

#include <ranges>
#include <tuple>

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

template <typename Result, typename... Parameters>
std::tuple<std::remove_reference_t<Parameters>...>
    getParameters(Result (*)(Parameters...));

/// The type of one parameter of a function or a lambda, without its reference.
template <typename Body, size_t Position = 0>
using Parameter =
    std::tuple_element_t<Position, decltype(getParameters(+Body()))>;

/// `Body` takes the whole *_Args struct, and returns a status.
template <typename Body>
Function wrap(Body) {
  return [](Header *call) {
    return toError(catchExceptions(
        [&] { return Body()(*static_cast<Parameter<Body> *>(call)); }));
  };
}

template <auto Body>
Function wrap() {
  return wrap([](Parameter<decltype(Body)> &call) { return Body(call); });
}

/// `Body` takes the handle, and returns a status.
template <typename Body>
Function command(Body) {
  return wrap(
      [](Command<Parameter<Body>> &call) { return Body()(*call.self); });
}

template <typename Self>
Function destroy() {
  return wrap([](Command<Self> &call) {
    delete call.self;
    return absl::OkStatus();
  });
}

/// `Body` takes the handle, and returns a `Result` or a StatusOr of one.
template <typename Result, typename Body>
Function query(Body) {
  return wrap([](Query<Parameter<Body>, Result> &call) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(call.result,
                             absl::StatusOr<Result>(Body()(*call.self)));
    return absl::OkStatus();
  });
}

/// `Body` takes the handle and one input, and returns a StatusOr.
template <typename Result, typename Body>
Function lookup(Body) {
  using Call = Lookup<Parameter<Body>, Parameter<Body, 1>, Result>;
  return wrap([](Call &call) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(call.result, Body()(*call.self, call.input));
    return absl::OkStatus();
  });
}

void defineBufferEntries(PJRT_Api &api);
void defineChannelEntries(PJRT_Api &api);
void defineClientEntries(PJRT_Api &api);
void defineDeviceEntries(PJRT_Api &api);
void defineEventEntries(PJRT_Api &api);
void defineExecutableEntries(PJRT_Api &api);
void defineLaunchEntries(PJRT_Api &api);
void defineLayoutEntries(PJRT_Api &api);
/// This must come after `defineEventEntries`, whose errors it shares.
void defineProfilerEntries(PJRT_Api &api);
void defineShardingEntries(PJRT_Api &api);

/// Returns PJRT's number for an element type, or 0 if it has none.
int exportElementType(TreadleElementType type);

/// Null if the launch has no callbacks.
std::shared_ptr<HostChannels>
connectChannels(const PJRT_ExecuteOptions &options, size_t deviceCount);

/// The stream for the work of one call. That is the device's own, except within
/// a callback: there, the device's streams may be waiting for the run that is
/// waiting for the callback. The work then gets a new stream, and is finished
/// when this object is destroyed.
class CallStream {
public:
  explicit CallStream(Stream &usual);
  CallStream(CallStream &&) = default;
  ~CallStream();

  Stream &get() const { return own ? *own : usual; }

private:
  Stream &usual;
  std::unique_ptr<Stream> own;
};

/// While one of these exists, this thread is within a callback.
class CallbackScope {
public:
  CallbackScope();
  CallbackScope(const CallbackScope &) = delete;
  ~CallbackScope();
};

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_ENTRIES_H
