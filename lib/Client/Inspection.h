//===- Inspection.h - What can be told about an executable ----------------===//

#ifndef TREADLE_CLIENT_INSPECTION_H
#define TREADLE_CLIENT_INSPECTION_H

#include "Compiler/ProgramCost.h"
#include "treadle/Client/Client.h"

namespace treadle {

/// Equal for executables of one source and one target.
std::string getFingerprint(const LocalExecutable &executable);
/// Equal where programs compile to the same code by default.
std::string describeTarget(const Platform &platform);

/// These two run the first stages of the compiler again.
///
/// The IR from which the kernels were made.
absl::StatusOr<std::string> printOptimized(const LocalExecutable &executable);
absl::StatusOr<ProgramCost> estimateCost(const LocalExecutable &executable);

} // namespace treadle

#endif // TREADLE_CLIENT_INSPECTION_H
