//===- ProfilerEntries.cpp - Adds Treadle's work to JAX's traces ----------===//
//
// The structs here have the layouts of xla/backends/profiler/plugin's C API,
// with our own names for the fields. Unlike PJRT's, their arguments have no
// pointer to extensions.
//
//===----------------------------------------------------------------------===//

#include "PJRT/Entries.h"
#include "Runtime/Trace.h"
#include "Runtime/XSpace.h"

#include <optional>
#include <string>

using namespace treadle;
using namespace treadle::pjrt;

// NOLINTBEGIN(readability-identifier-naming): the names are XLA's.
namespace {

/// One session of JAX's profiler.
struct PLUGIN_Profiler {
  std::optional<trace::Recording> recording;
  /// The caller reads this until it destroys the session.
  std::string space;
};

struct PLUGIN_Profiler_Create_Args {
  size_t structSize;
  Text options;
  PLUGIN_Profiler *result;
};

/// The arguments of destroy, start and stop.
struct ProfilerCommand {
  size_t structSize;
  PLUGIN_Profiler *self;
};

struct PLUGIN_Profiler_CollectData_Args : ProfilerCommand {
  Text result;
};

using ProfilerFunction = PJRT_Error *(*)(void *);

/// Newer headers have more functions, which are optional. They must stay out,
/// because JAX 0.10 crashes on a table of any other size.
struct PLUGIN_Profiler_Api : Header {
  /// Their arguments are laid out as those of PJRT's functions for errors.
  Function destroyError, getErrorMessage, getErrorCode;
  ProfilerFunction create, destroy, start, stop, collectData;
};

struct PJRT_Profiler_Extension : PJRT_Extension_Base {
  static constexpr int kKind = 1;

  const PLUGIN_Profiler_Api *table;
  int64_t contextId;
};

} // namespace
// NOLINTEND(readability-identifier-naming)

/// `Body` takes the whole *_Args struct, and fails only by an exception.
template <typename Body>
static ProfilerFunction wrapForProfiler(Body) {
  return [](void *call) {
    return toError(catchExceptions([&] {
      Body()(*static_cast<Parameter<Body> *>(call));
      return absl::OkStatus();
    }));
  };
}

void pjrt::defineProfilerEntries(PJRT_Api &api) {
  static const PLUGIN_Profiler_Api table{
      {sizeof(table), nullptr},
      api.entries[PJRT_Error_Destroy],
      api.entries[PJRT_Error_Message],
      api.entries[PJRT_Error_GetCode],
      wrapForProfiler([](PLUGIN_Profiler_Create_Args &call) {
        call.result = new PLUGIN_Profiler;
      }),
      wrapForProfiler([](ProfilerCommand &call) { delete call.self; }),
      wrapForProfiler(
          [](ProfilerCommand &call) { call.self->recording.emplace(); }),
      wrapForProfiler([](ProfilerCommand &call) {
        if (call.self->recording)
          call.self->recording->stop();
      }),
      wrapForProfiler([](PLUGIN_Profiler_CollectData_Args &call) {
        if (std::optional<trace::Recording> &recording = call.self->recording) {
          recording->stop();
          call.self->space = trace::encodeXSpace(*recording);
        }
        call.result = toList(call.self->space);
      })};
  static PJRT_Profiler_Extension extension{
      {sizeof(extension), PJRT_Profiler_Extension::kKind,
       static_cast<PJRT_Extension_Base *>(api.extensions)},
      &table,
      0};
  api.extensions = &extension;
}
