//===- Weights.h - Arguments that are bound once, from a file -------------===//

#ifndef TREADLE_RUNTIME_WEIGHTS_H
#define TREADLE_RUNTIME_WEIGHTS_H

#include "treadle/Runtime/WeightsFile.h"

namespace treadle {

/// A safetensors or npz file, with the packed copies of its arrays. Programs
/// that are bound to it share those, and may outlive it. Thread-safe, and cheap
/// to copy.
///
/// The argument "params['mlp'][0]" is the array of that name, or else
/// "params.mlp.0", or else "mlp.0", or else "arr_" and its position. Any of the
/// dots may be a slash, and a final ":0" does not count.
class Weights {
public:
  static absl::StatusOr<Weights> open(const std::string &path);
  explicit Weights(WeightsFile file);

  const WeightsFile &getFile() const;

  /// Returns the name of each argument's array, or an empty one where the file
  /// has none. Refuses a file that has no array for any of them, an array
  /// that two of them would share, and more positions than there are arguments.
  absl::StatusOr<std::vector<std::string>>
  match(absl::Span<const std::string> arguments) const;
  /// Refuses a file that lacks one of a program's weights, or has it in another
  /// shape or type, and an array that two of them would share.
  absl::Status check(const TreadleExecutable &program) const;
  /// Returns the name of a weight's array, or its own if the file lacks it.
  std::string findArray(const TreadleWeight &weight) const;

private:
  friend class Executable;
  struct State;

  /// Returns the memory of a weight that has been checked.
  absl::StatusOr<std::shared_ptr<Buffer>> place(const TreadleWeight &weight,
                                                Device &device) const;

  std::shared_ptr<State> state;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_WEIGHTS_H
