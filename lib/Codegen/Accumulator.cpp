//===- Accumulator.cpp - Partial results of a reduction or a scan ---------===//

#include "Codegen/Accumulator.h"

#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

Accumulator::Accumulator(FusionEmitter &builder, Region &body, bool isReversed)
    : builder(builder), body(body), isReversed(isReversed),
      numValues(body.getNumArguments() / 2) {}

int64_t Accumulator::getMaxChain() const {
  return hasRoundingError(body) ? kMaxChain : kAnyChain;
}

Elements Accumulator::makeEmpty(int64_t lanes) {
  if (Operation *combiner = getCombiner(body))
    return {builder.splat(
        builder.create<arith::ConstantOp>(getIdentity(combiner)), lanes)};
  Elements partial;
  for (Value argument : body.getArguments().take_front(numValues))
    partial.push_back(
        builder.zero(getLaneType(getScalarType(argument.getType()), lanes)));
  partial.push_back(
      builder.zero(getLaneType(builder.getOpBuilder().getI1Type(), lanes)));
  return partial;
}

Elements Accumulator::merge(ValueRange earlier, ValueRange later) {
  Elements first = getValues(earlier), second = getValues(later);
  Elements merged = isReversed ? builder.combine(body, second, first)
                               : builder.combine(body, first, second);
  bool mayLackLater = later.size() > numValues;
  if (mayLackLater)
    merged = builder.selectEach(later.back(), merged, first);
  if (earlier.size() == numValues)
    return merged;
  merged = builder.selectEach(earlier.back(), merged, second);
  Value yes = builder.constant(builder.getOpBuilder().getI1Type(), 1);
  merged.push_back(
      mayLackLater ? builder.select(later.back(), yes, earlier.back()) : yes);
  return merged;
}

Elements Accumulator::mergeActive(ValueRange earlier, ValueRange later) {
  Elements merged = merge(earlier, later);
  Value mask = builder.getMask();
  return mask ? builder.selectEach(mask, merged, earlier) : merged;
}

Elements Accumulator::reduce(const SumTree &tree, int64_t lanes,
                             SumTree::Step step) {
  if (tree.isLeaf())
    return tree.forEachStep(makeEmpty(lanes), step);
  return tree.forEachChild(makeEmpty(lanes),
                           [&](const SumTree &child, ValueRange partial) {
                             return merge(partial, reduce(child, lanes, step));
                           });
}

Elements Accumulator::scanNode(const SumTree &node, ValueRange before,
                               int64_t lanes, ScanStep step) {
  if (node.isLeaf())
    return node.forEachStep(makeEmpty(lanes),
                            [&](ArrayRef<Index> index, ValueRange partial) {
                              return step(index.front(), before, partial);
                            });
  return node.forEachChild(makeEmpty(lanes), [&](const SumTree &child,
                                                 ValueRange partial) {
    return merge(partial, scanNode(child, merge(before, partial), lanes, step));
  });
}

void Accumulator::scan(const SumTree &tree, ValueRange inits, int64_t lanes,
                       ScanStep step) {
  Elements start = llvm::map_to_vector(
      inits, [&](Value init) { return builder.splat(init, lanes); });
  if (!tree.isLeaf()) {
    scanNode(tree, start, lanes, step);
    return;
  }
  tree.forEachStep(start, [&](ArrayRef<Index> index, ValueRange partial) {
    return step(index.front(), {}, partial);
  });
}
