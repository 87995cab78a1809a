//===- Platform.h - The devices of one kind -------------------------------===//

#ifndef TREADLE_RUNTIME_PLATFORM_H
#define TREADLE_RUNTIME_PLATFORM_H

#include "treadle/Runtime/Device.h"

#include "absl/strings/string_view.h"

#include <functional>
#include <optional>

namespace treadle {

class Processes;

struct PlatformOptions {
  /// How many threads run a kernel, including the one that launches it. This
  /// overrides TREADLE_THREADS, which overrides the CPU affinity and the cgroup
  /// quota.
  std::optional<int> threads = {};
  /// The most bytes in use on each device. By default, all the memory there is.
  std::optional<size_t> memoryLimit = {};
  /// How many virtual devices "cpu" has. Overrides TREADLE_CPU_DEVICES.
  std::optional<int> cpuDevices = {};
  /// Creates the allocator behind a device's cache of blocks. By default,
  /// memory comes from the system.
  std::function<std::shared_ptr<Allocator>(int ordinal)> createAllocator = {};
  /// Runs programs together with the other processes that `mpirun` has started.
  /// They must all set this, and have the same number of devices. It loads Open
  /// MPI.
  bool joinsProcesses = false;
};

/// Destroying a platform cancels its pending work. Thread-safe.
class Platform {
public:
  /// Each ordinal has a device, or the reason why that device cannot be used.
  using Devices = std::vector<absl::StatusOr<std::unique_ptr<Device>>>;

  /// An unknown name is NotFound.
  static absl::StatusOr<std::shared_ptr<Platform>>
  create(absl::string_view name, const PlatformOptions &options = {});
  /// Creates a platform from the caller's own devices. At least one must be
  /// usable.
  static absl::StatusOr<std::shared_ptr<Platform>>
  create(absl::string_view name, Devices devices, int threads);
  Platform(const Platform &) = delete;
  ~Platform();

  const std::string &getName() const { return name; }
  /// How many host threads may be busy at once.
  int getThreadCount() const { return threads; }
  /// The count includes devices that cannot be used.
  int getDeviceCount() const { return devices.size(); }
  bool isUsable(int ordinal) const { return getDevice(ordinal).ok(); }
  absl::StatusOr<Device *> getDevice(int ordinal) const;
  /// Returns the first usable device.
  Device &getDefaultDevice() const { return *defaultDevice; }

  /// This is process 0 of 1, unless the platform has joined other processes. In
  /// an assignment, a device's id is its process's index * getDeviceCount() +
  /// its ordinal.
  int getProcessIndex() const { return processIndex; }
  int getProcessCount() const { return processCount; }
  /// Returns nothing for a device of another process.
  std::optional<int> findOrdinal(int deviceId) const;
  /// Returns null unless the platform has joined other processes.
  Processes *getProcesses() const { return processes; }

private:
  Platform() = default;

  ProcessTag process;
  std::string name;
  int threads = 1;
  Devices devices;
  Device *defaultDevice = nullptr;
  int processIndex = 0;
  int processCount = 1;
  Processes *processes = nullptr;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_PLATFORM_H
