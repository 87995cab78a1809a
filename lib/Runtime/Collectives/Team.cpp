//===- Team.cpp - The runs of one launch on several devices ---------------===//

#include "Runtime/Collectives/Team.h"

#include "Runtime/CallRegistry.h"
#include "Runtime/Collectives/Collective.h"
#include "Runtime/Collectives/Processes.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

#include <thread>

using namespace treadle;
using namespace std::chrono_literals;

/// A member spins this long before it sleeps. Devices that do the same work
/// arrive within less than this of each other, and a core that has gone to
/// sleep is slow to wake.
static constexpr std::chrono::microseconds kMemberSpinTime = 2ms;
/// A wait for another process goes on polling in its sleep, so it spins only
/// for about as long as a short message takes.
static constexpr std::chrono::microseconds kRemoteSpinTime = 100us;
/// A sleeping member wakes this often, to check for cancellation and, if it
/// waits for another process, to poll MPI.
static constexpr std::chrono::microseconds kLocalWakeInterval = 10ms;
static constexpr std::chrono::microseconds kRemoteWakeInterval = 100us;
/// A thread that waits beside the member's kernels leaves the cores to them.
static constexpr std::chrono::microseconds kOverlappedWakeInterval = 500us;

static constexpr uint64_t kAbandonedBit = uint64_t{1} << 63;

static std::vector<int> findMembersOf(int process,
                                      const std::vector<int> &processOfMember) {
  std::vector<int> members;
  for (int member = 0; member < std::ssize(processOfMember); ++member)
    if (processOfMember[member] == process)
      members.push_back(member);
  return members;
}

Team::Team(std::vector<int> owners, int process, int threads)
    : processOfMember(std::move(owners)), process(process),
      localIndices(getSize(), -1),
      everyone(findMembersOf(process, processOfMember)),
      locals(getLocalCount()), spins(getLocalCount() <= threads) {
  for (int index = 0; index < getLocalCount(); ++index)
    localIndices[everyone.members[index]] = index;
}

bool Team::areLocal(absl::Span<const int> members) const {
  return std::ranges::all_of(
      members, [&](int member) { return localIndices[member] >= 0; });
}

//===----------------------------------------------------------------------===//
// Beginning, ending and failing
//===----------------------------------------------------------------------===//

absl::Status Team::begin(int member, Event &event) {
  {
    std::lock_guard lock(mutex);
    get(member).event = &event;
    TREADLE_RETURN_IF_ERROR(firstFailure);
  }
  return synchronize(everyone, member, Wait::Local, absl::OkStatus);
}

absl::Status Team::end(int member, const absl::Status &outcome) {
  get(member).site = nullptr;
  absl::Status common =
      outcome.ok() ? synchronize(everyone, member, Wait::Local,
                                 [&] { return awaitProcesses(member); })
                   : fail(outcome);
  std::lock_guard lock(mutex);
  get(member).event = nullptr;
  return common;
}

absl::Status Team::fail(const absl::Status &failure, bool notifiesProcesses) {
  {
    std::lock_guard lock(mutex);
    if (hasFailed)
      return firstFailure;
    firstFailure = failure;
    for (Member &member : locals) {
      if (member.event)
        member.event->cancel(failure);
      member.woken.notify_one();
    }
    hasFailed = true;
  }
  if (notifiesProcesses)
    notifyProcesses({.kind = Message::Kind::Failure,
                     .signature = static_cast<uint64_t>(failure.code())},
                    failure.message())
        .IgnoreError();
  return failure;
}

absl::Status Team::getFailure() {
  std::lock_guard lock(mutex);
  return firstFailure;
}

//===----------------------------------------------------------------------===//
// Waiting
//===----------------------------------------------------------------------===//

