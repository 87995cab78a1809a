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

/// Returns the largest scratch size that any kernel needs, when it runs on as
/// many of `threads` as it can use. Returns SIZE_MAX on overflow.
size_t countScratchBytes(const TreadleExecutable &executable, int threads);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_CPUDEVICE_H
