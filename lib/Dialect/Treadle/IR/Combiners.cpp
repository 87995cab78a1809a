//===- Combiners.cpp - Ops that combine elements in any order -------------===//

#include "Dialect/Treadle/IR/Combiners.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle {

static std::optional<Combiner> toCombiner(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case([](AddOp) { return Combiner::Add; })
      .Case([](MulOp) { return Combiner::Mul; })
      .Case([](MinOp) { return Combiner::Min; })
      .Case([](MaxOp) { return Combiner::Max; })
      .Case([](AndOp) { return Combiner::And; })
      .Case([](OrOp) { return Combiner::Or; })
      .Case([](XorOp) { return Combiner::Xor; })
      .Default([](Operation *) { return std::nullopt; });
}

/// The op of a region that yields just one op of its two arguments.
static Operation *getSoleBinaryOp(Region &body) {
  Block &block = body.front();
  if (block.getNumArguments() != 2 || !llvm::hasNItems(block, 2))
    return nullptr;
  Operation &op = block.front();
  if (op.getNumOperands() != 2 || op.getOperand(0) == op.getOperand(1) ||
      !llvm::equal(block.back().getOperands(), op.getResults()))
    return nullptr;
  auto isArgument = [&](Value operand) {
    return operand.getParentBlock() == &block;
  };
  return llvm::all_of(op.getOperands(), isArgument) ? &op : nullptr;
}

Operation *getCombiner(Region &body) {
  Operation *op = getSoleBinaryOp(body);
  return op && getIdentity(op) ? op : nullptr;
}

std::optional<Combiner> findCombiner(Region &body) {
  Operation *op = getSoleBinaryOp(body);
  bool isComplexSum =
      isa_and_present<AddOp>(op) && isComplex(op->getResult(0).getType());
  return isComplexSum || getCombiner(body) ? toCombiner(op) : std::nullopt;
}

TypedAttr getIdentity(Combiner combiner, Type element) {
  if (isa<FloatType>(element))
    return FloatAttr::get(element, combiner == Combiner::Add   ? -0.0
                                   : combiner == Combiner::Mul ? 1.0
                                   : combiner == Combiner::Max ? -INFINITY
                                                               : INFINITY);
  unsigned width = element.getIntOrFloatBitWidth();
  APInt bits(width, combiner == Combiner::Mul);
  if (combiner == Combiner::Min || combiner == Combiner::And)
    bits.setAllBits();
  if ((combiner == Combiner::Min || combiner == Combiner::Max) && width > 1 &&
      !element.isUnsignedInteger())
    bits.flipBit(width - 1);
  return IntegerAttr::get(getScalarType(element), bits);
}

TypedAttr getIdentity(Operation *op) {
  std::optional<Combiner> combiner = toCombiner(op);
  if (!combiner)
    return {};
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (isComplex(element) || isSmall(element))
    return {};
  return getIdentity(*combiner, element);
}

bool hasRoundingError(Region &body) {
  return body
      .walk([](Operation *op) {
        bool rounds =
            isa<ElementwiseOpInterface>(op) &&
            !isa<AbsOp, BitcastOp, ConvertOp, MaxOp, MinOp, NegOp, SelectOp>(
                op) &&
            isa<FloatType, ComplexType>(getElementTypeOrSelf(op->getResult(0)));
        return rounds ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

bool canAccumulate(Type operand, Type result) {
  if (isComplex(operand) != isComplex(result))
    return false;
  operand = getPartType(operand);
  result = getPartType(result);
  return operand == result ||
         (isa<FloatType>(operand) == isa<FloatType>(result) &&
          operand.isUnsignedInteger() == result.isUnsignedInteger() &&
          operand.getIntOrFloatBitWidth() < result.getIntOrFloatBitWidth());
}

} // namespace treadle
