//===- SiblingFusions.cpp - Merge loops that read the same tensors --------===//

#include "Dialect/Treadle/Transforms/SiblingFusions.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/FusionPlan.h"

#include "mlir/IR/IRMapping.h"

#include <map>
#include <set>

using namespace mlir;
using namespace treadle;

/// The type of a fusion's first result, and its large inputs.
using Kinship = std::pair<const void *, std::set<const void *>>;

static Kinship getKinship(FusionOp fusion) {
  Value result = fusion.getResult(0);
  Kinship kinship{result.getType().getAsOpaquePointer(), {}};
  // A transpose wants loops of its own.
  if (getMainOp(fusion) || fusion.getTiles() || getNumElements(result) <= 1 ||
      !fusion.getBody().getOps<TransposeOp>().empty())
    return kinship;
  for (Value input : fusion.getInputs())
    if (getByteSize(input) > getByteSize(result) / 2)
      kinship.second.insert(input.getAsOpaquePointer());
  return kinship;
}

static bool canMergeSiblings(FusionOp earlier, FusionOp later) {
  auto countOps = [](FusionOp fusion) {
    return llvm::range_size(fusion.getBody().getOps());
  };
  return earlier.getNumResults() + later.getNumResults() <= kMaxGroupOutputs &&
         countOps(earlier) + countOps(later) <= kMaxGroupOps &&
         llvm::all_of(earlier->getUsers(), [&](Operation *user) {
           return later->isBeforeInBlock(
               later->getBlock()->findAncestorOpInBlock(*user));
         });
}

static FusionOp mergeSiblings(FusionOp earlier, FusionOp later) {
  SetVector<Value> inputs;
  SmallVector<Value> results, outputs;
  for (FusionOp sibling : {earlier, later}) {
    inputs.insert_range(sibling.getInputs());
    llvm::append_range(results, sibling.getResults());
  }
  OpBuilder builder(later);
  auto merged = FusionOp::create(builder, later.getLoc(), ValueRange(results),
                                 inputs.getArrayRef(), /*tiles=*/nullptr);
  Block *body = builder.createBlock(&merged.getBody());
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (FusionOp sibling : {earlier, later}) {
    Block &own = sibling.getBody().front();
    for (auto [argument, input] :
         llvm::zip(own.getArguments(), sibling.getInputs()))
      mapping.map(argument, mapping.lookup(input));
    for (Operation &op : own.without_terminator())
      builder.clone(op, mapping);
    for (Value output : own.getTerminator()->getOperands())
      outputs.push_back(mapping.lookup(output));
  }
  YieldOp::create(builder, later.getLoc(), outputs);
  for (auto [result, replacement] : llvm::zip(results, merged.getResults()))
    result.replaceAllUsesWith(replacement);
  earlier.erase();
  later.erase();
  return merged;
}

void treadle::mergeSiblingFusions(Region &region) {
  for (Block &block : region) {
    std::map<Kinship, FusionOp> latest;
    for (Operation &op : llvm::make_early_inc_range(block)) {
      auto fusion = dyn_cast<FusionOp>(op);
      if (!fusion) {
        for (Region &nested : op.getRegions())
          mergeSiblingFusions(nested);
      } else if (Kinship kinship = getKinship(fusion);
                 !kinship.second.empty()) {
        FusionOp &sibling = latest[kinship];
        sibling = sibling && canMergeSiblings(sibling, fusion)
                      ? mergeSiblings(sibling, fusion)
                      : fusion;
      }
    }
  }
}
