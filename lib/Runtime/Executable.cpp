//===- Executable.cpp - Checks a descriptor, and binds its calls ----------===//

#include "treadle/Runtime/Executable.h"

#include "Runtime/CallRegistry.h"
#include "Runtime/Collectives/Collective.h"
#include "Runtime/Partitions.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/System/OS.h"
#include "Runtime/Upgrade.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

/// This bounds the recursion that compares, prints and destroys a shape.
static constexpr size_t kMaxTupleDepth = 1000;

static absl::Status reportMalformed(absl::string_view problem) {
  return absl::InvalidArgumentError(
      absl::StrCat("malformed executable: ", problem));
}

template <typename T>
static absl::StatusOr<absl::Span<const T>>
readList(const T *data, int64_t count, absl::string_view what) {
  if (count < 0 || (count > 0 && !data))
    return reportMalformed(
        absl::StrCat("a list of ", count, " ", what, " is missing"));
  return absl::MakeSpan(data, count);
}

static absl::StatusOr<std::vector<Shape>>
readShapes(const TreadleTensorType *data, int64_t count) {
  TREADLE_ASSIGN_OR_RETURN(auto types, readList(data, count, "types"));
  std::vector<Shape> shapes;
  for (const TreadleTensorType &type : types) {
    absl::StatusOr<Shape> shape = Shape::array(type);
    if (!shape.ok())
      return reportMalformed(shape.status().message());
    shapes.push_back(*std::move(shape));
  }
  return shapes;
}

static absl::StatusOr<std::vector<Shape>> nest(const std::vector<Shape> &leaves,
                                               const char *nesting) {
  if (!nesting || !*nesting)
    return leaves;
  std::vector<std::vector<Shape>> open(1);
  auto next = leaves.begin();
  for (; *nesting; ++nesting) {
    if (*nesting == '(') {
      if (open.size() > kMaxTupleDepth)
        return absl::InvalidArgumentError(absl::StrCat(
            "tuples may be nested at most ", kMaxTupleDepth, " deep"));
      open.emplace_back();
    } else if (*nesting == ')' && open.size() > 1) {
      Shape tuple = Shape::tuple(std::move(open.back()));
      open.pop_back();
      open.back().push_back(std::move(tuple));
    } else if (*nesting == '.' && next != leaves.end()) {
      open.back().push_back(*next++);
    } else {
      break;
    }
  }
  if (*nesting || open.size() != 1 || next != leaves.end())
    return reportMalformed("its tuples do not fit its arrays");
  return std::move(open.front());
}

static absl::Status checkAliases(const TreadleExecutable &descriptor,
                                 absl::Span<const Shape> arguments,
                                 absl::Span<const Shape> results) {
  TREADLE_ASSIGN_OR_RETURN(
      auto aliases,
      readList(descriptor.aliases, descriptor.numAliases, "aliases"));
  std::vector<bool> isGiven(arguments.size());
  std::vector<bool> isTaken(results.size());
  for (const TreadleAlias &alias : aliases) {
    size_t argument = alias.argument;
    size_t result = alias.result;
    if (argument >= arguments.size() || result >= results.size() ||
        isGiven[argument] || isTaken[result] ||
        arguments[argument].getByteSize() != results[result].getByteSize())
      return reportMalformed(absl::StrCat(
          "argument ", alias.argument, " cannot alias result ", alias.result));
    isGiven[argument] = isTaken[result] = true;
  }
  return absl::OkStatus();
}

static absl::StatusOr<CallAttribute>
readAttribute(const TreadleCallAttribute &attribute) {
  absl::StatusOr<Shape> shape =
      Shape::array({attribute.elementType, 1, &attribute.count, nullptr});
  if (!attribute.name || !shape.ok() ||
      attribute.kind < TreadleScalarAttribute ||
      attribute.kind > TreadleStringAttribute ||
      (attribute.kind == TreadleScalarAttribute && attribute.count != 1))
    return reportMalformed("an attribute of a call has no name or no type");
  TREADLE_ASSIGN_OR_RETURN(auto bytes,
                           readList(static_cast<const char *>(attribute.data),
                                    shape->getByteSize(), "bytes"));
  return CallAttribute{static_cast<TreadleAttributeKind>(attribute.kind),
                       shape->getElementType(),
                       {bytes.begin(), bytes.end()}};
}

