//===- Platform.cpp - The devices of one kind -----------------------------===//

#include "treadle/Runtime/Platform.h"

#include "Runtime/CPU/CpuDevice.h"
#include "Runtime/CPU/ThreadCount.h"
#include "Runtime/CUDA/CudaDevice.h"
#include "Runtime/Collectives/Processes.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

namespace {
struct Backend {
  const char *name;
  absl::StatusOr<Platform::Devices> (*createDevices)(const PlatformOptions &,
                                                     int threads);
};
} // namespace

static constexpr Backend kBackends[] = {
    {"cpu", createCpuDevices},
    {"cuda", createCudaDevices},
};

absl::StatusOr<std::shared_ptr<Platform>>
Platform::create(absl::string_view name, const PlatformOptions &options) {
  std::string known;
  for (const Backend &backend : kBackends) {
    absl::StrAppend(&known, known.empty() ? "'" : " or '", backend.name, "'");
    if (name != backend.name)
      continue;
    TREADLE_ASSIGN_OR_RETURN(int threads, chooseThreadCount(options.threads));
    TREADLE_ASSIGN_OR_RETURN(Devices devices,
                             backend.createDevices(options, threads));
    TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Platform> platform,
                             create(name, std::move(devices), threads));
    if (options.joinsProcesses) {
      TREADLE_ASSIGN_OR_RETURN(platform->processes,
                               Processes::join(platform->getDeviceCount()));
      platform->processIndex = platform->processes->getIndex();
      platform->processCount = platform->processes->getCount();
    }
    return platform;
  }
  return absl::NotFoundError(
      absl::StrCat("unknown platform '", name, "': expected ", known));
}

absl::StatusOr<std::shared_ptr<Platform>>
Platform::create(absl::string_view name, Devices devices, int threads) {
  if (threads < 1)
    return absl::InvalidArgumentError(
        absl::StrCat("expected at least one thread, but got ", threads));
  for (int ordinal = 0; ordinal < std::ssize(devices); ++ordinal)
    if (const auto &device = devices[ordinal];
        device.ok() && (!*device || (*device)->getOrdinal() != ordinal))
      return absl::InvalidArgumentError(absl::StrCat(
          "expected entry ", ordinal, " to be the device of that ordinal"));

  std::shared_ptr<Platform> platform(new Platform);
  platform->name = std::string(name);
  platform->threads = threads;
  platform->devices = std::move(devices);
  for (const auto &device : platform->devices) {
    if (!device.ok())
      continue;
    (*device)->openStreams();
    if (!platform->defaultDevice)
      platform->defaultDevice = device->get();
  }
  if (platform->defaultDevice)
    return platform;
  return absl::FailedPreconditionError(absl::StrCat(
      "the platform '", name, "' has no usable device",
      platform->devices.empty() ? "" : ": ",
      platform->devices.empty() ? ""
                                : platform->devices[0].status().message()));
}

Platform::~Platform() {
  for (auto &device : devices) {
    if (!device.ok())
      continue;
    // After a fork, only CPU streams restart their threads. Closing any other
    // stream would wait for threads that no longer exist, so those devices are
    // leaked.
    if (process.isInherited() && !(*device)->isHost())
      std::ignore = device->release();
    else
      (*device)->closeStreams();
  }
}

absl::StatusOr<Device *> Platform::getDevice(int ordinal) const {
  if (ordinal < 0 || ordinal >= getDeviceCount())
    return absl::InvalidArgumentError(
        absl::StrCat("there is no device ", ordinal, ": the platform '", name,
                     "' has ", getDeviceCount()));
  if (!devices[ordinal].ok())
    return absl::InvalidArgumentError(
        absl::StrCat("the device ", name, ":", ordinal,
                     " cannot be used: ", devices[ordinal].status().message()));
  return devices[ordinal]->get();
}

std::optional<int> Platform::findOrdinal(int deviceId) const {
  int owner = deviceId / getDeviceCount();
  // An id that belongs to no process is passed on, so that `getDevice` reports
  // it.
  if (deviceId < 0 || owner >= processCount)
    return deviceId;
  if (owner != processIndex)
    return std::nullopt;
  return deviceId % getDeviceCount();
}
