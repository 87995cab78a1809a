//===- Launch.cpp - Validates a call, and enqueues its run ----------------===//

#include "Runtime/ArrayNames.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/DynamicSizes.h"
#include "Runtime/Launcher.h"
#include "Runtime/PendingRun.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

using namespace treadle;

Argument::Argument(const DeviceValue &value, Ownership ownership) {
  if (value.leaves.size() != value.shape.getLeaves().size()) {
    // Leave a null tensor, which the launch will report.
    tensor = std::shared_ptr<Tensor>();
    return;
  }
  size_t used = 0;
  auto build = [&](const Shape &shape, auto &self) -> Argument {
    if (!shape.isTuple())
      return {value.leaves[used++], ownership};
    Argument tuple;
    for (const Shape &element : shape.getTupleElements())
      tuple.elements.push_back(self(element, self));
    return tuple;
  };
  *this = build(value.shape, build);
}

Argument Argument::tuple(std::vector<Argument> elements) {
  Argument tuple;
  tuple.elements = std::move(elements);
  return tuple;
}

static bool isDonated(const Argument &leaf) {
  return leaf.ownership != Ownership::Borrow;
}

void Launcher::releaseConsumed(absl::Span<const Argument> arguments) {
  for (const Argument &argument : arguments) {
    releaseConsumed(argument.elements);
    if (argument.tensor && argument.ownership == Ownership::Consume)
      if (Tensor *tensor = argument.tensor->getDeviceTensor())
        tensor->release();
  }
}

static std::string describe(const Argument &argument) {
  if (argument.tensor)
    return argument.tensor->isNull() ? "null"
                                     : argument.tensor->getShape().toString();
  std::string text;
  for (const Argument &element : argument.elements)
    absl::StrAppend(&text, text.empty() ? "" : ", ", describe(element));
  return "(" + text + ")";
}

std::string treadle::describeUnbound(const Executable &executable) {
  if (executable.getDescriptor().numWeights == 0)
    return "";
  std::vector<std::string> names;
  for (size_t i = 0; i < executable.getArgumentLeaves().size(); ++i) {
    std::string name(executable.getArgumentName(i));
    names.push_back(name.empty() ? namePosition(executable.getSourcePosition(i))
                                 : name);
  }
  return "; the arguments that the weights lack are " + quoteNames(names);
}

std::string Launcher::nameArgument(size_t argument) const {
  bool isLeaf =
      executable.argumentShapes.size() == executable.argumentLeaves.size();
  return labelArray("argument", argument,
                    isLeaf ? executable.getArgumentName(argument) : "");
}

absl::Status Launcher::refuse(size_t argument,
                              absl::string_view problem) const {
  return absl::InvalidArgumentError(
      absl::StrCat(nameArgument(argument), " of '", executable.descriptor->name,
                   "': ", problem));
}

bool Launcher::addLeaves(const Argument &value, const Shape &shape,
                         size_t argument) {
  if (value.tensor) {
    leaves.push_back({&value, argument});
    return !shape.isTuple() && !value.tensor->isNull() &&
           isInRange(value.tensor->getShape(),
                     executable.leastArgumentLeaves[leaves.size() - 1], shape);
  }
  return shape.isTuple() &&
         std::ranges::equal(value.elements, shape.getTupleElements(),
                            [&](const Argument &element, const Shape &part) {
                              return addLeaves(element, part, argument);
                            });
}

absl::Status Launcher::checkShapes(absl::Span<const Argument> arguments) {
  absl::Span<const Shape> shapes = executable.argumentShapes;
  if (arguments.size() == executable.argumentLeaves.size() &&
      std::ranges::all_of(arguments, [](const Argument &argument) {
        return argument.tensor.has_value();
      }))
    shapes = executable.argumentLeaves;
  if (arguments.size() != shapes.size())
    return absl::InvalidArgumentError(absl::StrCat(
        "wrong number of arguments for '", executable.descriptor->name,
        "': expected ", shapes.size(), ", but got ", arguments.size(),
        describeUnbound(executable)));
  leaves.reserve(executable.argumentLeaves.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    size_t first = leaves.size();
    if (!addLeaves(arguments[i], shapes[i], i))
      return refuse(
          i, absl::StrCat(
                 "expected ",
                 shapes[i].isTuple()
                     ? shapes[i].toString()
                     : describeRange(executable.leastArgumentLeaves[first],
                                     shapes[i]),
                 ", but got ", describe(arguments[i])));
  }
  return executable.numArgumentSizes == 0 ? absl::OkStatus() : gatherSizes();
}

