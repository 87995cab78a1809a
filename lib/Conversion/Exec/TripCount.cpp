//===- TripCount.cpp - Loops whose number of iterations is known ----------===//

#include "Conversion/Exec/TripCount.h"

#include "Dialect/Treadle/IR/ControlFlow.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace treadle;

/// A constant that is so far from the limits of its type that the counter
/// cannot overflow.
static std::optional<int64_t> getSmallConstant(Value value) {
  DenseIntElementsAttr constant;
  if (!matchPattern(lookThroughFusions(value), m_Constant(&constant)) ||
      !constant.isSplat() || !constant.getElementType().isSignlessInteger())
    return std::nullopt;
  auto number = constant.getSplatValue<APInt>();
  if (number.getSignificantBits() >= number.getBitWidth())
    return std::nullopt;
  return number.getSExtValue();
}

std::optional<int64_t> treadle::getTripCount(WhileOp loop) {
  Block &condition = loop.getCond().front(), &body = loop.getBody().front();
  auto test = lookThroughFusions(condition.back().getOperand(0))
                  .getDefiningOp<CompareOp>();
  if (!test || test.getDirection() != Direction::LT ||
      !llvm::all_of(condition,
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
    return std::nullopt;
  auto counter = dyn_cast<BlockArgument>(lookThroughFusions(test.getLhs()));
  if (!counter || counter.getOwner() != &condition)
    return std::nullopt;
  unsigned slot = counter.getArgNumber();
  auto next =
      lookThroughFusions(body.back().getOperand(slot)).getDefiningOp<AddOp>();
  if (!next || lookThroughFusions(next.getLhs()) != body.getArgument(slot))
    return std::nullopt;
  std::optional<int64_t> first = getSmallConstant(loop.getInits()[slot]);
  std::optional<int64_t> end = getSmallConstant(test.getRhs());
  std::optional<int64_t> step = getSmallConstant(next.getRhs());
  if (!first || !end || !step || *step <= 0)
    return std::nullopt;
  return std::max<int64_t>(llvm::divideCeilSigned(*end - *first, *step), 0);
}
