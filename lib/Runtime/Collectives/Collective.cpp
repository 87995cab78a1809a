//===- Collective.cpp - A call that several devices make together ---------===//

#include "Runtime/Collectives/Collective.h"

#include "Runtime/CallRegistry.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallTargets.h"

#include "absl/strings/str_cat.h"

#include <cstring>

using namespace treadle;
using Kind = Collective::Kind;

const std::map<std::string, Kind> &Collective::getTargets() {
  static const auto &targets = *new std::map<std::string, Kind>{
      {TREADLE_ALL_REDUCE, Kind::AllReduce},
      {TREADLE_REDUCE_SCATTER, Kind::ReduceScatter},
      {TREADLE_ALL_GATHER, Kind::AllGather},
      {TREADLE_ALL_TO_ALL, Kind::AllToAll},
      {TREADLE_COLLECTIVE_BROADCAST, Kind::Permute},
      {TREADLE_PERMUTE, Kind::Permute},
      {TREADLE_SEND_TO, Kind::Send},
      {TREADLE_RECEIVE_FROM, Kind::Receive}};
  return targets;
}

static absl::Status reportRepeated(int device) {
  return absl::InvalidArgumentError(
      absl::StrCat("the device ", device, " is listed twice"));
}

static absl::Status addToLastGroup(Collective &collective, int device) {
  std::vector<int> &members = collective.groups.back().members;
  Collective::Position position{static_cast<int>(collective.groups.size()) - 1,
                                static_cast<int>(members.size())};
  members.push_back(device);
  return collective.positions.emplace(device, position).second
             ? absl::OkStatus()
             : reportRepeated(device);
}

/// Makes a group of each connected component of the source-target pairs.
/// Unconnected devices must not wait for each other, as they may have taken
/// different branches.
static absl::Status groupPairs(Collective &collective,
                               const std::vector<int> &pairs) {
  std::map<int, int> sourceOf;
  std::map<int, std::vector<int>> neighbours;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    if (!sourceOf.emplace(pairs[i + 1], pairs[i]).second)
      return reportRepeated(pairs[i + 1]);
    neighbours[pairs[i]].push_back(pairs[i + 1]);
    neighbours[pairs[i + 1]].push_back(pairs[i]);
  }
  for (const auto &[first, unused] : neighbours) {
    if (collective.positions.contains(first))
      continue;
    Collective::Group &group = collective.groups.emplace_back();
    TREADLE_RETURN_IF_ERROR(addToLastGroup(collective, first));
    for (size_t rank = 0; rank < group.members.size(); ++rank)
      for (int neighbour : neighbours[group.members[rank]])
        if (!collective.positions.contains(neighbour))
          TREADLE_RETURN_IF_ERROR(addToLastGroup(collective, neighbour));
    for (int member : group.members)
      group.sources.push_back(sourceOf.contains(member)
                                  ? collective.positions[sourceOf[member]].rank
                                  : -1);
  }
  return absl::OkStatus();
}

