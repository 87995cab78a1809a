//===- Placement.h - Which device runs which part of a program ------------===//

#ifndef TREADLE_RUNTIME_PLACEMENT_H
#define TREADLE_RUNTIME_PLACEMENT_H

#include "absl/status/statusor.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace treadle {

/// A table with a device id for each replica and each partition. As in XLA, a
/// partition is called a computation here.
class DeviceAssignment {
public:
  struct Position {
    int replica;
    int computation;
    bool operator==(const Position &) const = default;
  };
  static constexpr int kMaxCells = 1 << 24;

  /// Returns a table in which every cell holds -1.
  static absl::StatusOr<DeviceAssignment> create(int replicas,
                                                 int computations);

  int getReplicaCount() const { return replicas; }
  int getComputationCount() const { return devices.size() / replicas; }
  absl::StatusOr<int> getDevice(int replica, int computation) const;
  absl::Status setDevice(int replica, int computation, int device);
  /// Fails unless the device is in exactly one cell.
  absl::StatusOr<Position> find(int device) const;
  /// Refuses negative and repeated ids.
  absl::Status check() const;

  /// The wire form of XLA's DeviceAssignmentProto.
  std::string serialize() const;
  static absl::StatusOr<DeviceAssignment> deserialize(absl::string_view wire);

  bool operator==(const DeviceAssignment &) const = default;

private:
  DeviceAssignment(int replicas, std::vector<int> devices)
      : replicas(replicas), devices(std::move(devices)) {}

  int replicas;
  /// The ids are stored by computation, and then by replica.
  std::vector<int> devices;
};

/// Chooses devices for a program, as XLA's ComputationPlacer does. A custom
/// placer overrides `getDeviceId`. Implementations are thread-safe.
class Placer {
public:
  using Factory = std::function<std::unique_ptr<Placer>()>;

  virtual ~Placer() = default;

  /// By default, computation * replicas + replica.
  virtual absl::StatusOr<int> getDeviceId(int replica, int computation,
                                          int replicas, int computations) const;
  /// Fills each cell through `getDeviceId`, up to the first error.
  absl::StatusOr<DeviceAssignment> assignDevices(int replicas, int computations,
                                                 int deviceCount) const;

  /// "cpu" and "cuda" are registered already. Registering a platform twice
  /// fails with AlreadyExists.
  static absl::Status registerFor(absl::string_view platform, Factory factory);
  /// Returns the platform's placer, which is built on the first request and
  /// never destroyed.
  static absl::StatusOr<const Placer *> getFor(absl::string_view platform);
};

} // namespace treadle

#endif // TREADLE_RUNTIME_PLACEMENT_H
