//===- PendingRun.cpp - A run that has been enqueued ----------------------===//

#include "Runtime/PendingRun.h"

#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"

using namespace treadle;

absl::StatusOr<std::byte *> PendingRun::allocate(size_t bytes) {
  return temporaries
      .emplace_back(std::make_unique<Buffer>(options.allocator, bytes))
      ->materialize();
}

absl::StatusOr<std::byte *> PendingRun::stage(const void *source, size_t bytes,
                                              size_t room,
                                              CopyDirection direction) {
  TREADLE_ASSIGN_OR_RETURN(std::byte * target, allocate(room));
  TREADLE_RETURN_IF_ERROR(options.stream->getDevice().copy(
      *options.stream, target, source, bytes, direction));
  return target;
}

/// The code may read a dynamic argument up to the size of its bound.
absl::StatusOr<std::byte *> PendingRun::resolveArgument(size_t leaf) {
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, arguments[leaf].resolve());
  size_t bytes = arguments[leaf].buffer->getSize();
  size_t room = executable->argumentLeaves[leaf].getByteSize();
  return bytes < room ? stage(data, bytes, room, CopyDirection::OnDevice)
                      : data;
}

absl::Status PendingRun::operator()(Event &event) {
  absl::Span<const size_t> positions = executable->positions;
  absl::InlinedVector<void *, 16> addresses(executable->weightAddresses.begin(),
                                            executable->weightAddresses.end());
  size_t numInputs = positions.size() + executable->weightBuffers.size();
  addresses.resize(numInputs);
  for (size_t i = 0; i < arguments.size(); ++i) {
    TREADLE_ASSIGN_OR_RETURN(addresses[positions[i]], resolveArgument(i));
  }
  if (size_t bytes = argumentSizes.size() * sizeof(int64_t)) {
    TREADLE_ASSIGN_OR_RETURN(
        addresses[positions.back()],
        stage(argumentSizes.data(), bytes, bytes, CopyDirection::ToDevice));
  }
  for (const std::shared_ptr<Buffer> &result : results) {
    TREADLE_ASSIGN_OR_RETURN(addresses.emplace_back(), result->materialize());
  }
  size_t resultSizeBytes = executable->numResultSizes * sizeof(int64_t);
  if (resultSizes) {
    TREADLE_ASSIGN_OR_RETURN(addresses.emplace_back(),
                             allocate(resultSizeBytes));
  }
  Run run(*executable, options, event, team.get(), member);
  run.arguments = addresses.data();
  run.results = addresses.data() + numInputs;

  Device &device = run.stream.getDevice();
  const TreadleExecutable &descriptor = run.getDescriptor();
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor.aliases, descriptor.numAliases)) {
    void *target = run.results[alias.result];
    void *source = std::exchange(addresses[positions[alias.argument]], target);
    if (source != target)
      TREADLE_RETURN_IF_ERROR(device.copy(run.stream, target, source,
                                          results[alias.result]->getSize(),
                                          CopyDirection::OnDevice));
  }
  using Clock = std::chrono::steady_clock;
  auto start = options.profile ? Clock::now() : Clock::time_point();
  absl::Status status = device.execute(run);
  if (options.profile)
    options.profile->elapsed = Clock::now() - start;
  if (!status.ok() || !resultSizes)
    return status;
  return device.copy(run.stream, resultSizes->data(), addresses.back(),
                     resultSizeBytes, CopyDirection::ToHost);
}
