//===- Executable.cpp - Checks a descriptor, and binds its calls ----------===//

#include "treadle/Runtime/Executable.h"

#include "Runtime/ArrayNames.h"
#include "Runtime/CallRegistry.h"
#include "Runtime/Checking.h"
#include "Runtime/Collectives/Collective.h"
#include "Runtime/DynamicSizes.h"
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

static absl::StatusOr<std::vector<Shape>>
readLeastShapes(const TreadleTensorType *types,
                const std::vector<Shape> &bounds) {
  if (!types)
    return bounds;
  TREADLE_ASSIGN_OR_RETURN(std::vector<Shape> least,
                           readShapes(types, std::ssize(bounds)));
  for (size_t i = 0; i < bounds.size(); ++i)
    if (!isInRange(least[i], least[i], bounds[i]) ||
        (least[i] != bounds[i] && !bounds[i].getLayout().empty()))
      return reportMalformed(absl::StrCat("an array cannot range from ",
                                          least[i].toString(), " to ",
                                          bounds[i].toString()));
  return least;
}

/// Returns the places that the weights leave for `count` other arguments.
static absl::StatusOr<std::vector<size_t>>
findFreePositions(const TreadleExecutable &descriptor, size_t count) {
  TREADLE_ASSIGN_OR_RETURN(
      auto weights,
      readList(descriptor.weights, descriptor.numWeights, "weights"));
  std::vector<bool> isTaken(count + weights.size());
  for (const TreadleWeight &weight : weights) {
    TREADLE_ASSIGN_OR_RETURN(auto type, readShapes(weight.type, 1));
    TREADLE_ASSIGN_OR_RETURN(auto packed, readShapes(weight.packedType, 1));
    size_t position = weight.position;
    if (!weight.name || position >= isTaken.size() || isTaken[position] ||
        type[0].getByteSize() != packed[0].getByteSize())
      return reportMalformed("a weight lacks a name, a place or a size");
    isTaken[position] = true;
  }
  std::vector<size_t> positions;
  for (size_t position = 0; position < isTaken.size(); ++position)
    if (!isTaken[position])
      positions.push_back(position);
  return positions;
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

absl::Status Executable::readSignature() {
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
      leastArgumentLeaves,
      readLeastShapes(descriptor->leastArgumentTypes, argumentLeaves));
  TREADLE_ASSIGN_OR_RETURN(
      leastResultLeaves,
      readLeastShapes(descriptor->leastResultTypes, resultLeaves));
  numArgumentSizes =
      listDynamicDimensions(leastArgumentLeaves, argumentLeaves).size();
  numResultSizes =
      listDynamicDimensions(leastResultLeaves, resultLeaves).size();
  for (size_t i = 0; descriptor->equalSizes && i < numArgumentSizes; ++i)
    if (static_cast<size_t>(descriptor->equalSizes[i]) > i)
      return reportMalformed("a size is to equal one that does not precede it");
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor->aliases, descriptor->numAliases))
    if (leastArgumentLeaves[alias.argument] != argumentLeaves[alias.argument] ||
        leastResultLeaves[alias.result] != resultLeaves[alias.result])
      return reportMalformed("a dynamic array has an alias");
  if (hasDynamicSizes() && descriptor->partitions > 1)
    return reportMalformed("a dynamic array has shards");
  TREADLE_ASSIGN_OR_RETURN(
      positions, findFreePositions(*descriptor, argumentLeaves.size() +
                                                    (numArgumentSizes != 0)));
  return absl::OkStatus();
}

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
  TREADLE_RETURN_IF_ERROR(readSignature());

  TREADLE_ASSIGN_OR_RETURN(
      auto sites, readList(descriptor->calls, descriptor->numCalls, "calls"));
  for (const TreadleExternalCall &call : sites) {
    TREADLE_ASSIGN_OR_RETURN(CallSite site, readCall(call));
    communicates |= Collective::getTargets().contains(site.target);
    TREADLE_ASSIGN_OR_RETURN(calls.emplace_back(),
                             bindCall(std::move(site), descriptor->platform));
  }
  if (!getCheckVariable().empty() && !partitions &&
      std::ranges::none_of(calls, [](const BoundCall &call) {
        return call.site.target == kProbeTarget;
      }))
    std::fprintf(stderr,
                 "treadle: not checked: %s, as it is compiled already, is not "
                 "for a CPU, or has ops of other dialects.\n",
                 quoteName(descriptor->name).c_str());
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

static absl::string_view getName(const char *const *names, size_t leaf) {
  return absl::NullSafeStringView(names ? names[leaf] : nullptr);
}

absl::string_view Executable::getArgumentName(size_t leaf) const {
  return getName(descriptor->argumentNames, leaf);
}

absl::string_view Executable::getResultName(size_t leaf) const {
  return getName(descriptor->resultNames, leaf);
}

static std::optional<size_t> findLeaf(const char *const *names, size_t count,
                                      absl::string_view given) {
  std::vector<std::string> all;
  all.reserve(count);
  for (size_t leaf = 0; leaf < count; ++leaf)
    all.emplace_back(getName(names, leaf));
  return findMeant(all, given);
}

std::optional<size_t> Executable::findArgument(absl::string_view name) const {
  return findLeaf(descriptor->argumentNames, argumentLeaves.size(), name);
}

std::optional<size_t> Executable::findResult(absl::string_view name) const {
  return findLeaf(descriptor->resultNames, resultLeaves.size(), name);
}