absl::Status Launcher::gatherSizes() {
  std::vector<DynamicDimension> dynamic = listDynamicDimensions(
      executable.leastArgumentLeaves, executable.argumentLeaves);
  const int64_t *equalSizes = executable.descriptor->equalSizes;
  for (auto [array, dimension] : dynamic) {
    size_t own = argumentSizes.size(),
           first = equalSizes ? equalSizes[own] : own;
    argumentSizes.push_back(
        leaves[array].value->tensor->getShape().getDimensions()[dimension]);
    if (argumentSizes[own] != argumentSizes[first])
      return refuse(
          leaves[array].argument,
          absl::StrCat("expected dimension ", dimension, " to be ",
                       argumentSizes[first], ", as dimension ",
                       dynamic[first].dimension, " of ",
                       nameArgument(leaves[dynamic[first].array].argument),
                       " is, but got ", argumentSizes[own]));
  }
  return absl::OkStatus();
}

absl::Status Launcher::chooseDevice() {
  if (!options.stream) {
    if (options.deviceOrdinal == -1) {
      device = &platform->getDefaultDevice();
      return absl::OkStatus();
    }
    TREADLE_ASSIGN_OR_RETURN(device,
                             platform->getDevice(options.deviceOrdinal));
    return absl::OkStatus();
  }
  if (absl::Status health = options.stream->getStatus(); !health.ok())
    return absl::InvalidArgumentError(
        absl::StrCat("the stream has failed: ", health.message()));
  device = &options.stream->getDevice();
  if (platform->getDevice(device->getOrdinal()).value_or(nullptr) != device)
    return absl::InvalidArgumentError(
        absl::StrCat("the stream is of ", device->getName(),
                     ", which is not a device of the executable's platform"));
  if (options.deviceOrdinal != -1)
    return absl::InvalidArgumentError(
        "expected a stream or a device ordinal, but got both");
  return absl::OkStatus();
}

absl::Status Launcher::checkPlacement(const Leaf &leaf) const {
  if (Tensor *tensor = leaf.value->tensor->getDeviceTensor()) {
    absl::Status status = tensor->checkIsOn(*device);
    return status.ok() ? status : refuse(leaf.argument, status.message());
  }
  // For a host tensor this only checks, and leaves the stream alone.
  if (auto read = leaf.value->tensor->readOn(device->getComputeStream());
      !read.ok())
    return refuse(leaf.argument, read.status().message());
  if (!device->isHost())
    return refuse(leaf.argument, "expected a tensor on " + device->getName() +
                                     ", but it is on the host");
  if (isDonated(*leaf.value))
    return refuse(leaf.argument, "a host tensor cannot be donated");
  return absl::OkStatus();
}

absl::Status Launcher::validate(absl::Span<const Argument> arguments) {
  const TreadleExecutable &descriptor = *executable.descriptor;
  if (descriptor.numWeights != 0 && executable.weightBuffers.empty())
    return absl::FailedPreconditionError(absl::StrCat(
        "'", descriptor.name, "' needs a weights file, for ",
        quoteName(descriptor.weights[0].name),
        descriptor.numWeights > 1 ? " and others" : "", ", but none is bound"));
  TREADLE_RETURN_IF_ERROR(checkShapes(arguments));
  if (!platform)
    return absl::FailedPreconditionError(
        "the executable's platform has been destroyed");
  TREADLE_RETURN_IF_ERROR(chooseDevice());
  const Device::Description &built = executable.device->getDescription();
  const Device::Description &chosen = device->getDescription();
  if (device != executable.device && built.architecture != chosen.architecture)
    return absl::InvalidArgumentError(
        absl::StrCat("'", executable.descriptor->name, "' was built for ",
                     executable.device->getName(), " (", built.architecture,
                     "), and cannot run on ", device->getName(), " (",
                     chosen.architecture, ")"));
  if (device != executable.device && !device->isHost() &&
      descriptor.numWeights != 0)
    return absl::InvalidArgumentError(
        absl::StrCat("the weights of '", descriptor.name, "' are on ",
                     executable.device->getName(), ", so it cannot run on ",
                     device->getName()));
  if (!options.allocator)
    options.allocator = device->getAllocator();
  else if (options.allocator->getPlatform() != chosen.platform)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected an allocator for ", device->getName(), ", but got one for '",
        options.allocator->getPlatform(), "'"));
  for (const Leaf &leaf : leaves)
    TREADLE_RETURN_IF_ERROR(checkPlacement(leaf));
  if (!options.stream) {
    borrowed = device->borrowStream();
    options.stream = borrowed.get();
  }
  return absl::OkStatus();
}

