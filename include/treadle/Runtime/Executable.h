//===- Executable.h - Validates and launches compiled code ----------------===//

#ifndef TREADLE_RUNTIME_EXECUTABLE_H
#define TREADLE_RUNTIME_EXECUTABLE_H

#include "treadle/Runtime/ExternalCall.h"
#include "treadle/Runtime/Placement.h"
#include "treadle/Runtime/Platform.h"
#include "treadle/Runtime/Transfer.h"

namespace treadle {

struct BoundCall;
class Partitions;
class Weights;

enum class Ownership {
  /// The tensor is only read.
  Borrow,
  /// The run takes its memory once it is enqueued. If the call fails before
  /// that, the tensor stays valid.
  Donate,
  /// Like Donate, but a call that fails deletes the tensor.
  Consume,
};

/// An array, or a tuple whose leaves each have their own ownership.
struct Argument {
  template <std::convertible_to<TensorHandle> Handle>
  Argument(Handle tensor, Ownership ownership = Ownership::Borrow)
      : tensor(std::move(tensor)), ownership(ownership) {}
  Argument(const DeviceValue &value, Ownership ownership = Ownership::Borrow);
  static Argument tuple(std::vector<Argument> elements);

  /// This is empty for a tuple.
  std::optional<TensorHandle> tensor;
  Ownership ownership = Ownership::Borrow;
  std::vector<Argument> elements;

private:
  Argument() = default;
};

struct RunProfile {
  /// The time counts from when the run started, and not from when it was
  /// enqueued.
  std::chrono::nanoseconds elapsed{};
};

struct RunOptions {
  /// The run's device is that of `stream` if there is one, or else
  /// `deviceOrdinal`, or else the platform's default. Without a stream, one is
  /// borrowed from the device.
  Stream *stream = nullptr;
  /// Allocates the results and the arena. The default is the device's
  /// allocator.
  std::shared_ptr<Allocator> allocator = {};
  int deviceOrdinal = -1;
  std::shared_ptr<HostChannels> channels = {};
  /// How long each infeed and outfeed of the program waits for the host.
  std::optional<std::chrono::nanoseconds> feedTimeout = {};
  /// Filled in before the run's event completes.
  std::shared_ptr<RunProfile> profile = {};
};

struct Launch {
  /// The leaves of the result, in pre-order.
  std::vector<std::shared_ptr<Tensor>> results;
  /// The definition event of every result. Cancelling it cancels the run.
  std::shared_ptr<Event> done;
};

/// An executable is immutable, so any number of threads and streams can run it
/// at once.
///
/// A program of several partitions takes and returns whole arrays, which it
/// divides between its devices and puts together again in each run. To keep
/// the shards where they are, use `runOnDevices`.
///
/// A dynamic argument is given in its true shape, and a dynamic result has its
/// true shape. That is known only at the end of the run, so every way of
/// launching a program with such a result waits.
class Executable : public std::enable_shared_from_this<Executable> {
public:
  /// Checks the descriptor and that the device can run its code, and binds its
  /// external calls. The pointer keeps the code loaded. An ordinal of -1 is the
  /// default device.
  static absl::StatusOr<std::shared_ptr<const Executable>>
  load(std::shared_ptr<const TreadleExecutable> descriptor,
       const std::shared_ptr<Platform> &platform, int deviceOrdinal = -1);
  /// Like `load`, for a program that has separate code for each partition.
  static absl::StatusOr<std::shared_ptr<const Executable>>
  loadPartitions(std::vector<std::shared_ptr<const TreadleExecutable>> code,
                 const std::shared_ptr<Platform> &platform);
  /// Like `load`, for a shared object from `treadle-compile --emit shared`.
  static absl::StatusOr<std::shared_ptr<const Executable>>
  loadFile(const std::string &path, const std::shared_ptr<Platform> &platform,
           int deviceOrdinal = -1);
  virtual ~Executable();

  /// Returns the program with its weights bound, on the device that it was
  /// loaded for. If it was compiled with none, they are all the arguments that
  /// the file has, and the new program takes only the others.
  absl::StatusOr<std::shared_ptr<const Executable>>
  withWeights(const Weights &weights) const;

  const TreadleExecutable &getDescriptor() const { return *descriptor; }
  absl::Span<const Shape> getArgumentShapes() const { return argumentShapes; }
  /// Returns the shape of the only result, or else a tuple of all their shapes.
  const Shape &getResultShape() const { return resultShape; }
  /// These two return the arrays within those shapes, in pre-order.
  absl::Span<const Shape> getArgumentLeaves() const { return argumentLeaves; }
  absl::Span<const Shape> getResultLeaves() const { return resultLeaves; }

