//===- Processes.cpp - Carries messages between processes, by MPI ---------===//
//
// Every message is received as soon as it is seen, even if its team has not
// been launched here yet, so a sender never depends on what the receiver is
// doing. Messages for a team that has ended are dropped, so a failed launch
// leaves nothing behind for the next one.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Processes.h"

#include "Runtime/Collectives/Mpi.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/Fork.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/System/OS.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace std::chrono_literals;
using mpi::library;

static constexpr double kDefaultTimeoutSeconds = 1800;
/// How often MPI is called while no device is waiting for it.
static constexpr std::chrono::milliseconds kWatchInterval = 10ms;
static constexpr std::chrono::milliseconds kSendingInterval = 1ms;
/// How long a process may take to exit if another has stopped answering.
static constexpr std::chrono::seconds kLostPeerExitTime = 10s;

static std::atomic<Processes *> joined = nullptr;
/// This is true unless the application initialised MPI itself.
static bool mustFinalize = false;

static absl::StatusOr<double> readTimeout() {
  const char *text = std::getenv("TREADLE_PEER_TIMEOUT");
  double seconds = kDefaultTimeoutSeconds;
  if (!text || !*text || (absl::SimpleAtod(text, &seconds) && seconds > 0))
    return seconds;
  return absl::InvalidArgumentError(absl::StrCat(
      "TREADLE_PEER_TIMEOUT must be a positive number of seconds, but is '",
      text, "'"));
}

/// MPI_Finalize waits for all the other processes, so it is skipped after a
/// failure. `mpirun` then kills them.
static void finishProcess(int exitStatus, void *processes) {
  if (exitStatus != 0 ||
      !static_cast<Processes *>(processes)->checkOwner().ok())
    return;
  Processes::leave();
  int isFinalized = 0;
  library.finalized(&isFinalized);
  if (mustFinalize && !isFinalized)
    library.finalize();
}

/// Under another launcher, Open MPI would abort, or take each process to be
/// alone.
static absl::Status checkLauncher() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE"))
    return absl::OkStatus();
  const char *instead = "";
  if (std::getenv("MPI_LOCALRANKID"))
    instead = ", and not by Hydra, the launcher of MPICH and Intel MPI";
  else if (std::getenv("SLURM_STEP_ID"))
    instead = ", and not by Slurm's srun; call mpirun within the allocation";
  return absl::FailedPreconditionError(absl::StrCat(
      "to share programs, processes must be started by Open MPI's mpirun",
      instead));
}

absl::Status Processes::start() {
  TREADLE_RETURN_IF_ERROR(checkLauncher());
  TREADLE_ASSIGN_OR_RETURN(timeoutSeconds, readTimeout());
  TREADLE_RETURN_IF_ERROR(mpi::load());
  int isStarted = 0, level = 0, count = 0;
  library.initialized(&isStarted);
  mustFinalize = !isStarted;
  TREADLE_RETURN_IF_ERROR(
      mpi::check(isStarted ? library.queryThread(&level)
                           : library.initThread(nullptr, nullptr,
                                                mpi::kThreadMultiple, &level)));
  if (level != mpi::kThreadMultiple)
    return absl::FailedPreconditionError(
        "expected MPI to have been started with MPI_THREAD_MULTIPLE");
  TREADLE_RETURN_IF_ERROR(
      mpi::check(library.commDup(library.world, &communicator)));
  library.commSetErrhandler(communicator, library.errorsReturn);
  library.commRank(communicator, &index);
  library.commSize(communicator, &count);
  if (const char *started = std::getenv("OMPI_COMM_WORLD_SIZE");
      absl::StrCat(count) != started)
    return absl::FailedPreconditionError(absl::StrCat(
        "mpirun started ", started, " processes, but libmpi.so.40 sees ", count,
        ", so it must be from another version of Open MPI"));
  inbound = std::vector<std::deque<Transfer>>(count);
  hasShutDown.resize(count);

  joined = this;
  os::callOnExit(finishProcess, this);
  std::thread(&Processes::watch, this).detach();
  return absl::OkStatus();
}

