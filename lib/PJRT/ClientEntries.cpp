//===- ClientEntries.cpp - PJRT's client ----------------------------------===//

#include "Client/Inspection.h"
#include "PJRT/Entries.h"
#include "Runtime/Assignment.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

static std::optional<int64_t> findOption(const ClientCreateCall &call,
                                         absl::string_view name) {
  for (const Attribute &option : call.options)
    if (toView(option.name) == name)
      return option.kind == Attribute::wholeNumber ? option.integer : 0;
  return std::nullopt;
}

/// The option "cuda", whatever its value, asks for that platform. The other two
/// come from `jax.distributed`.
static absl::Status createClient(ClientCreateCall &call) {
  bool wantsCuda = findOption(call, "cuda").has_value();
  int64_t process = findOption(call, "node_id").value_or(0);
  int64_t processes = findOption(call, "num_nodes").value_or(1);
  auto handle = std::make_unique<ClientHandle>();
  TREADLE_ASSIGN_OR_RETURN(handle->client,
                           Client::create(wantsCuda ? "cuda" : "cpu",
                                          {.joinsProcesses = processes > 1}));
  const Platform &platform = handle->client->getPlatform();
  if (platform.getProcessIndex() != process ||
      platform.getProcessCount() != processes)
    return absl::InvalidArgumentError(
        absl::StrCat("this is process ", process, " of ", processes,
                     " to JAX, but ", platform.getProcessIndex(), " of ",
                     platform.getProcessCount(), " to mpirun"));
  handle->name = wantsCuda ? "treadle_cuda" : "treadle";
  // It is part of the key of JAX's persistent cache.
  handle->version =
      "treadle " TREADLE_VERSION " for " + describeTarget(platform);
  int count = platform.getDeviceCount();
  for (int id = 0; id < count * processes; ++id) {
    TREADLE_ASSIGN_OR_RETURN(Device * device, platform.getDevice(id % count));
    DeviceHandle &added =
        *handle->ownedDevices.emplace_back(std::make_unique<DeviceHandle>(
            *device, id, id / count, id / count == process));
    handle->devices.push_back(&added);
    if (!added.isLocal)
      continue;
    handle->localDevices.push_back(&added);
    std::ranges::copy(added.memoryList, std::back_inserter(handle->memories));
  }
  call.client = handle.release();
  return absl::OkStatus();
}

static absl::Status assignDevices(DefaultAssignmentCall &call) {
  TREADLE_ASSIGN_OR_RETURN(DeviceAssignment assignment,
                           askPlacer(call.self->client->getPlatform(),
                                     call.replicas, call.partitions));
  int cells = call.replicas * call.partitions;
  if (std::cmp_less(call.size, cells))
    return absl::InvalidArgumentError("there is no room for the assignment");
  for (int i = 0; i < cells; ++i)
    call.devices[i] =
        *assignment.getDevice(i / call.partitions, i % call.partitions);
  return absl::OkStatus();
}

static absl::StatusOr<DeviceHandle *>
findDevice(const std::vector<DeviceHandle *> &devices, int index) {
  if (index >= 0 && index < std::ssize(devices))
    return devices[index];
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no device ", index, ": the platform has ", devices.size()));
}

void pjrt::defineClientEntries(Table &table) {
  define<DefaultAssignmentCall>(
      table, Entry::ClientDefaultAssignment,
      [](DefaultAssignmentCall &call) { return assignDevices(call); });
  define<ClientCreateCall>(
      table, Entry::ClientCreate,
      [](ClientCreateCall &call) { return createClient(call); });
  // JAX reports which processes are alive, but mpirun sees to that.
  defineCommand<ClientHandle>(table, Entry::ClientUpdateProcesses,
                              [](ClientHandle &) { return absl::OkStatus(); });
  defineDestroy<ClientHandle>(table, Entry::ClientDestroy);
  defineQuery<ClientHandle, Text>(
      table, Entry::ClientPlatformName,
      [](ClientHandle &self) { return toList(self.name); });
  defineQuery<ClientHandle, Text>(
      table, Entry::ClientPlatformVersion,
      [](ClientHandle &self) { return toList(self.version); });
  defineQuery<ClientHandle, int>(
      table, Entry::ClientProcessIndex, [](ClientHandle &self) {
        return self.client->getPlatform().getProcessIndex();
      });
  defineQuery<ClientHandle, List<MemoryHandle *>>(
      table, Entry::ClientAddressableMemories,
      [](ClientHandle &self) { return toList(self.memories); });
  defineQuery<ClientHandle, List<DeviceHandle *>>(
      table, Entry::ClientDevices,
      [](ClientHandle &self) { return toList(self.devices); });
  defineQuery<ClientHandle, List<DeviceHandle *>>(
      table, Entry::ClientAddressableDevices,
      [](ClientHandle &self) { return toList(self.localDevices); });
  defineLookup<ClientHandle, int, DeviceHandle *>(
      table, Entry::ClientLookupDevice,
      [](ClientHandle &self, int id) { return findDevice(self.devices, id); });
  defineLookup<ClientHandle, int, DeviceHandle *>(
      table, Entry::ClientLookupAddressableDevice,
      [](ClientHandle &self, int ordinal) {
        return findDevice(self.localDevices, ordinal);
      });
}
