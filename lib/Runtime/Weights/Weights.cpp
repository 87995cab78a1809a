//===- Weights.cpp - Arguments that are bound once, from a file -----------===//

#include "treadle/Runtime/Weights.h"

#include "Runtime/ArrayNames.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"
#include "treadle/Runtime/Executable.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"

#include <deque>

using namespace treadle;

/// The mapped pages of an array are released after about this many bytes have
/// been packed, so that even one huge array is never in memory twice.
static constexpr size_t kPackingStepBytes = size_t{4} << 20;

struct Weights::State {
  explicit State(WeightsFile opened)
      : file(std::move(opened)), names(file.getNames()) {}

  const WeightsFile file;
  const ArrayNames names;
  std::mutex mutex;
  /// By the array, its packed shape and its GPU. The programs own the buffers.
  std::map<std::tuple<std::string, std::string, std::optional<UniqueDeviceId>>,
           std::weak_ptr<Buffer>>
      placed;
};

absl::StatusOr<Weights> Weights::open(const std::string &path) {
  TREADLE_ASSIGN_OR_RETURN(WeightsFile file, WeightsFile::open(path));
  return Weights(std::move(file));
}

Weights::Weights(WeightsFile file)
    : state(std::make_shared<State>(std::move(file))) {}

const WeightsFile &Weights::getFile() const { return state->file; }

std::string Weights::findArray(const TreadleWeight &weight) const {
  std::optional<size_t> found = state->names.find(weight.name);
  return found ? state->file.getNames()[*found] : weight.name;
}

static absl::Status refuseShared(const WeightsFile &file,
                                 absl::string_view array,
                                 absl::string_view first,
                                 absl::string_view second) {
  return absl::InvalidArgumentError(absl::StrCat(
      file.getPath(), ": ", quoteName(array), " could be ", first, " or ",
      second, "; give the array the argument's whole name"));
}

absl::StatusOr<std::vector<std::string>>
Weights::match(absl::Span<const std::string> arguments) const {
  const WeightsFile &file = state->file;
  std::vector<std::string> arrays(arguments.size());
  std::map<size_t, size_t> argumentOfArray;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::optional<size_t> found = state->names.find(arguments[i], i);
    if (!found)
      continue;
    arrays[i] = file.getNames()[*found];
    if (size_t first = argumentOfArray.emplace(*found, i).first->second;
        first != i)
      return refuseShared(file, arrays[i],
                          labelArray("argument", first, arguments[first]),
                          labelArray("argument", i, arguments[i]));
  }
  // JAX leaves out an argument that is not used, which moves those after it.
  if (std::string extra = namePosition(arguments.size()); file.contains(extra))
    return absl::InvalidArgumentError(absl::StrCat(
        file.getPath(), ": expected positions below ", arguments.size(),
        ", but it has ", quoteName(extra), "; save the arrays by name"));
  if (!argumentOfArray.empty() || file.getNames().empty())
    return arrays;
  for (size_t i = 0; i < arguments.size(); ++i)
    arrays[i] = arguments[i].empty() ? namePosition(i) : arguments[i];
  return absl::InvalidArgumentError(absl::StrCat(
      file.getPath(), ": expected arrays for some of the arguments ",
      quoteNames(arrays), ", but it has ", quoteNames(file.getNames())));
}

absl::Status Weights::check(const TreadleExecutable &program) const {
  // A weight that is packed in two ways is listed twice.
  std::map<std::string, absl::string_view> weightOfArray;
  for (const TreadleWeight &weight :
       absl::MakeSpan(program.weights, program.numWeights)) {
    std::string array = findArray(weight);
    if (absl::string_view first =
            weightOfArray.emplace(array, weight.name).first->second;
        first != weight.name)
      return refuseShared(state->file, array, quoteName(first),
                          quoteName(weight.name));
    TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(*weight.type));
    TREADLE_RETURN_IF_ERROR(state->file.check(array, shape));
  }
  return absl::OkStatus();
}

