//===- SiblingFusions.cpp - Merge loops that read the same tensors --------===//

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/FusionPlan.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/DebugLog.h"

#include <map>
#include <set>

using namespace mlir;
using namespace treadle;

/// Fusions are siblings if they have the same key: the type of the first
/// result, and the set of large inputs. A fusion whose set is empty has no
/// siblings.
using SiblingKey = std::pair<const void *, std::set<const void *>>;

static SiblingKey getSiblingKey(FusionOp fusion) {
  Value result = fusion.getResult(0);
  SiblingKey key{result.getType().getAsOpaquePointer(), {}};
  // A transposition needs tiled loops, which would slow its sibling down.
  auto transposes = [](IndexingOpInterface op) {
    return !op.getIndexing().permutation.empty();
  };
  if (getAnchorOp(fusion) || fusion.getTiles() || getNumElements(result) <= 1 ||
      llvm::any_of(fusion.getBody().getOps<IndexingOpInterface>(), transposes))
    return key;
  for (Value input : fusion.getInputs())
    if (getByteSize(input) > getByteSize(result) / 2)
      key.second.insert(input.getAsOpaquePointer());
  return key;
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

size_t treadle::mergeSiblingFusions(Region &region) {
  size_t numMerged = 0;
  for (Block &block : region) {
    std::map<SiblingKey, FusionOp> latest;
    for (Operation &op : llvm::make_early_inc_range(block)) {
      auto fusion = dyn_cast<FusionOp>(op);
      if (!fusion) {
        for (Region &nested : op.getRegions())
          numMerged += mergeSiblingFusions(nested);
      } else if (SiblingKey key = getSiblingKey(fusion); !key.second.empty()) {
        FusionOp &sibling = latest[key];
        if (sibling && canMergeSiblings(sibling, fusion)) {
          LDBG("treadle-fuse") << "merging the siblings at " << sibling.getLoc()
                               << " and " << fusion.getLoc();
          fusion = mergeSiblings(sibling, fusion);
          ++numMerged;
        }
        sibling = fusion;
      }
    }
  }
  return numMerged;
}
