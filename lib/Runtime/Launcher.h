//===- Launcher.h - Validates a call, and enqueues its run ----------------===//

#ifndef TREADLE_RUNTIME_LAUNCHER_H
#define TREADLE_RUNTIME_LAUNCHER_H

#include "treadle/Runtime/Executable.h"

namespace treadle {

class Team;

/// Ends the message for a wrong number of arguments. The cause may be a weights
/// file that lacks an array, which has left that as an argument.
std::string describeUnbound(const Executable &executable);

/// Takes a call through three steps: `validate` checks it, `acquire` takes
/// holds on its arguments, and `enqueue` starts it. Only the last has a lasting
/// effect.
class Launcher {
public:
  /// Asks for a run on the calling thread, which writes each result into this
  /// memory, unless it is null.
  using InPlace = std::vector<std::shared_ptr<Buffer>>;

  /// These two implement Executable's `run`, `runAsync` and `runOnDevices`.
  static absl::StatusOr<Launch> launchOne(const Executable &executable,
                                          absl::Span<const Argument> arguments,
                                          const RunOptions &options, bool waits,
                                          const InPlace *inPlace = nullptr);
  static absl::StatusOr<std::vector<Launch>>
  launchTeam(const Executable &executable, const Platform &platform,
             const DeviceAssignment &assignment,
             absl::Span<const std::vector<Argument>> arguments,
             RunOptions options, absl::Span<Stream *const> streams);
  /// Implements Executable's `call`. If `isInPlace`, a failure may leave the
  /// results partly written, and they must not overlap the arguments.
  static absl::Status call(const Executable &executable,
                           absl::Span<const void *const> arguments,
                           absl::Span<void *const> results,
                           absl::Span<const int64_t *const> argumentDimensions,
                           absl::Span<int64_t *const> resultDimensions,
                           bool isInPlace);
  /// Deletes the arguments of a failed call whose ownership is Consume.
  static void releaseConsumed(absl::Span<const Argument> arguments);

  /// The platform is null if it has been destroyed.
  Launcher(const Executable &executable, const Platform *platform,
           RunOptions options)
      : executable(executable), platform(platform),
        options(std::move(options)) {}

private:
  /// An array, and the position of the argument that contains it.
  struct Leaf {
    const Argument *value;
    size_t argument;
  };

  absl::Status validate(absl::Span<const Argument> arguments);
  absl::Status acquire();
  Launch enqueue(std::shared_ptr<Team> team, int member);
  /// If any result is dynamic, waits for the run and gives each its true shape.
  absl::Status shapeResults(Launch &launch) const;

  /// Lets other threads use the arguments again.
  void dropHolds() { holds.clear(); }
  Stream &getStream() const { return *options.stream; }

  std::string nameArgument(size_t argument) const;
  absl::Status refuse(size_t argument, absl::string_view problem) const;
  bool addLeaves(const Argument &value, const Shape &shape, size_t argument);
  absl::Status checkShapes(absl::Span<const Argument> arguments);
  absl::Status gatherSizes();
  absl::Status chooseDevice();
  absl::Status checkPlacement(const Leaf &leaf) const;

  const Executable &executable;
  const Platform *const platform;
  RunOptions options;
  const InPlace *inPlace = nullptr;
  Device *device = nullptr;
  Device::BorrowedStream borrowed;
  absl::InlinedVector<Leaf, 4> leaves;
  absl::InlinedVector<std::pair<Tensor::Hold, bool>, 4> holds;
  /// These are as in PendingRun.
  std::vector<int64_t> argumentSizes;
  std::shared_ptr<std::vector<int64_t>> resultSizes;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_LAUNCHER_H
