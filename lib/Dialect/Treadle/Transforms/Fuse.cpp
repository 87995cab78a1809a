//===- Fuse.cpp - Move each group of ops into a fusion --------------------===//

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/FusionPlan.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <memory>

namespace treadle {
#define GEN_PASS_DEF_FUSEPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

namespace {

/// Copies the ops of a group into a new fusion, depth first from its outputs.
/// Groups that compute the same thing then get identical bodies, however their
/// ops were ordered, and so can use the same kernel.
class Outliner {
public:
  explicit Outliner(const FusionGroup &group)
      : group(group), body(std::make_unique<Block>()),
        builder(group.root->getContext()) {
    builder.setInsertionPointToEnd(body.get());
  }

  FusionOp outline() && {
    Location loc = group.root->getLoc();
    YieldOp::create(builder, loc,
                    llvm::map_to_vector(group.outputs, [&](Value output) {
                      return copy(output);
                    }));
    builder.setInsertionPoint(group.root);
    OperationState state(loc, FusionOp::getOperationName(), inputs,
                         ValueRange(group.outputs).getTypes());
    state.addRegion()->push_back(body.release());
    return cast<FusionOp>(builder.create(state));
  }

private:
  Value addInput(Value value) {
    inputs.push_back(value);
    return body->addArgument(value.getType(), value.getLoc());
  }

  Value copy(Value value) {
    if (Value known = mapping.lookupOrNull(value))
      return known;
    Operation *op = value.getDefiningOp();
    if (!group.ops.contains(op)) {
      mapping.map(value, addInput(value));
      return mapping.lookup(value);
    }
    // An operand that is updated in place gets an input of its own, even if the
    // fusion also reads that value.
    SmallVector<Value> operands;
    for (OpOperand &operand : op->getOpOperands())
      operands.push_back(isUpdatedInPlace(operand) ? addInput(operand.get())
                                                   : copy(operand.get()));
    visitUsedValuesDefinedAbove(
        op->getRegions(), [&](OpOperand *captured) { copy(captured->get()); });
    builder.clone(*op, mapping)->setOperands(operands);
    return mapping.lookup(value);
  }

  const FusionGroup &group;
  std::unique_ptr<Block> body;
  OpBuilder builder;
  IRMapping mapping;
  SmallVector<Value> inputs;
};

struct FusePass : treadle::impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    FusionPlan plan = planFusions(getOperation().getBody());
    SmallVector<FusionOp> fusions;
    for (const FusionGroup &group : plan.groups)
      fusions.push_back(Outliner(group).outline());
    for (auto [group, fusion] : llvm::zip(plan.groups, fusions))
      for (auto [output, result] :
           llvm::zip(group.outputs, fusion.getResults()))
        output.replaceAllUsesWith(result);
    for (Operation *op : plan.replaced)
      op->erase();
    numFusions += fusions.size();
    numMerged += mergeSiblingFusions(getOperation().getBody());
  }
};

} // namespace
