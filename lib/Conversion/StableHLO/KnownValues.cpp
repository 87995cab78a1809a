//===- KnownValues.cpp - Arithmetic on shapes, at compile time ------------===//

#include "Conversion/StableHLO/KnownValues.h"

#include "Conversion/StableHLO/Converter.h"

using namespace mlir;

namespace treadle::stablehlo {

static DenseElementsAttr compute(Operation *op, ArrayRef<Attribute> operands) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  SmallVector<Attribute> elements;
  for (Attribute operand : operands)
    llvm::append_range(elements,
                       cast<DenseElementsAttr>(operand).getValues<Attribute>());
  if (auto joined = dyn_cast<ConcatenateOp>(op);
      joined && joined.getDimension() == 0)
    return DenseElementsAttr::get(type, elements);
  if (auto slice = dyn_cast<SliceOp>(op);
      slice && type.getRank() == 1 && slice.getStrides()[0] == 1)
    return DenseElementsAttr::get(
        type,
        ArrayRef(elements).slice(slice.getStarts()[0], type.getNumElements()));

  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(operands, folded)) || folded.empty())
    return {};
  for (auto [operand, value] : llvm::zip(op->getOperands(), operands))
    if (folded[0] == OpFoldResult(operand))
      return cast<DenseElementsAttr>(value);
  return dyn_cast_if_present<DenseElementsAttr>(dyn_cast<Attribute>(folded[0]));
}

DenseElementsAttr KnownValues::evaluate(Value tensor) {
  SmallVector<Value> pending = {tensor};
  while (!pending.empty()) {
    Value value = pending.back();
    Operation *op = value.getDefiningOp();
    if (values.contains(value) || !isa_and_present<IndexingOpInterface>(op) ||
        op->getNumRegions() != 0 || getNumElements(value) > kLongestList ||
        isComplex(value.getType())) {
      values.try_emplace(pending.pop_back_val());
      continue;
    }
    SmallVector<Attribute> operands;
    for (Value operand : op->getOperands()) {
      if (!values.contains(operand))
        pending.push_back(operand);
      operands.push_back(values.lookup(operand));
    }
    if (pending.back() == value)
      values[value] = llvm::is_contained(operands, Attribute())
                          ? DenseElementsAttr()
                          : compute(op, operands);
  }
  return values.lookup(tensor);
}

} // namespace treadle::stablehlo
