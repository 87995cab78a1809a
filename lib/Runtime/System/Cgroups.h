//===- Cgroups.h - The limits that a container sets -----------------------===//

#ifndef TREADLE_RUNTIME_SYSTEM_CGROUPS_H
#define TREADLE_RUNTIME_SYSTEM_CGROUPS_H

#include <cstdint>
#include <filesystem>
#include <optional>

namespace treadle {

/// Reads the limits of a process's cgroups, of version 1 or 2. The effective
/// limit is the tightest among those groups and their ancestors.
struct Cgroups {
  /// Rounded up to whole CPUs.
  std::optional<int64_t> readCpuQuota() const;
  /// In bytes.
  std::optional<int64_t> readMemoryLimit() const;

  std::filesystem::path membership = "/proc/self/cgroup";
  std::filesystem::path root = "/sys/fs/cgroup";
};

} // namespace treadle

#endif // TREADLE_RUNTIME_SYSTEM_CGROUPS_H