static absl::StatusOr<CallSite> readCall(const TreadleExternalCall &call) {
  if (!call.target)
    return reportMalformed("a call has no target");
  absl::string_view lines = absl::NullSafeStringView(call.location);
  CallSite site{
      call.target, "", std::string(lines.substr(0, lines.find('\n'))), {}, {}};
  TREADLE_ASSIGN_OR_RETURN(
      auto attributes,
      readList(call.attributes, call.numAttributes, "attributes"));
  for (const TreadleCallAttribute &attribute : attributes) {
    TREADLE_ASSIGN_OR_RETURN(CallAttribute value, readAttribute(attribute));
    site.attributes.emplace(attribute.name, std::move(value));
  }
  if (site.attributes.contains("config"))
    site.config = std::string(site.getString("config").value_or(""));
  upgradeCall(site);
  TREADLE_ASSIGN_OR_RETURN(site.operands,
                           readShapes(call.operandTypes, call.numOperands));
  TREADLE_ASSIGN_OR_RETURN(site.results,
                           readShapes(call.resultTypes, call.numResults));
  return site;
}

static absl::Status checkHeader(const TreadleExecutable *descriptor,
                                const Device &device) {
  if (!descriptor)
    return absl::InvalidArgumentError("the executable's descriptor is null");
  if (descriptor->abiVersion != TREADLE_LATEST_ABI_VERSION)
    return absl::FailedPreconditionError(
        absl::StrCat("expected an executable of ABI version ",
                     TREADLE_ABI_VERSION, " to ", TREADLE_LATEST_ABI_VERSION,
                     ", but got version ", descriptor->abiVersion));
  if (!descriptor->name || !descriptor->location || !descriptor->platform ||
      !descriptor->targetCpu || !descriptor->targetFeatures ||
      !descriptor->entry)
    return reportMalformed("its name, target or entry point is missing");
  TREADLE_ASSIGN_OR_RETURN(auto needs, readList(descriptor->scratchNeeds,
                                                descriptor->numScratchNeeds,
                                                "scratch sizes"));
  if (descriptor->arenaBytes < 0 || descriptor->scratchBytes < 0 ||
      std::ranges::any_of(
          needs,
          [](TreadleScratchNeed need) {
            return need.bytes < 0 || need.threads < 0;
          }))
    return reportMalformed("its arena or scratch size is negative");
  if (descriptor->replicas < 1 || descriptor->partitions < 1 ||
      descriptor->replicas >
          DeviceAssignment::kMaxCells / descriptor->partitions)
    return reportMalformed("its number of devices is out of range");
  if (descriptor->platform != device.getDescription().platform)
    return absl::FailedPreconditionError(absl::StrCat(
        "'", descriptor->name, "' was compiled for the platform '",
        descriptor->platform, "', and cannot run on ", device.getName()));
  return device.checkTarget(*descriptor);
}

Executable::Executable() = default;
Executable::~Executable() = default;

absl::Status Executable::bind(std::shared_ptr<const TreadleExecutable> code,
                              const std::shared_ptr<Platform> &owner,
                              int deviceOrdinal) {
  if (!owner)
    return absl::InvalidArgumentError("the platform is null");
  platform = owner;
  device = &owner->getDefaultDevice();
  if (deviceOrdinal != -1) {
    TREADLE_ASSIGN_OR_RETURN(device, owner->getDevice(deviceOrdinal));
  }
  descriptor = std::move(code);
  TREADLE_RETURN_IF_ERROR(checkHeader(descriptor.get(), *device));

  TREADLE_ASSIGN_OR_RETURN(
      argumentLeaves,
      readShapes(descriptor->argumentTypes, descriptor->numArguments));
  TREADLE_ASSIGN_OR_RETURN(resultLeaves, readShapes(descriptor->resultTypes,
                                                    descriptor->numResults));
  TREADLE_ASSIGN_OR_RETURN(argumentShapes,
                           nest(argumentLeaves, descriptor->argumentNesting));
  TREADLE_ASSIGN_OR_RETURN(std::vector<Shape> results,
                           nest(resultLeaves, descriptor->resultNesting));
  resultShape = results.size() == 1 ? std::move(results[0])
                                    : Shape::tuple(std::move(results));
  TREADLE_RETURN_IF_ERROR(
      checkAliases(*descriptor, argumentLeaves, resultLeaves));

  TREADLE_ASSIGN_OR_RETURN(
      auto sites, readList(descriptor->calls, descriptor->numCalls, "calls"));
  for (const TreadleExternalCall &call : sites) {
    TREADLE_ASSIGN_OR_RETURN(CallSite site, readCall(call));
    communicates |= Collective::getTargets().contains(site.target);
    TREADLE_ASSIGN_OR_RETURN(calls.emplace_back(),
                             bindCall(std::move(site), descriptor->platform));
  }
  return absl::OkStatus();
}