/// Copies a row-major array in its own order, and calls `release` after each
/// step.
static void packInSteps(const Shape &shape, const std::byte *source,
                        std::byte *target, absl::Span<const int64_t> strides,
                        absl::FunctionRef<void()> release) {
  Strides sourceStrides = shape.getRowMajorStrides();
  if (shape.getByteSize() <= kPackingStepBytes) {
    copyStrided(shape, source, sourceStrides, target, strides);
    return release();
  }
  std::vector<int64_t> sizes(shape.getDimensions().begin(),
                             shape.getDimensions().end());
  size_t axis =
      std::ranges::find_if(sizes, [](int64_t size) { return size > 1; }) -
      sizes.begin();
  int64_t whole = sizes[axis];
  int64_t step = std::max<int64_t>(kPackingStepBytes / sourceStrides[axis], 1);
  for (int64_t begin = 0; begin < whole; begin += step) {
    sizes[axis] = std::min(step, whole - begin);
    packInSteps(*Shape::array(shape.getElementType(), sizes),
                source + begin * sourceStrides[axis],
                target + begin * strides[axis], strides, release);
  }
}

absl::StatusOr<std::shared_ptr<Buffer>>
Weights::place(const TreadleWeight &weight, Device &device) const {
  TREADLE_ASSIGN_OR_RETURN(Shape packed, Shape::array(*weight.packedType));
  std::string name = findArray(weight);
  bool isPlain = packed.getLayout().empty();
  std::lock_guard lock(state->mutex);
  std::weak_ptr<Buffer> &known = state->placed[{
      name, isPlain ? "" : packed.toString(),
      device.isHost() ? std::nullopt : std::optional(device.getUniqueId())}];
  if (std::shared_ptr<Buffer> buffer = known.lock())
    return buffer;

  if (isPlain && device.isHost()) {
    TREADLE_ASSIGN_OR_RETURN(HostTensor array, state->file.read(name));
    known = array.buffer;
    return array.buffer;
  }
  TREADLE_ASSIGN_OR_RETURN(auto stored, state->file.readUnaligned(name));
  std::shared_ptr<Buffer> buffer = stored;
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
  auto release = [&] { state->file.release(name); };
  if (!isPlain) {
    buffer = std::make_shared<Buffer>(device.isHost()
                                          ? device.getAllocator()
                                          : std::make_shared<HostAllocator>(),
                                      packed.getByteSize());
    TREADLE_ASSIGN_OR_RETURN(std::byte * target, buffer->materialize());
    packInSteps(packed, data, target, packed.getStrides(), release);
    data = target;
  }
  if (!device.isHost()) {
    TREADLE_ASSIGN_OR_RETURN(auto tensor, upload(device, packed, data));
    TREADLE_ASSIGN_OR_RETURN(buffer, tensor->getBuffer());
    release();
  }
  known = buffer;
  return buffer;
}

//===----------------------------------------------------------------------===//
// Binding
//===----------------------------------------------------------------------===//

namespace {
/// A descriptor in which some arguments of another one have become weights.
struct Rebound {
  TreadleExecutable descriptor;
  std::shared_ptr<const TreadleExecutable> original;
  std::vector<TreadleTensorType> types, leastTypes;
  std::vector<const char *> names;
  std::vector<TreadleAlias> aliases;
  std::vector<TreadleWeight> weights;
  std::deque<std::string> arrayNames;
};
} // namespace