absl::StatusOr<Processes *> Processes::get() {
  static auto *self = new Processes;
  static const auto &outcome = *new absl::Status(self->start());
  TREADLE_RETURN_IF_ERROR(outcome);
  TREADLE_RETURN_IF_ERROR(self->checkOwner());
  return self;
}

absl::StatusOr<std::vector<uint64_t>>
Processes::gather(absl::Span<const uint64_t> own) {
  std::vector<uint64_t> all(own.size() * getCount());
  TREADLE_RETURN_IF_ERROR(mpi::check(
      library.allgather(own.data(), own.size(), library.uint64, all.data(),
                        own.size(), library.uint64, communicator)));
  return all;
}

absl::StatusOr<Processes *> Processes::join(int deviceCount) {
  TREADLE_ASSIGN_OR_RETURN(Processes * self, get());
  uint64_t own = deviceCount;
  TREADLE_ASSIGN_OR_RETURN(std::vector<uint64_t> counts, self->gather({own}));
  for (size_t other = 0; other < counts.size(); ++other)
    if (counts[other] != own)
      return absl::FailedPreconditionError(absl::StrCat(
          "expected every process to have as many devices, but process ",
          self->index, " has ", own, " and process ", other, " has ",
          counts[other]));
  return self;
}

absl::Status Processes::checkOwner() const {
  return owner.isInherited()
             ? refuseAfterFork("its parent's link to the other processes")
             : absl::OkStatus();
}

void Processes::leave() {
  if (Processes *self = joined.exchange(nullptr);
      self && self->checkOwner().ok())
    self->notifyShutdown();
}

void Processes::notifyShutdown() {
  // MPI and JAX both wait for every process as they end.
  if (isPeerLost)
    std::thread([] {
      std::this_thread::sleep_for(kLostPeerExitTime);
      std::fflush(nullptr);
      std::fputs("treadle: ending without a process that does not answer\n",
                 stderr);
      std::_Exit(EXIT_FAILURE);
    }).detach();
  int isFinalized = 0;
  library.finalized(&isFinalized);
  std::unique_lock lock(mutex);
  auto advanceWhile = [&](auto isBusy) {
    auto start = std::chrono::steady_clock::now();
    while (!isFinalized && isBusy() && advance().ok() &&
           checkWait(std::chrono::steady_clock::now() - start).ok())
      teamAdded.wait_for(lock, kSendingInterval);
  };
  advanceWhile([&] { return !getTeams().empty(); });
  for (int other = 0; other < getCount() && !isFinalized; ++other)
    if (auto message = Message::create({Message::Kind::Shutdown});
        message.ok() && other != index)
      startSend(other, *std::move(message)).IgnoreError();
  // Wait only for the shutdown messages. They are short, so MPI sends them
  // without any action by the receiver.
  advanceWhile([&] {
    return std::ranges::any_of(outbound, [](const Transfer &transfer) {
      return transfer.message.getHeader().kind == Message::Kind::Shutdown;
    });
  });
  health.Update(absl::UnavailableError("this process is ending"));
}

absl::Status Processes::checkWait(std::chrono::duration<double> waited) {
  if (waited.count() < timeoutSeconds)
    return absl::OkStatus();
  isPeerLost = true;
  return absl::DeadlineExceededError(
      absl::StrCat("waited ", timeoutSeconds,
                   " s for another process, as TREADLE_PEER_TIMEOUT allows"));
}

std::vector<std::shared_ptr<Team>> Processes::getTeams() {
  std::vector<std::shared_ptr<Team>> running;
  std::erase_if(teams, [&](const auto &entry) {
    std::shared_ptr<Team> team = entry.second.lock();
    if (team)
      running.push_back(team);
    return !team;
  });
  return running;
}

Message::Address Processes::addTeam(const std::shared_ptr<Team> &team,
                                    uint64_t devices) {
  std::lock_guard lock(mutex);
  Message::Address address{devices, launchCounts[devices]++};
  teams[address] = team;
  if (auto waiting = early.extract(address))
    for (Message &message : waiting.mapped())
      team->deliver(std::move(message));
  for (int other = 0; other < getCount(); ++other)
    if (hasShutDown[other])
      team->noteShutdown(other);
  if (!health.ok())
    team->fail(health, /*notifiesProcesses=*/false).IgnoreError();
  teamAdded.notify_all();
  return address;
}

