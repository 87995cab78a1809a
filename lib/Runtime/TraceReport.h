//===- TraceReport.h - A recording as a trace and as a table --------------===//

#ifndef TREADLE_RUNTIME_TRACEREPORT_H
#define TREADLE_RUNTIME_TRACEREPORT_H

#include "absl/status/statusor.h"

#include <string>

namespace treadle::trace {

/// Starts the profile, of which a process has one at a time.
absl::Status start();

/// Ends the profile, and returns a table of what took the most time, with
/// each kernel's rate as a fraction of the machine's peak. Unless `path` is
/// null, it writes Chrome's trace events there as JSON, which Perfetto opens.
absl::StatusOr<std::string> finish(const char *path);

} // namespace treadle::trace

#endif // TREADLE_RUNTIME_TRACEREPORT_H
