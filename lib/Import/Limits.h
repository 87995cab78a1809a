//===- Limits.h - How large and how deep an input may be ------------------===//
//
// docs/limits.md lists these limits for users.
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
constexpr uint64_t kMaxProgramBytes = INT32_MAX;
/// A pipe has no size to check, and is held in memory while it is read.
constexpr uint64_t kMaxPipedBytes = uint64_t{1} << 28;
/// This limits the nesting of brackets in text and of regions in bytecode.
/// MLIR's readers recurse on both.
constexpr int kMaxBracketDepth = 200;
/// This limits the nesting of attributes, which aliases and bytecode can make
/// deeper than the text. A location has a level for each caller.
constexpr int kMaxAttributeDepth = 2000;
/// NumPy has the same limit.
constexpr int kMaxRank = 64;

/// MLIR recurses on each operator of an affine map or set.
constexpr size_t kMaxAffineTextBytes = 10000;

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
