//===- Indexing.cpp - How ops read and build elements ---------------------===//

#include "treadle/Dialect/Treadle/IR/Indexing.h"
#include "treadle/Dialect/Treadle/IR/Kernels.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace treadle;

#include "treadle/Dialect/Treadle/IR/Indexing.cpp.inc"
#include "treadle/Dialect/Treadle/IR/Kernels.cpp.inc"

Type treadle::getScalarType(Type tensorOrElement) {
  Type element = getElementTypeOrSelf(tensorOrElement);
  if (auto integer = dyn_cast<IntegerType>(element))
    return IntegerType::get(element.getContext(), integer.getWidth());
  return element;
}

int64_t treadle::getElementBytes(Type tensorOrElement) {
  if (auto complex =
          dyn_cast<ComplexType>(getElementTypeOrSelf(tensorOrElement)))
    return 2 * getElementBytes(complex.getElementType());
  return llvm::divideCeil(
      getElementTypeOrSelf(tensorOrElement).getIntOrFloatBitWidth(), 8);
}

Indexing treadle::getElementwiseIndexing(Operation *op, int64_t cost) {
  return {LoopKind::Loop, cost,
          SmallVector<Access>(op->getNumOperands(), Access::Aligned)};
}

Elements treadle::buildElementwise(Operation *op, ElementBuilder &builder,
                                   ArrayRef<Index> index) {
  Elements operands;
  for (Value operand : op->getOperands())
    operands.push_back(builder.read(operand, index));
  builder.unify(operands);
  return {cast<ElementwiseOpInterface>(op).buildScalar(builder.getOpBuilder(),
                                                       operands)};
}
