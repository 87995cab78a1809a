//===- Partitions.h - Runs a partitioned program on whole arrays ----------===//

#ifndef TREADLE_RUNTIME_PARTITIONS_H
#define TREADLE_RUNTIME_PARTITIONS_H

#include "Runtime/Shards.h"
#include "treadle/Runtime/Executable.h"

namespace treadle {

class Run;

/// Holds the executable of each partition, and builds a descriptor for the
/// whole program. Its entry point splits the arguments into shards, runs the
/// partitions and joins their results, so it is launched like any other
/// program.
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

  /// Only a run may use this reference: the platform's destructor waits for
  /// runs, but this object can outlive it.
  const Platform &platform;
  const DeviceAssignment assignment;
  /// One for all partitions, or one for each.
  std::vector<std::shared_ptr<const Executable>> executables;
  /// These two list the arguments, followed by the results.
  std::vector<Shards> arrays;
  std::vector<TreadleTensorType> types;
  TreadleExecutable whole{};
};

} // namespace treadle

#endif // TREADLE_RUNTIME_PARTITIONS_H
