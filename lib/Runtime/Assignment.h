//===- Assignment.h - The devices that a program gets ---------------------===//

#ifndef TREADLE_RUNTIME_ASSIGNMENT_H
#define TREADLE_RUNTIME_ASSIGNMENT_H

#include "treadle/Runtime/ExecutableABI.h"
#include "treadle/Runtime/Placement.h"
#include "treadle/Runtime/Platform.h"

namespace treadle {

/// Returns the device assignment that the descriptor holds, if it has one.
absl::StatusOr<std::optional<DeviceAssignment>>
readAssignment(const TreadleExecutable &descriptor);

/// Lets the platform's placer choose among the devices of all processes.
absl::StatusOr<DeviceAssignment> askPlacer(const Platform &platform,
                                           int replicas, int partitions);

/// Refuses an assignment of another size, or one with bad ids.
absl::Status checkAssignment(const DeviceAssignment &assignment, int replicas,
                             int partitions);

/// Returns the ordinals of this process's devices, in the order of
/// Executable::runOnDevices.
std::vector<int> getLocalOrdinals(const DeviceAssignment &assignment,
                                  const Platform &platform);

} // namespace treadle

#endif // TREADLE_RUNTIME_ASSIGNMENT_H
