//===- Client.h - A platform together with the compiler -------------------===//

#ifndef TREADLE_CLIENT_CLIENT_H
#define TREADLE_CLIENT_CLIENT_H

#include "treadle/Runtime/Executable.h"
#include "treadle/Runtime/ObjectCode.h"
#include "treadle/Runtime/Weights.h"

#include <map>

namespace mlir {
class DialectRegistry;
class ModuleOp;
} // namespace mlir

namespace treadle {

struct BuildOptions {
  /// What messages call the program, such as the name of its file.
  std::string name = "program";
  /// -1 is the assignment's first device, or else the default one.
  int deviceOrdinal = -1;
  /// An LLVM CPU name. Overrides TREADLE_TARGET_CPU.
  std::optional<std::string> targetCpu = {};
  /// The shapes that callers will use, which choose the layouts. By default,
  /// the program's own in row-major order.
  std::optional<std::vector<Shape>> argumentShapes = {};
  std::optional<Shape> resultShape = {};
  /// The arrays that a program with dynamic sizes is specialised to, where
  /// nothing else gives their sizes. Any other program ignores them.
  std::vector<Shape> inputShapes = {};
  int replicas = 1;
  /// With 0, the program gets as many as its meshes and pinned ops need.
  int partitions = 1;
  /// By default, the choice of the platform's placer.
  std::optional<DeviceAssignment> deviceAssignment = {};
  /// Further dialects that the program may use. Their ops are compiled through
  /// IndexingOpInterface, and sharded through ShardingRuleOpInterface.
  std::shared_ptr<const mlir::DialectRegistry> dialects = {};
  /// Whether a GPU multiplies f32 as TF32 where the program names no precision.
  /// Overrides TREADLE_TF32.
  std::optional<bool> allowsTF32 = {};
  /// The most bytes of temporaries on each device, or 0 for any number. Values
  /// are computed again to stay within it.
  uint64_t arenaLimit = 0;
  /// The function to compile. By default, "main".
  std::string entry = {};
  /// The sizes of arguments, each as ARG=SIZES. ARG is a position or a name,
  /// and each size is a number or a range: "0=1..64x1..512", "mask=8x128".
  std::vector<std::string> shapes = {};
  /// The arguments that this has arrays for are packed for the kernels and
  /// bound. The executable takes only the others.
  std::optional<Weights> weights = {};
  /// Empty, or the name of each of `inputShapes`, which may then have any
  /// order.
  std::vector<std::string> inputNames = {};
  /// Whether the executable has the names of StableHLO's arguments and results.
  bool keepsNames = true;
};

struct CompiledProgram {
  /// The program as it was given to the compiler.
  std::string source;
  /// There is one for all partitions, or one for each.
  std::vector<ObjectCode> objects;
};

/// An executable that keeps its source, its object code and its build options,
/// so that it can be serialised.
class LocalExecutable final : public Executable {
public:
  static absl::StatusOr<std::shared_ptr<const LocalExecutable>>
  create(CompiledProgram program, BuildOptions options,
         const std::shared_ptr<Platform> &platform);

  /// Returns the options with the partitions, the ordinal and the assignment
  /// filled in.
  const BuildOptions &getBuildOptions() const { return options; }
  const CompiledProgram &getProgram() const { return program; }
  size_t getCodeSize() const;

  /// Returns bytes that Client::deserialize of the same version of Treadle can
  /// load. They have no weights, which `withWeights` binds again.
  std::string serialize() const;

private:
  friend class Client;

  LocalExecutable() = default;
  /// Takes code that has been loaded already, and options whose devices have
  /// been chosen.
  static absl::StatusOr<std::shared_ptr<const LocalExecutable>>
  assemble(CompiledProgram program,
           std::vector<std::shared_ptr<const TreadleExecutable>> code,
           BuildOptions options, const std::shared_ptr<Platform> &platform);

  CompiledProgram program;
  BuildOptions options;
};

/// Names a value that a client keeps. It is never reused.
enum class GlobalHandle : int64_t {};

/// Thread-safe.
class Client {
public:
  static absl::StatusOr<std::unique_ptr<Client>>
  create(absl::string_view platformName, const PlatformOptions &options = {});
  explicit Client(std::shared_ptr<Platform> platform)
      : platform(std::move(platform)) {}

  /// The platform's pending work is cancelled with the client, unless the
  /// caller keeps a copy of this pointer.
  const std::shared_ptr<Platform> &getSharedPlatform() const {
    return platform;
  }
  const Platform &getPlatform() const { return *platform; }

  /// Takes StableHLO or the treadle dialect, as text or bytecode.
  absl::StatusOr<std::shared_ptr<const LocalExecutable>>
  compile(absl::string_view program, const BuildOptions &options = {}) const;
  absl::StatusOr<std::shared_ptr<const LocalExecutable>>
  compile(mlir::ModuleOp module, const BuildOptions &options = {}) const;
  /// Damaged bytes are DataLoss. `assignment` replaces the stored one.
  absl::StatusOr<std::shared_ptr<const LocalExecutable>>
  deserialize(absl::string_view bytes,
              std::optional<DeviceAssignment> assignment = {}) const;

  /// Runs and waits, and leaves `program`, `inputs.npz` and, unless the run
  /// fails, `outputs.npz` in a folder, from which treadle-run can replay it.
  absl::StatusOr<Launch> runAndDump(const LocalExecutable &executable,
                                    absl::Span<const Argument> arguments,
                                    const std::string &folder,
                                    const RunOptions &options = {}) const;

  // The members below mirror XLA's LocalClient, for code that is
  // ported from it. Nothing in Treadle calls them.

  /// Uploads a value, and keeps it under a new handle.
  absl::StatusOr<GlobalHandle> transferToServer(const Literal &literal,
                                                int deviceOrdinal);
  /// Returns the value of a handle. Its tensors are deleted when the handle is
  /// released.
  absl::StatusOr<DeviceValue> resolve(GlobalHandle handle, int replica) const;
  absl::Status release(GlobalHandle handle);

  /// Returns the device of a replica, if there is one replica for each device.
  absl::StatusOr<int> getReplicaOrdinal(int replica) const;

private:
  absl::Status reportMissing(GlobalHandle handle) const;

  const std::shared_ptr<Platform> platform;
  mutable std::mutex mutex;
  std::map<GlobalHandle, DeviceValue> globals;
  int64_t lastHandle = 0;
};

} // namespace treadle

#endif // TREADLE_CLIENT_CLIENT_H
