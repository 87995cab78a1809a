//===- FuseAttention.cpp - Give each consumer of scores its own copy ------===//

#include "Codegen/CUDA/Attention.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/Outline.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/IR/PatternMatch.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_FUSEATTENTIONPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Other chains of contractions gain little from being computed again. So does
/// a consumer with a few long rows, which would leave most of the GPU idle.
static bool isWorthFusing(const Scores &scores) {
  auto hasEnoughRows = [&](const Consumer &consumer) {
    int64_t rows = consumer.keepsM ? scores.m : scores.n;
    return scores.m * scores.n / rows <= kMaxScoreAspect * rows ||
           scores.batch * rows >= kMinScoreRows;
  };
  return llvm::any_of(
             scores.tensors,
             [](Value value) { return value.getDefiningOp<ExpOp>(); }) &&
         llvm::any_of(scores.consumers,
                      [](const Consumer &consumer) {
                        return isa<ContractOp>(consumer.op);
                      }) &&
         llvm::all_of(scores.consumers, hasEnoughRows);
}

/// The op's cost for each element, if any kernel can build its elements.
static std::optional<int64_t> getCost(Operation *op) {
  auto indexed = dyn_cast<IndexingOpInterface>(op);
  if (!indexed || op->getNumRegions() != 0 ||
      indexed.getIndexing().kind != LoopKind::Loop)
    return std::nullopt;
  return op->getNumOperands() == 0 ? 0 : indexed.getIndexing().cost;
}

/// The ops that a kernel computes, where it could load their last one's result.
static SetVector<Operation *> getRecomputed(Value value,
                                            const TransitiveFilter &filter) {
  BackwardSliceOptions options(filter);
  options.inclusive = options.omitBlockArguments = true;
  SetVector<Operation *> ops;
  if (Operation *last = value.getDefiningOp())
    (void)getBackwardSlice(last, &ops, options);
  return ops;
}

/// Adds what an operand that is not among the scores brings into the kernel.
/// A contraction's brings its views. Any other also brings what would take as
/// much memory as scores do, such as a causal mask, unless that is costly.
static void addOperand(OpOperand &use, const Scores &scores,
                       SetVector<Operation *> &ops) {
  bool isMatrix = isa<ContractOp>(use.getOwner());
  auto isFree = [&](Operation *op) {
    return getCost(op) == 0 || (!isMatrix && isa<ConvertOp>(op));
  };
  SetVector<Operation *> slice = getRecomputed(use.get(), [&](Operation *op) {
    return isFree(op) || (!isMatrix && getCost(op) &&
                          getNumElements(op->getResult(0)) >
                              scores.batch * std::max(scores.m, scores.n));
  });
  int64_t cost = 0;
  for (Operation *op : slice)
    cost += getCost(op).value_or(0);
  ops.insert_range(cost <= kMaxMaskCost ? slice
                                        : getRecomputed(use.get(), isFree));
}

/// Replaces the consumers with a fusion that stands where the first did. The
/// scores stay, for the other groups.
static FusionOp fuse(const Scores &scores, const ConsumerGroup &group) {
  SetVector<Operation *> ops;
  for (const Consumer &consumer : group.consumers)
    ops.insert(consumer.op);
  SetVector<Operation *> recomputed;
  for (size_t next = 0; next < ops.size(); ++next) {
    for (OpOperand &use : ops[next]->getOpOperands()) {
      if (scores.tensors.contains(use.get()))
        ops.insert(use.get().getDefiningOp());
      else
        addOperand(use, scores, recomputed);
    }
  }
  ops.insert_range(recomputed);

  SmallVector<Value> outputs;
  for (const Consumer &consumer : group.consumers) {
    Value output = consumer.op->getResult(0);
    if (isa<ContractOp>(consumer.op) && output.hasOneUse() &&
        isa<ConvertOp>(*output.user_begin()) &&
        output.user_begin()->getBlock() == consumer.op->getBlock()) {
      output = output.user_begin()->getResult(0);
      ops.insert(output.getDefiningOp());
    }
    outputs.push_back(output);
  }
  return outline(topologicalSort(ops), outputs, group.consumers.front().op);
}

static void dissolve(FusionOp fusion) {
  Block &body = fusion.getBody().front();
  Operation *yield = body.getTerminator();
  IRRewriter rewriter(fusion);
  rewriter.inlineBlockBefore(&body, fusion, fusion.getInputs());
  rewriter.replaceOp(fusion, yield->getOperands());
  rewriter.eraseOp(yield);
}

namespace {
struct FuseAttentionPass
    : cuda::impl::FuseAttentionPassBase<FuseAttentionPass> {
  void runOnOperation() override {
    SmallVector<ContractOp> contractions;
    getOperation().walk([&](ContractOp op) {
      if (!op->getParentOfType<FusionOp>())
        contractions.push_back(op);
    });
    // Ops that are replaced are erased only at the end.
    DenseSet<Operation *> replaced;
    for (ContractOp op : contractions) {
      std::optional<Scores> scores;
      if (!replaced.contains(op))
        scores = Scores::find(op);
      if (!scores || !isWorthFusing(*scores))
        continue;
      for (Value tensor : scores->tensors)
        replaced.insert(tensor.getDefiningOp());
      for (const Consumer &consumer : scores->consumers)
        replaced.insert(consumer.op);
      SmallVector<FusionOp> fusions;
      while (!scores->consumers.empty())
        fusions.push_back(fuse(*scores, scores->takeGroup()));
      // A group may lack the one producer whose batch suits it. The others are
      // then given up too, as all copies of the scores must have the same bits.
      if (llvm::all_of(fusions, [](FusionOp fusion) {
            return Attention::match(fusion).has_value();
          }))
        numFusions += fusions.size();
      else
        llvm::for_each(fusions, dissolve);
    }
    if (!replaced.empty())
      eraseDeadOps(getOperation());
  }
};
} // namespace
