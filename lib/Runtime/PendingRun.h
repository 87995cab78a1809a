//===- PendingRun.h - A run that has been enqueued ------------------------===//

#ifndef TREADLE_RUNTIME_PENDINGRUN_H
#define TREADLE_RUNTIME_PENDINGRUN_H

#include "treadle/Runtime/Executable.h"

namespace treadle {

class Team;

/// The work that a stream does for a launch. It retains all that the run uses.
class PendingRun {
public:
  PendingRun(const Executable &executable, RunOptions options,
             std::shared_ptr<Team> team, int member)
      : executable(executable.shared_from_this()), options(std::move(options)),
        team(std::move(team)), member(member) {}

  absl::Status operator()(Event &event);

  absl::InlinedVector<Operand, 4> arguments;
  absl::InlinedVector<std::shared_ptr<Buffer>, 2> results;
  /// The true size of each dynamic dimension.
  std::vector<int64_t> argumentSizes;
  /// Null, or room for those of the results, which the run fills in.
  std::shared_ptr<std::vector<int64_t>> resultSizes;

private:
  /// Returns device memory that lasts as long as the run.
  absl::StatusOr<std::byte *> allocate(size_t bytes);
  /// Returns a device's copy of `bytes` at `source`, with `room` bytes in all.
  absl::StatusOr<std::byte *> stage(const void *source, size_t bytes,
                                    size_t room, CopyDirection direction);
  absl::StatusOr<std::byte *> resolveArgument(size_t leaf);

  std::shared_ptr<const Executable> executable;
  RunOptions options;
  std::shared_ptr<Team> team;
  int member;
  std::vector<std::unique_ptr<Buffer>> temporaries;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_PENDINGRUN_H
