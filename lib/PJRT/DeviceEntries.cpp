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
  api.entries[PJRT_Memory_Id] = query<int>([](PJRT_Memory &self) {
    return self.owner->id * std::ssize(kMemoryKinds) + self.kind;
  });
  api.entries[PJRT_Memory_Kind] = query<Text>(
      [](PJRT_Memory &self) { return toList(kMemoryKinds[self.kind]); });
  api.entries[PJRT_Memory_Kind_Id] =
      query<int>([](PJRT_Memory &self) { return self.kind; });
  for (Entry entry : {PJRT_Memory_DebugString, PJRT_Memory_ToString})
    api.entries[entry] =
        query<Text>([](PJRT_Memory &self) { return toList(self.name); });
  api.entries[PJRT_Memory_AddressableByDevices] = query<List<PJRT_Device *>>(
      [](PJRT_Memory &self) { return List<PJRT_Device *>{&self.owner, 1}; });
}

void pjrt::defineDeviceEntries(PJRT_Api &api) {
  api.entries[PJRT_DeviceDescription_Id] =
      query<int>([](PJRT_Device &self) { return self.id; });
  api.entries[PJRT_Device_LocalHardwareId] = query<int>([](PJRT_Device &self) {
    return self.isLocal ? self.device.getOrdinal() : -1;
  });
  api.entries[PJRT_DeviceDescription_ToString] =
      query<Text>([](PJRT_Device &self) { return toList(self.name); });
  api.entries[PJRT_DeviceDescription_DebugString] =
      query<Text>([](PJRT_Device &self) { return toList(self.debugName); });
  api.entries[PJRT_DeviceDescription_ProcessIndex] =
      query<int>([](PJRT_Device &self) { return self.process; });
  api.entries[PJRT_DeviceDescription_Attributes] =
      query<Attributes>([](PJRT_Device &) { return Attributes{}; });
  api.entries[PJRT_Device_GetAttributes] =
      query<Owned<PJRT_NamedValue>>([](PJRT_Device &) {
        return Owned<PJRT_NamedValue>{{}, nullptr, [](void *) {}};
      });
  api.entries[PJRT_DeviceDescription_Kind] =
      query<Text>([](PJRT_Device &self) { return toList(self.kind); });
  api.entries[PJRT_Device_GetDescription] =
      query<PJRT_Device *>([](PJRT_Device &self) { return &self; });
  api.entries[PJRT_Device_IsAddressable] =
      query<bool>([](PJRT_Device &self) { return self.isLocal; });
  api.entries[PJRT_Device_AddressableMemories] = query<List<PJRT_Memory *>>(
      [](PJRT_Device &self) { return toList(self.memoryList); });
  api.entries[PJRT_Device_DefaultMemory] = query<PJRT_Memory *>(
      [](PJRT_Device &self) { return self.memoryList[0]; });
  api.entries[PJRT_Device_MemoryStats] = query<MemoryStats>(
      [](PJRT_Device &self) { return getMemoryStats(self.device); });
  defineMemoryEntries(api);
}
