//===- Fuse.cpp - Move each group of ops into a fusion --------------------===//

#include "Dialect/Treadle/Transforms/FusionPlan.h"
#include "Dialect/Treadle/Transforms/SiblingFusions.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace treadle {
#define GEN_PASS_DEF_FUSEPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

namespace {

/// Copies a group depth first from its outputs. Groups that compute the same
/// thing then have the same body, wherever their ops stood, and share a kernel.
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
    // What an update overwrites is an input of its own, whoever else reads it.
    size_t numUpdated = op == group.root && group.kind == LoopKind::Update
                            ? op->getNumResults()
                            : 0;
    SmallVector<Value> operands;
    for (auto [number, operand] : llvm::enumerate(op->getOperands()))
      operands.push_back(number < numUpdated ? addInput(operand)
                                             : copy(operand));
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

struct Fuse : treadle::impl::FusePassBase<Fuse> {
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
    mergeSiblingFusions(getOperation().getBody());
  }
};

} // namespace
