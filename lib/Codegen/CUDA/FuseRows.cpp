//===- FuseRows.cpp - Join reductions of rows with their users ------------===//

#include "Codegen/CUDA/Passes.h"
#include "Codegen/RowFusion.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_FUSEROWSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// A longer row is better shared between blocks.
static constexpr int64_t kMaxRowLength = 16384;
/// Of all that the stages make of one row, which may have to be shared memory.
static constexpr int64_t kMaxRowBytes = int64_t{80} * 1024;

/// Whether the threads of one row can do the fusion's work on that row.
static bool isStage(FusionOp fusion, int64_t rows) {
  Operation *main = getMainOp(fusion);
  if (!main)
    return getNumElements(fusion.getResult(0)) <= rows * kMaxRowLength;
  auto op = dyn_cast<ReduceOp>(main);
  if (!op || getNumElements(op.getResult(0)) != rows)
    return false;
  int64_t length = getReducedRowLength(op);
  return length != 0 && length <= kMaxRowLength;
}

namespace {

struct TileForEachRow : RowPolicy {
  int64_t countRows(FusionOp fusion) override {
    Operation *main = getMainOp(fusion);
    return main ? getNumElements(main->getResult(0)) : 0;
  }
  bool accepts(ArrayRef<FusionOp> stages, int64_t rows) override {
    int64_t rowBytes = 0;
    for (FusionOp stage : stages)
      for (Value result : stage.getResults())
        rowBytes += getByteSize(result) / rows;
    return isStage(stages.back(), rows) && rowBytes <= kMaxRowBytes;
  }
  int64_t countTiles(ArrayRef<FusionOp>, int64_t rows) override { return rows; }
};

struct FuseRows : cuda::impl::FuseRowsPassBase<FuseRows> {
  void runOnOperation() override {
    TileForEachRow policy;
    fuseRows(getOperation().getBody(), policy);
  }
};

} // namespace
