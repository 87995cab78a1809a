//===- ClientEntries.cpp - PJRT's client ----------------------------------===//

#include "Client/Inspection.h"
#include "PJRT/Entries.h"
#include "Runtime/Assignment.h"

#include "absl/strings/str_cat.h"

#include <climits>

using namespace treadle;
using namespace treadle::pjrt;

static const PJRT_NamedValue *findOption(const PJRT_Client_Create_Args &call,
                                         absl::string_view name, int kind) {
  for (const PJRT_NamedValue &option : call.options)
    if (toView(option.name) == name && option.kind == kind)
      return &option;
  return nullptr;
}

static std::optional<int> findCount(const PJRT_Client_Create_Args &call,
                                    absl::string_view name) {
  if (const auto *option = findOption(call, name, PJRT_NamedValue::kInt64))
    return std::clamp<int64_t>(option->integer, INT_MIN, INT_MAX);
  return std::nullopt;
}

/// The option "name" is the platform's name in JAX, and "treadle_cuda" asks for
/// the GPUs. "node_id" and "num_nodes" come from `jax.distributed`.
static absl::Status createClient(PJRT_Client_Create_Args &call) {
  auto handle = std::make_unique<PJRT_Client>();
  const auto *name = findOption(call, "name", PJRT_NamedValue::kString);
  handle->name = name ? std::string(name->text, name->count) : "treadle";
  int process = findCount(call, "node_id").value_or(0);
  int processes = findCount(call, "num_nodes").value_or(1);
  TREADLE_ASSIGN_OR_RETURN(
      handle->client,
      Client::create(handle->name == "treadle_cuda" ? "cuda" : "cpu",
                     {.cpuDevices = findCount(call, "cpu_device_count"),
                      .joinsProcesses = processes > 1}));
  const Platform &platform = handle->client->getPlatform();
  if (platform.getProcessIndex() != process ||
      platform.getProcessCount() != processes)
    return absl::InvalidArgumentError(
        absl::StrCat("this is process ", process, " of ", processes,
                     " to JAX, but ", platform.getProcessIndex(), " of ",
                     platform.getProcessCount(), " to mpirun"));
  // It is part of the key of JAX's persistent cache.
  handle->version =
      "treadle " TREADLE_VERSION " for " + describeTarget(platform);
  if (std::string libraries = platform.getDefaultDevice().describeLibraries();
      !libraries.empty())
    handle->version += ", with " + libraries;
  int count = platform.getDeviceCount();
  for (int id = 0; id < count * processes; ++id) {
    TREADLE_ASSIGN_OR_RETURN(Device * device, platform.getDevice(id % count));
    PJRT_Device &added =
        *handle->ownedDevices.emplace_back(std::make_unique<PJRT_Device>(
            *device, id, id / count, id / count == process));
    // Checkpoints name devices by this string, so it has to be XLA's.
    if (handle->name == "cpu")
      added.debugName = absl::StrCat("cpu:", id);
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
  api.entries[PJRT_Client_DefaultDeviceAssignment] = wrap<assignDevices>();
  api.entries[PJRT_Client_Create] = wrap<createClient>();
  // JAX reports which processes are alive. We ignore that, as mpirun handles
  // processes that die.
  api.entries[PJRT_Client_UpdateGlobalProcessInfo] =
      command([](PJRT_Client &) { return absl::OkStatus(); });
  api.entries[PJRT_Client_Destroy] = destroy<PJRT_Client>();
  api.entries[PJRT_Client_PlatformName] =
      query<Text>([](PJRT_Client &self) { return toList(self.name); });
  api.entries[PJRT_Client_PlatformVersion] =
      query<Text>([](PJRT_Client &self) { return toList(self.version); });
  api.entries[PJRT_Client_ProcessIndex] = query<int>([](PJRT_Client &self) {
    return self.client->getPlatform().getProcessIndex();
  });
  api.entries[PJRT_Client_AddressableMemories] = query<List<PJRT_Memory *>>(
      [](PJRT_Client &self) { return toList(self.memories); });
  api.entries[PJRT_Client_Devices] = query<List<PJRT_Device *>>(
      [](PJRT_Client &self) { return toList(self.devices); });
  api.entries[PJRT_Client_AddressableDevices] = query<List<PJRT_Device *>>(
      [](PJRT_Client &self) { return toList(self.localDevices); });
  api.entries[PJRT_Client_LookupDevice] = lookup<PJRT_Device *>(
      [](PJRT_Client &self, int id) { return findDevice(self.devices, id); });
  api.entries[PJRT_Client_LookupAddressableDevice] =
      lookup<PJRT_Device *>([](PJRT_Client &self, int ordinal) {
        return findDevice(self.localDevices, ordinal);
      });
}
