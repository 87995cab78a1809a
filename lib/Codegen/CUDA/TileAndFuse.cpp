//===- TileAndFuse.cpp - Join reductions of rows with their users ---------===//

#include "Codegen/TileAndFuse.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_TILEANDFUSEPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Whether the fusion is a loop or a reduction along rows, with rows that are
/// short enough for one block.
static bool worksByRows(FusionOp fusion, int64_t rows) {
  Operation *anchor = getAnchorOp(fusion);
  if (!anchor)
    return getNumElements(fusion.getResult(0)) <= rows * kMaxRowLength;
  auto op = dyn_cast<ReduceOp>(anchor);
  if (!op || getNumElements(op.getResult(0)) != rows)
    return false;
  int64_t length = getReducedRowLength(op);
  return length != 0 && length <= kMaxRowLength;
}

namespace {

struct TileForEachRow : TileAndFusePolicy {
  int64_t countRows(FusionOp fusion) override {
    Operation *anchor = getAnchorOp(fusion);
    return anchor ? getNumElements(anchor->getResult(0)) : 0;
  }
  bool accepts(ArrayRef<FusionOp> group, int64_t rows) override {
    int64_t rowBytes = 0;
    for (FusionOp inner : group)
      for (Value result : inner.getResults())
        rowBytes += getByteSize(result) / rows;
    return worksByRows(group.back(), rows) && rowBytes <= kMaxRowBytes;
  }
  int64_t countTiles(ArrayRef<FusionOp>, int64_t rows) override { return rows; }
};

struct TileAndFusePass : cuda::impl::TileAndFusePassBase<TileAndFusePass> {
  void runOnOperation() override {
    TileForEachRow policy;
    numTiled += tileAndFuse(getOperation().getBody(), policy);
  }
};

} // namespace
