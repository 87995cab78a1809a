//===- LaunchTeam.cpp - Enqueues the runs of several devices together -----===//

#include "Runtime/Assignment.h"
#include "Runtime/Collectives/Processes.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/Launcher.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

namespace {
/// A member of a team whose device is in this process.
struct LocalMember {
  int member;
  int ordinal;
};
} // namespace

static absl::Status nameMember(const Executable &executable, int member,
                               const absl::Status &status) {
  if (status.ok())
    return status;
  int partitions = executable.getPartitionCount();
  std::string name;
  if (executable.getReplicaCount() > 1)
    absl::StrAppend(&name, "replica ", member / partitions, ": ");
  if (partitions > 1)
    absl::StrAppend(&name, "partition ", member % partitions, ": ");
  return {status.code(), absl::StrCat(name, status.message())};
}

absl::StatusOr<std::vector<Launch>>
Launcher::launchTeam(const Executable &executable, const Platform &platform,
                     const DeviceAssignment &assignment,
                     absl::Span<const std::vector<Argument>> arguments,
                     RunOptions options, absl::Span<Stream *const> streams) {
  TREADLE_RETURN_IF_ERROR(checkAssignment(assignment,
                                          executable.getReplicaCount(),
                                          executable.getPartitionCount()));
  if (executable.getPartitionCount() > 1 && !executable.partitions)
    return absl::FailedPreconditionError(
        "expected a whole program, but got one of its partitions");
  int partitions = executable.getPartitionCount();
  std::vector<int> processOfMember(executable.getReplicaCount() * partitions);
  std::vector<LocalMember> locals;
  for (int member = 0; member < std::ssize(processOfMember); ++member) {
    int id = *assignment.getDevice(member / partitions, member % partitions);
    processOfMember[member] = id / platform.getDeviceCount();
    if (std::optional<int> ordinal = platform.findOrdinal(id))
      locals.push_back({member, *ordinal});
  }
  if (arguments.size() != locals.size() ||
      (!streams.empty() && streams.size() != locals.size()))
    return absl::InvalidArgumentError(absl::StrCat(
        "expected arguments and any streams for ", locals.size(),
        " devices, but got ", arguments.size(), " and ", streams.size()));
  if (options.stream || options.deviceOrdinal != -1 || options.profile)
    return absl::InvalidArgumentError(
        "devices cannot share a stream, a device ordinal or a profile");
  if (locals.empty())
    return std::vector<Launch>();

  std::deque<Launcher> launchers;
  std::vector<std::pair<int, size_t>> byDevice;
  for (size_t i = 0; i < locals.size(); ++i) {
    auto [member, ordinal] = locals[i];
    options.stream = streams.empty() ? nullptr : streams[i];
    options.deviceOrdinal = options.stream ? -1 : ordinal;
    Launcher &launcher = launchers.emplace_back(
        *executable.getPartition(member % partitions), &platform, options);
    absl::Status status = launcher.validate(arguments[i]);
    if (status.ok() && launcher.device->getOrdinal() != ordinal)
      status = absl::InvalidArgumentError(
          absl::StrCat("expected a stream of device ", ordinal,
                       ", but got one of ", launcher.device->getName()));
    TREADLE_RETURN_IF_ERROR(nameMember(executable, member, status));
    byDevice.emplace_back(ordinal, i);
  }
  // Every caller takes its holds in the order of the devices, so that two
  // callers cannot deadlock.
  std::ranges::sort(byDevice);
  for (auto [ordinal, i] : byDevice)
    TREADLE_RETURN_IF_ERROR(
        nameMember(executable, locals[i].member, launchers[i].acquire()));

  auto team = std::make_shared<Team>(std::move(processOfMember),
                                     platform.getProcessIndex(),
                                     platform.getThreadCount());
  std::vector<Launch> launches;
  {
    // If two streams received two teams in opposite orders, each team would
    // wait for the other to end.
    static std::mutex order;
    std::unique_lock lock(order, std::defer_lock);
    if (team->getSize() > 1)
      lock.lock();
    if (executable.communicates && team->getLocalCount() < team->getSize()) {
      TREADLE_RETURN_IF_ERROR(platform.getProcesses()->checkOwner());
      team->connect(*platform.getProcesses(),
                    std::hash<std::string>()(platform.getName() +
                                             assignment.serialize()));
    }
    for (size_t i = 0; i < locals.size(); ++i) {
      launches.push_back(launchers[i].enqueue(team, locals[i].member));
      // A run can fail before it calls Team::begin, and the others must not
      // wait for it.
      launches.back().done->onReady([team](const absl::Status &status) {
        if (!status.ok())
          team->fail(status).IgnoreError();
      });
    }
  }
  for (Launcher &launcher : launchers)
    launcher.dropHolds();
  for (size_t i = 0; i < locals.size(); ++i)
    TREADLE_RETURN_IF_ERROR(launchers[i].shapeResults(launches[i]));
  return launches;
}

absl::StatusOr<std::vector<Launch>>
Executable::runOnDevices(const DeviceAssignment &assignment,
                         absl::Span<const std::vector<Argument>> arguments,
                         const RunOptions &options,
                         absl::Span<Stream *const> streams) const {
  absl::StatusOr<std::vector<Launch>> launches;
  if (std::shared_ptr<Platform> owner = platform.lock())
    launches = Launcher::launchTeam(*this, *owner, assignment, arguments,
                                    options, streams);
  else
    launches = absl::FailedPreconditionError(
        "the executable's platform has been destroyed");
  if (!launches.ok())
    for (const std::vector<Argument> &list : arguments)
      Launcher::releaseConsumed(list);
  return launches;
}
