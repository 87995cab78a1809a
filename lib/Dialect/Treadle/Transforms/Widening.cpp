//===- Widening.cpp - Run the body of an op in wider floats ---------------===//

#include "Dialect/Treadle/Transforms/Widening.h"

#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

using namespace mlir;
using namespace treadle;

Type treadle::getWidenedType(Type type, FloatType accumulator) {
  auto part = dyn_cast<FloatType>(getElementTypeOrSelf(getPartType(type)));
  if (!part || part.getWidth() >= accumulator.getWidth())
    return type;
  return cast<ShapedType>(type).clone(
      isComplex(type) ? Type(ComplexType::get(accumulator)) : accumulator);
}

bool treadle::canWiden(Operation *op, FloatType accumulator) {
  auto isNarrow = [&](Type type) {
    return getWidenedType(type, accumulator) != type;
  };
  if (op->getParentOfType<FusionOp>() ||
      llvm::none_of(op->getResultTypes(), isNarrow) ||
      llvm::none_of(op->getRegions(), hasRoundingError))
    return false;
  WalkResult walk = op->walk([&](Operation *nested) {
    bool needsItsTypes = isa<BitcastOp, ExternalCallOp>(nested) ||
                         !isa_and_present<TreadleDialect>(nested->getDialect());
    return needsItsTypes &&
                   (llvm::any_of(nested->getOperandTypes(), isNarrow) ||
                    llvm::any_of(nested->getResultTypes(), isNarrow))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return !walk.wasInterrupted();
}

void treadle::widenOp(Operation *op, FloatType accumulator) {
  OpBuilder builder(op);
  auto widenUse = [&](OpOperand *use) {
    Type wide = getWidenedType(use->get().getType(), accumulator);
    if (wide != use->get().getType())
      use->set(ConvertOp::create(builder, op->getLoc(), wide, use->get()));
  };
  auto retype = [&](Value value) {
    value.setType(getWidenedType(value.getType(), accumulator));
  };
  // A constant's type is that of its attribute, so it is converted like any
  // other value from above.
  op->walk([&](ConstantOp constant) {
    if (getWidenedType(constant.getType(), accumulator) != constant.getType())
      constant->moveBefore(op);
  });
  llvm::for_each(llvm::make_pointer_range(op->getOpOperands()), widenUse);
  visitUsedValuesDefinedAbove(op->getRegions(), widenUse);
  op->walk([&](Block *block) {
    llvm::for_each(block->getArguments(), retype);
    for (Operation &nested : *block)
      llvm::for_each(nested.getResults(), retype);
  });

  builder.setInsertionPointAfter(op);
  auto shardings = op->getAttrOfType<ArrayAttr>(ShardingAttr::kAttributeName);
  for (OpResult result : op->getResults()) {
    Type narrow = result.getType();
    retype(result);
    if (result.getType() == narrow)
      continue;
    auto rounded = ConvertOp::create(builder, op->getLoc(), narrow, result);
    result.replaceAllUsesExcept(rounded, rounded);
    if (shardings)
      rounded->setAttr(
          ShardingAttr::kAttributeName,
          builder.getArrayAttr(shardings[result.getResultNumber()]));
  }
}