absl::Status Processes::send(int process, Message message) {
  std::lock_guard lock(mutex);
  return startSend(process, std::move(message));
}

absl::Status Processes::startSend(int process, Message message) {
  TREADLE_RETURN_IF_ERROR(health);
  // The message can be dropped: every team that needs this process has failed
  // already.
  if (hasShutDown[process])
    return absl::OkStatus();
  if (message.getWordCount() > INT_MAX)
    return absl::ResourceExhaustedError(
        "a message to another process must be smaller than 16 GiB");
  Transfer transfer{std::move(message), nullptr, process};
  TREADLE_RETURN_IF_ERROR(mpi::check(library.isend(
      &transfer.message.getHeader(), transfer.message.getWordCount(),
      library.uint64, process, /*tag=*/0, communicator, &transfer.request)));
  outbound.push_back(std::move(transfer));
  ++unsent;
  return absl::OkStatus();
}

void Processes::dispatch(int process, Message message) {
  Message::Address address = message.getHeader().team;
  if (message.getHeader().kind == Message::Kind::Failure &&
      message.getHeader().signature ==
          static_cast<uint64_t>(absl::StatusCode::kDeadlineExceeded))
    isPeerLost = true;
  if (message.getHeader().kind == Message::Kind::Shutdown) {
    hasShutDown[process] = true;
    for (const std::shared_ptr<Team> &team : getTeams())
      team->noteShutdown(process);
  } else if (address.launch >= launchCounts[address.devices]) {
    early[address].push_back(std::move(message));
  } else if (auto found = teams.find(address); found != teams.end()) {
    if (std::shared_ptr<Team> team = found->second.lock())
      team->deliver(std::move(message));
  }
}

absl::Status Processes::advance() {
  TREADLE_RETURN_IF_ERROR(health);
  while (true) {
    int isFound = 0, words = 0;
    mpi::Handle match = nullptr;
    mpi::Status found{};
    TREADLE_RETURN_IF_ERROR(mpi::check(library.improbe(
        mpi::kAnySource, /*tag=*/0, communicator, &isFound, &match, &found)));
    if (!isFound)
      break;
    library.getCount(&found, library.uint64, &words);
    TREADLE_ASSIGN_OR_RETURN(
        Message message,
        Message::create({.kind = Message::Kind::Collective,
                         .payloadBytes = words * sizeof(uint64_t) -
                                         sizeof(Message::Header)}));
    Transfer &transfer =
        inbound[found.source].emplace_back(Transfer{std::move(message)});
    TREADLE_RETURN_IF_ERROR(
        mpi::check(library.imrecv(&transfer.message.getHeader(), words,
                                  library.uint64, &match, &transfer.request)));
  }

  absl::Status status;
  auto isDone = [&](Transfer &transfer) {
    int flag = 0;
    mpi::Status ignored{};
    status.Update(mpi::check(library.test(&transfer.request, &flag, &ignored)));
    return flag && status.ok();
  };
  for (int other = 0; other < getCount(); ++other)
    for (auto &queue = inbound[other]; !queue.empty() && isDone(queue.front());
         queue.pop_front())
      dispatch(other, std::move(queue.front().message));
  std::erase_if(outbound, isDone);
  unsent = std::ranges::count_if(outbound, [&](const Transfer &transfer) {
    return !hasShutDown[transfer.process];
  });
  return status;
}

void Processes::poll() {
  std::lock_guard lock(mutex);
  health.Update(advance());
  if (!health.ok())
    for (const std::shared_ptr<Team> &team : getTeams())
      team->fail(health, /*notifiesProcesses=*/false).IgnoreError();
}

/// A background thread polls, so that devices which are busy computing also
/// learn of a failure.
void Processes::watch() {
  os::nameThisThread("treadle-mpi");
  while (true) {
    {
      std::unique_lock lock(mutex);
      teamAdded.wait(lock, [&] {
        return health.ok() && (!isFlushed() || !getTeams().empty());
      });
    }
    std::this_thread::sleep_for(isFlushed() ? kWatchInterval
                                            : kSendingInterval);
    poll();
  }
}
