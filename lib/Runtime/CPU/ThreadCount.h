//===- ThreadCount.h - How many threads run a kernel ----------------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADCOUNT_H
#define TREADLE_RUNTIME_CPU_THREADCOUNT_H

#include "absl/status/statusor.h"

#include <optional>

namespace treadle {

/// Returns `requested`, or else TREADLE_THREADS, or else the number of CPUs
/// that this process's affinity and cgroup allow.
absl::StatusOr<int> chooseThreadCount(std::optional<int> requested);

/// Returns `requested`, or else TREADLE_CPU_DEVICES, or else one.
absl::StatusOr<int> chooseDeviceCount(std::optional<int> requested);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADCOUNT_H