/// Makes weights of the arguments that the file has arrays for.
static absl::StatusOr<std::shared_ptr<const TreadleExecutable>>
describeRebound(const Executable &executable,
                const std::shared_ptr<const TreadleExecutable> &original,
                const Weights &weights) {
  size_t count = original->numArguments;
  std::vector<std::string> names;
  names.reserve(count);
  for (size_t i = 0; i < count; ++i)
    names.emplace_back(executable.getArgumentName(i));
  TREADLE_ASSIGN_OR_RETURN(std::vector<std::string> arrays,
                           weights.match(names));
  auto refuse = [&](size_t argument, const char *problem) {
    return absl::InvalidArgumentError(absl::StrCat(
        weights.getFile().getPath(), ": ",
        labelArray("argument", argument, names[argument]), problem,
        ", so it can be bound only if the program is compiled with the file"));
  };

  auto rebound = std::make_shared<Rebound>();
  rebound->original = original;
  std::vector<int64_t> newPositions(count);
  for (size_t i = 0; i < count; ++i) {
    const TreadleTensorType &type = original->argumentTypes[i];
    newPositions[i] = std::ssize(rebound->types);
    if (arrays[i].empty()) {
      rebound->types.push_back(type);
      rebound->leastTypes.push_back(original->leastArgumentTypes
                                        ? original->leastArgumentTypes[i]
                                        : type);
      rebound->names.push_back(
          original->argumentNames ? original->argumentNames[i] : "");
    } else if (executable.getLeastArgumentLeaves()[i] !=
               executable.getArgumentLeaves()[i]) {
      return refuse(i, " has dynamic sizes");
    } else {
      rebound->weights.push_back(
          {rebound->arrayNames.emplace_back(arrays[i]).c_str(),
           static_cast<int64_t>(i), &type, &type});
    }
  }
  for (TreadleAlias alias :
       absl::MakeSpan(original->aliases, original->numAliases)) {
    if (!arrays[alias.argument].empty())
      return refuse(alias.argument, " is donated");
    alias.argument = newPositions[alias.argument];
    rebound->aliases.push_back(alias);
  }

  TreadleExecutable &descriptor = rebound->descriptor = *original;
  descriptor.numArguments = std::ssize(rebound->types);
  descriptor.argumentTypes = rebound->types.data();
  descriptor.leastArgumentTypes = rebound->leastTypes.data();
  descriptor.argumentNames = rebound->names.data();
  descriptor.argumentNesting = "";
  descriptor.argumentShards = nullptr;
  descriptor.aliases = rebound->aliases.data();
  descriptor.numWeights = std::ssize(rebound->weights);
  descriptor.weights = rebound->weights.data();
  return std::shared_ptr<const TreadleExecutable>(rebound, &descriptor);
}

absl::Status Executable::bindWeights(const Weights &weights) {
  std::shared_ptr<Platform> owner = platform.lock();
  TREADLE_ASSIGN_OR_RETURN(Device * target,
                           owner->getDevice(device->getOrdinal()));
  if (descriptor->numWeights == 0) {
    TREADLE_ASSIGN_OR_RETURN(descriptor,
                             describeRebound(*this, descriptor, weights));
    TREADLE_RETURN_IF_ERROR(readSignature());
  }
  TREADLE_RETURN_IF_ERROR(weights.check(*descriptor));
  weightAddresses.resize(positions.size() + descriptor->numWeights);
  for (const TreadleWeight &weight :
       absl::MakeSpan(descriptor->weights, descriptor->numWeights)) {
    TREADLE_ASSIGN_OR_RETURN(weightBuffers.emplace_back(),
                             weights.place(weight, *target));
    TREADLE_ASSIGN_OR_RETURN(weightAddresses[weight.position],
                             weightBuffers.back()->materialize());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Executable>>
Executable::withWeights(const Weights &weights) const {
  std::shared_ptr<Platform> owner = platform.lock();
  if (!owner)
    return absl::FailedPreconditionError(
        "the executable's platform has been destroyed");
  std::shared_ptr<Executable> bound(new Executable);
  bound->partitions = partitions;
  bound->communicates = communicates;
  TREADLE_RETURN_IF_ERROR(bound->bind(descriptor, owner, device->getOrdinal()));
  TREADLE_RETURN_IF_ERROR(bound->bindWeights(weights));
  return bound;
}
