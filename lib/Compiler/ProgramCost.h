//===- ProgramCost.h - Counts the work of a program -----------------------===//

#ifndef TREADLE_COMPILER_PROGRAMCOST_H
#define TREADLE_COMPILER_PROGRAMCOST_H

namespace mlir {
class Operation;
} // namespace mlir

namespace treadle {

/// Each region counts once, however often it runs.
struct ProgramCost {
  double flops = 0;
  double transcendentals = 0;
  /// What kernels and external calls read and write.
  double bytesAccessed = 0;
};

/// Expects buffers to have been planned.
ProgramCost estimateCost(mlir::Operation *module);

} // namespace treadle

#endif // TREADLE_COMPILER_PROGRAMCOST_H
