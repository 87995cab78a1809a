//===- Padding.cpp - What a kernel with dynamic sizes leaves out ----------===//

#include "Check/Reference/Padding.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Bounded/Demand.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;

namespace treadle::check {

Padding::Padding(FusionOp fusion, function_ref<RefTensor(Value)> get)
    : fusion(fusion) {
  Block &body = fusion.getBody().front();
  auto entries = body.back().getAttrOfType<DenseI64ArrayAttr>(kExtentsAttrName);
  // The tiles that a group skips are those that all its inner fusions do.
  for (int64_t i = 0; entries && !fusion.getTiles() && i < entries.size();
       i += 2) {
    sizes.push_back(entries[i]);
    extents.push_back(
        entries[i + 1] < 0
            ? entries[i]
            : std::clamp<int64_t>(get(body.getArgument(entries[i + 1]))[0].low,
                                  0, entries[i]));
  }
}

static RefTensor fillBeyond(const RefTensor &tensor, IntegersRef sizes,
                            IntegersRef extents, Interval value) {
  RefTensor result = RefTensor::filled(tensor.format, sizes, value);
  Integers strides = result.getStrides();
  result.place(tensor.view(extents, strides), strides, 0);
  return result.reshape(tensor.shape);
}

RefTensor Padding::endSum(ContractOp op, IntegersRef own,
                          const RefTensor &tensor) const {
  ContractionFactors factors(op);
  Integers kept = tensor.shape;
  for (auto [dim, extent] :
       llvm::zip(findPositions(own, factors.k),
                 IntegersRef(extents).take_back(factors.k.size())))
    kept[dim] = extent;
  return fillBeyond(tensor, tensor.shape, kept, Interval());
}

RefTensor Padding::freeUnwritten(const RefTensor &result) const {
  Integers shape = sizes, written = extents;
  Operation *anchor = getAnchorOp(fusion);
  if (auto contract = dyn_cast_or_null<ContractOp>(anchor)) {
    shape.truncate(getShape(contract).size());
    written.truncate(shape.size());
  } else if (anchor && result.size != product(sizes)) {
    Integers reduced(
        anchor->getAttrOfType<DenseI64ArrayAttr>("dimensions").asArrayRef());
    if (auto partial = dyn_cast<PartialReduceOp>(anchor)) {
      int64_t dim = partial.getBlockDimension();
      llvm::erase(reduced, dim);
      shape[dim] = written[dim] = getShape(partial.getResult(0))[dim];
    }
    shape = without(shape, reduced);
    written = without(written, reduced);
  }
  if (result.size != product(shape))
    return RefTensor::filled(result.format, result.shape,
                             result.format.anything);
  return fillBeyond(result, shape, written, result.format.anything);
}

} // namespace treadle::check