absl::Status Launcher::acquire() {
  const TreadleExecutable &descriptor = *executable.descriptor;
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor.aliases, descriptor.numAliases))
    if (alias.isRequired && !isDonated(*leaves[alias.argument].value))
      return refuse(leaves[alias.argument].argument,
                    "it must be donated, as a result has to alias it");

  absl::InlinedVector<std::pair<Tensor *, const Leaf *>, 4> sorted;
  for (const Leaf &leaf : leaves)
    if (Tensor *tensor = leaf.value->tensor->getDeviceTensor())
      sorted.emplace_back(tensor, &leaf);
  std::ranges::sort(sorted);
  holds.reserve(sorted.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    auto [tensor, leaf] = sorted[i];
    bool donates = isDonated(*leaf->value);
    if (i > 0 && sorted[i - 1].first == tensor) {
      if (donates || holds.back().second)
        return refuse(
            leaf->argument,
            absl::StrCat("it is also in argument ",
                         sorted[i - 1].second->argument,
                         ", but a donated tensor may appear only once"));
      continue;
    }
    auto hold = tensor->hold(donates ? HoldKind::Donation : HoldKind::Usage);
    if (!hold.ok())
      return refuse(leaf->argument, hold.status().message());
    holds.emplace_back(*std::move(hold), donates);
  }
  return absl::OkStatus();
}

Launch Launcher::enqueue(std::shared_ptr<Team> team, int member) {
  bool mayRunOnCaller = !team || team->getSize() == 1;
  Stream &stream = getStream();
  const TreadleExecutable &descriptor = *executable.descriptor;
  PendingRun run(executable, options, std::move(team), member);
  run.argumentSizes = std::move(argumentSizes);
  if (executable.numResultSizes != 0)
    run.resultSizes = resultSizes =
        std::make_shared<std::vector<int64_t>>(executable.numResultSizes);
  run.arguments.reserve(leaves.size());
  for (const Leaf &leaf : leaves) {
    // This cannot fail: `validate` found the storage, and the holds have kept
    // it.
    run.arguments.push_back(leaf.value->tensor->readOn(stream).value());
    if (isDonated(*leaf.value))
      leaf.value->tensor->getDeviceTensor()->waitForAllUsesOn(stream);
  }

  absl::Span<const Shape> shapes = executable.resultLeaves;
  if (inPlace)
    run.results.assign(inPlace->begin(), inPlace->end());
  run.results.resize(shapes.size());
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor.aliases, descriptor.numAliases))
    if (isDonated(*leaves[alias.argument].value))
      run.results[alias.result] = run.arguments[alias.argument].buffer;
  Launch launch;
  launch.results.reserve(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::shared_ptr<Buffer> &buffer = run.results[i];
    if (!buffer)
      buffer =
          std::make_shared<Buffer>(options.allocator, shapes[i].getByteSize());
    launch.results.push_back(std::make_shared<Tensor>(Storage{
        shapes[i], device->getUniqueId(), device->getOrdinal(), {buffer}}));
  }

  int64_t cycles = inPlace ? 0 : descriptor.estimatedCycles;
  launch.done =
      stream.enqueue(std::move(run), mayRunOnCaller ? cycles : INT64_MAX);
  for (const Leaf &leaf : leaves)
    leaf.value->tensor->recordUsage(launch.done, stream);
  for (auto &[hold, donates] : holds)
    if (donates)
      hold.confirmDonation();
  for (const std::shared_ptr<Tensor> &result : launch.results)
    result->resetDefinitionEvent(launch.done, stream);
  return launch;
}

