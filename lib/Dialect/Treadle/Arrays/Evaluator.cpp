//===- Evaluator.cpp - Computes values at compile time --------------------===//

#include "Dialect/Treadle/Arrays/Evaluator.h"
#include "Dialect/Treadle/IR/ControlFlow.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle {

/// These bound the elements that one query reads and writes.
constexpr int64_t kMaxEvaluationSteps = 1 << 21;
constexpr int64_t kMaxCheapSteps = 1 << 10;

/// Returns the values that must be known before `result` can be.
static SmallVector<Value> getNeeds(OpResult result, const KnownTensors &known) {
  Operation *op = result.getOwner();
  if (getNumElements(result) == 0)
    return {};
  if (!isBranch(op) || !known.contains(op->getOperand(0)))
    return op->getOperands();
  SmallVector<RegionSuccessor> taken;
  cast<RegionBranchOpInterface>(op).getEntrySuccessorRegions(
      Attribute(known.at(op->getOperand(0))), taken);
  return {taken.front().getSuccessor()->front().back().getOperand(
      result.getResultNumber())};
}

static int64_t countSteps(Operation *op) {
  int64_t steps = getNumElements(op->getResult(0));
  if (op->getNumRegions() > 0)
    for (Value operand : op->getOperands())
      steps += getNumElements(operand);
  return steps;
}

llvm::Error Evaluator::compute(Value root, int64_t stepsLeft, bool isOptional,
                               Filter accepts) {
  // Each value on this path is needed by the one before.
  SmallVector<Value> path = {root};
  auto refuse = [&](const Twine &reason) {
    for (Value value : path)
      if (isa<OpResult>(value))
        refused.insert(value);
    return llvm::createStringError(reason);
  };
  while (!known.contains(root)) {
    Value value = path.back();
    Operation *op = value.getDefiningOp();
    if (op ? (isOptional && refused.contains(value)) ||
                 (accepts && !accepts(op))
           : isOptional || !getArgument)
      return refuse("it is not a constant");
    if (!op) {
      Result given = getArgument(cast<BlockArgument>(value));
      if (!given)
        return given.takeError();
      known[value] = *given;
    } else if (auto constant = dyn_cast<ConstantOp>(op)) {
      known[value] = constant.getValue();
    } else if (isa<LoopLikeOpInterface>(op)) {
      return refuse("a loop computes it");
    } else {
      SmallVector<Value> needs = getNeeds(cast<OpResult>(value), known);
      auto *missing = llvm::find_if(
          needs, [&](Value need) { return !known.contains(need); });
      if (missing != needs.end()) {
        path.push_back(*missing);
        continue;
      }
      if (getNumElements(value) == 0) {
        known[value] = DenseElementsAttr::getFromRawBuffer(
            cast<ShapedType>(value.getType()), {});
      } else if (isBranch(op)) {
        DenseElementsAttr chosen = known.at(needs[0]);
        known[value] = chosen;
      } else if (isa<GatherOp>(op) && getNumElements(needs[0]) == 0) {
        return refuse("it is gathered from an empty tensor");
      } else if ((stepsLeft -= countSteps(op)) < 0) {
        return refuse("it takes too long to compute there");
      } else if (failed(interpret(op, known))) {
        return refuse("'" + op->getName().getStringRef() +
                      "' cannot be computed there");
      }
    }
    path.pop_back();
  }
  return llvm::Error::success();
}

Evaluator::Result Evaluator::evaluate(Value value) {
  if (llvm::Error error =
          compute(value, kMaxEvaluationSteps, /*isOptional=*/false))
    return error;
  return known.at(value);
}

bool Evaluator::isCheapConstant(Value value) {
  return !llvm::errorToBool(
      compute(value, kMaxCheapSteps, /*isOptional=*/true));
}

DenseElementsAttr Evaluator::findConstant(Value value, Filter accepts) {
  llvm::consumeError(compute(value, INT64_MAX, /*isOptional=*/true, accepts));
  return known.lookup(value);
}

Integers toIntegers(DenseIntElementsAttr constant) {
  Type element = constant.getElementType();
  bool isSigned = element.isSignlessInteger() && !element.isInteger(1);
  return llvm::map_to_vector(constant, [&](const APInt &entry) -> int64_t {
    return isSigned ? entry.getSExtValue() : entry.getZExtValue();
  });
}

} // namespace treadle
