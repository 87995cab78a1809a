//===- InPlace.cpp - Collectives on the shared memory of a process --------===//
//
// Nothing is copied to an intermediate buffer. The members arrive at a
// rendezvous, and then each does its part of the work directly on the others'
// arrays. In an all-reduce, for example, each member combines one slice of
// every operand and writes it to every result, so each byte is read once and
// written once. A second rendezvous ends the collective, after which no member
// touches another's arrays.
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

/// If all the members' arrays together are no larger, the last member to arrive
/// does all the work. A second rendezvous would cost more than working in
/// parallel saves.
static constexpr size_t kMaxSerialBytes = size_t{32} * 1024;
/// The smallest piece that is worth giving to another thread of the device.
static constexpr size_t kPieceBytes = size_t{64} * 1024;

namespace {

/// The part of a collective that belongs to one rank. It runs on the threads of
/// `worker`, which may be another member.
class RankWork {
public:
  RankWork(absl::Span<const Exchange *const> all, int rank,
           const Exchange &worker)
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

void RankWork::forEachPiece(
    size_t bytes, absl::FunctionRef<void(size_t, size_t)> body) const {
  if (bytes > kPieceBytes)
    frame.parallelFor((bytes - 1) / kPieceBytes + 1, /*grain=*/1,
                      [&](size_t begin, size_t end) {
                        body(begin * kPieceBytes,
                             std::min(end * kPieceBytes, bytes));
                      });
  else if (bytes != 0)
    body(0, bytes);
}

void RankWork::copy(Bytes source, Bytes target) const {
  forEachPiece(target.size(), [&](size_t begin, size_t end) {
    std::memmove(&target[begin], &source[begin], end - begin);
  });
}

void RankWork::reduce(size_t array) const {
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

void RankWork::perform(size_t array) const {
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
  bool isSmall = bytes * exchange.getSize() <= kMaxSerialBytes;

  Team &team = exchange.team;
  int member = exchange.getMember();
  Rendezvous &rendezvous = team.findRendezvous(member, exchange.group.members);
  TREADLE_RETURN_IF_ERROR(team.arrive(rendezvous, exchange, [&] {
    for (int rank = 0; isSmall && rank < exchange.getSize(); ++rank)
      RankWork(rendezvous.exchanges, rank, exchange).perform();
    return absl::OkStatus();
  }));
  if (isSmall)
    return absl::OkStatus();

  RankWork(rendezvous.exchanges, exchange.rank, exchange).perform();
  // A cancelled run skips its parallel loops, so the other members' results
  // would be incomplete.
  if (exchange.frame.isCancelled())
    team.fail(exchange.frame.run.event.getCancellation()).IgnoreError();
  return team.depart(rendezvous, member);
}
