//===- KernelSummary.h - What reports say about a kernel ------------------===//

#ifndef TREADLE_CODEGEN_KERNELSUMMARY_H
#define TREADLE_CODEGEN_KERNELSUMMARY_H

#include "Dialect/Exec/IR/Ops.h"

namespace treadle::codegen {

/// The work of one run of a fusion or an external call.
struct Work {
  double flops = 0;
  double transcendentals = 0;
  /// The part of `flops` that is on 64-bit elements.
  double wideFlops = 0;
  /// What it reads of its operands, each once, and what it writes.
  double bytes = 0;
};

Work countWork(FusionOp fusion);
Work countWork(exec::CallOp call);

/// As in "contract f32[8,64] f32[64,32] + add, tanh -> f32[8,32]".
std::string describeKernel(FusionOp fusion);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_KERNELSUMMARY_H
