//===- ThreadCount.h - How many threads share a kernel --------------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADCOUNT_H
#define TREADLE_RUNTIME_CPU_THREADCOUNT_H

#include "absl/status/statusor.h"

#include <optional>

namespace treadle {

/// `requested`, or else TREADLE_THREADS, or else the CPUs that this process is
/// allowed by its affinity and its cgroup.
absl::StatusOr<int> chooseThreadCount(std::optional<int> requested);

/// `requested`, or else TREADLE_CPU_DEVICES, or else one.
absl::StatusOr<int> chooseDeviceCount(std::optional<int> requested);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADCOUNT_H