static absl::Status readReduction(Collective &collective,
                                  const CallSite &site) {
  static constexpr std::pair<absl::string_view, ReductionKind> kNames[] = {
      {"add", ReductionKind::Add},     {"mul", ReductionKind::Multiply},
      {"min", ReductionKind::Minimum}, {"max", ReductionKind::Maximum},
      {"and", ReductionKind::And},     {"or", ReductionKind::Or},
      {"xor", ReductionKind::Xor}};
  TREADLE_ASSIGN_OR_RETURN(absl::string_view given,
                           site.getString("reduction"));
  for (auto [name, reduction] : kNames) {
    if (name == given) {
      collective.reduction = reduction;
      return absl::OkStatus();
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no reduction '", given, "'"));
}

static absl::Status readGroups(Collective &collective, const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(auto listed, site.getArray<int64_t>("devices"));
  TREADLE_ASSIGN_OR_RETURN(int64_t size, site.getScalar<int64_t>("group_size"));
  bool isBroadcast = site.target == TREADLE_COLLECTIVE_BROADCAST;
  bool hasPairs = collective.hasSources() && !isBroadcast;
  int64_t count = std::ssize(listed);
  bool isValid = size >= 1 && (!hasPairs || size == 2) && count % size == 0;
  for (int64_t i = 0; isValid && i < count; ++i) {
    // The smaller groups of an all-reduce are padded with -1.
    bool mayPad = collective.kind == Kind::AllReduce && i % size != 0;
    isValid = listed[i] >= (mayPad ? -1 : 0) &&
              listed[i] < DeviceAssignment::kMaxCells;
  }
  if (!isValid)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected ", hasPairs ? "pairs" : "equal groups", " of devices"));

  std::vector<int> devices(listed.begin(), listed.end());
  if (hasPairs)
    return groupPairs(collective, devices);
  for (int64_t i = 0; i < count; ++i) {
    if (i % size == 0)
      collective.groups.emplace_back().sources.resize(isBroadcast ? size : 0);
    if (devices[i] != -1)
      TREADLE_RETURN_IF_ERROR(addToLastGroup(collective, devices[i]));
  }
  return absl::OkStatus();
}

static bool fits(Kind kind, const Shape &operand, const Shape &result,
                 size_t groupSize) {
  size_t in = operand.getByteSize(), out = result.getByteSize();
  size_t unit = groupSize * getElementBytes(operand.getElementType());
  if (operand.getElementType() != result.getElementType())
    return false;
  if (kind == Kind::ReduceScatter)
    return in % unit == 0 && in / groupSize == out;
  if (kind == Kind::AllGather)
    return out % unit == 0 && out / groupSize == in;
  return in == out && (kind != Kind::AllToAll || in % unit == 0);
}

static absl::Status checkArrayTypes(const Collective &collective,
                                    const CallSite &site) {
  size_t groupSize = 1;
  for (const Collective::Group &group : collective.groups)
    groupSize = std::max(groupSize, group.members.size());
  auto isPair = [&](const Shape &operand, const Shape &result) {
    return fits(collective.kind, operand, result, groupSize);
  };
  if (collective.kind == Kind::Send ? site.results.empty()
      : collective.kind == Kind::Receive
          ? site.operands.empty()
          : std::ranges::equal(site.operands, site.results, isPair))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("groups of ", groupSize, " cannot make ",
                   Shape::tuple(site.results).toString(), " of ",
                   Shape::tuple(site.operands).toString()));
}

static absl::StatusOr<size_t> readSlot(const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(int64_t slot,
                           site.getScalar<int64_t>(TREADLE_SLOT_ATTRIBUTE));
  if (slot < 0 || slot >= TREADLE_COLLECTIVE_SLOTS)
    return absl::InvalidArgumentError(absl::StrCat("there is no slot ", slot));
  return slot;
}

absl::StatusOr<Collective> Collective::read(const CallSite &site) {
  Collective collective{getTargets().at(site.target)};
  if (collective.reduces())
    TREADLE_RETURN_IF_ERROR(readReduction(collective, site));
  TREADLE_RETURN_IF_ERROR(readGroups(collective, site));
  TREADLE_RETURN_IF_ERROR(checkArrayTypes(collective, site));
  if (site.attributes.contains(TREADLE_SLOT_ATTRIBUTE)) {
    TREADLE_ASSIGN_OR_RETURN(collective.slot, readSlot(site));
  }

  bool isHalf =
      collective.kind == Kind::Send || collective.kind == Kind::Receive;
  std::string description;
  if (!isHalf) {
    description = site.target;
    for (const auto &[name, attribute] : site.attributes)
      if (name != TREADLE_SLOT_ATTRIBUTE)
        description += attribute.bytes;
  }
  for (const Shape &shape :
       site.operands.empty() ? site.results : site.operands) {
    TreadleElementType type = shape.getElementType();
    absl::StrAppend(&description, type, " ", shape.getByteSize(), " ");
    if (collective.reduces() &&
        !collective.combiners.emplace_back(
            findCombineFunction(type, collective.reduction)))
      return absl::UnimplementedError(absl::StrCat("there is no reduction '",
                                                   *site.getString("reduction"),
                                                   "' of ", shape.toString()));
  }
  // Unlike Abseil's, this hash is the same in every process.
  collective.signature = std::hash<std::string>()(description);
  return collective;
}

Exchange::Bytes Exchange::getOperand(size_t index) const {
  return {static_cast<std::byte *>(frame.getBuffers()[index]),
          frame.site.operands[index].getByteSize()};
}

Exchange::Bytes Exchange::getResult(size_t index) const {
  return {frame.getResult<std::byte>(index),
          frame.site.results[index].getByteSize()};
}

Exchange::Bytes Exchange::getRun(Bytes array, int index) const {
  size_t size = array.size() / getSize();
  return array.subspan(index * size, size);
}

Exchange::Bytes Exchange::getSlice(Bytes array, int index) const {
  size_t unit = size_t{TREADLE_ALIGNMENT} * getSize();
  size_t size = (array.size() + unit - 1) / unit * TREADLE_ALIGNMENT;
  return array.subspan(std::min(index * size, array.size()), size);
}

absl::Status Exchange::reportMismatch(int other) const {
  return absl::FailedPreconditionError(absl::StrCat(
      "device ", getMember(), " of the program is here, but device ",
      group.members[other], " has reached a different collective"));
}

absl::StatusOr<std::optional<Exchange>>
treadle::findExchange(const Collective &collective, const CallFrame &frame) {
  Team &team = *frame.run.team;
  if (!collective.positions.empty() &&
      collective.positions.rbegin()->first >= team.getSize())
    return absl::InvalidArgumentError(
        absl::StrCat("it names device ", collective.positions.rbegin()->first,
                     ", but the program runs on ", team.getSize()));
  team.noteSite(frame.run.member, frame.site);
  auto found = collective.positions.find(frame.run.member);
  if (found != collective.positions.end())
    return Exchange{collective, collective.groups[found->second.group],
                    found->second.rank, team, frame};
  if (collective.hasSources())
    return std::nullopt;
  return absl::InvalidArgumentError(
      absl::StrCat("device ", frame.run.member, " is in none of its groups"));
}

absl::Status treadle::exchangeOnHost(const Collective &collective,
                                     const CallFrame &frame) {
  TREADLE_ASSIGN_OR_RETURN(std::optional<Exchange> exchange,
                           findExchange(collective, frame));
  if (!exchange || exchange->getsZeros())
    for (size_t i = 0; i < frame.site.results.size(); ++i)
      std::fill_n(frame.getResult<char>(i), frame.site.results[i].getByteSize(),
                  0);
  if (!exchange)
    return absl::OkStatus();
  if (collective.kind == Kind::Send || collective.kind == Kind::Receive ||
      !exchange->team.areLocal(exchange->group.members))
    return exchangeMessages(*exchange);
  return exchangeInPlace(*exchange);
}

/// Within a process, a collective is work for the same cores as the kernels, so
/// nothing is gained if they overlap.
static bool waitsForNetwork(const Collective &collective, const Run &run) {
  auto found = collective.positions.find(run.member);
  return found != collective.positions.end() &&
         collective.positions.rbegin()->first < run.team->getSize() &&
         !run.team->areLocal(collective.groups[found->second.group].members);
}

static void awaitExchange(Run &run, const std::shared_future<void> &exchange) {
  if (!exchange.valid())
    return;
  run.team->noteComputing(run.member, false);
  exchange.wait();
  run.team->noteComputing(run.member,
                          run.lastExchange.wait_for(std::chrono::seconds(0)) !=
                              std::future_status::ready);
}

/// Each collective waits for the one before it, so only one thread at a time
/// acts for a member of the team.
static absl::Status startOnHost(const Collective &collective,
                                const CallFrame &frame) {
  Run &run = frame.run;
  if (!collective.slot || !waitsForNetwork(collective, run)) {
    awaitExchange(run, run.lastExchange);
    return run.shouldStop() ? absl::OkStatus()
                            : exchangeOnHost(collective, frame);
  }
  TREADLE_RETURN_IF_ERROR(run.finishCollective(*collective.slot));
  const CallSite &site = frame.site;
  std::vector<void *> buffers(frame.getBuffers(), frame.getBuffers() +
                                                      site.operands.size() +
                                                      site.results.size());
  auto exchange = [=, &collective, &site, &run,
                   earlier = run.lastExchange]() mutable {
    if (earlier.valid())
      std::exchange(earlier, {}).wait();
    if (run.event.isCancelled())
      return;
    absl::Status status = guardHandler([&] {
      return exchangeOnHost(collective, {site, run, buffers.data()});
    });
    if (!status.ok())
      run.team->fail(locate(site, status)).IgnoreError();
  };
  run.team->noteComputing(run.member, true);
  run.lastExchange = std::async(std::launch::async, std::move(exchange));
  run.finishers[*collective.slot] = [&run, own = run.lastExchange] {
    awaitExchange(run, own);
    return run.event.getCancellation();
  };
  return absl::OkStatus();
}

absl::StatusOr<CallHandler> treadle::bindCollective(const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(Collective collective, Collective::read(site));
  return [collective = std::move(collective)](const CallFrame &frame) {
    return startOnHost(collective, frame);
  };
}

absl::StatusOr<CallHandler>
treadle::bindFinishCollective(const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(size_t slot, readSlot(site));
  return [slot](const CallFrame &frame) {
    return frame.run.finishCollective(slot);
  };
}
