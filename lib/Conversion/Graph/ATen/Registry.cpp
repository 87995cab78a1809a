//===- Registry.cpp - What the lowerings of PyTorch's ops share -----------===//

#include "Conversion/Graph/ATen/Families.h"

using namespace mlir;

namespace treadle::graph::aten {

void addOps(OpRegistry &ops) {
  for (auto addFamily :
       {addConvolutionOps, addElementwiseOps, addIndexingOps, addInterfaceOps,
        addLayerOps, addMatrixOps, addProductOps, addReductionOps,
        addResizingOps, addShapeOps})
    addFamily(ops);
}

Array castTo(Array x, Type element) {
  if (x.element() == element)
    return x;
  if (element.isInteger(1))
    return x != 0;
  if (!isComplex(element))
    x = treadle::real(x);
  // A float that does not fit a narrow integer wraps, and does not saturate.
  if (x.isFloat() && element.isInteger() &&
      element.getIntOrFloatBitWidth() < 32)
    x = convert(x, x.builder().getBuilder().getI32Type());
  return convert(x, element);
}

Type getComputeType(Type element) {
  return isa<FloatType>(element) && element.getIntOrFloatBitWidth() < 32
             ? Float32Type::get(element.getContext())
             : element;
}

Array scaleBy(Call &call, Array x, StringRef name) {
  return call.findNumber(name) == 1 ? x : x * call.operand(name, x.element());
}

void checkAll(Array conditions, const Twine &message) {
  check(reduce(conditions, range(conditions.rank()), Combiner::Min), message);
}

} // namespace treadle::graph::aten
