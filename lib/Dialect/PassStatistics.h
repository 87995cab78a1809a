//===- PassStatistics.h - Pass statistics with a release MLIR -------------===//

#ifndef TREADLE_DIALECT_PASSSTATISTICS_H
#define TREADLE_DIALECT_PASSSTATISTICS_H

#include "mlir/Pass/PassManager.h"

namespace treadle {

/// Makes `passes` print the statistics of our passes when it is destroyed, if
/// `--mlir-pass-statistics` was given and MLIR cannot print them itself.
void addStatisticsReport(mlir::PassManager &passes);

} // namespace treadle

#endif // TREADLE_DIALECT_PASSSTATISTICS_H