absl::Status Team::await(int member, Wait wait, Condition isMet) {
  const Event &event = *get(member).event;
  auto deadline = std::chrono::steady_clock::now() +
                  (wait == Wait::Remote ? kRemoteSpinTime : kMemberSpinTime);
  while (spins && !get(member).isComputing && !event.isCancelled() &&
         std::chrono::steady_clock::now() < deadline) {
    if (wait == Wait::Remote)
      processes->poll();
    for (int i = 0; i < 64; ++i) {
      if (isMet())
        return absl::OkStatus();
      arch::pause();
    }
    std::this_thread::yield();
  }

  ++sleepers;
  absl::Status status = sleep(member, wait, isMet);
  --sleepers;
  if (status.ok())
    return status;
  const CallSite *site = get(member).site;
  return fail(site && !event.isCancelled() ? locate(*site, status) : status);
}

absl::Status Team::sleep(int member, Wait wait, Condition isMet) {
  Member &self = get(member);
  auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex);
  while (!isMet()) {
    if (wait != Wait::Uninterruptible)
      TREADLE_RETURN_IF_ERROR(self.event->getCancellation());
    if (wait == Wait::Remote) {
      self.woken.wait_for(lock, get(member).isComputing
                                    ? kOverlappedWakeInterval
                                    : kRemoteWakeInterval);
      lock.unlock();
      processes->poll();
      TREADLE_RETURN_IF_ERROR(
          processes->checkWait(std::chrono::steady_clock::now() - start));
      lock.lock();
      continue;
    }
    self.awaited = wait == Wait::Local ? &isMet : nullptr;
    bool isStuck = self.woken.wait_for(lock, kLocalWakeInterval) ==
                       std::cv_status::timeout &&
                   self.site && isDeadlocked();
    self.awaited = nullptr;
    if (isStuck)
      return absl::FailedPreconditionError(
          "every device of the program waits for another, as they have not "
          "reached the same collectives");
  }
  return absl::OkStatus();
}

bool Team::isDeadlocked() const {
  return std::ranges::all_of(locals, [](const Member &member) {
    return member.awaited && !(*member.awaited)();
  });
}

//===----------------------------------------------------------------------===//
// Rendezvous
//===----------------------------------------------------------------------===//

Rendezvous &Team::findRendezvous(int member, const std::vector<int> &members) {
  Rendezvous *&last = get(member).lastRendezvous;
  if (!last || last->members != members) {
    std::lock_guard lock(mutex);
    last = &rendezvousByMembers.try_emplace(members, members).first->second;
  }
  return *last;
}

absl::Status Team::synchronize(Rendezvous &rendezvous, int member, Wait wait,
                               absl::FunctionRef<absl::Status()> task) {
  uint64_t size = rendezvous.members.size();
  uint64_t ticket = rendezvous.arrivals++;
  if (ticket & kAbandonedBit)
    return getFailure();
  uint64_t full = (ticket / size + 1) * size;

  if (ticket + 1 == full) {
    if (absl::Status status = task(); !status.ok())
      fail(status).IgnoreError();
    rendezvous.hasSucceeded = !hasFailed;
    rendezvous.releases = full;
    if (sleepers != 0) {
      std::lock_guard lock(mutex);
      for (int other : rendezvous.members)
        get(other).woken.notify_one();
    }
  } else {
    auto isReleased = [&] { return rendezvous.releases >= full; };
    if (absl::Status status = await(member, wait, isReleased); !status.ok()) {
      uint64_t seen = rendezvous.arrivals;
      while (seen < full && !rendezvous.arrivals.compare_exchange_weak(
                                seen, seen | kAbandonedBit))
        continue;
      // The rendezvous was abandoned before all had arrived. The bit may also
      // be from a later round, if this one has been released meanwhile.
      if (seen < full || ((seen & kAbandonedBit) && !isReleased()))
        return status;
      // All members have arrived, so the last one may be using this member's
      // arrays. It is not safe to return until that is done.
      await(member, Wait::Uninterruptible, isReleased).IgnoreError();
    }
  }
  return rendezvous.hasSucceeded ? absl::OkStatus() : getFailure();
}

absl::Status Team::arrive(Rendezvous &rendezvous, const Exchange &exchange,
                          absl::FunctionRef<absl::Status()> task) {
  rendezvous.exchanges[exchange.rank] = &exchange;
  return synchronize(rendezvous, exchange.getMember(), Wait::Local, [&] {
    for (const Exchange *other : rendezvous.exchanges)
      if (other->collective.signature != exchange.collective.signature)
        return locate(exchange.frame.site,
                      exchange.reportMismatch(other->rank));
    return task();
  });
}

