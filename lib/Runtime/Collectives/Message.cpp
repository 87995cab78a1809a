//===- Message.cpp - Collectives as messages ------------------------------===//
//
// Each member sends directly to every other one, and combines what it receives
// in the order of the group. That moves as few bytes as a ring algorithm does.
// It also gives the same bits as within one process, which MPI's own reductions
// do not promise.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Message.h"

#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/CachingAllocator.h"
#include "Runtime/Collectives/Collective.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/StatusMacros.h"

using namespace treadle;
using Kind = Collective::Kind;
using Bytes = Exchange::Bytes;
/// Picks a part of each array.
using Select = absl::FunctionRef<Bytes(size_t array)>;

/// Below this, an all-reduce takes one round of messages, and not two.
static constexpr size_t kMaxOneRoundBytes = size_t{16} * 1024;
static constexpr size_t kMaxCachedMessageBytes = size_t{1} << 30;

static size_t padToWords(size_t bytes) {
  return roundUp(bytes, sizeof(uint64_t));
}

absl::StatusOr<Message> Message::create(const Header &header) {
  static const auto &allocator =
      *new std::shared_ptr<Allocator>(std::make_shared<CachingAllocator>(
          std::make_shared<HostAllocator>(),
          CachingAllocator::Limits{SIZE_MAX, kMaxCachedMessageBytes}));
  Message message;
  message.block = std::make_unique<Buffer>(
      allocator, sizeof(Header) + padToWords(header.payloadBytes));
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, message.block->materialize());
  message.header = new (data) Header(header);
  return message;
}

static Message::Kind getMessageKind(const Exchange &self) {
  Kind kind = self.collective.kind;
  return kind == Kind::Send || kind == Kind::Receive
             ? Message::Kind::Transfer
             : Message::Kind::Collective;
}

static absl::Status sendParts(const Exchange &self, int to, Select select) {
  Message::Header header{getMessageKind(self), self.getMember(),
                         self.group.members[to], self.collective.signature};
  for (size_t array = 0; array < self.getArrayCount(); ++array)
    header.payloadBytes += padToWords(select(array).size());
  TREADLE_ASSIGN_OR_RETURN(Message message, Message::create(header));
  std::byte *next = message.getPayload();
  for (size_t array = 0; array < self.getArrayCount(); ++array) {
    std::ranges::copy(select(array), next);
    next += padToWords(select(array).size());
  }
  return self.team.send(std::move(message));
}

static absl::StatusOr<Message> receiveMessage(const Exchange &self, int from) {
  TREADLE_ASSIGN_OR_RETURN(Message message,
                           self.team.receive(self.getMember(),
                                             self.group.members[from],
                                             getMessageKind(self)));
  if (message.getHeader().signature != self.collective.signature)
    return self.reportMismatch(from);
  return message;
}

static absl::Status receiveParts(const Exchange &self, int from,
                                 Select select) {
  TREADLE_ASSIGN_OR_RETURN(Message message, receiveMessage(self, from));
  const std::byte *next = message.getPayload();
  for (size_t array = 0; array < self.getArrayCount(); ++array) {
    std::copy_n(next, select(array).size(), select(array).data());
    next += padToWords(select(array).size());
  }
  return absl::OkStatus();
}

/// Starts with the next rank, so that the members do not all address the same
/// peer first.
static absl::Status forEachPeer(const Exchange &self,
                                absl::FunctionRef<absl::Status(int)> body) {
  for (int offset = 1; offset < self.getSize(); ++offset)
    TREADLE_RETURN_IF_ERROR(body((self.rank + offset) % self.getSize()));
  return absl::OkStatus();
}

/// Sends each peer `outgoing` for it, and fills `incoming` from each.
static absl::Status shuffle(const Exchange &self,
                            absl::FunctionRef<Bytes(size_t, int)> outgoing,
                            absl::FunctionRef<Bytes(size_t, int)> incoming) {
  TREADLE_RETURN_IF_ERROR(forEachPeer(self, [&](int peer) {
    return sendParts(self, peer, [&](size_t i) { return outgoing(i, peer); });
  }));
  for (size_t i = 0; i < self.getArrayCount(); ++i)
    if (outgoing(i, self.rank).data() != incoming(i, self.rank).data())
      std::ranges::copy(outgoing(i, self.rank), incoming(i, self.rank).data());
  return forEachPeer(self, [&](int peer) {
    return receiveParts(self, peer,
                        [&](size_t i) { return incoming(i, peer); });
  });
}

