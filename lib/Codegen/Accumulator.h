//===- Accumulator.h - Partial results of a reduction or a scan -----------===//

#ifndef TREADLE_CODEGEN_ACCUMULATOR_H
#define TREADLE_CODEGEN_ACCUMULATOR_H

#include "Codegen/FusionEmitter.h"
#include "Codegen/SumTree.h"

namespace treadle::codegen {

/// Builds the arithmetic on partial results, which have an element for each
/// input of the body. If the body has no known identity, a partial result that
/// may still be empty ends with one more element: an i1 that says whether it
/// holds anything.
class Accumulator {
public:
  using Elements = ElementBuilder::Elements;

  /// If `isReversed`, the body takes the later elements first.
  Accumulator(FusionEmitter &builder, mlir::Region &body,
              bool isReversed = false);

  /// For a SumTree over the body's elements.
  int64_t getMaxChain() const;

  Elements makeEmpty(int64_t lanes);
  /// The result ends with the i1 if `earlier` does.
  Elements merge(mlir::ValueRange earlier, mlir::ValueRange later);
  /// The same, but lanes that the builder has masked off keep `earlier`.
  Elements mergeActive(mlir::ValueRange earlier, mlir::ValueRange later);
  /// Of a partial result that is not empty.
  Elements getValues(mlir::ValueRange partial) const {
    return partial.take_front(numValues);
  }

  /// Merges all of a tree's steps. `step` merges one into a partial result.
  Elements reduce(const SumTree &tree, int64_t lanes, SumTree::Step step);

  /// Takes a step, what comes before its leaf, and the leaf's partial result so
  /// far, and gives the next. The second is an empty list if there is one leaf,
  /// whose partial result then starts from the inits.
  using ScanStep = llvm::function_ref<Elements(const Index &, mlir::ValueRange,
                                               mlir::ValueRange)>;
  /// Visits the steps of a tree of one dimension.
  void scan(const SumTree &tree, mlir::ValueRange inits, int64_t lanes,
            ScanStep step);

private:
  Elements scanNode(const SumTree &node, mlir::ValueRange before, int64_t lanes,
                    ScanStep step);

  FusionEmitter &builder;
  mlir::Region &body;
  bool isReversed;
  size_t numValues;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_ACCUMULATOR_H
