//===- DeviceEntries.cpp - PJRT's devices and their memories --------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

DeviceHandle::DeviceHandle(Device &device, int id, int process, bool isLocal)
    : device(device), id(id), process(process), isLocal(isLocal),
      kind(device.getDescription().kind),
      name(absl::StrCat("TreadleDevice(id=", id, ")")) {
  for (int i = 0; i < (device.isHost() ? std::ssize(memoryKinds) : 1); ++i)
    memoryList.push_back(&memories.emplace_back(MemoryHandle{
        this, i,
        absl::StrCat("TreadleMemory(id=", id,
                     ", kind=", std::string(memoryKinds[i]), ")")}));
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

static void defineMemoryEntries(Table &table) {
  defineQuery<MemoryHandle, int>(
      table, Entry::MemoryId, [](MemoryHandle &self) {
        return self.owner->id * std::ssize(memoryKinds) + self.kind;
      });
  defineQuery<MemoryHandle, Text>(
      table, Entry::MemoryKind,
      [](MemoryHandle &self) { return toList(memoryKinds[self.kind]); });
  defineQuery<MemoryHandle, int>(table, Entry::MemoryKindId,
                                 [](MemoryHandle &self) { return self.kind; });
  for (Entry entry : {Entry::MemoryDebugString, Entry::MemoryToString})
    defineQuery<MemoryHandle, Text>(
        table, entry, [](MemoryHandle &self) { return toList(self.name); });
  defineQuery<MemoryHandle, List<DeviceHandle *>>(
      table, Entry::MemoryDevices,
      [](MemoryHandle &self) { return List<DeviceHandle *>{&self.owner, 1}; });
}

void pjrt::defineDeviceEntries(Table &table) {
  defineQuery<DeviceHandle, int>(table, Entry::DescriptionId,
                                 [](DeviceHandle &self) { return self.id; });
  defineQuery<DeviceHandle, int>(
      table, Entry::DeviceLocalHardwareId, [](DeviceHandle &self) {
        return self.isLocal ? self.device.getOrdinal() : -1;
      });
  for (Entry entry :
       {Entry::DescriptionDebugString, Entry::DescriptionToString})
    defineQuery<DeviceHandle, Text>(
        table, entry, [](DeviceHandle &self) { return toList(self.name); });
  defineQuery<DeviceHandle, int>(
      table, Entry::DescriptionProcessIndex,
      [](DeviceHandle &self) { return self.process; });
  defineQuery<DeviceHandle, Attributes>(
      table, Entry::DescriptionAttributes,
      [](DeviceHandle &) { return Attributes{}; });
  defineQuery<DeviceHandle, Owned<Attribute>>(
      table, Entry::DeviceAttributes, [](DeviceHandle &) {
        return Owned<Attribute>{{}, nullptr, [](void *) {}};
      });
  defineQuery<DeviceHandle, Text>(
      table, Entry::DescriptionKind,
      [](DeviceHandle &self) { return toList(self.kind); });
  defineQuery<DeviceHandle, DeviceHandle *>(
      table, Entry::DeviceDescription,
      [](DeviceHandle &self) { return &self; });
  defineQuery<DeviceHandle, bool>(
      table, Entry::DeviceIsAddressable,
      [](DeviceHandle &self) { return self.isLocal; });
  defineQuery<DeviceHandle, List<MemoryHandle *>>(
      table, Entry::DeviceAddressableMemories,
      [](DeviceHandle &self) { return toList(self.memoryList); });
  defineQuery<DeviceHandle, MemoryHandle *>(
      table, Entry::DeviceDefaultMemory,
      [](DeviceHandle &self) { return self.memoryList[0]; });
  defineQuery<DeviceHandle, MemoryStats>(
      table, Entry::DeviceMemoryStats,
      [](DeviceHandle &self) { return getMemoryStats(self.device); });
  defineMemoryEntries(table);
}
