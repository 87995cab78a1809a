//===- Placement.cpp - Which device runs which part of a program ----------===//

#include "treadle/Runtime/Placement.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/Wire.h"

#include "absl/strings/str_cat.h"

#include <map>
#include <mutex>

using namespace treadle;

static constexpr uint64_t kReplicasField = 1;
static constexpr uint64_t kComputationsField = 2;
static constexpr uint64_t kListsField = 3;
static constexpr uint64_t kIdsField = 1;

static absl::Status checkCounts(int64_t replicas, int64_t computations) {
  if (replicas >= 1 && computations >= 1 &&
      replicas <= DeviceAssignment::kMaxCells / computations)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("expected positive counts with a product of at most ",
                   DeviceAssignment::kMaxCells, ", but got ", replicas,
                   " replicas and ", computations, " computations"));
}

static absl::StatusOr<int> findCell(int replica, int computation, int replicas,
                                    int computations) {
  TREADLE_RETURN_IF_ERROR(checkCounts(replicas, computations));
  if (replica < 0 || replica >= replicas)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected a replica in [0, ", replicas, "), but got ", replica));
  if (computation < 0 || computation >= computations)
    return absl::InvalidArgumentError(
        absl::StrCat("expected a computation in [0, ", computations,
                     "), but got ", computation));
  return computation * replicas + replica;
}

absl::StatusOr<DeviceAssignment> DeviceAssignment::create(int replicas,
                                                          int computations) {
  TREADLE_RETURN_IF_ERROR(checkCounts(replicas, computations));
  return DeviceAssignment(replicas,
                          std::vector<int>(replicas * computations, -1));
}

absl::StatusOr<int> DeviceAssignment::getDevice(int replica,
                                                int computation) const {
  TREADLE_ASSIGN_OR_RETURN(int cell, findCell(replica, computation, replicas,
                                              getComputationCount()));
  return devices[cell];
}

absl::Status DeviceAssignment::setDevice(int replica, int computation,
                                         int device) {
  TREADLE_ASSIGN_OR_RETURN(int cell, findCell(replica, computation, replicas,
                                              getComputationCount()));
  devices[cell] = device;
  return absl::OkStatus();
}

static absl::Status reportRepeated(int device) {
  return absl::InvalidArgumentError(
      absl::StrCat("device ", device, " is assigned more than once"));
}

static absl::Status reportBadId(int64_t id) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected a device id in [0, ", INT_MAX, "], but got ", id));
}

absl::StatusOr<DeviceAssignment::Position>
DeviceAssignment::find(int device) const {
  auto found = std::ranges::find(devices, device);
  if (found == devices.end())
    return absl::NotFoundError(
        absl::StrCat("device ", device, " is not in the assignment"));
  if (std::find(found + 1, devices.end(), device) != devices.end())
    return reportRepeated(device);
  int cell = found - devices.begin();
  return Position{cell % replicas, cell / replicas};
}

absl::Status DeviceAssignment::check() const {
  std::vector<int> sorted = devices;
  std::ranges::sort(sorted);
  if (sorted.front() < 0)
    return reportBadId(sorted.front());
  auto repeated = std::ranges::adjacent_find(sorted);
  return repeated == sorted.end() ? absl::OkStatus()
                                  : reportRepeated(*repeated);
}

std::string DeviceAssignment::serialize() const {
  std::string message;
  wire::appendInteger(message, kReplicasField, replicas);
  wire::appendInteger(message, kComputationsField, getComputationCount());
  for (auto next = devices.begin(); next != devices.end();) {
    std::string ids;
    std::string list;
    for (int replica = 0; replica < replicas; ++replica)
      wire::appendVarint(ids, int64_t{*next++});
    wire::appendBytes(list, kIdsField, ids);
    wire::appendBytes(message, kListsField, list);
  }
  return message;
}

