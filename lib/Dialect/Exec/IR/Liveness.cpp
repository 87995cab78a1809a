//===- Liveness.cpp - When each temporary of a program is in use ----------===//

#include "Dialect/Exec/IR/Liveness.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;

namespace treadle::exec {

Liveness::Liveness(ProgramOp program) {
  // The step of each op, and that of the last op within it.
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
  program.getRegion().walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Operation *outer = op; outer != program; outer = outer->getParentOp())
      spans[outer].second = std::ssize(steps);
    spans[op].first = std::ssize(steps);
    steps.push_back(op);
  });

  for (Operation *op : steps) {
    auto buffer = dyn_cast<TemporaryOp>(op);
    if (!buffer || op->use_empty() || getBufferBytes(buffer) == 0)
      continue;
    LiveRange range{buffer, getBufferBytes(buffer), INT64_MAX, 0, nullptr};
    for (Operation *user : op->getUsers()) {
      // Dominance is verified later, so the user may be anywhere.
      Operation *outer = op->getBlock()->findAncestorOpInBlock(*user);
      auto [first, last] = spans.lookup(outer ? outer : user);
      range.first = std::min(range.first, first);
      range.last = std::max(range.last, last);
      if (!range.firstUser ||
          spans.lookup(user).first < spans.lookup(range.firstUser).first)
        range.firstUser = user;
    }
    ranges.push_back(range);
  }
  auto getKey = [&](const LiveRange &range) {
    return std::pair(range.first, spans.lookup(range.buffer).first);
  };
  llvm::sort(ranges, [&](const LiveRange &lhs, const LiveRange &rhs) {
    return getKey(lhs) < getKey(rhs);
  });
}

Peak findPeak(ArrayRef<LiveRange> ranges) {
  std::map<int64_t, int64_t> changes;
  for (const LiveRange &range : ranges) {
    changes[range.first] += range.bytes;
    changes[range.last + 1] -= range.bytes;
  }
  Peak peak;
  for (int64_t bytes = 0; auto [step, change] : changes)
    if ((bytes += change) > peak.bytes)
      std::tie(peak.step, peak.bytes) = std::pair(step, bytes);
  for (const LiveRange &range : ranges)
    if (range.first <= peak.step && peak.step <= range.last)
      peak.alive.push_back(range.buffer);
  llvm::sort(peak.alive, [](TemporaryOp lhs, TemporaryOp rhs) {
    return std::pair(-getBufferBytes(lhs), lhs.getOffset()) <
           std::pair(-getBufferBytes(rhs), rhs.getOffset());
  });
  return peak;
}

bool isWrite(OpOperand &use) {
  return TypeSwitch<Operation *, bool>(use.getOwner())
      .Case<CallOp, DispatchOp>([&](auto op) {
        return use.getOperandNumber() >= op.getReads().size();
      })
      .Default(false);
}

} // namespace treadle::exec
