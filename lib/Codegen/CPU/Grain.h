//===- Grain.h - How finely threads divide a kernel -----------------------===//

#ifndef TREADLE_CODEGEN_CPU_GRAIN_H
#define TREADLE_CODEGEN_CPU_GRAIN_H

#include "Codegen/CPU/Tuning.h"
#include "Dialect/Exec/IR/Ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace treadle::codegen::cpu {

/// The fewest work units that are worth handing to another thread.
inline int64_t getGrain(exec::CpuLaunchAttr launch) {
  return std::max<int64_t>(
      std::ceil(kGrainCost * static_cast<double>(launch.getUnits()) /
                std::max(static_cast<double>(launch.getCost()), kGrainCost)),
      1);
}

/// The most threads that the kernel uses, however many there are.
inline int64_t getMaxThreads(exec::CpuLaunchAttr launch) {
  return std::max<int64_t>(launch.getUnits() / getGrain(launch), 1);
}

/// Whether the entry point calls the kernel itself, and not through the
/// runtime.
inline bool isCalledDirectly(exec::CpuLaunchAttr launch) {
  return launch.getUnits() == 1 && launch.getScratchBytes() == 0 &&
         static_cast<double>(launch.getCost()) <= kMaxUnprofiledCost;
}

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_GRAIN_H
