//===- Collective.h - A call that several devices make together -----------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_COLLECTIVE_H
#define TREADLE_RUNTIME_COLLECTIVES_COLLECTIVE_H

#include "Runtime/Collectives/Combine.h"
#include "treadle/Runtime/ExternalCall.h"

#include <map>

namespace treadle {

class Team;

/// The collective operation of one call site. Its devices are members of a
/// Team.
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
    /// For a permute, a send or a receive, the rank that each rank reads from,
    /// or -1.
    std::vector<int> sources = {};
  };
  struct Position {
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
  /// The group and the rank of each device that takes part.
  std::map<int, Position> positions = {};
  /// A reduction has one function for each operand.
  std::vector<CombineFunction> combiners = {};
  /// A hash that is equal at matching call sites, in any executable and
  /// process. It detects devices that have reached different collectives.
  uint64_t signature = 0;
  /// Set if a later call finishes it.
  std::optional<size_t> slot = {};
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
  /// Cuts an array into equal contiguous parts, one for each rank, and returns
  /// one of them.
  Bytes getRun(Bytes array, int index) const;
  /// Like `getRun`, for an array of any size. The cuts are at cache lines, so
  /// the last parts may be shorter.
  Bytes getSlice(Bytes array, int index) const;
  /// Returns the error for when rank `other` has reached a different
  /// collective.
  absl::Status reportMismatch(int other) const;

  const Collective &collective;
  const Collective::Group &group;
  int rank;
  Team &team;
  const CallFrame &frame;
};

/// The ways to carry out an exchange on host memory. They give the same bits.
///
/// The members are in one process, and access each other's arrays directly.
absl::Status exchangeInPlace(const Exchange &exchange);
/// The members may be in any processes, and send each other copies.
absl::Status exchangeMessages(const Exchange &exchange);

/// Returns the part that the run's device has in a collective. Returns nothing
/// if it is in no group, which only a permute allows.
absl::StatusOr<std::optional<Exchange>>
findExchange(const Collective &collective, const CallFrame &frame);

/// Carries out a collective on host memory, and returns when it is complete.
absl::Status exchangeOnHost(const Collective &collective,
                            const CallFrame &frame);

/// The binder of every collective on a CPU.
absl::StatusOr<CallHandler> bindCollective(const CallSite &site);
/// The binder of TREADLE_FINISH_COLLECTIVE, on every platform.
absl::StatusOr<CallHandler> bindFinishCollective(const CallSite &site);

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_COLLECTIVE_H
