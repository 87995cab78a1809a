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

/// Where some members of one process wait for each other, time and again.
class alignas(arch::kFalseSharingBytes) Meeting {
public:
  explicit Meeting(const std::vector<int> &members)
      : exchanges(members.size()), members(members) {}

  /// By rank. They are there from `attend` until a member leaves.
  std::vector<const Exchange *> exchanges;

private:
  friend class Team;

  const std::vector<int> members;
  /// Both count members, over all the times. Once a member has given up
  /// waiting, the top bit of `arrivals` keeps the others from using its arrays.
  std::atomic<uint64_t> arrivals = 0;
  std::atomic<uint64_t> releases = 0;
  bool hasSucceeded = false;
};

/// Its members are numbered as collectives number devices. Each one that is
/// local has a thread of its own, which alone makes the calls that name it.
/// Every wait ends when the team fails, and a wait that cannot end fails it.
class Team : public std::enable_shared_from_this<Team> {
public:
  /// Members spin before they sleep only if there is a thread for each.
  Team(std::vector<int> processOfMember, int process, int threads);

  int getSize() const { return processOfMember.size(); }
  int getLocalCount() const { return everyone.members.size(); }
  /// Which of the local members this is.
  int getLocalIndex(int member) const { return localIndices[member]; }
  bool areLocal(absl::Span<const int> members) const;

  /// Lets it talk to the teams that the other processes launch on the same
  /// devices, of which `devices` is a hash, in the same order.
  void connect(Processes &transport, uint64_t devices);

  /// Waits for all local members. From now on a failure cancels `event`, and
  /// its cancellation fails the team.
  absl::Status begin(int member, Event &event);
  /// Takes the member's outcome, and gives that of all once they have ended.
  absl::Status end(int member, const absl::Status &outcome);
  /// Returns the first failure.
  absl::Status fail(const absl::Status &failure, bool tellsProcesses = true);

  /// Says where the member is, for the error of a wait that does not end.
  void noteSite(int member, const CallSite &site) { get(member).site = &site; }
  Meeting &findMeeting(int member, const std::vector<int> &members);
  /// Waits for the others, and checks that they are in the same collective. The
  /// last to come runs `task` before any goes on. All get the same answer.
  absl::Status attend(Meeting &meeting, const Exchange &exchange,
                      absl::FunctionRef<absl::Status()> task);
  /// Waits for the others to have done with each other's arrays, even if the
  /// team has failed. All must call it, and none may block before.
  absl::Status adjourn(Meeting &meeting, int member);

  /// Does not wait.
  absl::Status send(Message message);
  absl::StatusOr<Message> receive(int member, int source, Message::Kind kind);
  /// Waits until what was sent to other processes has left.
  absl::Status flush(int member);

  /// These are for Processes.
  void deliver(Message message);
  void noteDeparture(int other);

private:
  using Condition = absl::FunctionRef<bool()>;
  enum class Wait { Local, Remote, Uninterruptible };

  struct Member {
    Event *event = nullptr;
    const CallSite *site = nullptr;
    Meeting *lastMeeting = nullptr;
    std::condition_variable woken;
    /// While it sleeps, and only a local member can wake it.
    const Condition *awaited = nullptr;
    std::map<std::pair<int, Message::Kind>, std::deque<Message>> inbox;
    std::atomic<uint64_t> deliveries = 0;
  };

  Member &get(int member) { return locals[localIndices[member]]; }
  absl::Status meet(Meeting &meeting, int member, Wait wait,
                    absl::FunctionRef<absl::Status()> task);
  absl::Status await(int member, Wait wait, Condition isMet);
  absl::Status sleep(int member, Wait wait, Condition isMet);
  bool isDeadlocked() const;
  absl::Status getFailure();
  absl::Status tellProcesses(Message::Header header, absl::string_view text);
  absl::Status awaitProcesses(int member);

  const std::vector<int> processOfMember;
  const int process;
  std::vector<int> localIndices;
  Meeting everyone;
  std::deque<Member> locals;
  const bool spins;
  Processes *processes = nullptr;
  Message::Address address;

  std::mutex mutex;
  std::atomic<int> sleepers = 0;
  std::atomic<bool> hasFailed = false;
  absl::Status firstFailure;
  std::map<std::vector<int>, Meeting> meetings;
  /// For each other process, whether its members have all succeeded.
  std::map<int, bool> hasEnded;
  std::atomic<size_t> endedCount = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_TEAM_H
