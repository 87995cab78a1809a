//===- FuseTiles.cpp - Keep rows in cache from fusion to fusion -----------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/RowFusion.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_FUSETILESPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Each tile reads all of a contraction's right operand. That pays only where
/// the operand is narrow, and the tile has rows enough to share the work.
static constexpr int64_t kMaxProductWidth = 128;
static constexpr int64_t kMinProductRows = 48;
/// Tiles are the units that threads share.
static constexpr int64_t kMinTiles = 8, kWantedTiles = 32;
static constexpr int64_t kMinTileBytes = 8192;
/// Shorter rows are computed several to a vector.
static constexpr int64_t kMinLoneRowBytes = 256, kRowsPerVector = 16;

template <typename Op>
static Op getMain(FusionOp fusion) {
  return dyn_cast_or_null<Op>(getMainOp(fusion).getOperation());
}

/// Of the tensors whose rows a stage works on, the largest.
static int64_t getRowsBytes(FusionOp stage) {
  int64_t bytes = 0;
  for (Value result : stage.getResults())
    bytes = std::max(bytes, getByteSize(result));
  if (auto reduce = getMain<ReduceOp>(stage))
    bytes = std::max(bytes, getByteSize(reduce.getInputs().front()));
  return bytes;
}

namespace {

class TilesForTheCache : public RowPolicy {
public:
  explicit TilesForTheCache(int64_t cacheBytes) : cacheBytes(cacheBytes) {}

  int64_t countRows(FusionOp fusion) override {
    // What is smaller stays in the cache without help.
    return getRowsBytes(fusion) < cacheBytes / 2 ? 0 : getOwnRows(fusion);
  }
  bool accepts(ArrayRef<FusionOp> stages, int64_t rows) override;
  bool mayScatterResults(FusionOp fusion) override {
    return getMain<ContractOp>(fusion);
  }
  int64_t countTiles(ArrayRef<FusionOp> stages, int64_t rows) override;

private:
  static int64_t getOwnRows(FusionOp fusion);

  int64_t cacheBytes;
};

} // namespace

int64_t TilesForTheCache::getOwnRows(FusionOp fusion) {
  if (auto contract = getMain<ContractOp>(fusion)) {
    ContractionFactors factors(contract);
    return getNumElements(contract.getLhs()) == 0
               ? 0
               : factors.getSize(factors.batch) * factors.getSize(factors.m);
  }
  auto reduce = getMain<ReduceOp>(fusion);
  return reduce && getReducedRowLength(reduce) != 0
             ? getNumElements(reduce.getResult(0))
             : 0;
}

bool TilesForTheCache::accepts(ArrayRef<FusionOp> stages, int64_t rows) {
  FusionOp stage = stages.back();
  // A transpose is fast only in tiles of its own.
  if (!getMainOp(stage))
    return stage.getBody().getOps<TransposeOp>().empty() &&
           getNumElements(stage.getResult(0)) % rows == 0;
  if (getOwnRows(stage) != rows)
    return false;
  auto contract = getMain<ContractOp>(stage);
  if (!contract)
    return true;
  ContractionFactors factors(contract);
  int64_t n = factors.getSize(factors.n), k = factors.getSize(factors.k);
  if (llvm::none_of(stages, getMain<ReduceOp>))
    return stages.size() == 1 && k <= std::min(n, kMaxProductWidth);
  return std::min(n, k) <= kMaxProductWidth;
}

int64_t TilesForTheCache::countTiles(ArrayRef<FusionOp> stages, int64_t rows) {
  if (llvm::none_of(stages, getMain<ReduceOp>))
    return 0;
  int64_t rowBytes = 1;
  SmallVector<int64_t> heights;
  for (FusionOp stage : stages) {
    rowBytes = std::max(rowBytes, getRowsBytes(stage) / rows);
    if (auto contract = getMain<ContractOp>(stage)) {
      ContractionFactors factors(contract);
      heights.push_back(factors.getSize(factors.m));
    }
  }
  auto fits = [&](int64_t count) {
    return rows % count == 0 && count * rowBytes >= kMinTileBytes &&
           (rowBytes >= kMinLoneRowBytes || count % kRowsPerVector == 0) &&
           llvm::all_of(heights, [&](int64_t height) {
             return count % height == 0 ||
                    (height % count == 0 && count >= kMinProductRows);
           });
  };
  // The most rows within a quarter of the cache, or else the fewest that fit.
  int64_t wanted = std::min(cacheBytes / 4 / rowBytes, rows / kWantedTiles);
  for (int64_t count = wanted; count > 0; --count)
    if (fits(count))
      return rows / count;
  int64_t most = std::min(8 * cacheBytes / rowBytes, rows / kMinTiles);
  for (int64_t count = wanted + 1; count <= most; ++count)
    if (fits(count))
      return rows / count;
  return 0;
}

namespace {
struct FuseTiles : cpu::impl::FuseTilesPassBase<FuseTiles> {
  using Base::Base;

  void runOnOperation() override {
    TilesForTheCache policy(cacheBytes);
    fuseRows(getOperation().getBody(), policy);
  }
};
} // namespace
