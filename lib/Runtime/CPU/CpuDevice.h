//===- CpuDevice.h - The host's processors as a device --------------------===//

#ifndef TREADLE_RUNTIME_CPU_CPUDEVICE_H
#define TREADLE_RUNTIME_CPU_CPUDEVICE_H

#include "treadle/Runtime/Platform.h"

namespace treadle {

/// All the devices draw on one set of `threads` threads.
absl::StatusOr<Platform::Devices>
createCpuDevices(const PlatformOptions &options, int threads);

/// Refuses code that needs a feature which the host's processor lacks.
absl::Status checkCpuFeatures(const TreadleExecutable &executable);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_CPUDEVICE_H
