//===- HostCall.cpp - Runs from host memory to host memory ----------------===//

#include "Runtime/ArrayNames.h"
#include "Runtime/DynamicSizes.h"
#include "Runtime/Launcher.h"
#include "Runtime/ScalarBytes.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallTargets.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

using namespace treadle;

namespace {
/// What a caller has passed for the arguments, or for the results.
struct HostArrays {
  absl::Status check() const;
  absl::Status refuse(size_t leaf, absl::string_view problem) const {
    return absl::InvalidArgumentError(absl::StrCat(
        labelArray(role, leaf,
                   absl::NullSafeStringView(names ? names[leaf] : nullptr)),
        problem));
  }
  /// An empty array needs no memory.
  absl::Status checkAddress(size_t leaf, const Shape &shape) const {
    if (data[leaf] || shape.getByteSize() == 0)
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(role, " ", leaf, " is null"));
  }
  /// The shape of an argument that has been checked.
  absl::StatusOr<Shape> getShape(size_t leaf) const;

  const char *role;
  const char *const *names;
  absl::Span<const Shape> least, bounds;
  absl::Span<const void *const> data;
  absl::Span<const int64_t *const> dimensions;
};
} // namespace

absl::Status HostArrays::check() const {
  for (size_t count :
       {data.size(), dimensions.empty() ? data.size() : dimensions.size()})
    if (count != bounds.size())
      return absl::InvalidArgumentError(
          absl::StrCat("wrong number of ", role, "s: expected ", bounds.size(),
                       ", but got ", count));
  for (size_t i = 0; i < bounds.size(); ++i)
    if (least[i] != bounds[i] && (dimensions.empty() || !dimensions[i]))
      return refuse(i, " is " + describeRange(least[i], bounds[i]) +
                           ", so the call needs an array for its dimensions");
  return absl::OkStatus();
}

absl::StatusOr<Shape> HostArrays::getShape(size_t leaf) const {
  const Shape &bound = bounds[leaf];
  if (dimensions.empty() || !dimensions[leaf])
    return bound;
  absl::Span<const int64_t> given(dimensions[leaf],
                                  bound.getDimensions().size());
  if (given == bound.getDimensions())
    return bound;
  // The launch would refuse it too, but only after the array has been read.
  absl::StatusOr<Shape> shape = Shape::array(bound.getElementType(), given);
  if (!shape.ok() || !isInRange(*shape, least[leaf], bound))
    return refuse(leaf,
                  absl::StrCat(": expected ", describeRange(least[leaf], bound),
                               ", but got the dimensions [",
                               absl::StrJoin(given, ","), "]"));
  return shape;
}

/// An array in a mapped file can begin at any byte, as GPT-2's published
/// weights do. x86 reads that as well, but OpenBLAS has kernels that would
/// fault.
static bool canReadInPlace(const TreadleExecutable &descriptor,
                           const Shape &shape, const void *data) {
  auto isLapack = [](const TreadleExternalCall &call) {
    return absl::StartsWith(call.target, TREADLE_LAPACK_PREFIX);
  };
  size_t alignment = getScalarBytes(shape.getElementType());
  return reinterpret_cast<uintptr_t>(data) % alignment == 0 ||
         std::none_of(descriptor.calls, descriptor.calls + descriptor.numCalls,
                      isLapack);
}

absl::Status
Executable::call(absl::Span<const void *const> arguments,
                 absl::Span<void *const> results,
                 absl::Span<const int64_t *const> argumentDimensions,
                 absl::Span<int64_t *const> resultDimensions) const {
  return Launcher::call(*this, arguments, results, argumentDimensions,
                        resultDimensions, /*isInPlace=*/false);
}

absl::Status Launcher::call(const Executable &executable,
                            absl::Span<const void *const> arguments,
                            absl::Span<void *const> results,
                            absl::Span<const int64_t *const> argumentDimensions,
                            absl::Span<int64_t *const> resultDimensions,
                            bool isInPlace) {
  const TreadleExecutable *descriptor = executable.descriptor.get();
  HostArrays inputs{"argument",
                    descriptor->argumentNames,
                    executable.leastArgumentLeaves,
                    executable.argumentLeaves,
                    arguments,
                    argumentDimensions};
  HostArrays outputs{"result",
                     descriptor->resultNames,
                     executable.leastResultLeaves,
                     executable.resultLeaves,
                     {results.data(), results.size()},
                     {resultDimensions.data(), resultDimensions.size()}};
  if (absl::Status status = inputs.check(); !status.ok())
    return arguments.size() == inputs.bounds.size()
               ? status
               : absl::InvalidArgumentError(absl::StrCat(
                     status.message(), describeUnbound(executable)));
  TREADLE_RETURN_IF_ERROR(outputs.check());
  // Only the run shows whether a dynamic result is empty.
  for (size_t i = 0; i < results.size(); ++i)
    TREADLE_RETURN_IF_ERROR(outputs.checkAddress(i, outputs.least[i]));
  std::shared_ptr<Platform> owner = executable.platform.lock();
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
    TREADLE_ASSIGN_OR_RETURN(Shape shape, inputs.getShape(i));
    TREADLE_RETURN_IF_ERROR(inputs.checkAddress(i, shape));
    std::shared_ptr<Tensor> tensor;
    if (target.isHost() && !isAliased[i] &&
        canReadInPlace(*descriptor, shape, arguments[i])) {
      auto *data = static_cast<std::byte *>(const_cast<void *>(arguments[i]));
      auto buffer =
          std::make_shared<Buffer>(data, shape.getByteSize(), nullptr);
      tensor = std::make_shared<Tensor>(
          Storage{shape, target.getUniqueId(), target.getOrdinal(), {buffer}});
    } else {
      TREADLE_ASSIGN_OR_RETURN(tensor, upload(target, shape, arguments[i]));
    }
    placed.emplace_back(std::move(tensor),
                        isAliased[i] ? Ownership::Donate : Ownership::Borrow);
  }
  // The code may write a dynamic result up to the size of its bound.
  InPlace memory(results.size());
  for (size_t i = 0; i < results.size() && isInPlace; ++i)
    if (target.isHost() && descriptor->numAliases == 0 && results[i] &&
        outputs.least[i] == outputs.bounds[i] &&
        reinterpret_cast<uintptr_t>(results[i]) % TREADLE_ALIGNMENT == 0)
      memory[i] =
          std::make_shared<Buffer>(static_cast<std::byte *>(results[i]),
                                   outputs.bounds[i].getByteSize(), nullptr);
  Device::BorrowedStream stream = target.borrowStream();
  TREADLE_ASSIGN_OR_RETURN(
      Launch launch, launchOne(executable, placed, {stream.get()},
                               /*waits=*/true, isInPlace ? &memory : nullptr));
  for (size_t i = 0; i < results.size(); ++i) {
    if (!memory[i]) {
      TREADLE_RETURN_IF_ERROR(
          outputs.checkAddress(i, launch.results[i]->getShape()));
      TREADLE_ASSIGN_OR_RETURN(
          std::shared_ptr<Event> done,
          download(*stream, launch.results[i], results[i]));
      TREADLE_RETURN_IF_ERROR(done->wait());
    }
    if (!resultDimensions.empty() && resultDimensions[i])
      std::ranges::copy(launch.results[i]->getShape().getDimensions(),
                        resultDimensions[i]);
  }
  return absl::OkStatus();
}