absl::Status Executable::initialize(
    std::vector<std::shared_ptr<const TreadleExecutable>> code,
    const std::shared_ptr<Platform> &owner, int deviceOrdinal,
    std::optional<DeviceAssignment> assignment) {
  if (code.empty())
    return absl::InvalidArgumentError("the executable has no code");
  std::ranges::transform(code, code.begin(), upgradeDescriptor);
  // `bind` reports anything else that is wrong with a descriptor.
  if (code.size() == 1 &&
      (!code[0] || code[0]->abiVersion != TREADLE_LATEST_ABI_VERSION ||
       code[0]->partitions == 1))
    return bind(std::move(code[0]), owner, deviceOrdinal);
  TREADLE_ASSIGN_OR_RETURN(partitions, Partitions::load(std::move(code), owner,
                                                        deviceOrdinal,
                                                        std::move(assignment)));
  communicates = partitions->communicate();
  return bind({partitions, &partitions->getWholeDescriptor()}, owner,
              deviceOrdinal);
}

const Executable *Executable::getPartition(int partition) const {
  if (partition < 0 || partition >= getPartitionCount())
    return nullptr;
  if (partitions)
    return &partitions->get(partition);
  return descriptor->partition == -1 || descriptor->partition == partition
             ? this
             : nullptr;
}

absl::StatusOr<std::shared_ptr<const Executable>> Executable::loadPartitions(
    std::vector<std::shared_ptr<const TreadleExecutable>> code,
    const std::shared_ptr<Platform> &platform) {
  std::shared_ptr<Executable> executable(new Executable);
  TREADLE_RETURN_IF_ERROR(executable->initialize(std::move(code), platform,
                                                 /*deviceOrdinal=*/-1));
  return executable;
}

absl::StatusOr<std::shared_ptr<const Executable>>
Executable::load(std::shared_ptr<const TreadleExecutable> descriptor,
                 const std::shared_ptr<Platform> &platform, int deviceOrdinal) {
  std::shared_ptr<Executable> executable(new Executable);
  TREADLE_RETURN_IF_ERROR(
      executable->initialize({std::move(descriptor)}, platform, deviceOrdinal));
  return executable;
}

absl::StatusOr<std::shared_ptr<const Executable>>
Executable::loadFile(const std::string &path,
                     const std::shared_ptr<Platform> &platform,
                     int deviceOrdinal) {
  auto descriptor = os::openSharedObject(path);
  auto executable = descriptor.ok()
                        ? load(*std::move(descriptor), platform, deviceOrdinal)
                        : descriptor.status();
  if (executable.ok())
    return executable;
  return absl::Status(executable.status().code(),
                      absl::StrCat(path, ": ", executable.status().message()));
}

static absl::Status checkHostArrays(absl::Span<const void *const> data,
                                    absl::Span<const Shape> shapes,
                                    const char *what) {
  if (data.size() != shapes.size())
    return absl::InvalidArgumentError(
        absl::StrCat("wrong number of ", what, "s: expected ", shapes.size(),
                     ", but got ", data.size()));
  for (size_t i = 0; i < shapes.size(); ++i)
    if (!data[i] && shapes[i].getByteSize() != 0)
      return absl::InvalidArgumentError(absl::StrCat(what, " ", i, " is null"));
  return absl::OkStatus();
}

absl::Status Executable::call(absl::Span<const void *const> arguments,
                              absl::Span<void *const> results) const {
  TREADLE_RETURN_IF_ERROR(
      checkHostArrays(arguments, argumentLeaves, "argument"));
  TREADLE_RETURN_IF_ERROR(checkHostArrays({results.data(), results.size()},
                                          resultLeaves, "result"));
  std::shared_ptr<Platform> owner = platform.lock();
  if (!owner)
    return absl::FailedPreconditionError(
        "the executable's platform has been destroyed");
  Device &target = owner->getDefaultDevice();

  // An argument is read in place, unless the program would overwrite it.
  std::vector<bool> isAliased(arguments.size());
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor->aliases, descriptor->numAliases))
    isAliased[alias.argument] = true;
  std::vector<Argument> placed;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape &shape = argumentLeaves[i];
    TREADLE_ASSIGN_OR_RETURN(
        std::shared_ptr<Tensor> tensor,
        target.isHost() && !isAliased[i]
            ? wrap(target, shape, const_cast<void *>(arguments[i]), nullptr)
            : upload(target, shape, arguments[i]));
    placed.emplace_back(std::move(tensor),
                        isAliased[i] ? Ownership::Donate : Ownership::Borrow);
  }
  Device::BorrowedStream stream = target.borrowStream();
  TREADLE_ASSIGN_OR_RETURN(Launch launch, run(placed, {stream.get()}));
  for (size_t i = 0; i < results.size(); ++i) {
    TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Event> done,
                             download(*stream, launch.results[i], results[i]));
    TREADLE_RETURN_IF_ERROR(done->wait());
  }
  return absl::OkStatus();
}
