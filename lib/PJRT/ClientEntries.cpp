//===- ClientEntries.cpp - PJRT's client ----------------------------------===//

#include "Client/Inspection.h"
#include "PJRT/Entries.h"
#include "Runtime/Assignment.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

static std::optional<int64_t> findOption(const PJRT_Client_Create_Args &call,
                                         absl::string_view name) {
  for (const PJRT_NamedValue &option : call.options)
    if (toView(option.name) == name)
      return option.kind == PJRT_NamedValue::kInt64 ? option.integer : 0;
  return std::nullopt;
}

/// The option "cuda", whatever its value, asks for that platform. The other two
/// come from `jax.distributed`.
static absl::Status createClient(PJRT_Client_Create_Args &call) {
  bool wantsCuda = findOption(call, "cuda").has_value();
  int64_t process = findOption(call, "node_id").value_or(0);
  int64_t processes = findOption(call, "num_nodes").value_or(1);
  auto handle = std::make_unique<PJRT_Client>();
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
    PJRT_Device &added =
        *handle->ownedDevices.emplace_back(std::make_unique<PJRT_Device>(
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

static absl::Status
assignDevices(PJRT_Client_DefaultDeviceAssignment_Args &call) {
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

static absl::StatusOr<PJRT_Device *>
findDevice(const std::vector<PJRT_Device *> &devices, int index) {
  if (index >= 0 && index < std::ssize(devices))
    return devices[index];
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no device ", index, ": the platform has ", devices.size()));
}

void pjrt::defineClientEntries(PJRT_Api &api) {
  define<PJRT_Client_DefaultDeviceAssignment_Args>(
      api, Entry::PJRT_Client_DefaultDeviceAssignment,
      [](PJRT_Client_DefaultDeviceAssignment_Args &call) {
        return assignDevices(call);
      });
  define<PJRT_Client_Create_Args>(
      api, Entry::PJRT_Client_Create,
      [](PJRT_Client_Create_Args &call) { return createClient(call); });
  // JAX reports which processes are alive. We ignore that, as mpirun handles
  // processes that die.
  defineCommand<PJRT_Client>(api, Entry::PJRT_Client_UpdateGlobalProcessInfo,
                             [](PJRT_Client &) { return absl::OkStatus(); });
  defineDestroy<PJRT_Client>(api, Entry::PJRT_Client_Destroy);
  defineQuery<PJRT_Client, Text>(
      api, Entry::PJRT_Client_PlatformName,
      [](PJRT_Client &self) { return toList(self.name); });
  defineQuery<PJRT_Client, Text>(
      api, Entry::PJRT_Client_PlatformVersion,
      [](PJRT_Client &self) { return toList(self.version); });
  defineQuery<PJRT_Client, int>(
      api, Entry::PJRT_Client_ProcessIndex, [](PJRT_Client &self) {
        return self.client->getPlatform().getProcessIndex();
      });
  defineQuery<PJRT_Client, List<PJRT_Memory *>>(
      api, Entry::PJRT_Client_AddressableMemories,
      [](PJRT_Client &self) { return toList(self.memories); });
  defineQuery<PJRT_Client, List<PJRT_Device *>>(
      api, Entry::PJRT_Client_Devices,
      [](PJRT_Client &self) { return toList(self.devices); });
  defineQuery<PJRT_Client, List<PJRT_Device *>>(
      api, Entry::PJRT_Client_AddressableDevices,
      [](PJRT_Client &self) { return toList(self.localDevices); });
  defineLookup<PJRT_Client, int, PJRT_Device *>(
      api, Entry::PJRT_Client_LookupDevice,
      [](PJRT_Client &self, int id) { return findDevice(self.devices, id); });
  defineLookup<PJRT_Client, int, PJRT_Device *>(
      api, Entry::PJRT_Client_LookupAddressableDevice,
      [](PJRT_Client &self, int ordinal) {
        return findDevice(self.localDevices, ordinal);
      });
}
