//===- OverlapCollectives.h - Compute while collectives run ---------------===//

#ifndef TREADLE_CONVERSION_EXEC_OVERLAPCOLLECTIVES_H
#define TREADLE_CONVERSION_EXEC_OVERLAPCOLLECTIVES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Starts each collective early and finishes it late, if kernels can then run
/// in between. The function must be scheduled, and nothing may reorder it
/// afterwards. Returns how many collectives that applies to.
size_t overlapCollectives(mlir::func::FuncOp function);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_OVERLAPCOLLECTIVES_H
