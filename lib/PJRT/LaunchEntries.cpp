//===- LaunchEntries.cpp - Executing --------------------------------------===//

#include "PJRT/Entries.h"
#include "PJRT/PythonHooks.h"
#include "treadle/Runtime/Transfer.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

/// How far Python may get ahead of the device. Each queued launch retains its
/// arguments, so a fast input pipeline would otherwise fill the memory.
static constexpr size_t kMaxQueuedLaunches = 32;

/// Returns whether a run may overwrite the array. As with XLA on a CPU, one
/// that NumPy views is copied by the run, and stays valid. One whose memory
/// belongs to another library is first moved to memory of our own.
static bool prepareDonation(PJRT_Buffer &array) {
  std::lock_guard lock(array.mutex);
  absl::StatusOr<std::shared_ptr<Buffer>> buffer = array.tensor->getBuffer();
  if (!buffer.ok() || !array.externalReferences.empty())
    return false;
  if (!(*buffer)->isHeldExternally())
    return true;
  auto hold = array.tensor->hold(HoldKind::Overwrite);
  if (!hold.ok())
    return false;
  // If this fails, the run reports that there is no memory for its own copy.
  auto own = upload(array.device.device, array.shape,
                    (*buffer)->materialize().value_or(nullptr));
  if (own.ok())
    array.tensor->setStorage(*(*own)->getStorage());
  return own.ok();
}

static std::vector<Argument>
getArguments(const PJRT_LoadedExecutable_Execute_Args &call, size_t device) {
  std::vector<Argument> arguments;
  arguments.reserve(call.argumentCount);
  for (size_t i = 0; i < call.argumentCount; ++i)
    arguments.emplace_back(call.arguments[device][i]->tensor);
  const TreadleExecutable &descriptor =
      call.self->parts[device]->getDescriptor();
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor.aliases, descriptor.numAliases))
    if (std::cmp_less(alias.argument, arguments.size()))
      arguments[alias.argument].ownership = Ownership::Donate;
  for (int64_t kept : call.options->nonDonatableInputs)
    if (static_cast<size_t>(kept) < arguments.size())
      arguments[kept].ownership = Ownership::Borrow;
  for (size_t i = 0; i < arguments.size(); ++i)
    if (arguments[i].ownership == Ownership::Donate &&
        !prepareDonation(*call.arguments[device][i]))
      arguments[i].ownership = Ownership::Borrow;
  return arguments;
}

/// JAX passes each call's token to the next call, for the life of the process.
/// So a token must not carry a failure, or one exception in an ordered callback
/// would fail every later call.
static absl::Status keepFailureFromTokens(Stream &stream, Launch &launch) {
  for (std::shared_ptr<Tensor> &result : launch.results) {
    if (result->getShape() != Shape::token())
      continue;
    TREADLE_ASSIGN_OR_RETURN(
        result, upload(stream.getDevice(), Shape::token(), nullptr));
    auto nothing = [](Event &) { return absl::OkStatus(); };
    result->resetDefinitionEvent(stream.enqueue(nothing, /*estimatedCycles=*/0),
                                 stream);
  }
  return absl::OkStatus();
}

static void deliver(PJRT_LoadedExecutable_Execute_Args &call, size_t index,
                    PJRT_Device &device, Launch &launch) {
  if (call.self->parts[index]->getDescriptor().estimatedCycles == INT64_MAX)
    makeInterruptible(launch.done);
  for (size_t i = 0; i < launch.results.size(); ++i)
    call.results[index][i] =
        new PJRT_Buffer(device.memories[call.self->outputMemories[i]],
                        std::move(launch.results[i]));
  if (call.done)
    call.done[index] = new PJRT_Event{std::move(launch.done)};
}

static absl::StatusOr<std::vector<Launch>>
launchOn(const PJRT_LoadedExecutable_Execute_Args &call,
         absl::Span<Stream *const> streams, RunOptions options) {
  const LocalExecutable &executable = *call.self->executable;
  if (executable.getReplicaCount() * executable.getPartitionCount() == 1) {
    options.stream = streams[0];
    std::vector<Launch> launches(1);
    TREADLE_ASSIGN_OR_RETURN(
        launches[0], executable.runAsync(getArguments(call, 0), options));
    return launches;
  }
  std::vector<std::vector<Argument>> arguments(streams.size());
  for (size_t i = 0; i < streams.size(); ++i)
    arguments[i] = getArguments(call, i);
  return executable.runOnDevices(*executable.getBuildOptions().deviceAssignment,
                                 arguments, options, streams);
}

static absl::Status execute(PJRT_LoadedExecutable_Execute_Args &call) {
  const PJRT_LoadedExecutable &self = *call.self;
  if (self.deleted)
    return absl::InvalidArgumentError("the executable has been deleted");
  if (call.deviceCount != self.devices.size())
    return absl::InvalidArgumentError(
        absl::StrCat("expected arguments for ", self.devices.size(),
                     " device(s), but got them for ", call.deviceCount));
  if (call.deviceCount == 0)
    return absl::OkStatus();
  auto getDevice = [&](size_t index) -> PJRT_Device & {
    return call.device && call.deviceCount == 1 ? *call.device
                                                : *self.devices[index];
  };

  absl::InlinedVector<CallStream, 8> chosen;
  absl::InlinedVector<Stream *, 8> streams;
  for (size_t i = 0; i < call.deviceCount; ++i) {
    streams.push_back(
        &chosen.emplace_back(getDevice(i).device.getComputeStream()).get());
    streams.back()->throttle(kMaxQueuedLaunches);
  }
  std::shared_ptr<HostChannels> channels =
      connectChannels(*call.options, call.deviceCount);
  TREADLE_ASSIGN_OR_RETURN(std::vector<Launch> launches,
                           launchOn(call, streams, {.channels = channels}));
  for (size_t i = 0; channels && i < launches.size(); ++i)
    TREADLE_RETURN_IF_ERROR(keepFailureFromTokens(*streams[i], launches[i]));
  for (size_t i = 0; i < launches.size(); ++i)
    deliver(call, i, getDevice(i), launches[i]);
  return absl::OkStatus();
}

void pjrt::defineLaunchEntries(PJRT_Api &api) {
  api.entries[PJRT_LoadedExecutable_Execute] = wrap<execute>();
}
