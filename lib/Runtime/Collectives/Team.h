//===- Team.h - The runs of one launch on several devices -----------------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_TEAM_H
#define TREADLE_RUNTIME_COLLECTIVES_TEAM_H

#include "Runtime/Collectives/Message.h"
#include "Runtime/System/ISA.h"
#include "treadle/Runtime/Event.h"

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

#include <deque>
#include <map>
#include <optional>

namespace treadle {

struct CallSite;
struct Exchange;
class Processes;

/// A reusable barrier for some members of a team that are in one process.
class alignas(arch::kFalseSharingBytes) Rendezvous {
public:
  explicit Rendezvous(const std::vector<int> &members)
      : exchanges(members.size()), members(members) {}

  /// Each rank's exchange. An entry is valid from `arrive` until that member
  /// leaves the collective.
  std::vector<const Exchange *> exchanges;

private:
  friend class Team;

  const std::vector<int> members;
  /// These two count the members that have arrived and that have been released,
  /// over all rounds. A member that gives up waiting sets the top bit of
  /// `arrivals`, which keeps the others from using its arrays.
  std::atomic<uint64_t> arrivals = 0;
  std::atomic<uint64_t> releases = 0;
  bool hasSucceeded = false;
};

/// The runs that one launch starts on several devices. Each run is a member,
/// and has the number by which collectives name its device. A member in this
/// process has a thread of its own, and only one thread at a time calls methods
/// with its number. When the team fails, every wait ends. A wait that can never
/// end, as in a deadlock, fails the team.
class Team : public std::enable_shared_from_this<Team> {
public:
  /// Members spin before they sleep only if there is a thread for each.
  Team(std::vector<int> processOfMember, int process, int threads);

  int getSize() const { return processOfMember.size(); }
  int getLocalCount() const { return everyone.members.size(); }
  /// Returns a member's position among those in this process.
  int getLocalIndex(int member) const { return localIndices[member]; }
  bool areLocal(absl::Span<const int> members) const;

  /// Connects this team to the matching teams of the other processes. Teams
  /// match if they have the same `devices`, which is a hash, and are launched
  /// in the same order.
  void connect(Processes &transport, uint64_t devices);

  /// Waits for all local members. From now on a failure cancels `event`, and
  /// its cancellation fails the team.
  absl::Status begin(int member, Event &event);
  /// Reports the member's outcome, waits for the others to end, and returns the
  /// outcome of the whole team.
  absl::Status end(int member, const absl::Status &outcome);
  /// Fails the team, unless it has failed already, and returns its first error.
  absl::Status fail(const absl::Status &failure, bool notifiesProcesses = true);

  /// Records the call that the member is in, so that a deadlock can be reported
  /// with its location.
  void noteSite(int member, const CallSite &site) { get(member).site = &site; }
  /// Says whether the member runs kernels while another thread waits for it.
  void noteComputing(int member, bool isComputing) {
    get(member).isComputing = isComputing;
  }
  Rendezvous &findRendezvous(int member, const std::vector<int> &members);
  /// Waits until all members have arrived, and checks that they are in the same
  /// collective. The last to arrive runs `task` before any is released. All get
  /// the same status.
  absl::Status arrive(Rendezvous &rendezvous, const Exchange &exchange,
                      absl::FunctionRef<absl::Status()> task);
  /// Waits until no member uses another's arrays any more, even if the team has
  /// failed. Every member must call this, and none may block between `arrive`
  /// and here.
  absl::Status depart(Rendezvous &rendezvous, int member);

  /// Starts a send, and does not wait for it.
  absl::Status send(Message message);
  absl::StatusOr<Message> receive(int member, int source, Message::Kind kind);
  /// Waits until what was sent to other processes has left.
  absl::Status flush(int member);

  /// Processes calls these two.
  void deliver(Message message);
  void noteShutdown(int other);

private:
  using Condition = absl::FunctionRef<bool()>;
  enum class Wait { Local, Remote, Uninterruptible };

  struct Member {
    Event *event = nullptr;
    const CallSite *site = nullptr;
    Rendezvous *lastRendezvous = nullptr;
    std::condition_variable woken;
    /// The condition that the member sleeps on, if only a member in this
    /// process can make it true. This is used to detect deadlocks.
    const Condition *awaited = nullptr;
    std::map<std::pair<int, Message::Kind>, std::deque<Message>> inbox;
    std::atomic<uint64_t> deliveries = 0;
    std::atomic<bool> isComputing = false;
  };

  Member &get(int member) { return locals[localIndices[member]]; }
  absl::Status synchronize(Rendezvous &rendezvous, int member, Wait wait,
                           absl::FunctionRef<absl::Status()> task);
  absl::Status await(int member, Wait wait, Condition isMet);
  absl::Status sleep(int member, Wait wait, Condition isMet);
  bool isDeadlocked() const;
  absl::Status getFailure();
  absl::Status notifyProcesses(Message::Header header, absl::string_view text);
  absl::Status awaitProcesses(int member);

  const std::vector<int> processOfMember;
  const int process;
  std::vector<int> localIndices;
  Rendezvous everyone;
  std::deque<Member> locals;
  const bool spins;
  Processes *processes = nullptr;
  Message::Address address;

  std::mutex mutex;
  std::atomic<int> sleepers = 0;
  std::atomic<bool> hasFailed = false;
  absl::Status firstFailure;
  std::map<std::vector<int>, Rendezvous> rendezvousByMembers;
  /// For each other process, whether its members have all succeeded.
  std::map<int, bool> hasEnded;
  std::atomic<size_t> endedCount = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_TEAM_H