/// Repeated integers may come packed or one by one.
static absl::Status readIds(absl::string_view list, std::vector<int> &devices) {
  auto add = [&](int64_t id) {
    devices.push_back(static_cast<int>(id));
    return id >= 0 && id <= INT_MAX ? absl::OkStatus() : reportBadId(id);
  };
  return wire::forEachField(
      list, [&](const wire::Field &field) -> absl::Status {
        if (field.number != kIdsField)
          return absl::OkStatus();
        if (field.isInteger)
          return add(field.integer);
        for (absl::string_view packed = field.bytes; !packed.empty();) {
          TREADLE_ASSIGN_OR_RETURN(uint64_t id, wire::takeVarint(packed));
          TREADLE_RETURN_IF_ERROR(add(id));
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<DeviceAssignment>
DeviceAssignment::deserialize(absl::string_view message) {
  TREADLE_ASSIGN_OR_RETURN(wire::Field replicas,
                           wire::findField(message, kReplicasField));
  TREADLE_ASSIGN_OR_RETURN(wire::Field computations,
                           wire::findField(message, kComputationsField));
  TREADLE_RETURN_IF_ERROR(checkCounts(replicas.integer, computations.integer));

  // The table grows as ids are read, so that a corrupt count cannot cause a
  // huge allocation.
  std::vector<int> devices;
  uint64_t lists = 0;
  auto readList = [&](const wire::Field &field) -> absl::Status {
    if (field.number != kListsField)
      return absl::OkStatus();
    size_t before = devices.size();
    TREADLE_RETURN_IF_ERROR(readIds(field.bytes, devices));
    if (devices.size() - before != replicas.integer)
      return absl::InvalidArgumentError(absl::StrCat(
          "expected ", replicas.integer, " devices for computation ", lists,
          ", but got ", devices.size() - before));
    ++lists;
    return absl::OkStatus();
  };
  TREADLE_RETURN_IF_ERROR(wire::forEachField(message, readList));
  if (lists != computations.integer)
    return absl::InvalidArgumentError(
        absl::StrCat("expected devices for ", computations.integer,
                     " computations, but got them for ", lists));
  DeviceAssignment assignment(replicas.integer, std::move(devices));
  TREADLE_RETURN_IF_ERROR(assignment.check());
  return assignment;
}

absl::StatusOr<int> Placer::getDeviceId(int replica, int computation,
                                        int replicas, int computations) const {
  return findCell(replica, computation, replicas, computations);
}

absl::StatusOr<DeviceAssignment>
Placer::assignDevices(int replicas, int computations, int deviceCount) const {
  TREADLE_RETURN_IF_ERROR(checkCounts(replicas, computations));
  if (replicas * computations > deviceCount)
    return absl::InvalidArgumentError(absl::StrCat(
        replicas, " replicas of ", computations, " computations need ",
        replicas * computations, " devices, but there are ", deviceCount));
  TREADLE_ASSIGN_OR_RETURN(DeviceAssignment assignment,
                           DeviceAssignment::create(replicas, computations));
  for (int replica = 0; replica < replicas; ++replica) {
    for (int computation = 0; computation < computations; ++computation) {
      TREADLE_ASSIGN_OR_RETURN(
          int id, getDeviceId(replica, computation, replicas, computations));
      TREADLE_RETURN_IF_ERROR(assignment.setDevice(replica, computation, id));
    }
  }
  return assignment;
}

namespace {
struct PlacerRegistry {
  struct Entry {
    Placer::Factory factory;
    std::once_flag built;
    std::unique_ptr<Placer> placer;
  };

  PlacerRegistry() {
    for (const char *platform : {"cpu", "cuda"})
      entries[platform].factory = [] { return std::make_unique<Placer>(); };
  }

  /// Never destroyed, as threads may outlive static objects.
  static PlacerRegistry &get() {
    static auto &registry = *new PlacerRegistry;
    return registry;
  }

  std::mutex mutex;
  std::map<std::string, Entry> entries;
};
} // namespace

absl::Status Placer::registerFor(absl::string_view platform, Factory factory) {
  if (!factory)
    return absl::InvalidArgumentError(
        absl::StrCat("the placer factory for '", platform, "' is null"));
  PlacerRegistry &registry = PlacerRegistry::get();
  std::lock_guard lock(registry.mutex);
  auto [entry, isNew] = registry.entries.try_emplace(std::string(platform));
  if (!isNew)
    return absl::AlreadyExistsError(
        absl::StrCat("the platform '", platform, "' already has a placer"));
  entry->second.factory = std::move(factory);
  return absl::OkStatus();
}

absl::StatusOr<const Placer *> Placer::getFor(absl::string_view platform) {
  PlacerRegistry &registry = PlacerRegistry::get();
  std::unique_lock lock(registry.mutex);
  auto found = registry.entries.find(std::string(platform));
  if (found == registry.entries.end())
    return absl::NotFoundError(
        absl::StrCat("the platform '", platform, "' has no placer"));
  PlacerRegistry::Entry &entry = found->second;
  lock.unlock();
  std::call_once(entry.built, [&] { entry.placer = entry.factory(); });
  if (!entry.placer)
    return absl::InternalError(
        absl::StrCat("the placer factory for '", platform, "' gave null"));
  return entry.placer.get();
}
