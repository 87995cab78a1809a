//===- Outline.cpp - Make a fusion of chosen ops --------------------------===//

#include "Codegen/Outline.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

SetVector<Operation *> codegen::getSliceFrom(Operation *first, Value value) {
  BackwardSliceOptions options([&](Operation *op) {
    return op->getBlock() == first->getBlock() && !op->isBeforeInBlock(first);
  });
  options.inclusive = options.omitBlockArguments = true;
  options.omitUsesFromAbove = false;
  SetVector<Operation *> slice;
  if (Operation *last = value.getDefiningOp())
    (void)getBackwardSlice(last, &slice, options);
  return slice;
}

FusionOp codegen::outline(const SetVector<Operation *> &ops, ValueRange outputs,
                          Operation *place) {
  SetVector<Value> inputs;
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      if (!ops.contains(operand.getDefiningOp()))
        inputs.insert(operand);

  for (Value input : inputs)
    for (Operation *op : getSliceFrom(place, input))
      op->moveBefore(place);
  OpBuilder builder(place);
  Location loc = place->getLoc();
  auto fusion =
      FusionOp::create(builder, loc, outputs.getTypes(), inputs.getArrayRef());
  Block *body = builder.createBlock(&fusion.getBody());
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  YieldOp::create(builder, loc, llvm::map_to_vector(outputs, [&](Value output) {
                    return mapping.lookup(output);
                  }));
  for (auto [output, result] : llvm::zip_equal(outputs, fusion.getResults()))
    output.replaceAllUsesWith(result);
  return fusion;
}

void codegen::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}
