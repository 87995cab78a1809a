//===- Accumulator.h - Partial results of a reduction or a scan -----------===//

#ifndef TREADLE_CODEGEN_ACCUMULATOR_H
#define TREADLE_CODEGEN_ACCUMULATOR_H

#include "Codegen/FusionEmitter.h"
#include "Codegen/SumTree.h"

namespace treadle::codegen {

/// Builds the arithmetic on the partial results of a reduction or a scan. A
/// partial result has one element for each input of the op. If the body has no
/// known identity, a partial result that may still be empty has one more
/// element at its end: an i1 flag that is true once it holds a value.
class Accumulator {
public:
  /// If `isReversed`, the body takes the later elements first.
  Accumulator(FusionEmitter &builder, mlir::Region &body,
              bool isReversed = false);

  /// The most steps that a leaf of a SumTree may have for this body.
  int64_t getMaxChain() const;

  Elements makeEmpty(int64_t lanes);
  /// Combines two partial results. The result has the flag if `earlier` has it.
  Elements merge(mlir::ValueRange earlier, mlir::ValueRange later);
  /// Like `merge`, but lanes that are masked off keep `earlier`.
  Elements mergeActive(mlir::ValueRange earlier, mlir::ValueRange later);
  /// Drops the flag of a partial result that is known not to be empty.
  Elements getValues(mlir::ValueRange partial) const {
    return partial.take_front(numValues);
  }

  /// Merges all of a tree's steps. `step` merges one into a partial result.
  Elements reduce(const SumTree &tree, int64_t lanes, SumTree::Step step);

  /// Takes the number of a step, the total of all that comes before its leaf,
  /// and the leaf's partial result so far. Returns the next partial result. If
  /// the tree is a single leaf, the total is an empty list and the partial
  /// result starts from the inits.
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