absl::Status Team::depart(Rendezvous &rendezvous, int member) {
  return synchronize(rendezvous, member, Wait::Uninterruptible, absl::OkStatus);
}

//===----------------------------------------------------------------------===//
// Messages
//===----------------------------------------------------------------------===//

void Team::connect(Processes &transport, uint64_t devices) {
  for (int other : processOfMember)
    if (other != process)
      hasEnded[other] = false;
  processes = &transport;
  address = processes->addTeam(shared_from_this(), devices);
}

absl::Status Team::send(Message message) {
  Message::Header &header = message.getHeader();
  header.team = address;
  if (int target = processOfMember[header.target]; target != process)
    return processes->send(target, std::move(message));
  deliver(std::move(message));
  return absl::OkStatus();
}

void Team::deliver(Message message) {
  const Message::Header &header = message.getHeader();
  int sender = processOfMember[header.source];
  if (header.kind == Message::Kind::Failure) {
    absl::string_view text(reinterpret_cast<char *>(message.getPayload()),
                           header.payloadBytes);
    return fail({static_cast<absl::StatusCode>(header.signature),
                 absl::StrCat("process ", sender, ": ", text)},
                /*notifiesProcesses=*/false)
        .IgnoreError();
  }
  std::lock_guard lock(mutex);
  if (header.kind == Message::Kind::Success) {
    hasEnded[sender] = true;
    ++endedCount;
    return;
  }
  Member &target = get(header.target);
  target.inbox[{header.source, header.kind}].push_back(std::move(message));
  ++target.deliveries;
  target.woken.notify_one();
}

absl::StatusOr<Message> Team::receive(int member, int source,
                                      Message::Kind kind) {
  Member &self = get(member);
  int sender = processOfMember[source];
  while (true) {
    std::unique_lock lock(mutex);
    if (auto &queue = self.inbox[{source, kind}]; !queue.empty()) {
      Message message = std::move(queue.front());
      queue.pop_front();
      return message;
    }
    if (sender != process && hasEnded[sender])
      return absl::FailedPreconditionError(absl::StrCat(
          "device ", source, " of the program has ended without reaching it"));
    uint64_t news = self.deliveries + endedCount;
    lock.unlock();
    TREADLE_RETURN_IF_ERROR(
        await(member, sender == process ? Wait::Local : Wait::Remote,
              [&] { return self.deliveries + endedCount != news; }));
  }
}

absl::Status Team::flush(int member) {
  if (!processes)
    return absl::OkStatus();
  return await(member, Wait::Remote, [&] { return processes->isFlushed(); });
}

absl::Status Team::notifyProcesses(Message::Header header,
                                   absl::string_view text) {
  header.source = everyone.members[0];
  header.payloadBytes = text.size();
  header.team = address;
  absl::Status status;
  for (const auto &[other, unused] : hasEnded) {
    TREADLE_ASSIGN_OR_RETURN(Message message, Message::create(header));
    std::ranges::copy(text, reinterpret_cast<char *>(message.getPayload()));
    status.Update(processes->send(other, std::move(message)));
  }
  return status;
}

absl::Status Team::awaitProcesses(int member) {
  if (!processes)
    return absl::OkStatus();
  TREADLE_RETURN_IF_ERROR(notifyProcesses({Message::Kind::Success}, ""));
  TREADLE_RETURN_IF_ERROR(await(member, Wait::Remote,
                                [&] { return endedCount == hasEnded.size(); }));
  processes->noteSuccess();
  return absl::OkStatus();
}

void Team::noteShutdown(int other) {
  std::unique_lock lock(mutex);
  auto found = hasEnded.find(other);
  bool isNeeded = found != hasEnded.end() && !found->second;
  lock.unlock();
  if (isNeeded)
    fail(absl::UnavailableError(absl::StrCat("process ", other, " has ended")),
         /*notifiesProcesses=*/false)
        .IgnoreError();
}