  /// The shapes above have the bounds of any dynamic dimensions. These have the
  /// least sizes.
  absl::Span<const Shape> getLeastArgumentLeaves() const {
    return leastArgumentLeaves;
  }
  absl::Span<const Shape> getLeastResultLeaves() const {
    return leastResultLeaves;
  }
  bool hasDynamicSizes() const {
    return numArgumentSizes + numResultSizes != 0;
  }

  /// The name of a leaf, which is empty if it has none.
  absl::string_view getArgumentName(size_t leaf) const;
  absl::string_view getResultName(size_t leaf) const;
  /// These two find a leaf by any spelling of its name; see Weights.h.
  std::optional<size_t> findArgument(absl::string_view name) const;
  std::optional<size_t> findResult(absl::string_view name) const;
  /// The position that a leaf had in the source, where the weights count too.
  size_t getSourcePosition(size_t leaf) const { return positions[leaf]; }

  int getReplicaCount() const { return descriptor->replicas; }
  int getPartitionCount() const { return descriptor->partitions; }
  /// Returns the executable that one partition's device runs on its shards, or
  /// null if there is no such partition. Several partitions may have the same
  /// one, and an unpartitioned program returns itself.
  const Executable *getPartition(int partition) const;

  /// Refuses arguments and options that do not fit, and otherwise enqueues a
  /// run. In place of the arguments, all their leaves may be given. The run
  /// retains the code and the memory that it uses. Whatever goes wrong later (a
  /// failed argument, no memory, cancellation) is in its event.
  absl::StatusOr<Launch> runAsync(absl::Span<const Argument> arguments,
                                  const RunOptions &options = {}) const;
  /// Like `runAsync`, but also waits for the stream, and returns the run's
  /// error if it fails.
  absl::StatusOr<Launch> run(absl::Span<const Argument> arguments,
                             const RunOptions &options = {}) const;
  /// Runs on the default device and waits. It takes host memory for each leaf,
  /// in the leaf's layout. The last two lists have the dimensions of each leaf,
  /// which only a dynamic one needs. Those of the results are filled in.
  absl::Status call(absl::Span<const void *const> arguments,
                    absl::Span<void *const> results,
                    absl::Span<const int64_t *const> argumentDimensions = {},
                    absl::Span<int64_t *const> resultDimensions = {}) const;
  /// Enqueues a run on each device of the assignment that belongs to this
  /// process; after an error, none is enqueued. The lists are ordered by
  /// replica and then by partition. When one run fails, the others are
  /// cancelled with its error. Without `streams`, they are borrowed from the
  /// devices.
  absl::StatusOr<std::vector<Launch>>
  runOnDevices(const DeviceAssignment &assignment,
               absl::Span<const std::vector<Argument>> arguments,
               const RunOptions &options = {},
               absl::Span<Stream *const> streams = {}) const;

protected:
  Executable();
  /// Takes one descriptor, or one for each partition. Runs on whole arrays use
  /// the assignment, which by default is the choice of the platform's placer.
  absl::Status
  initialize(std::vector<std::shared_ptr<const TreadleExecutable>> code,
             const std::shared_ptr<Platform> &platform, int deviceOrdinal,
             std::optional<DeviceAssignment> assignment = {});
  /// Does what `withWeights` does, to an executable that is not yet shared.
  absl::Status bindWeights(const Weights &weights);

private:
  friend class Launcher;
  friend class Partitions;
  friend class PendingRun;
  friend class Run;

  absl::Status bind(std::shared_ptr<const TreadleExecutable> code,
                    const std::shared_ptr<Platform> &platform,
                    int deviceOrdinal);
  absl::Status readSignature();

  std::shared_ptr<const TreadleExecutable> descriptor;
  std::weak_ptr<Platform> platform;
  /// The device that it was loaded for, while the platform lasts.
  const Device *device = nullptr;
  std::vector<Shape> argumentShapes;
  Shape resultShape = Shape::tuple({});
  std::vector<Shape> argumentLeaves;
  std::vector<Shape> resultLeaves;
  std::vector<Shape> leastArgumentLeaves;
  std::vector<Shape> leastResultLeaves;
  /// How many dimensions are dynamic.
  size_t numArgumentSizes = 0, numResultSizes = 0;
  /// Where the entry point takes each argument, and then any list of sizes.
  std::vector<size_t> positions;
  /// Empty, or the memory of each of the descriptor's weights.
  std::vector<std::shared_ptr<Buffer>> weightBuffers;
  /// Empty, or the entry point's arguments with only the weights filled in.
  std::vector<void *> weightAddresses;
  std::vector<BoundCall> calls;
  /// Whether any partition makes a collective call.
  bool communicates = false;
  /// This is set only in the executable that stands for all partitions of a
  /// program.
  std::shared_ptr<const Partitions> partitions;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_EXECUTABLE_H
