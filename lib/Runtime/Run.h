//===- Run.h - The state of one run of an executable ----------------------===//

#ifndef TREADLE_RUNTIME_RUN_H
#define TREADLE_RUNTIME_RUN_H

#include "treadle/CallTargets.h"
#include "treadle/Runtime/Executable.h"

#include <array>
#include <future>

namespace treadle {

class Team;

/// The context that generated code is given. A launch fills in the addresses of
/// the arrays. Device::execute fills in the arena and `parallelFor`.
class Run : public TreadleContext {
public:
  Run(const Executable &executable, const RunOptions &options, Event &event,
      Team *team, int member);

  const TreadleExecutable &getDescriptor() const {
    return executable.getDescriptor();
  }

  int getReplica() const { return member / getDescriptor().partitions; }
  int getPartition() const { return member % getDescriptor().partitions; }
  /// This run's index among the launch's runs in this process, and their count.
  int getLocalIndex() const;
  int getLocalCount() const;

  /// Calls the entry point, together with the rest of the team.
  absl::Status enter();
  /// Whether the run has failed or is cancelled. If so, it cannot succeed any
  /// more, so the caller may skip its work.
  bool shouldStop() { return hasStopped = hasStopped || event.isCancelled(); }
  /// Ends the run. The first failure is kept.
  void fail(absl::Status status);
  /// Completes the collective that is in a slot, if there is one.
  absl::Status finishCollective(size_t slot);

  const Executable &executable;
  /// The launch's options, with the stream and the allocator filled in.
  const RunOptions &options;
  Stream &stream;
  Allocator &allocator;
  Event &event;
  /// Null for a run on its own that makes no collective call.
  Team *const team;
  const int member;
  /// Device::execute may keep its own state for the run here.
  void *deviceState = nullptr;
  /// The most threads that a parallel loop has had since a trace reset this.
  int threadsUsed = 0;
  /// A trace names a call's parallel loops after it.
  const CallSite *lastCall = nullptr;
  /// For each slot, null or what completes the collective in it.
  std::array<std::function<absl::Status()>, TREADLE_COLLECTIVE_SLOTS> finishers;
  /// The last collective that was given to another thread, if any.
  std::shared_future<void> lastExchange;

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
