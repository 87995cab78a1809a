//===- DispatchGroups.h - Kernels that may run side by side ---------------===//

#ifndef TREADLE_CODEGEN_CPU_DISPATCHGROUPS_H
#define TREADLE_CODEGEN_CPU_DISPATCHGROUPS_H

#include "Dialect/Exec/IR/Ops.h"

namespace treadle::codegen::cpu {

using DispatchGroup = llvm::SmallVector<exec::DispatchOp>;

/// Finds runs of dispatches that are too narrow to fill a large machine, and of
/// which none touches memory that another writes. Each may be delayed until the
/// last of its group.
llvm::SmallVector<DispatchGroup> findDispatchGroups(
    exec::ProgramOp program,
    llvm::function_ref<exec::CpuLaunchAttr(exec::DispatchOp)> getLaunch);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_DISPATCHGROUPS_H