absl::Status Launcher::shapeResults(Launch &launch) const {
  // The results of a run that fails keep their bounds, and carry its error.
  if (!resultSizes || !launch.done->wait().ok())
    return absl::OkStatus();
  const int64_t *next = resultSizes->data();
  for (size_t i = 0; i < launch.results.size(); ++i) {
    const Shape &least = executable.leastResultLeaves[i];
    const Shape &bound = executable.resultLeaves[i];
    if (least == bound)
      continue;
    std::vector<int64_t> sizes;
    for (int64_t size : bound.getDimensions())
      sizes.push_back(least.getDimensions()[sizes.size()] < size ? *next++
                                                                 : size);
    absl::StatusOr<Shape> shape = Shape::array(bound.getElementType(), sizes);
    if (!shape.ok() || !isInRange(*shape, least, bound))
      return absl::OutOfRangeError(
          absl::StrCat(labelArray("result", i, executable.getResultName(i)),
                       " of '", executable.descriptor->name, "': expected ",
                       describeRange(least, bound),
                       ", but the program gave the dimensions [",
                       absl::StrJoin(sizes, ","), "]"));
    TREADLE_ASSIGN_OR_RETURN(Storage storage, launch.results[i]->getStorage());
    storage.buffers[0]->shrink(shape->getByteSize());
    storage.shape = *std::move(shape);
    launch.results[i] = std::make_shared<Tensor>(std::move(storage));
    launch.results[i]->resetDefinitionEvent(launch.done, getStream());
  }
  return absl::OkStatus();
}

absl::StatusOr<Launch> Launcher::launchOne(const Executable &executable,
                                           absl::Span<const Argument> arguments,
                                           const RunOptions &options,
                                           bool waits, const InPlace *inPlace) {
  const TreadleExecutable &descriptor = *executable.descriptor;
  bool isShard = descriptor.partitions > 1 && !executable.partitions;
  if (isShard || (executable.communicates && descriptor.replicas > 1)) {
    releaseConsumed(arguments);
    return absl::FailedPreconditionError(
        absl::StrCat("'", descriptor.name, "' runs on ",
                     descriptor.replicas * descriptor.partitions,
                     " devices, which must be launched together"));
  }
  std::shared_ptr<Platform> platform = executable.platform.lock();
  Launcher launcher(executable, platform.get(), options);
  launcher.inPlace = inPlace;
  if (absl::Status invalid = launcher.validate(arguments); !invalid.ok()) {
    releaseConsumed(arguments);
    return invalid;
  }
  if (absl::Status refused = launcher.acquire(); !refused.ok()) {
    launcher.dropHolds();
    releaseConsumed(arguments);
    if (waits)
      launcher.getStream().synchronize().IgnoreError();
    return refused;
  }
  std::shared_ptr<Team> team;
  if (executable.communicates && !executable.partitions)
    team = std::make_shared<Team>(std::vector{0}, /*process=*/0, /*threads=*/1);
  Launch launch = launcher.enqueue(std::move(team), /*member=*/0);
  launcher.dropHolds();
  TREADLE_RETURN_IF_ERROR(launcher.shapeResults(launch));
  if (waits) {
    TREADLE_RETURN_IF_ERROR(launch.done->wait());
    TREADLE_RETURN_IF_ERROR(launcher.getStream().getStatus());
  }
  return launch;
}

absl::StatusOr<Launch>
Executable::runAsync(absl::Span<const Argument> arguments,
                     const RunOptions &options) const {
  return Launcher::launchOne(*this, arguments, options, /*waits=*/false);
}

absl::StatusOr<Launch> Executable::run(absl::Span<const Argument> arguments,
                                       const RunOptions &options) const {
  return Launcher::launchOne(*this, arguments, options, /*waits=*/true);
}
