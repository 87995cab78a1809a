//===- SumTree.cpp - The loops of a long sum, as a tree of short ones -----===//

#include "Codegen/SumTree.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using llvm::divideCeilSigned;

/// More children would cost accuracy, and fewer would give more loops to
/// compile.
static constexpr int64_t kMaxChildren = 8;

SumTree::SumTree(LoopBuilder &builder, ArrayRef<int64_t> shape,
                 int64_t maxChain, Index begin, Index count)
    : builder(builder), shape(shape), maxChain(maxChain),
      begin(std::move(begin)), count(std::move(count)) {
  enterSingleSteps();
}

bool SumTree::isLeaf() const {
  return count.getMax() * llvm::product_of(getInnerShape()) <= maxChain;
}

/// Returns `begin + offset` with a tight range. Where the last child is
/// shorter, the range of the sum would pass the end of the dimension, and the
/// emitter could not see that its reads are in bounds.
Index SumTree::getCoordinate(const Index &offset) const {
  Index coordinate = begin + offset;
  int64_t last = shape[outer.size()] - 1;
  if (coordinate.getMax() <= last)
    return coordinate;
  return builder.variable(builder.materializeNarrow(coordinate),
                          coordinate.getMin(), last);
}

/// While an inner node covers only one value of its coordinate, moves on to the
/// next dimension, along which it can be split.
void SumTree::enterSingleSteps() {
  while (!isLeaf() && count.getMax() == 1) {
    outer.push_back(getCoordinate(0));
    begin = 0;
    count = shape[outer.size()];
  }
}

Elements SumTree::forEachChild(
    ValueRange initial,
    function_ref<Elements(const SumTree &, ValueRange)> body) const {
  // The children are as nearly equal as they can be, and all levels below this
  // one are full.
  int64_t span = count.getMax();
  int64_t children = divideCeilSigned(
      span, std::max<int64_t>(maxChain / llvm::product_of(getInnerShape()), 1));
  while (children > kMaxChildren)
    children = divideCeilSigned(children, kMaxChildren);
  int64_t childSpan = divideCeilSigned(span, children);
  return builder.loop(
      0, (count + (childSpan - 1)).floorDiv(childSpan), initial,
      [&](const Index &number, ValueRange state) {
        SumTree child = *this;
        child.begin = begin + number * childSpan;
        child.count = childSpan == 1
                          ? 1
                          : builder.min(childSpan, count - number * childSpan);
        child.enterSingleSteps();
        return body(child, state);
      });
}

Elements SumTree::forEachStep(ValueRange initial, Step step) const {
  return builder.loop(
      0, count, initial, [&](const Index &offset, ValueRange state) {
        Indices index = outer;
        index.push_back(getCoordinate(offset));
        return builder.loops(shape, std::move(index), state, step);
      });
}
