//===- Collective.h - A call that several devices make together -----------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_COLLECTIVE_H
#define TREADLE_RUNTIME_COLLECTIVES_COLLECTIVE_H

#include "Runtime/Collectives/Combine.h"
#include "treadle/Runtime/ExternalCall.h"

#include <map>

namespace treadle {

class Team;

/// What a call site asks for. Its devices are members of a Team.
struct Collective {
  /// A broadcast is a permute with one source.
  enum class Kind {
    AllReduce,
    ReduceScatter,
    AllGather,
    AllToAll,
    Permute,
    Send,
    Receive
  };
  /// Devices that wait for each other. A rank is a position in `members`.
  struct Group {
    std::vector<int> members;
    /// For a permute and its halves, the rank that each rank reads, or -1.
    std::vector<int> sources = {};
  };
  struct Seat {
    int group;
    int rank;
  };

  /// The kind of each target.
  static const std::map<std::string, Kind> &getTargets();
  static absl::StatusOr<Collective> read(const CallSite &site);

  bool reduces() const {
    return kind == Kind::AllReduce || kind == Kind::ReduceScatter;
  }
  bool hasSources() const {
    return kind == Kind::Permute || kind == Kind::Send || kind == Kind::Receive;
  }

  Kind kind;
  ReductionKind reduction = ReductionKind::None;
  std::vector<Group> groups = {};
  /// By device.
  std::map<int, Seat> seats = {};
  /// For each operand of a reduction.
  std::vector<CombineFunction> combiners = {};
  /// Equal at the sites that belong together, in any executable and process.
  uint64_t signature = 0;
};

/// One device's part in one collective.
struct Exchange {
  using Bytes = absl::Span<std::byte>;

  int getSize() const { return group.members.size(); }
  int getMember() const { return group.members[rank]; }
  size_t getArrayCount() const {
    return std::max(frame.site.operands.size(), frame.site.results.size());
  }
  bool getsZeros() const {
    return collective.hasSources() && group.sources[rank] < 0;
  }
  Bytes getOperand(size_t index) const;
  Bytes getResult(size_t index) const;
  /// One of the equal runs of an array, of which there is one for each rank.
  Bytes getRun(Bytes array, int index) const;
  /// Likewise for an array of any size, which is cut between cache lines.
  Bytes getSlice(Bytes array, int index) const;
  /// For when `other` has reached another call than this.
  absl::Status reportMismatch(int other) const;

  const Collective &collective;
  const Collective::Group &group;
  int rank;
  Team &team;
  const CallFrame &frame;
};

/// The ways to carry out an exchange on host memory. They give the same bits.
///
/// Members of one process work on each other's arrays where they are.
absl::Status exchangeInPlace(const Exchange &exchange);
/// Any members send each other copies.
absl::Status exchangeMessages(const Exchange &exchange);

/// Nothing if the run's device is in no group, which a permute allows.
absl::StatusOr<std::optional<Exchange>> takeSeat(const Collective &collective,
                                                 const CallFrame &frame);

/// The binder of every collective on host memory.
absl::StatusOr<CallHandler> bindCollective(const CallSite &site);

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_COLLECTIVE_H
