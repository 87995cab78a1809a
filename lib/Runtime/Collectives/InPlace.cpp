//===- InPlace.cpp - Collectives on the shared memory of a process --------===//
//
// Nothing is staged. The members meet, and each does a share of the work on the
// others' arrays where they are: of an all-reduce it combines one slice of
// every operand, and writes it to every result. So each byte is read once and
// written once. Then they meet again, after which the arrays are their own.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Collective.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"

#include <cstring>

using namespace treadle;
using Kind = Collective::Kind;
using Bytes = Exchange::Bytes;

/// Up to this much in all the members' arrays, a second wait costs more than
/// sharing the work saves.
static constexpr size_t smallBytes = size_t{32} * 1024;
/// What is worth handing to another thread of the device.
static constexpr size_t pieceBytes = size_t{64} * 1024;

namespace {

/// The work of one rank, which the thread of `worker` does.
class Share {
public:
  Share(absl::Span<const Exchange *const> all, int rank, const Exchange &worker)
      : all(all), own(*all[rank]), frame(worker.frame) {}

  void perform() const {
    for (size_t array = 0; array < own.getArrayCount(); ++array)
      perform(array);
  }

private:
  void perform(size_t array) const;
  void reduce(size_t array) const;
  void copy(Bytes source, Bytes target) const;
  void forEachPiece(size_t bytes,
                    absl::FunctionRef<void(size_t, size_t)> body) const;

  absl::Span<const Exchange *const> all;
  const Exchange &own;
  const CallFrame &frame;
};

} // namespace

void Share::forEachPiece(size_t bytes,
                         absl::FunctionRef<void(size_t, size_t)> body) const {
  if (bytes > pieceBytes)
    frame.parallelFor((bytes - 1) / pieceBytes + 1, /*grain=*/1,
                      [&](size_t begin, size_t end) {
                        body(begin * pieceBytes,
                             std::min(end * pieceBytes, bytes));
                      });
  else if (bytes != 0)
    body(0, bytes);
}

void Share::copy(Bytes source, Bytes target) const {
  forEachPiece(target.size(), [&](size_t begin, size_t end) {
    std::memmove(&target[begin], &source[begin], end - begin);
  });
}

void Share::reduce(size_t array) const {
  bool scatters = own.collective.kind == Kind::ReduceScatter;
  auto cut = [&](Bytes whole) {
    return scatters ? own.getRun(whole, own.rank)
                    : own.getSlice(whole, own.rank);
  };
  forEachPiece(cut(own.getOperand(array)).size(),
               [&](size_t begin, size_t end) {
                 absl::InlinedVector<const std::byte *, 16> sources;
                 absl::InlinedVector<std::byte *, 16> targets;
                 for (const Exchange *member : all) {
                   sources.push_back(&cut(member->getOperand(array))[begin]);
                   if (!scatters)
                     targets.push_back(&cut(member->getResult(array))[begin]);
                 }
                 if (scatters)
                   targets.push_back(&own.getResult(array)[begin]);
                 own.collective.combiners[array](sources, targets, end - begin);
               });
}

void Share::perform(size_t array) const {
  Bytes result = own.getResult(array);
  if (own.collective.hasSources()) {
    if (int source = own.group.sources[own.rank]; source >= 0)
      copy(all[source]->getOperand(array), result);
  } else if (own.collective.reduces() && all.size() > 1) {
    reduce(array);
  } else {
    for (const Exchange *member : all) {
      Bytes operand = member->getOperand(array);
      copy(own.collective.kind == Kind::AllToAll ? own.getRun(operand, own.rank)
                                                 : operand,
           own.getRun(result, member->rank));
    }
  }
}

absl::Status treadle::exchangeInPlace(const Exchange &exchange) {
  size_t bytes = 0;
  for (size_t array = 0; array < exchange.getArrayCount(); ++array)
    bytes += std::max(exchange.getOperand(array).size(),
                      exchange.getResult(array).size());
  bool isSmall = bytes * exchange.getSize() <= smallBytes;

  Team &team = exchange.team;
  int member = exchange.getMember();
  Meeting &meeting = team.findMeeting(member, exchange.group.members);
  TREADLE_RETURN_IF_ERROR(team.attend(meeting, exchange, [&] {
    for (int rank = 0; isSmall && rank < exchange.getSize(); ++rank)
      Share(meeting.exchanges, rank, exchange).perform();
    return absl::OkStatus();
  }));
  if (isSmall)
    return absl::OkStatus();

  Share(meeting.exchanges, exchange.rank, exchange).perform();
  // Its loops may have been skipped.
  if (exchange.frame.isCancelled())
    team.fail(exchange.frame.run.event.getCancellation()).IgnoreError();
  return team.adjourn(meeting, member);
}
