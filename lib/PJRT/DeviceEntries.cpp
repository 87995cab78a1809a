//===- DeviceEntries.cpp - PJRT's devices and their memories --------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

PJRT_Device::PJRT_Device(Device &device, int id, int process, bool isLocal)
    : device(device), id(id), process(process), isLocal(isLocal),
      kind(device.getDescription().kind),
      name(absl::StrCat("TreadleDevice(id=", id, ")")) {
  for (int i = 0; i < (device.isHost() ? std::ssize(kMemoryKinds) : 1); ++i)
    memoryList.push_back(&memories.emplace_back(PJRT_Memory{
        this, i,
        absl::StrCat("TreadleMemory(id=", id,
                     ", kind=", std::string(kMemoryKinds[i]), ")")}));
}

static MemoryStats getMemoryStats(const Device &device) {
  AllocatorStatistics statistics = device.getAllocator()->getStatistics();
  auto known = [](size_t count) {
    return OptionalCount{static_cast<int64_t>(count), true};
  };
  MemoryStats stats{};
  stats.bytesInUse = statistics.bytesInUse;
  stats.peakBytesInUse = known(statistics.peakBytesInUse);
  stats.allocations = known(statistics.allocations);
  stats.largestAllocation = known(statistics.largestAllocation);
  stats.bytesLimit = known(statistics.bytesLimit);
  stats.poolBytes = known(statistics.bytesInUse + statistics.bytesCached);
  return stats;
}

static void defineMemoryEntries(PJRT_Api &api) {
  defineQuery<PJRT_Memory, int>(
      api, Entry::PJRT_Memory_Id, [](PJRT_Memory &self) {
        return self.owner->id * std::ssize(kMemoryKinds) + self.kind;
      });
  defineQuery<PJRT_Memory, Text>(
      api, Entry::PJRT_Memory_Kind,
      [](PJRT_Memory &self) { return toList(kMemoryKinds[self.kind]); });
  defineQuery<PJRT_Memory, int>(api, Entry::PJRT_Memory_Kind_Id,
                                [](PJRT_Memory &self) { return self.kind; });
  for (Entry entry :
       {Entry::PJRT_Memory_DebugString, Entry::PJRT_Memory_ToString})
    defineQuery<PJRT_Memory, Text>(
        api, entry, [](PJRT_Memory &self) { return toList(self.name); });
  defineQuery<PJRT_Memory, List<PJRT_Device *>>(
      api, Entry::PJRT_Memory_AddressableByDevices,
      [](PJRT_Memory &self) { return List<PJRT_Device *>{&self.owner, 1}; });
}

void pjrt::defineDeviceEntries(PJRT_Api &api) {
  defineQuery<PJRT_Device, int>(api, Entry::PJRT_DeviceDescription_Id,
                                [](PJRT_Device &self) { return self.id; });
  defineQuery<PJRT_Device, int>(
      api, Entry::PJRT_Device_LocalHardwareId, [](PJRT_Device &self) {
        return self.isLocal ? self.device.getOrdinal() : -1;
      });
  for (Entry entry : {Entry::PJRT_DeviceDescription_DebugString,
                      Entry::PJRT_DeviceDescription_ToString})
    defineQuery<PJRT_Device, Text>(
        api, entry, [](PJRT_Device &self) { return toList(self.name); });
  defineQuery<PJRT_Device, int>(api, Entry::PJRT_DeviceDescription_ProcessIndex,
                                [](PJRT_Device &self) { return self.process; });
  defineQuery<PJRT_Device, Attributes>(
      api, Entry::PJRT_DeviceDescription_Attributes,
      [](PJRT_Device &) { return Attributes{}; });
  defineQuery<PJRT_Device, Owned<PJRT_NamedValue>>(
      api, Entry::PJRT_Device_GetAttributes, [](PJRT_Device &) {
        return Owned<PJRT_NamedValue>{{}, nullptr, [](void *) {}};
      });
  defineQuery<PJRT_Device, Text>(
      api, Entry::PJRT_DeviceDescription_Kind,
      [](PJRT_Device &self) { return toList(self.kind); });
  defineQuery<PJRT_Device, PJRT_Device *>(
      api, Entry::PJRT_Device_GetDescription,
      [](PJRT_Device &self) { return &self; });
  defineQuery<PJRT_Device, bool>(
      api, Entry::PJRT_Device_IsAddressable,
      [](PJRT_Device &self) { return self.isLocal; });
  defineQuery<PJRT_Device, List<PJRT_Memory *>>(
      api, Entry::PJRT_Device_AddressableMemories,
      [](PJRT_Device &self) { return toList(self.memoryList); });
  defineQuery<PJRT_Device, PJRT_Memory *>(
      api, Entry::PJRT_Device_DefaultMemory,
      [](PJRT_Device &self) { return self.memoryList[0]; });
  defineQuery<PJRT_Device, MemoryStats>(
      api, Entry::PJRT_Device_MemoryStats,
      [](PJRT_Device &self) { return getMemoryStats(self.device); });
  defineMemoryEntries(api);
}
