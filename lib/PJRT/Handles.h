//===- Handles.h - What PJRT's opaque pointers point to -------------------===//

#ifndef TREADLE_PJRT_HANDLES_H
#define TREADLE_PJRT_HANDLES_H

#include "PJRT/ABI.h"
#include "treadle/Client/Client.h"

#include <deque>

namespace treadle::pjrt {

/// Strings, as the two parallel arrays in which PJRT takes them.
struct TextList {
  void add(std::string text) {
    data.push_back(texts.emplace_back(std::move(text)).data());
    sizes.push_back(texts.back().size());
  }
  StringList get() const { return {data.size(), data.data(), sizes.data()}; }

  std::deque<std::string> texts;
  std::vector<const char *> data;
  std::vector<size_t> sizes;
};

struct PJRT_Error {
  absl::Status status;
};

struct PJRT_Event {
  /// Null for something that has already succeeded.
  std::shared_ptr<Event> event;
};

inline constexpr std::string_view kMemoryKinds[] = {"device", "pinned_host",
                                                    "unpinned_host"};

struct PJRT_Memory {
  PJRT_Device *owner;
  /// An index into `kMemoryKinds`.
  int kind;
  std::string name;
};

/// This is also used as the device's PJRT_DeviceDescription.
struct PJRT_Device {
  PJRT_Device(Device &device, int id, int process, bool isLocal);

  /// For a device of another process, this is the local device with the same
  /// ordinal.
  Device &device;
  int id;
  int process;
  bool isLocal;
  std::string kind;
  /// Python's `repr` and `str` of the device.
  std::string name;
  std::string debugName = name;
  /// The first is the default. A CPU also has the host's kinds, which are other
  /// names for the same memory.
  std::deque<PJRT_Memory> memories;
  /// PJRT asks for lists of pointers, which have to be kept somewhere.
  std::vector<PJRT_Memory *> memoryList;
};

struct PJRT_Client {
  std::unique_ptr<Client> client;
  /// The platform's name in JAX.
  std::string name;
  std::string version;
  std::vector<std::unique_ptr<PJRT_Device>> ownedDevices;
  /// `devices` is indexed by id, and `localDevices` by ordinal.
  std::vector<PJRT_Device *> devices;
  std::vector<PJRT_Device *> localDevices;
  std::vector<PJRT_Memory *> memories;
};

struct PJRT_Buffer {
  PJRT_Buffer(PJRT_Memory &memory, std::shared_ptr<Tensor> tensor)
      : memory(memory), tensor(std::move(tensor)) {}

  PJRT_Memory &memory;
  PJRT_Device &device = *memory.owner;
  const std::shared_ptr<Tensor> tensor;
  const Shape &shape = tensor->getShape();
  std::mutex mutex;
  /// One for each view of the memory, such as a NumPy array.
  std::vector<std::shared_ptr<std::byte>> externalReferences;
};

/// This is also used as PJRT_Executable.
struct PJRT_LoadedExecutable {
  PJRT_LoadedExecutable(std::vector<PJRT_Device *> devices,
                        std::shared_ptr<const LocalExecutable> executable,
                        int threads);

  /// The devices in this process, in the order of Executable::runOnDevices.
  const std::vector<PJRT_Device *> devices;
  const std::shared_ptr<const LocalExecutable> executable;
  /// The number of threads that the platform has.
  const int threads;
  /// What each of those devices runs.
  std::vector<const Executable *> parts;
  std::atomic<bool> deleted = false;
  std::vector<int> outputTypes;
  std::vector<int64_t> outputDimensions;
  std::vector<size_t> outputRanks;
  /// For each result, an index into the memories of a device, and its name.
  std::vector<int> outputMemories;
  TextList outputMemoryKinds;
  /// The rest are computed on first request, under the mutex.
  std::mutex mutex;
  std::string fingerprint;
  std::vector<PJRT_NamedValue> costs;
  /// Element 0 of each is for the arguments, and element 1 for the results.
  TextList shardings[2];
  std::vector<const PJRT_Layouts_MemoryLayout *> layouts[2];
};

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_HANDLES_H
