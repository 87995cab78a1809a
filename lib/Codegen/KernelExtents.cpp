//===- KernelExtents.cpp - The part of a kernel's loops that a run needs --===//

#include "Codegen/KernelExtents.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Bounded/Demand.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

KernelExtents::KernelExtents(FusionOp fusion) {
  Block &body = fusion.getBody().front();
  auto entries = body.back().getAttrOfType<DenseI64ArrayAttr>(kExtentsAttrName);
  for (int64_t i = 0; entries && i + 1 < entries.size(); i += 2) {
    int64_t number = entries[i + 1];
    Value input = number >= 0 && number < body.getNumArguments()
                      ? body.getArgument(number)
                      : nullptr;
    shape.push_back(std::max<int64_t>(entries[i], 0));
    inputs.push_back(input && shape.back() > 1 &&
                             input.getType() ==
                                 getRankZeroType(Builder(fusion).getI64Type())
                         ? input
                         : nullptr);
  }
}

bool KernelExtents::isAnyLimited(size_t begin) const {
  return begin < inputs.size() &&
         llvm::any_of(
             llvm::drop_begin(inputs, begin),
             [](Value input) { return input != nullptr; });
}

Indices KernelExtents::read(ElementEmitter &builder, IntegersRef sizes) const {
  Indices extents(sizes.begin(), sizes.end());
  if (sizes == getShape())
    for (auto [extent, input, size] : llvm::zip(extents, inputs, sizes))
      if (input)
        extent = builder.readIndex(input, {}, 1, size);
  return extents;
}

Indices KernelExtents::read(ElementEmitter &builder, ContractOp op,
                            IntegersRef group) const {
  ContractionFactors factors(op);
  Integers order = join(op.getResultFactors(), factors.k);
  Indices all = read(builder, factors.getShape(order));
  return llvm::map_to_vector<4>(findPositions(order, group),
                                [&](int64_t dim) { return all[dim]; });
}

bool codegen::areWhole(ArrayRef<Index> extents) {
  return llvm::all_of(extents, std::mem_fn(&Index::isConstant));
}

SmallVector<ElementBuilder::Condition>
codegen::mayBeNeeded(const Index &first, int64_t run, ArrayRef<Index> extents,
                     IntegersRef shape) {
  SmallVector<ElementBuilder::Condition> conditions;
  if (areWhole(extents) || product(shape) == 0)
    return conditions;
  for (auto [dim, coordinate, extent] :
       llvm::enumerate(delinearize(first, shape), extents)) {
    // Within a run that does not wrap around, the coordinate only grows.
    int64_t period = product(shape.drop_front(dim));
    if (!extent.isConstant() && (period % run == 0 || period == product(shape)))
      conditions.push_back({extent - coordinate, 1, shape[dim] + 1});
  }
  return conditions;
}
