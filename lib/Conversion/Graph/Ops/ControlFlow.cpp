//===- ControlFlow.cpp - What branches and loops share --------------------===//

#include "Conversion/Graph/Ops/ControlFlow.h"

#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

Array toCondition(Array x) {
  Type boolean = x.builder().getBuilder().getI1Type();
  return x.rank() == 0 || (x.count() == 1 && x.element() == boolean)
             ? convert(reshape(x, {}), boolean)
             : full(x.builder(), {}, boolean, x.count() > 0);
}

void yield(Node &n, Block &block, ValueRange values) {
  OpBuilder builder = OpBuilder::atBlockEnd(&block);
  YieldOp::create(builder, n.getLoc(), values);
}

bool requireSameType(Node &n, Value first, Value second, const Twine &what) {
  if (first.getType() != second.getType())
    n.getGraph().failForCut(n, what + " is " + toString(first.getType()) +
                                   " and also " + toString(second.getType()));
  return !n.hasFailed();
}

Operation *makeHolder(Node &n, size_t regions) {
  OperationState holder(n.getLoc(), CaseOp::getOperationName());
  for (; regions > 0; --regions)
    holder.addRegion()->emplaceBlock();
  n.getScope().block->push_back(Operation::create(holder));
  return &n.getScope().block->back();
}

void moveRegions(Operation *holder, Operation *op) {
  for (auto [from, to] : llvm::zip(holder->getRegions(), op->getRegions()))
    to.takeBody(from);
  holder->erase();
}

void addControlFlowOps(OpRegistry &ops) {
  ops.beginFamily("Control flow");
  ops.add("If StatelessIf", kVariadic, lowerIf);
  ops.add("Case StatelessCase", kVariadic, lowerCase);
  ops.add("While StatelessWhile", kVariadic, lowerWhile);
  ops.add("FakeParam", 0, lowerFakeParam);
  ops.add("ToBool", 1, [](Node &n) { return toCondition(n[0]); });

  // `graph-rebuild-control-flow` turns these into the ops above, so one that is
  // left is an error.
  auto refuse = [](Node &n) {
    return n.fail("expected the node to be part of a loop or a conditional");
  };
  ops.add("Enter Exit LoopCond NextIteration", 1, refuse);
  ops.add("Switch", 2, refuse, "output_false output_true");
  ops.add(
      "Merge", 1,
      [](Node &n) {
        return Outputs{n.expression(0),
                       full(n, {}, n.getBuilder().getI32Type(), 0)};
      },
      "output value_index");
}

} // namespace treadle::graph
