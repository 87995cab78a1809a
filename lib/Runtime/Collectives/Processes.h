//===- Processes.h - Carries messages between processes, by MPI -----------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_PROCESSES_H
#define TREADLE_RUNTIME_COLLECTIVES_PROCESSES_H

#include "Runtime/Collectives/Message.h"
#include "treadle/Runtime/ProcessTag.h"

#include "absl/types/span.h"

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>
#include <vector>

namespace treadle {

class Team;

/// This process's link to the others that `mpirun` has started. Messages from
/// one process arrive in order. Thread-safe, and never destroyed.
class Processes {
public:
  /// The first call loads and initialises MPI, and waits for the others to.
  static absl::StatusOr<Processes *> get();
  /// Like `get`, and every process must have the same number of devices.
  static absl::StatusOr<Processes *> join(int deviceCount);
  /// Waits for the running teams, and tells the other processes that this one
  /// will launch no more. This also happens at exit.
  static void leave();

  /// Fails in a child of `fork`, which must not use its parent's MPI
  /// connection.
  absl::Status checkOwner() const;

  int getIndex() const { return index; }
  int getCount() const { return inbound.size(); }

  /// Returns the words of each process in turn, once all have called this.
  absl::StatusOr<std::vector<uint64_t>> gather(absl::Span<const uint64_t> own);

  /// Starts to deliver a team's messages to it, beginning with those that
  /// arrived before its launch.
  Message::Address addTeam(const std::shared_ptr<Team> &team, uint64_t devices);
  /// Starts a send, and does not wait for it.
  absl::Status send(int process, Message message);
  /// Moves messages along, and delivers those that have arrived.
  void poll();
  bool isFlushed() const { return unsent == 0; }
  /// Refuses a wait for another process that has gone on for too long.
  absl::Status checkWait(std::chrono::duration<double> waited);
  /// Records that a launch has ended well in all of its processes.
  void noteSuccess() { isPeerLost = false; }

private:
  struct Transfer {
    Message message;
    void *request = nullptr;
    int process = 0;
  };

  Processes() = default;
  absl::Status start();
  void watch();
  void notifyShutdown();
  /// The caller of these must hold the mutex.
  absl::Status startSend(int process, Message message);
  absl::Status advance();
  void dispatch(int process, Message message);
  std::vector<std::shared_ptr<Team>> getTeams();

  ProcessTag owner;
  int index = 0;
  void *communicator = nullptr;
  double timeoutSeconds = 0;
  /// Whether this process or another has given up waiting, since the last
  /// success.
  std::atomic<bool> isPeerLost = false;

  std::mutex mutex;
  std::condition_variable teamAdded;
  std::vector<Transfer> outbound;
  std::atomic<size_t> unsent = 0;
  /// These two are indexed by process.
  std::vector<std::deque<Transfer>> inbound;
  std::vector<bool> hasShutDown;
  /// Counts the launches for each hash of a team's devices.
  std::map<uint64_t, uint64_t> launchCounts;
  std::map<Message::Address, std::weak_ptr<Team>> teams;
  std::map<Message::Address, std::vector<Message>> early;
  /// This holds an error once MPI may no longer be called.
  absl::Status health;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_PROCESSES_H
