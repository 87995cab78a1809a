//===- Cgroups.h - The limits that a container sets -----------------------===//

#ifndef TREADLE_RUNTIME_SYSTEM_CGROUPS_H
#define TREADLE_RUNTIME_SYSTEM_CGROUPS_H

#include <cstdint>
#include <filesystem>
#include <optional>

namespace treadle {

/// The cgroups of a process, of version 1 or 2. A limit is the tightest among
/// them and their ancestors.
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
