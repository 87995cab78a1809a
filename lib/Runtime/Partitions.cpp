//===- Partitions.cpp - Runs a partitioned program on whole arrays --------===//

#include "Runtime/Partitions.h"

#include "Runtime/Assignment.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/Launcher.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/System/ISA.h"

#include "absl/strings/str_cat.h"

#include <deque>

using namespace treadle;

/// Cancellation only sets a flag, so a waiting thread wakes this often to check
/// it.
static constexpr std::chrono::milliseconds kCancellationInterval(10);

static absl::Status checkBelongTogether(const Partitions::Code &code) {
  const TreadleExecutable &first = *code[0];
  bool isShared = code.size() == 1 && first.partition == -1;
  if (!isShared && std::ssize(code) != first.partitions)
    return absl::InvalidArgumentError(absl::StrCat(
        "'", first.name, "' has other code for each of its ", first.partitions,
        " partitions, but got that of ", code.size()));
  for (int64_t i = 0; i < std::ssize(code); ++i) {
    const TreadleExecutable &own = *code[i];
    if ((!isShared && own.partition != i) || own.replicas != first.replicas ||
        own.partitions != first.partitions ||
        own.numArguments != first.numArguments ||
        own.numResults != first.numResults ||
        (own.numArguments != 0 && !own.argumentShards) ||
        (own.numResults != 0 && !own.resultShards))
      return absl::InvalidArgumentError(absl::StrCat(
          "expected partition ", i, " of '", first.name,
          "', but got partition ", own.partition, " of '", own.name, "'"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Partitions>>
Partitions::load(Code code, const std::shared_ptr<Platform> &platform,
                 int deviceOrdinal,
                 std::optional<DeviceAssignment> assignment) {
  std::vector<std::shared_ptr<const Executable>> executables;
  for (const std::shared_ptr<const TreadleExecutable> &descriptor : code) {
    std::shared_ptr<Executable> executable(new Executable);
    TREADLE_RETURN_IF_ERROR(
        executable->bind(descriptor, platform, deviceOrdinal));
    executables.push_back(std::move(executable));
  }
  TREADLE_RETURN_IF_ERROR(checkBelongTogether(code));
  if (!assignment) {
    TREADLE_ASSIGN_OR_RETURN(assignment, readAssignment(*code[0]));
  }
  if (!assignment) {
    TREADLE_ASSIGN_OR_RETURN(assignment, askPlacer(*platform, code[0]->replicas,
                                                   code[0]->partitions));
  }
  std::shared_ptr<Partitions> partitions(
      new Partitions(*platform, *std::move(assignment)));
  partitions->executables = std::move(executables);
  TREADLE_RETURN_IF_ERROR(partitions->describeWhole());
  return partitions;
}

bool Partitions::communicate() const {
  return std::ranges::any_of(executables, [](const auto &executable) {
    return executable->communicates;
  });
}

absl::Status Partitions::describeWhole() {
  whole = get(0).getDescriptor();
  for (int64_t i = 0; i < whole.numArguments + whole.numResults; ++i) {
    int64_t result = i - whole.numArguments;
    std::vector<Shape> shapes;
    shapes.reserve(whole.partitions);
    for (int partition = 0; partition < whole.partitions; ++partition)
      shapes.push_back(result < 0 ? get(partition).getArgumentLeaves()[i]
                                  : get(partition).getResultLeaves()[result]);
    TREADLE_ASSIGN_OR_RETURN(
        Shards shards, Shards::read(result < 0 ? whole.argumentShards[i]
                                               : whole.resultShards[result],
                                    std::move(shapes)));
    arrays.push_back(std::move(shards));
  }
  for (const Shards &shards : arrays) {
    const Shape &shape = shards.getWholeShape();
    types.push_back(
        {shape.getElementType(),
         static_cast<int32_t>(shape.getDimensions().size()),
         shape.getDimensions().data(),
         shape.getLayout().empty() ? nullptr : shape.getLayout().data()});
  }
  whole.argumentTypes = types.data();
  whole.resultTypes = types.data() + whole.numArguments;
  whole.partition = -1;
  whole.numAliases = whole.numCalls = whole.numKernelSites = 0;
  whole.arenaBytes = whole.scratchBytes = whole.numScratchNeeds = 0;
  whole.estimatedCycles = INT64_MAX;
  whole.entry = enter;
  return absl::OkStatus();
}

/// One run on whole arrays. It creates new streams for the partitions, because
/// an existing stream may hold work that is waiting for this run.
class Partitions::WholeRun {
public:
  WholeRun(const Partitions &program, Run &run) : program(program), run(run) {}

  absl::Status perform();

private:
  absl::Status openStreams();
  absl::Status cutArgument(size_t index);
  absl::StatusOr<std::shared_ptr<Buffer>>
  placeShard(size_t index, int partition, const std::byte *array);
  absl::StatusOr<std::vector<Launch>> runPartitions();
  absl::Status joinResult(size_t index, const std::vector<Launch> &launches);

  absl::StatusOr<std::byte *> allocateOnHost(size_t bytes) {
    return staged.emplace_back(hostAllocator, bytes).materialize();
  }
  absl::Status transfer(Stream &stream, void *target, const void *source,
                        size_t bytes, CopyDirection direction);
  absl::StatusOr<std::byte *> readOnHost(Stream &stream, void *data,
                                         size_t bytes);

  const Partitions &program;
  Run &run;
  const bool isOnHost = run.stream.getDevice().isHost();
  const std::shared_ptr<Allocator> hostAllocator =
      std::make_shared<HostAllocator>();
  /// Host copies of one array's shards, for devices that have memory of their
  /// own.
  std::deque<Buffer> staged;
  std::vector<std::unique_ptr<Stream>> streams;
  std::vector<std::vector<Argument>> arguments;
};

absl::Status Partitions::WholeRun::openStreams() {
  if (program.whole.replicas != 1)
    return absl::FailedPreconditionError(
        "a program with replicas of several partitions takes only shards");
  for (int partition = 0; partition < program.whole.partitions; ++partition) {
    TREADLE_ASSIGN_OR_RETURN(int id,
                             program.assignment.getDevice(0, partition));
    std::optional<int> ordinal = program.platform.findOrdinal(id);
    if (!ordinal)
      return absl::FailedPreconditionError(
          "a program that spans processes takes only shards");
    TREADLE_ASSIGN_OR_RETURN(Device * device,
                             program.platform.getDevice(*ordinal));
    streams.push_back(device->createStream());
  }
  arguments.resize(streams.size());
  return absl::OkStatus();
}

absl::Status Partitions::WholeRun::transfer(Stream &stream, void *target,
                                            const void *source, size_t bytes,
                                            CopyDirection direction) {
  auto work = [&](Event &) {
    return stream.getDevice().copy(stream, target, source, bytes, direction);
  };
  return &stream == &run.stream
             ? work(run.event)
             : stream.enqueue(work, /*estimatedCycles=*/0)->wait();
}

absl::StatusOr<std::byte *>
Partitions::WholeRun::readOnHost(Stream &stream, void *data, size_t bytes) {
  if (isOnHost)
    return static_cast<std::byte *>(data);
  TREADLE_ASSIGN_OR_RETURN(std::byte * copy, allocateOnHost(bytes));
  TREADLE_RETURN_IF_ERROR(
      transfer(stream, copy, data, bytes, CopyDirection::ToHost));
  return copy;
}

absl::StatusOr<std::shared_ptr<Buffer>>
Partitions::WholeRun::placeShard(size_t index, int partition,
                                 const std::byte *array) {
  Stream &stream = *streams[partition];
  size_t bytes =
      program.get(partition).getArgumentLeaves()[index].getByteSize();
  auto buffer =
      std::make_shared<Buffer>(stream.getDevice().getAllocator(), bytes);
  TREADLE_ASSIGN_OR_RETURN(std::byte * shard, buffer->materialize());
  TREADLE_ASSIGN_OR_RETURN(std::byte * onHost,
                           isOnHost ? shard : allocateOnHost(bytes));
  program.arrays[index].cut(partition, array, onHost);
  if (!isOnHost)
    TREADLE_RETURN_IF_ERROR(
        transfer(stream, shard, onHost, bytes, CopyDirection::ToDevice));
  return buffer;
}

absl::Status Partitions::WholeRun::cutArgument(size_t index) {
  const Shards &shards = program.arrays[index];
  TREADLE_ASSIGN_OR_RETURN(std::byte * array,
                           readOnHost(run.stream, run.arguments[index],
                                      shards.getWholeShape().getByteSize()));
  for (int partition = 0; partition < std::ssize(streams); ++partition) {
    const Executable &executable = program.get(partition);
    const Shape &shape = executable.getArgumentLeaves()[index];
    const TreadleExecutable &descriptor = executable.getDescriptor();
    bool isOverwritten = std::ranges::any_of(
        absl::MakeSpan(descriptor.aliases, descriptor.numAliases),
        [&](const TreadleAlias &alias) {
          return std::cmp_equal(alias.argument, index);
        });
    std::optional<size_t> offset = shards.findOffset(partition);
    std::shared_ptr<Buffer> buffer;
    if (offset && isOnHost && !isOverwritten) {
      buffer = std::make_shared<Buffer>(array + *offset, shape.getByteSize(),
                                        nullptr);
    } else {
      TREADLE_ASSIGN_OR_RETURN(buffer, placeShard(index, partition, array));
    }
    const Device &device = streams[partition]->getDevice();
    arguments[partition].emplace_back(
        std::make_shared<Tensor>(Storage{
            shape, device.getUniqueId(), device.getOrdinal(), {buffer}}),
        isOverwritten ? Ownership::Donate : Ownership::Borrow);
  }
  staged.clear();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Launch>> Partitions::WholeRun::runPartitions() {
  std::vector<Stream *> lent(streams.size());
  std::ranges::transform(streams, lent.begin(), &std::unique_ptr<Stream>::get);
  TREADLE_ASSIGN_OR_RETURN(
      std::vector<Launch> launches,
      Launcher::launchTeam(run.executable, program.platform, program.assignment,
                           arguments,
                           {.channels = run.options.channels,
                            .feedTimeout = run.options.feedTimeout},
                           lent));
  arguments.clear();
  absl::Status status;
  for (const Launch &launch : launches) {
    while (!launch.done->waitFor(kCancellationInterval))
      if (run.event.isCancelled())
        launch.done->cancel(run.event.getCancellation());
    status.Update(launch.done->wait());
  }
  TREADLE_RETURN_IF_ERROR(status);
  return launches;
}

absl::Status
Partitions::WholeRun::joinResult(size_t index,
                                 const std::vector<Launch> &launches) {
  const Shards &shards = program.arrays[program.whole.numArguments + index];
  std::vector<const std::byte *> held;
  for (int partition : shards.getHolders()) {
    TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer,
                             launches[partition].results[index]->getBuffer());
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
    TREADLE_ASSIGN_OR_RETURN(
        held.emplace_back(),
        readOnHost(*streams[partition], data, buffer->getSize()));
  }
  auto *result = static_cast<std::byte *>(run.results[index]);
  if (isOnHost)
    return shards.join(held, result);
  size_t bytes = shards.getWholeShape().getByteSize();
  TREADLE_ASSIGN_OR_RETURN(std::byte * array, allocateOnHost(bytes));
  TREADLE_RETURN_IF_ERROR(shards.join(held, array));
  TREADLE_RETURN_IF_ERROR(
      transfer(run.stream, result, array, bytes, CopyDirection::ToDevice));
  staged.clear();
  return absl::OkStatus();
}

absl::Status Partitions::WholeRun::perform() {
  TREADLE_RETURN_IF_ERROR(openStreams());
  for (int64_t i = 0; i < program.whole.numArguments; ++i)
    TREADLE_RETURN_IF_ERROR(cutArgument(i));
  TREADLE_ASSIGN_OR_RETURN(std::vector<Launch> launches, runPartitions());
  for (int64_t i = 0; i < program.whole.numResults; ++i)
    TREADLE_RETURN_IF_ERROR(joinResult(i, launches));
  return absl::OkStatus();
}

int32_t Partitions::enter(TreadleContext *context) {
  Run &run = *static_cast<Run *>(context);
  arch::KeepDenormals keep;
  absl::Status status = catchExceptions(
      [&] { return WholeRun(*run.executable.partitions, run).perform(); });
  if (!status.ok())
    run.fail(status);
  return TreadleRunOk;
}
