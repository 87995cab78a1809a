//===- Limits.h - How large and how deep an input may be ------------------===//
//
// docs/limits.md states these.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_IMPORT_LIMITS_H
#define TREADLE_IMPORT_LIMITS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/LogicalResult.h"

#include <optional>
#include <string>

namespace mlir {
class Operation;
} // namespace mlir

namespace treadle {

/// Protocol buffers can be no larger.
constexpr uint64_t kMostProgramBytes = INT32_MAX;
/// A pipe has no size to check, and is held in memory while it is read.
constexpr uint64_t kMostPipedBytes = uint64_t{1} << 28;
/// Of text, and of regions in bytecode. MLIR recurses on both.
constexpr int kDeepestBrackets = 200;
/// Through aliases, or in bytecode. A location has a level for each caller.
constexpr int kDeepestAttribute = 2000;
/// As in NumPy.
constexpr int kHighestRank = 64;

/// MLIR recurses on each operator of an affine map or set.
constexpr size_t kLongestAffineText = 10000;

struct ExcessNesting {
  size_t position;
  std::string reason;
};
/// The first place where text would take MLIR's parser too deep.
std::optional<ExcessNesting> findExcessNesting(llvm::StringRef text);

/// Checks every attribute, type and location, in an op that need not be valid.
llvm::LogicalResult checkLimits(mlir::Operation *root);

} // namespace treadle

#endif // TREADLE_IMPORT_LIMITS_H
