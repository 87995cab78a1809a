//===- Partitions.h - A divided program, as one on whole arrays -----------===//

#ifndef TREADLE_RUNTIME_PARTITIONS_H
#define TREADLE_RUNTIME_PARTITIONS_H

#include "Runtime/Shards.h"
#include "treadle/Runtime/Executable.h"

namespace treadle {

class Run;

/// Has the executable of each partition, and describes one more, whose entry
/// point divides its arguments, runs those and joins their results. To a launch
/// that is a program like any other.
class Partitions {
public:
  using Code = std::vector<std::shared_ptr<const TreadleExecutable>>;

  static absl::StatusOr<std::shared_ptr<const Partitions>>
  load(Code code, const std::shared_ptr<Platform> &platform, int deviceOrdinal,
       std::optional<DeviceAssignment> assignment);

  const Executable &get(int partition) const {
    return *executables[executables.size() == 1 ? 0 : partition];
  }
  const TreadleExecutable &getWholeDescriptor() const { return whole; }
  bool communicate() const;

private:
  class WholeRun;

  Partitions(const Platform &platform, DeviceAssignment assignment)
      : platform(platform), assignment(std::move(assignment)) {}
  absl::Status describeWhole();
  static int32_t enter(TreadleContext *context);

  /// A run may use it, as its destruction waits for them. Nothing else may.
  const Platform &platform;
  const DeviceAssignment assignment;
  /// One for all partitions, or one for each.
  std::vector<std::shared_ptr<const Executable>> executables;
  /// These two have the arguments, and then the results.
  std::vector<Shards> arrays;
  std::vector<TreadleTensorType> types;
  TreadleExecutable whole{};
};

} // namespace treadle

#endif // TREADLE_RUNTIME_PARTITIONS_H
