//===- StorageTypes.cpp - Types that are stored as others -----------------===//

#include "Dialect/Treadle/Transforms/StorageTypes.h"

using namespace mlir;

namespace treadle {

constexpr StringLiteral kDeclaredTypeAttrName = "treadle.declared_type";

bool isABIBoundary(Operation *op) {
  return op->getNumRegions() == 0 &&
         !isa<IndexingOpInterface, BarrierOp, ConvolutionOp, ComplexOp, RealOp,
              ImagOp, YieldOp>(op);
}

FunctionType getDeclaredType(Operation *op) {
  if (auto kept = op->getAttrOfType<TypeAttr>(kDeclaredTypeAttrName))
    if (auto type = dyn_cast<FunctionType>(kept.getValue()))
      return type;
  if (auto function = dyn_cast<func::FuncOp>(op))
    return function.getFunctionType();
  return FunctionType::get(op->getContext(), op->getOperandTypes(),
                           op->getResultTypes());
}

void keepDeclaredType(Operation *op) {
  if (!isa<func::ReturnOp>(op))
    op->setAttr(kDeclaredTypeAttrName, TypeAttr::get(getDeclaredType(op)));
}

void storeAs(func::FuncOp function, function_ref<Type(Type)> getStorage) {
  auto stored = FunctionType::get(
      function.getContext(),
      llvm::map_to_vector(function.getArgumentTypes(), getStorage),
      llvm::map_to_vector(function.getResultTypes(), getStorage));
  if (stored == function.getFunctionType())
    return;
  keepDeclaredType(function);
  function.setType(stored);
}

SmallVector<Operation *> findOpsOn(func::FuncOp function,
                                   bool (*matches)(Type)) {
  SmallVector<Operation *> found;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (llvm::any_of(op->getOperandTypes(), matches) ||
        llvm::any_of(op->getResultTypes(), matches))
      found.push_back(op);
  });
  return found;
}

LogicalResult checkExpandable(ArrayRef<Operation *> ops, StringRef types) {
  for (Operation *op : ops)
    if (!isa_and_present<TreadleDialect>(op->getDialect()) &&
        !isABIBoundary(op))
      return op->emitOpError("is of another dialect, and so cannot have ")
             << types;
  return success();
}

} // namespace treadle
