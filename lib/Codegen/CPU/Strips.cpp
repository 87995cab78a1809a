//===- Strips.cpp - How many tiles a thread takes at a time ---------------===//

#include "Codegen/CPU/Strips.h"

#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

int64_t cpu::getRowsBytes(FusionOp inner) {
  int64_t bytes = 0;
  for (Value result : inner.getResults())
    bytes = std::max(bytes, getByteSize(result));
  if (auto reduce = getAnchorAs<ReduceOp>(inner))
    bytes = std::max(bytes, getByteSize(reduce.getInputs().front()));
  return bytes;
}

/// A multiple of `step` that is near `wanted`. One that divides `section` is
/// preferred, as its loops then have constant bounds.
static int64_t chooseSize(int64_t section, int64_t least, int64_t wanted,
                          int64_t step) {
  for (int64_t size = wanted / step * step; size >= least && 2 * size > wanted;
       size -= step)
    if (section % size == 0)
      return size;
  return std::min(
      section, std::max(wanted / step, divideCeilSigned(least, step)) * step);
}

Strips cpu::chooseStrips(ArrayRef<FusionOp> fusions, int64_t tiles,
                         int64_t period, int64_t cacheBytes) {
  // In tiles: what divides each matmul's matrices, and what each divides.
  int64_t tileBytes = 1, least = 1, part = period, whole = 1;
  for (FusionOp inner : fusions) {
    tileBytes = std::max(tileBytes, getRowsBytes(inner) / tiles);
    auto contract = getAnchorAs<ContractOp>(inner);
    if (!contract || getNumElements(contract) == 0)
      continue;
    ContractionFactors factors(contract);
    int64_t height = tiles / std::gcd(tiles, factors.getSize(factors.batch));
    part = std::gcd(part, height);
    whole = std::lcm(whole, height);
    least = std::max(
        least, std::min(height, divideCeilSigned(kMinStripRows * height,
                                                 factors.getSize(factors.m))));
  }
  least = std::max(least, divideCeilSigned(kMinStripBytes, tileBytes));
  int64_t wanted =
      std::max(least, std::min(cacheBytes * kStripPercentOfL2 / 100 / tileBytes,
                               tiles / kWantedStrips));
  int64_t step = tileBytes < kMinVectorizedRowBytes ? kRowsPerVector : 1;

  if (wanted >= whole) {
    step = std::lcm(step, whole) <= 2 * wanted ? std::lcm(step, whole) : whole;
    if (int64_t size = chooseSize(period, least, wanted, step);
        period == tiles || (period % size == 0 && size % whole == 0))
      return {tiles, tiles, size};
  }
  int64_t size = chooseSize(part, least, wanted, std::max(step, kStripRowStep));
  return {tiles, part % size == 0 ? tiles : part, size};
}
