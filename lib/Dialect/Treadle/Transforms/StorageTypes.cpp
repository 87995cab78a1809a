//===- StorageTypes.cpp - Types that are stored as others -----------------===//

#include "Dialect/Treadle/Transforms/StorageTypes.h"

#include "Dialect/Treadle/IR/Signature.h"

using namespace mlir;

namespace treadle {

bool isABIBoundary(Operation *op) {
  return op->getNumRegions() == 0 &&
         !isa<IndexingOpInterface, BarrierOp, ConvolutionOp, ComplexOp, RealOp,
              ImagOp, YieldOp>(op);
}

FunctionType getDeclaredType(Operation *op) {
  if (auto call = dyn_cast<ExternalCallOp>(op); call && call.getDeclaredType())
    return *call.getDeclaredType();
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    auto kept = op->getAttrOfType<TypeAttr>(kDeclaredTypeAttrName);
    auto type = kept ? dyn_cast<FunctionType>(kept.getValue()) : FunctionType();
    return type ? type : function.getFunctionType();
  }
  return FunctionType::get(op->getContext(), op->getOperandTypes(),
                           op->getResultTypes());
}

void keepDeclaredType(Operation *op) {
  // A collective that gets here only moves bytes, so it needs no type.
  if (auto call = dyn_cast<ExternalCallOp>(op))
    call.setDeclaredType(getDeclaredType(op));
  else if (isa<func::FuncOp>(op))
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
