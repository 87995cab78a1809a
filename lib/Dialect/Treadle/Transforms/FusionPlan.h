//===- FusionPlan.h - Decide which ops share a kernel ---------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONPLAN_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONPLAN_H

#include "treadle/Dialect/Treadle/IR/Indexing.h"

#include "llvm/ADT/SmallPtrSet.h"

#include <deque>

namespace treadle {

/// These bound the size of a kernel, and so the time to compile it.
inline constexpr size_t kMaxGroupOps = 256;
inline constexpr size_t kMaxGroupOutputs = 6;

/// The ops of one kernel. A cheap op can be in several groups.
struct FusionGroup {
  /// The group's last op, at whose position the kernel runs.
  mlir::Operation *root;
  LoopKind kind = LoopKind::Loop;
  llvm::SmallPtrSet<mlir::Operation *, 8> ops;
  /// What the kernel writes to memory.
  llvm::SmallVector<mlir::Value> outputs;
};

struct FusionPlan {
  std::deque<FusionGroup> groups;
  /// The ops that the groups replace, users first.
  llvm::SmallVector<mlir::Operation *> replaced;
};

/// Takes time linear in the size of `body`, and leaves it unchanged.
FusionPlan planFusions(mlir::Region &body);

/// Sibling fusion. Merges fusions without an anchor op that have the same
/// result type and the same large inputs, such as the two parts of a complex
/// result, so that those inputs are read once. Returns the number of merges.
size_t mergeSiblingFusions(mlir::Region &region);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONPLAN_H
