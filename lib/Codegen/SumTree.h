//===- SumTree.h - The loops of a long sum, as a tree of short ones -------===//
//
// The error of a running total grows with the number of additions to it. So a
// long sum is added in blocks, and the blocks in a tree, as in pairwise
// summation. Each level of the tree is one loop with an accumulator of its own:
//
//   total = 0
//   for 8 children:            // The last may be shorter.
//     part = 0
//     for 32 steps:            // A leaf.
//       part += x[i]
//     total += part
//
// The error then grows with the logarithm of the length. The elements keep
// their order, and the code that reads them is still emitted only once.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_SUMTREE_H
#define TREADLE_CODEGEN_SUMTREE_H

#include "Codegen/LoopBuilder.h"

#include <limits>

namespace treadle::codegen {

/// The most elements that are added to one accumulator, one after another.
inline constexpr int64_t kMaxChain = 32;
/// The limit for sums that are exact in any order, and so need no tree.
inline constexpr int64_t kAnyChain = std::numeric_limits<int64_t>::max();

/// A node of the tree: a run of consecutive steps of a loop nest.
class SumTree {
public:
  using Step =
      llvm::function_ref<Elements(llvm::ArrayRef<Index>, mlir::ValueRange)>;

  /// The steps are the indices of `shape`, in row-major order. Their first
  /// coordinate takes `count` values, which is at least one, from `begin`. A
  /// leaf has at most `maxChain` steps.
  SumTree(LoopBuilder &builder, llvm::ArrayRef<int64_t> shape, int64_t maxChain,
          Index begin, Index count);
  /// The root of the tree over all of `shape`, which has at least one
  /// dimension.
  SumTree(LoopBuilder &builder, llvm::ArrayRef<int64_t> shape, int64_t maxChain)
      : SumTree(builder, shape, maxChain, 0, shape.front()) {}

  bool isLeaf() const;
  /// Loops over the children of an inner node, in order.
  Elements
  forEachChild(mlir::ValueRange initial,
               llvm::function_ref<Elements(const SumTree &, mlir::ValueRange)>
                   body) const;
  /// Loops over the steps of a leaf.
  Elements forEachStep(mlir::ValueRange initial, Step step) const;

private:
  llvm::ArrayRef<int64_t> getInnerShape() const {
    return llvm::ArrayRef(shape).drop_front(outer.size() + 1);
  }
  Index getCoordinate(const Index &offset) const;
  void enterSingleSteps();

  LoopBuilder &builder;
  llvm::SmallVector<int64_t> shape;
  int64_t maxChain;
  /// All steps of this node have the same leading coordinates, `outer`. The
  /// next coordinate takes `count` values from `begin`.
  Indices outer;
  Index begin, count;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_SUMTREE_H
