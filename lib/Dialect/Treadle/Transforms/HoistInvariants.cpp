//===- HoistInvariants.cpp - Loop-invariant code motion -------------------===//
//
// This is upstream's moveLoopInvariantCode with a cost model, which the pass
// `--loop-invariant-code-motion` lacks. A hoisted tensor is stored, and read
// from memory on every iteration. For a broadcast, that is slower than
// recomputing it inside the kernel that uses it. Such an op stays in the loop.
// It still counts as invariant, so its users can be hoisted, together with a
// copy of it.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/HoistInvariants.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace treadle {

/// Whether the op makes more bytes than it reads, at next to no cost: a splat,
/// an iota, a view that repeats elements, or a widening conversion.
static bool isCheapExpansion(Operation *op) {
  auto indexed = dyn_cast<IndexingOpInterface>(op);
  if (!indexed)
    return false;
  if (op->getNumOperands() == 0)
    return indexed.getIndexing().kind == LoopKind::Loop &&
           indexed.getIndexing().cost == 0;
  return op->getNumOperands() == 1 && getNumElements(op->getResult(0)) > 1 &&
         getByteSize(op->getResult(0)) > getByteSize(op->getOperand(0)) &&
         (isa<ElementwiseOpInterface>(op) || indexed.getIndexing().cost == 0);
}

namespace {
/// Hoists out of one region of a loop.
class Hoister {
public:
  explicit Hoister(LoopLikeOpInterface loop) : loop(loop) {}

  size_t run(Region *region) {
    size_t numInvariant = moveLoopInvariantCode(
        region,
        [&](Value value, Region *) {
          return loop.isDefinedOutsideOfLoop(value) ||
                 staying.contains(value.getDefiningOp());
        },
        [&](Operation *op, Region *) {
          return !staying.contains(op) && isPure(op);
        },
        [&](Operation *op, Region *) {
          if (shouldStay(op))
            staying.insert(op);
          else
            hoist(op);
        });
    for (Operation *op : llvm::reverse(staying))
      if (op->use_empty())
        op->erase();
    return numInvariant - staying.size();
  }

private:
  /// Whether the op is a cheap expansion, or only maps or reorders the elements
  /// of such expansions.
  bool shouldStay(Operation *op) const {
    if (isCheapExpansion(op))
      return true;
    auto isExpanded = [&](Value operand) {
      Operation *source = operand.getDefiningOp();
      return source && (staying.contains(source) || isCheapExpansion(source));
    };
    auto indexed = dyn_cast<IndexingOpInterface>(op);
    if (!indexed || !llvm::all_of(op->getOperands(), isExpanded))
      return false;
    Indexing indexing = indexed.getIndexing();
    return indexing.kind == LoopKind::Loop &&
           getNumElements(op->getResult(0)) > 1 &&
           llvm::all_of(indexing.accesses, [](Access access) {
             return access <= Access::Permuted;
           });
  }

  void hoist(Operation *op) {
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    copyOut(used.takeVector());
    loop.moveOutOfLoop(op);
    op->walk([&](Operation *user) {
      for (OpOperand &operand : user->getOpOperands())
        operand.set(copies.lookupOrDefault(operand.get()));
    });
  }

  /// Copies to before the loop the staying ops that `values` are computed by.
  void copyOut(SmallVector<Value, 0> values) {
    auto lacksCopy = [&](Value value) {
      return staying.contains(value.getDefiningOp()) && !copies.contains(value);
    };
    OpBuilder builder(loop);
    while (!values.empty()) {
      if (!lacksCopy(values.back())) {
        values.pop_back();
        continue;
      }
      Operation *op = values.back().getDefiningOp();
      if (llvm::any_of(op->getOperands(), lacksCopy))
        llvm::append_range(values, op->getOperands());
      else
        builder.clone(*op, copies);
    }
  }

  LoopLikeOpInterface loop;
  /// Ops that are invariant, but are better left in the loop.
  SetVector<Operation *> staying;
  /// The copies of staying ops that hoisted ops use.
  IRMapping copies;
};
} // namespace

size_t hoistInvariants(LoopLikeOpInterface loop) {
  size_t numHoisted = 0;
  for (Region *region : loop.getLoopRegions())
    numHoisted += Hoister(loop).run(region);
  return numHoisted;
}

} // namespace treadle
