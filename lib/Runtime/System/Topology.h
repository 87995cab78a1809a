//===- Topology.h - Which CPUs share a core, or a memory ------------------===//

#ifndef TREADLE_RUNTIME_SYSTEM_TOPOLOGY_H
#define TREADLE_RUNTIME_SYSTEM_TOPOLOGY_H

#include <filesystem>
#include <span>
#include <vector>

namespace treadle {

/// Returns the physical cores that have these CPUs, each as a list of its SMT
/// siblings. The cores of one NUMA node are adjacent. A CPU that the system
/// does not describe is a core of its own.
std::vector<std::vector<int>>
findCores(std::span<const int> cpus,
          const std::filesystem::path &root = "/sys/devices/system/cpu");

} // namespace treadle

#endif // TREADLE_RUNTIME_SYSTEM_TOPOLOGY_H
