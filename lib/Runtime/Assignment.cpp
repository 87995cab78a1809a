//===- Assignment.cpp - The devices that a program gets -------------------===//

#include "Runtime/Assignment.h"

#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

absl::StatusOr<std::optional<DeviceAssignment>>
treadle::readAssignment(const TreadleExecutable &descriptor) {
  const int64_t *device = descriptor.deviceAssignment;
  if (!device)
    return std::nullopt;
  TREADLE_ASSIGN_OR_RETURN(
      DeviceAssignment assignment,
      DeviceAssignment::create(descriptor.replicas, descriptor.partitions));
  for (int replica = 0; replica < descriptor.replicas; ++replica)
    for (int partition = 0; partition < descriptor.partitions; ++partition)
      TREADLE_RETURN_IF_ERROR(
          assignment.setDevice(replica, partition, *device++));
  return assignment;
}

absl::StatusOr<DeviceAssignment>
treadle::askPlacer(const Platform &platform, int replicas, int partitions) {
  TREADLE_ASSIGN_OR_RETURN(const Placer *placer,
                           Placer::getFor(platform.getName()));
  return placer->assignDevices(replicas, partitions,
                               platform.getDeviceCount() *
                                   platform.getProcessCount());
}

absl::Status treadle::checkAssignment(const DeviceAssignment &assignment,
                                      int replicas, int partitions) {
  if (assignment.getReplicaCount() == replicas &&
      assignment.getComputationCount() == partitions)
    return assignment.check();
  return absl::InvalidArgumentError(absl::StrCat(
      "expected an assignment for ", replicas, " replicas of ", partitions,
      " partitions, but got one for ", assignment.getReplicaCount(), " of ",
      assignment.getComputationCount()));
}

std::vector<int> treadle::getLocalOrdinals(const DeviceAssignment &assignment,
                                           const Platform &platform) {
  std::vector<int> ordinals;
  for (int replica = 0; replica < assignment.getReplicaCount(); ++replica)
    for (int partition = 0; partition < assignment.getComputationCount();
         ++partition)
      if (std::optional<int> ordinal =
              platform.findOrdinal(*assignment.getDevice(replica, partition)))
        ordinals.push_back(*ordinal);
  return ordinals;
}
