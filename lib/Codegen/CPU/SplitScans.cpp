//===- SplitScans.cpp - Run a long scan on several threads ----------------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/ScanBlocks.h"

#include "mlir/IR/IRMapping.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_SPLITSCANSPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

static int64_t countBlocks(ScanOp op) {
  int64_t elements = getNumElements(op.getResult(0));
  int64_t length = getShape(op.getResult(0))[op.getDimension()];
  // Without a combiner, only separate rows or blocks can be lanes of a vector.
  bool isPlain = getCombiner(op.getBody()) != nullptr;
  if (elements < (isPlain ? kMinSplitPlainScan : kMinSplitScan) ||
      elements / length >= kEnoughScanRows || !ScanBlocks::canDivide(op))
    return 1;
  int64_t blocks = std::min(kMaxScanBlocks, length / kMinScanBlock);
  // Blocks that divide the length need no padding, which costs a copy.
  for (int64_t fewer = blocks; 4 * fewer > blocks; --fewer)
    if (length % fewer == 0)
      return fewer;
  return blocks;
}

static void split(ScanOp op, int64_t blocks) {
  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  int64_t dim = op.getDimension();
  SmallVector<int64_t> padded(getShape(op.getResult(0))), cut = padded;
  int64_t length = padded[dim], size = llvm::divideCeilSigned(length, blocks);
  padded[dim] = blocks * size;
  cut[dim] = size;
  cut.insert(cut.begin() + dim, blocks);
  // The padding is scanned last, so it reaches no result.
  int64_t low = op.getReverse() ? padded[dim] - length : 0;
  Values inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return b.reshape(
        padAxis({b, input}, 0, dim, low, padded[dim] - length - low), cut);
  });

  auto totals = b.make<PartialReduceOp>(inputs, ArrayRef(dim + 1), size);
  IRMapping mapping;
  op.getBody().cloneInto(&totals.getBody(), mapping);
  ScanBlocks scan(b, op);
  Values carries = scan.getCarries(totals.getResults(), dim);
  Values results = scan.addCarries(carries, scan.scanAlone(inputs, dim + 1));
  for (Value &result : results)
    result = b.slice(b.reshape(result, padded), dim, low, low + length);
  op.replaceAllUsesWith(results);
  op.erase();
}

namespace {
struct SplitScansPass : cpu::impl::SplitScansPassBase<SplitScansPass> {
  void runOnOperation() override {
    getOperation().walk([&](ScanOp op) {
      int64_t blocks = countBlocks(op);
      if (blocks == 1 || op->getParentOfType<FusionOp>())
        return;
      split(op, blocks);
      ++numSplit;
    });
  }
};
} // namespace
