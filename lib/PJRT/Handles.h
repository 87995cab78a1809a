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

  std::deque<std::string> texts;
  std::vector<const char *> data;
  std::vector<size_t> sizes;
};

struct ErrorHandle {
  absl::Status status;
};

struct EventHandle {
  /// Null for something that has already succeeded.
  std::shared_ptr<Event> event;
};

inline constexpr std::string_view memoryKinds[] = {"device", "pinned_host",
                                                   "unpinned_host"};

struct MemoryHandle {
  DeviceHandle *owner;
  /// An index into `memoryKinds`.
  int kind;
  std::string name;
};

/// Serves as its own description too.
struct DeviceHandle {
  DeviceHandle(Device &device, int id, int process, bool isLocal);

  /// For a device of another process, the one here that has its ordinal.
  Device &device;
  int id;
  int process;
  bool isLocal;
  std::string kind;
  std::string name;
  /// The first is the default. A CPU also has the host's kinds, which are other
  /// names for the same memory.
  std::deque<MemoryHandle> memories;
  /// PJRT asks for lists of pointers, which have to be kept somewhere.
  std::vector<MemoryHandle *> memoryList;
};

struct ClientHandle {
  std::unique_ptr<Client> client;
  /// As JAX knows it.
  std::string name;
  std::string version;
  std::vector<std::unique_ptr<DeviceHandle>> ownedDevices;
  /// By id, and then by ordinal.
  std::vector<DeviceHandle *> devices;
  std::vector<DeviceHandle *> localDevices;
  std::vector<MemoryHandle *> memories;
};

struct BufferHandle {
  BufferHandle(MemoryHandle &memory, std::shared_ptr<Tensor> tensor)
      : memory(memory), tensor(std::move(tensor)) {}

  MemoryHandle &memory;
  DeviceHandle &device = *memory.owner;
  const std::shared_ptr<Tensor> tensor;
  const Shape &shape = tensor->getShape();
  std::mutex mutex;
  /// One for each view of the memory, such as a NumPy array.
  std::vector<std::shared_ptr<std::byte>> externalReferences;
};

/// Serves both as PJRT's executable and as its loaded executable.
struct ExecutableHandle {
  ExecutableHandle(std::vector<DeviceHandle *> devices,
                   std::shared_ptr<const LocalExecutable> executable,
                   int threads);

  /// Those of this process, in the order of Executable::runOnDevices.
  const std::vector<DeviceHandle *> devices;
  const std::shared_ptr<const LocalExecutable> executable;
  /// Those of the platform.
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
  /// These are made on request.
  std::mutex mutex;
  std::string fingerprint;
  std::vector<Attribute> costs;
  /// Of the arguments, and of the results.
  TextList shardings[2];
  std::vector<const LayoutHandle *> layouts[2];
};

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_HANDLES_H
