//===- Work.h - The arithmetic and the memory traffic of a kernel ---------===//

#ifndef TREADLE_CONVERSION_EXEC_WORK_H
#define TREADLE_CONVERSION_EXEC_WORK_H

#include "Dialect/Exec/IR/Ops.h"

namespace treadle {

/// The work of one run of a fusion or an external call.
struct Work {
  /// A rough measure of its time, in bytes moved.
  double estimateCost() const;

  double flops = 0;
  double transcendentals = 0;
  /// The part of `flops` that is on 64-bit elements.
  double wideFlops = 0;
  /// What it reads of its operands, each once, and what it writes.
  double bytes = 0;
};

Work countWork(FusionOp fusion);
Work countWork(exec::CallOp call);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_WORK_H