/// Sends each peer `outgoing` for it, and combines what comes into `target`.
static absl::Status
shuffleAndCombine(const Exchange &self,
                  absl::FunctionRef<Bytes(size_t, int)> outgoing,
                  Select target) {
  TREADLE_RETURN_IF_ERROR(forEachPeer(self, [&](int peer) {
    return sendParts(self, peer, [&](size_t i) { return outgoing(i, peer); });
  }));
  std::vector<Message> messages;
  std::vector<const std::byte *> sources(self.getSize());
  TREADLE_RETURN_IF_ERROR(forEachPeer(self, [&](int peer) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Message message, receiveMessage(self, peer));
    sources[peer] = messages.emplace_back(std::move(message)).getPayload();
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < self.getArrayCount(); ++i) {
    sources[self.rank] = outgoing(i, self.rank).data();
    self.collective.combiners[i](sources, {target(i).data()}, target(i).size());
    for (int rank = 0; rank < self.getSize(); ++rank)
      if (rank != self.rank)
        sources[rank] += padToWords(target(i).size());
  }
  return absl::OkStatus();
}

static absl::Status allReduceByMessages(const Exchange &self) {
  size_t bytes = 0;
  for (size_t i = 0; i < self.getArrayCount(); ++i)
    bytes += self.getOperand(i).size();
  if (self.getSize() == 2 || bytes * self.getSize() <= kMaxOneRoundBytes)
    return shuffleAndCombine(
        self, [&](size_t i, int) { return self.getOperand(i); },
        [&](size_t i) { return self.getResult(i); });

  auto sliceResult = [&](size_t i, int rank) {
    return self.getSlice(self.getResult(i), rank);
  };
  TREADLE_RETURN_IF_ERROR(shuffleAndCombine(
      self,
      [&](size_t i, int rank) {
        return self.getSlice(self.getOperand(i), rank);
      },
      [&](size_t i) { return sliceResult(i, self.rank); }));
  return shuffle(
      self, [&](size_t i, int) { return sliceResult(i, self.rank); },
      sliceResult);
}

static absl::Status permuteByMessages(const Exchange &self) {
  const std::vector<int> &sources = self.group.sources;
  if (self.collective.kind != Kind::Receive)
    for (int rank = 0; rank < self.getSize(); ++rank)
      if (sources[rank] == self.rank)
        TREADLE_RETURN_IF_ERROR(sendParts(
            self, rank, [&](size_t i) { return self.getOperand(i); }));
  if (self.collective.kind == Kind::Send || sources[self.rank] < 0)
    return absl::OkStatus();
  return receiveParts(self, sources[self.rank],
                      [&](size_t i) { return self.getResult(i); });
}

static absl::Status passMessages(const Exchange &self) {
  auto getOperandRun = [&](size_t i, int rank) {
    return self.getRun(self.getOperand(i), rank);
  };
  auto getResultRun = [&](size_t i, int rank) {
    return self.getRun(self.getResult(i), rank);
  };
  switch (self.collective.kind) {
  case Kind::AllReduce:
    return allReduceByMessages(self);
  case Kind::ReduceScatter:
    return shuffleAndCombine(self, getOperandRun,
                             [&](size_t i) { return self.getResult(i); });
  case Kind::AllGather:
    return shuffle(
        self, [&](size_t i, int) { return self.getOperand(i); }, getResultRun);
  case Kind::AllToAll:
    return shuffle(self, getOperandRun, getResultRun);
  default:
    return permuteByMessages(self);
  }
}

absl::Status treadle::exchangeMessages(const Exchange &exchange) {
  TREADLE_RETURN_IF_ERROR(passMessages(exchange));
  // MPI makes progress on a long message only during its calls, so keep polling
  // until the sends are done.
  return exchange.collective.kind == Kind::Send
             ? absl::OkStatus()
             : exchange.team.flush(exchange.getMember());
}
