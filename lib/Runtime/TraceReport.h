//===- TraceReport.h - A recording as a trace and as a table --------------===//

#ifndef TREADLE_RUNTIME_TRACEREPORT_H
#define TREADLE_RUNTIME_TRACEREPORT_H

#include "Runtime/Trace.h"

namespace treadle::trace {

/// Ends the recording, and returns a table of what took the most time, with
/// each kernel's share of what the machine can do. Unless `path` is null, it
/// gets the JSON of Chrome's trace events, which Perfetto opens.
absl::StatusOr<std::string> finish(const char *path);

} // namespace treadle::trace

#endif // TREADLE_RUNTIME_TRACEREPORT_H
