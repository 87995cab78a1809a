//===- Inspection.h - Reports on a compiled executable --------------------===//

#ifndef TREADLE_CLIENT_INSPECTION_H
#define TREADLE_CLIENT_INSPECTION_H

#include "treadle/Client/Client.h"

namespace treadle {

/// Returns a string that is equal for executables of one source and one target.
std::string getFingerprint(const LocalExecutable &executable);
/// Returns a string that is equal for platforms that by default compile a
/// program to the same code.
std::string describeTarget(const Platform &platform);

/// Each region counts once, however often it runs.
struct ProgramCost {
  double flops = 0;
  double transcendentals = 0;
  /// What kernels and external calls read and write.
  double bytesAccessed = 0;
};

/// Returns the IR from which the kernels were made. This and `estimateCost` run
/// the first stages of the compiler again.
absl::StatusOr<std::string> printOptimized(const LocalExecutable &executable);
absl::StatusOr<ProgramCost> estimateCost(const LocalExecutable &executable);

} // namespace treadle

#endif // TREADLE_CLIENT_INSPECTION_H
