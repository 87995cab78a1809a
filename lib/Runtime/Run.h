//===- Run.h - One run of an executable, as it happens --------------------===//

#ifndef TREADLE_RUNTIME_RUN_H
#define TREADLE_RUNTIME_RUN_H

#include "treadle/Runtime/Executable.h"

namespace treadle {

class Team;

/// The context that generated code is given. A launch fills in the addresses of
/// the arrays, and Device::execute the arena and the way to start kernels.
class Run : public TreadleContext {
public:
  Run(const Executable &executable, const RunOptions &options, Event &event,
      Team *team, int member);

  const TreadleExecutable &getDescriptor() const {
    return executable.getDescriptor();
  }

  int getReplica() const { return member / getDescriptor().partitions; }
  int getPartition() const { return member % getDescriptor().partitions; }
  /// Which of this process's runs of the launch it is, and of how many.
  int getLocalIndex() const;
  int getLocalCount() const;

  /// Calls the entry point, together with the rest of the team.
  absl::Status enter();
  /// Whether the run has failed or is cancelled. If so, it cannot succeed any
  /// more, so the caller may skip its work.
  bool shouldStop() { return hasStopped = hasStopped || event.isCancelled(); }
  /// Ends the run. The first failure is kept.
  void fail(absl::Status status);

  const Executable &executable;
  /// With the stream and the allocator that were chosen.
  const RunOptions &options;
  Stream &stream;
  Allocator &allocator;
  Event &event;
  /// Null for a run on its own that makes no collective call.
  Team *const team;
  const int member;
  /// For the device's own use.
  void *deviceState = nullptr;

private:
  absl::Status enterAlone();
  static void makeCall(TreadleContext *context, int64_t index,
                       void *const *buffers);

  bool hasStopped = false;
};

/// Calls a handler that takes host memory, on copies of a device's arrays.
absl::Status callThroughHost(const CallHandler &handler,
                             const CallFrame &frame);

} // namespace treadle

#endif // TREADLE_RUNTIME_RUN_H
