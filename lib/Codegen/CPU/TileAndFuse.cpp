//===- TileAndFuse.cpp - Keep rows in cache from fusion to fusion ---------===//

#include "Codegen/TileAndFuse.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Strips.h"
#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_TILEANDFUSEPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// The number of results of a reduction along the dimensions before those that
/// it reduces, or 0 for any other fusion.
static int64_t getLeadingRows(FusionOp fusion) {
  auto reduce = fusion ? getAnchorAs<ReduceOp>(fusion) : ReduceOp();
  if (!reduce || reduce.getDimensions().empty())
    return 0;
  return llvm::product_of(
      getShape(reduce.getInputs().front())
          .take_front(*llvm::min_element(reduce.getDimensions())));
}

/// If a loop stores far more than it reads, as one over all pairs of points
/// does, returns the rows of a reduction that reads it. Otherwise returns 0.
static int64_t getRowsOfPairs(FusionOp loop) {
  int64_t read = llvm::sum_of(llvm::map_range(loop.getInputs(), getByteSize));
  if (getRowsBytes(loop) / kMinTiledExpansion < read)
    return 0;
  for (Operation *user : loop->getUsers())
    if (int64_t rows = getLeadingRows(dyn_cast<FusionOp>(user)); rows > 1)
      return rows;
  return 0;
}

namespace {

class TilesForTheCache : public TileAndFusePolicy {
public:
  explicit TilesForTheCache(int64_t cacheBytes) : cacheBytes(cacheBytes) {}

  int64_t countRows(FusionOp fusion) override {
    // A smaller tensor stays in the cache without tiling.
    if (getRowsBytes(fusion) < cacheBytes / 2)
      return 0;
    return getAnchorOp(fusion) ? getOwnRows(fusion) : getRowsOfPairs(fusion);
  }
  bool accepts(ArrayRef<FusionOp> group, int64_t rows) override;
  bool mayScatterResults(FusionOp fusion) override {
    return getAnchorAs<ContractOp>(fusion);
  }
  int64_t countTiles(ArrayRef<FusionOp> group, int64_t rows) override;

private:
  static int64_t getOwnRows(FusionOp fusion);

  int64_t cacheBytes;
};

} // namespace

/// The number of rows of a matmul or of a reduction along rows, and 0 for any
/// other fusion.
int64_t TilesForTheCache::getOwnRows(FusionOp fusion) {
  if (auto contract = getAnchorAs<ContractOp>(fusion)) {
    ContractionFactors factors(contract);
    return getNumElements(contract.getLhs()) == 0
               ? 0
               : factors.getSize(factors.batch) * factors.getSize(factors.m);
  }
  auto reduce = getAnchorAs<ReduceOp>(fusion);
  return reduce && getReducedRowLength(reduce) != 0
             ? getNumElements(reduce.getResult(0))
             : 0;
}

bool TilesForTheCache::accepts(ArrayRef<FusionOp> group, int64_t rows) {
  FusionOp inner = group.back();
  // A transpose needs "loop-transposed", which cannot compute one tile.
  if (!getAnchorOp(inner))
    return inner.getBody().getOps<TransposeOp>().empty() &&
           getNumElements(inner.getResult(0)) % rows == 0;
  // A reduction that keeps its last dimension has fewer strategies in a tile.
  // That is worth it only to avoid storing all pairs.
  if (getOwnRows(inner) != rows)
    return !getAnchorOp(group.front()) && getLeadingRows(inner) == rows;
  auto contract = getAnchorAs<ContractOp>(inner);
  if (!contract)
    return true;
  // Matmuls whose matrices differ in height may leave only short strips.
  int64_t size = chooseStrips(group, rows, rows, cacheBytes).size;
  for (FusionOp member : group)
    if (auto matmul = getAnchorAs<ContractOp>(member)) {
      ContractionFactors own(matmul);
      if (size < std::min(kMinStripRows, own.getSize(own.m)))
        return false;
    }
  ContractionFactors factors(contract);
  int64_t n = factors.getSize(factors.n), k = factors.getSize(factors.k);
  auto isNarrow = [&](int64_t width, int64_t length) {
    return width <= kMaxTiledMatmulWidth ||
           (width * kMinTiledMatmulAspect <= length &&
            length <= 2 * factors.getSize(factors.m));
  };
  // Before the first reduction there may be one matmul, such as attention's Q
  // K^T.
  if (llvm::none_of(group, getAnchorAs<ReduceOp>))
    return group.size() == 1 && k <= n && isNarrow(k, n);
  return k <= kMaxTiledMatmulWidth || isNarrow(n, k);
}

int64_t TilesForTheCache::countTiles(ArrayRef<FusionOp> group, int64_t rows) {
  if (llvm::none_of(group, getAnchorAs<ReduceOp>))
    return 0;
  auto fitsCache = [&](FusionOp inner) {
    return getRowsBytes(inner) / rows <= kMaxStripMultipleOfL2 * cacheBytes;
  };
  bool pays =
      chooseStrips(group, rows, rows, cacheBytes).count() >= kMinStrips &&
      (getAnchorAs<ContractOp>(group.front()) ||
       llvm::all_of(group, fitsCache));
  return pays ? rows : 0;
}

namespace {
struct TileAndFusePass : cpu::impl::TileAndFusePassBase<TileAndFusePass> {
  using Base::Base;

  void runOnOperation() override {
    TilesForTheCache policy(cacheBytes);
    numTiled += tileAndFuse(getOperation().getBody(), policy);
  }
};
} // namespace
