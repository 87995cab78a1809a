//===- LaunchEntries.cpp - Executing --------------------------------------===//

#include "PJRT/Channels.h"
#include "PJRT/Entries.h"
#include "PJRT/PythonHooks.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

/// How far Python may get ahead of the device. Each queued launch retains its
/// arguments, so a fast input pipeline would otherwise fill the memory.
static constexpr size_t maxQueuedLaunches = 32;

/// As with XLA on a CPU, an array that NumPy views is copied, and stays valid.
static bool canDonate(const Tensor &tensor) {
  absl::StatusOr<std::shared_ptr<Buffer>> buffer = tensor.getBuffer();
  return buffer.ok() && !(*buffer)->isHeldExternally();
}

static std::vector<Argument> getArguments(const ExecuteCall &call,
                                          size_t device) {
  std::vector<Argument> arguments;
  arguments.reserve(call.argumentCount);
  for (size_t i = 0; i < call.argumentCount; ++i)
    arguments.emplace_back(call.arguments[device][i]->tensor);
  const TreadleExecutable &descriptor = call.self->executable->getDescriptor();
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor.aliases, descriptor.numAliases))
    if (std::cmp_less(alias.argument, arguments.size()) &&
        canDonate(*call.arguments[device][alias.argument]->tensor))
      arguments[alias.argument].ownership = Ownership::Donate;
  for (int64_t kept : call.options->undonatedArguments)
    if (static_cast<size_t>(kept) < arguments.size())
      arguments[kept].ownership = Ownership::Borrow;
  return arguments;
}

/// JAX hands each call's token to the next for as long as it runs, so one
/// exception in an ordered callback would fail every later one.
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

static void deliver(ExecuteCall &call, size_t index, DeviceHandle &device,
                    Launch &launch) {
  if (call.self->executable->getDescriptor().estimatedCycles == INT64_MAX)
    makeInterruptible(launch.done);
  for (size_t i = 0; i < launch.results.size(); ++i)
    call.results[index][i] =
        new BufferHandle(device, std::move(launch.results[i]));
  if (call.done)
    call.done[index] = new EventHandle{std::move(launch.done)};
}

static absl::Status executeOne(ExecuteCall &call, RunOptions options) {
  DeviceHandle &device = call.device ? *call.device : *call.self->devices[0];
  // A callback would wait for ever behind the run that called it.
  std::unique_ptr<Stream> ownStream;
  if (isInCallback())
    ownStream = device.device.createStream();
  Stream &stream = ownStream ? *ownStream : device.device.getComputeStream();
  options.stream = &stream;

  stream.throttle(maxQueuedLaunches);
  TREADLE_ASSIGN_OR_RETURN(Launch launch, call.self->executable->runAsync(
                                              getArguments(call, 0), options));
  if (options.channels)
    TREADLE_RETURN_IF_ERROR(keepFailureFromTokens(stream, launch));
  deliver(call, 0, device, launch);
  return ownStream ? stream.synchronize() : absl::OkStatus();
}

static absl::Status execute(ExecuteCall &call) {
  const ExecutableHandle &self = *call.self;
  if (self.deleted)
    return absl::InvalidArgumentError("the executable has been deleted");
  if (call.deviceCount != self.devices.size())
    return absl::InvalidArgumentError(
        absl::StrCat("expected arguments for ", self.devices.size(),
                     " device(s), but got them for ", call.deviceCount));
  RunOptions options;
  options.channels = connectChannels(*call.options, call.deviceCount);
  if (call.deviceCount == 1)
    return executeOne(call, std::move(options));

  std::vector<std::vector<Argument>> arguments;
  for (DeviceHandle *device : self.devices) {
    device->device.getComputeStream().throttle(maxQueuedLaunches);
    arguments.push_back(getArguments(call, arguments.size()));
  }
  TREADLE_ASSIGN_OR_RETURN(
      std::vector<Launch> launches,
      self.executable->runOnDevices(
          *self.executable->getBuildOptions().deviceAssignment, arguments,
          options));
  for (size_t i = 0; i < launches.size(); ++i)
    deliver(call, i, *self.devices[i], launches[i]);
  return absl::OkStatus();
}

void pjrt::defineLaunchEntries(Table &table) {
  define<ExecuteCall>(table, Entry::LoadedExecute,
                      [](ExecuteCall &call) { return execute(call); });
}
