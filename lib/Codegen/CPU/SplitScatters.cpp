//===- SplitScatters.cpp - Run a long scatter on several threads ----------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"

#include "mlir/IR/IRMapping.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_SPLITSCATTERSPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

static int64_t countBlocks(ScatterGeometry &scatter) {
  ScatterOp op = scatter.op;
  Value result = op.getResult(0);
  // Threads can share larger windows, or a batch, without copies.
  if (!getCombiner(op.getBody()) || !op.getInputBatchingDims().empty() ||
      llvm::product_of(scatter.windowShape) *
              getElementBytes(result.getType()) >=
          kMinSharedWindowBytes)
    return 1;
  // A window's later elements cost about half as much as its first.
  int64_t weight =
      llvm::divideCeilSigned(llvm::product_of(scatter.windowShape), 2);
  int64_t blocks = scatter.countMeetingWindows() * weight /
                   std::max(getNumElements(result), kMinScatterBlock);
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(blocks, 1, kMaxScatterBlocks)));
}

/// Turns `x` into [block, window in the block, rest...]. The last block is
/// padded with `filler`.
static Array cutIntoBlocks(Array x, IntegersRef batchDims, int64_t blocks,
                           const ArrayOrNumber &filler) {
  Integers rest = without(range(x.rank()), batchDims);
  Integers restShape = lookUp(x.shape(), rest);
  int64_t count = product(lookUp(x.shape(), batchDims));
  int64_t length = llvm::divideCeilSigned(count, blocks);
  x = reshape(transpose(x, join(batchDims, rest)), join(count, restShape));
  return reshape(padAxis(x, filler, 0, 0, blocks * length - count),
                 join({blocks, length}, restShape));
}

static void split(ScatterGeometry &scatter, int64_t blocks) {
  ScatterOp op = scatter.op;
  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  Value input = op.getInputs().front();
  Array identity(
      b, b.scalar(getIdentity(getCombiner(op.getBody())), input.getType()));
  auto shift = [](IntegersRef dims) {
    return llvm::map_to_vector(dims, [](int64_t dim) { return dim + 1; });
  };
  auto copies = b.make<ScatterOp>(
      Values{broadcastTo(identity, join(blocks, scatter.inputShape))},
      Values{cutIntoBlocks({b, op.getUpdates().front()}, scatter.batchSliceDims,
                           blocks, identity)},
      cutIntoBlocks({b, op.getIndices()}, scatter.batchIndicesDims, blocks, 0),
      range(2, 2 + std::ssize(scatter.windowShape)),
      shift(op.getInsertedDims()), /*input_batching_dims=*/Integers{0},
      /*indices_batching_dims=*/Integers{0}, shift(op.getIndexMap()),
      /*index_vector_dim=*/2);
  auto total =
      b.make<ReduceOp>(copies.getResults(), Values{identity}, Integers{0});
  for (Region *body : {&copies.getBody(), &total.getBody()}) {
    IRMapping mapping;
    op.getBody().cloneInto(body, mapping);
  }
  Operation *combined = builder.create(
      op.getLoc(), getCombiner(op.getBody())->getName().getIdentifier(),
      {input, total.getResult(0)}, input.getType());
  op.replaceAllUsesWith(combined);
  op.erase();
}

namespace {
struct SplitScattersPass : cpu::impl::SplitScattersPassBase<SplitScattersPass> {
  void runOnOperation() override {
    getOperation().walk([&](ScatterOp op) {
      ScatterGeometry scatter(op);
      int64_t blocks = countBlocks(scatter);
      if (blocks == 1 || op->getParentOfType<FusionOp>())
        return;
      split(scatter, blocks);
      ++numSplit;
    });
  }
};
} // namespace
