//===- DispatchGroups.cpp - Kernels that may run side by side -------------===//

#include "Codegen/CPU/DispatchGroups.h"

#include "Codegen/CPU/Grain.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

static bool mayOverlap(Value lhs, Value rhs) {
  auto first = lhs.getDefiningOp<exec::TemporaryOp>();
  auto second = rhs.getDefiningOp<exec::TemporaryOp>();
  if (!first || !second)
    return lhs == rhs;
  auto endsBefore = [](exec::TemporaryOp low, exec::TemporaryOp high) {
    return exec::getBufferBytes(low) + static_cast<int64_t>(low.getOffset()) <=
           static_cast<int64_t>(high.getOffset());
  };
  return !endsBefore(first, second) && !endsBefore(second, first);
}

static bool touchesResults(exec::DispatchOp op, exec::DispatchOp writer) {
  return llvm::any_of(writer.getWrites(), [&](Value written) {
    return llvm::any_of(op->getOperands(), [&](Value buffer) {
      return mayOverlap(buffer, written);
    });
  });
}

SmallVector<DispatchGroup> cpu::findDispatchGroups(
    exec::ProgramOp program,
    function_ref<exec::CpuLaunchAttr(exec::DispatchOp)> getLaunch) {
  SmallVector<DispatchGroup> groups;
  program.walk([&](Block *block) {
    DispatchGroup group;
    double cost = 0;
    auto close = [&] {
      if (group.size() > 1 && cost >= kMinParallelCost)
        groups.push_back(group);
      group.clear();
      cost = 0;
    };
    for (Operation &op : *block) {
      if (isa<exec::TemporaryOp, exec::ConstantOp>(op))
        continue;
      auto dispatch = dyn_cast<exec::DispatchOp>(op);
      if (!dispatch || std::ssize(group) == kManyThreads ||
          llvm::any_of(group, [&](exec::DispatchOp member) {
            return touchesResults(dispatch, member) ||
                   touchesResults(member, dispatch);
          }))
        close();
      if (!dispatch)
        continue;
      exec::CpuLaunchAttr launch = getLaunch(dispatch);
      if (isCalledDirectly(launch))
        continue;
      if (getMaxThreads(launch) >= kManyThreads ||
          launch.getScratchBytes() > kMaxGroupedScratchBytes ||
          op.getNumOperands() == 0) {
        close();
        continue;
      }
      group.push_back(dispatch);
      cost += static_cast<double>(launch.getCost());
    }
    close();
  });
  return groups;
}
