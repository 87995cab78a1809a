//===- ViewRules.cpp - Ops that move elements -----------------------------===//

#include "Dialect/Treadle/IR/Rules/RuleModel.h"

#include <numeric>

using namespace mlir;

namespace treadle {

static ShardingRule getRule(BroadcastOp op) {
  ShardingRule rule(op);
  for (auto [to, size] : llvm::enumerate(getShape(op))) {
    SmallVector<ShardingRule::Dimension> dimensions = {{1, int64_t(to)}};
    for (auto [from, mapped] : llvm::enumerate(op.getDimensions()))
      if (std::cmp_equal(mapped, to) && rule.shapes[0][from] == size)
        dimensions.push_back({0, int64_t(from)});
    rule.add(dimensions);
  }
  rule.linearity = Linearity::InAll;
  return rule;
}

static ShardingRule getRule(TransposeOp op) {
  ShardingRule rule(op);
  for (auto [to, from] : llvm::enumerate(op.getPermutation()))
    rule.add({{0, from}, {1, int64_t(to)}});
  rule.linearity = Linearity::InAll;
  return rule;
}

/// Walks both shapes from the major end, and makes a factor of the greatest
/// common divisor of the current sizes. If both sizes then have something left
/// over, no more factors are made until a dimension ends at the same place in
/// both shapes.
static ShardingRule getRule(ReshapeOp op) {
  ShardingRule rule(op);
  rule.linearity = Linearity::InAll;
  if (getNumElements(op) == 0)
    return rule;
  ArrayRef<int64_t> from = rule.shapes[0], to = rule.shapes[1];
  int64_t i = -1, j = -1, fromLeft = 1, toLeft = 1;
  while (true) {
    while (fromLeft == 1 && i + 1 < std::ssize(from))
      fromLeft = from[++i];
    while (toLeft == 1 && j + 1 < std::ssize(to))
      toLeft = to[++j];
    if (fromLeft == 1)
      return rule;
    int64_t common = std::gcd(fromLeft, toLeft);
    if (common == from[i] && common == to[j])
      rule.add({{0, i}, {1, j}});
    else if (common > 1)
      rule.addPart({{0, i}, {1, j}}, common);
    fromLeft /= common;
    toLeft /= common;
    if (fromLeft == 1 || toLeft == 1)
      continue;
    while (fromLeft != toLeft) {
      if (fromLeft < toLeft)
        fromLeft *= from[++i];
      else
        toLeft *= to[++j];
    }
    fromLeft = toLeft = 1;
  }
}

static ShardingRule getRule(SliceOp op) {
  ShardingRule rule(op);
  for (int64_t i : llvm::seq(op.getType().getRank())) {
    rule.add({{1, i}, {0, i}});
    if (rule.shapes[0][i] != rule.shapes[1][i])
      rule.windows.push_back({.of = {0, i},
                              .low = -op.getStarts()[i],
                              .stride = op.getStrides()[i]});
  }
  rule.linearity = Linearity::InAll;
  return rule;
}

static SmallVector<Value> buildPart(SliceOp op, ShardBuilder &builder) {
  SmallVector<int64_t> limits(op.getLimits());
  for (auto [i, limit] : llvm::enumerate(limits))
    if (builder.isCut({0, int64_t(i)}))
      limit = getShape(builder.operands[0])[i];
  return {SliceOp::create(
      builder.getOpBuilder(), op.getLoc(), builder.operands[0],
      resetWhereCut(builder, op.getStarts(), 0), limits, op.getStrides())};
}

static ShardingRule getRule(ReverseOp op) {
  ShardingRule rule = ShardingRule::getElementwise(op);
  for (int64_t dimension : op.getDimensions())
    rule.windows.push_back({.of = {0, dimension}, .isReversed = true});
  rule.linearity = Linearity::InAll;
  return rule;
}

static ShardingRule getRule(PadOp op) {
  ShardingRule rule(op);
  for (int64_t i : llvm::seq(op.getType().getRank())) {
    rule.add({{rule.result(), i}, {0, i}});
    if (op.getLow()[i] != 0 || op.getHigh()[i] != 0 || op.getInterior()[i] != 0)
      rule.windows.push_back({.of = {0, i},
                              .low = op.getLow()[i],
                              .dilation = op.getInterior()[i] + 1,
                              .padding = 1});
  }
  return rule;
}

static SmallVector<Value> buildPart(PadOp op, ShardBuilder &builder) {
  return {PadOp::create(builder.getOpBuilder(), op.getLoc(),
                        builder.operands[0], builder.operands[1],
                        resetWhereCut(builder, op.getLow(), 0),
                        resetWhereCut(builder, op.getHigh(), 0),
                        resetWhereCut(builder, op.getInterior(), 0))};
}

static ShardingRule getRule(ConcatenateOp op) {
  // To shard the concatenated dimension, each input is padded to the size of
  // the result, and `select` merges them. That pays only for a few inputs.
  constexpr unsigned kMaxStretched = 4;
  int64_t joint = op.getDimension();
  ShardingRule rule = ShardingRule::getElementwise(op, joint);
  rule.linearity = Linearity::InAll;
  if (rule.numOperands > kMaxStretched)
    return rule;
  SmallVector<ShardingRule::Dimension> dimensions = {{rule.result(), joint}};
  int64_t start = 0;
  for (unsigned input : llvm::seq(rule.numOperands)) {
    dimensions.push_back({input, joint});
    rule.windows.push_back({.of = {input, joint}, .low = start});
    start += rule.shapes[input][joint];
  }
  rule.add(dimensions);
  return rule;
}

static SmallVector<Value> buildPart(ConcatenateOp op, ShardBuilder &builder) {
  ShardingRule::Dimension joint = {op->getNumOperands(), op.getDimension()};
  if (!builder.isCut(joint))
    return builder.cloneOp()->getResults();
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  Value joined;
  int64_t start = 0;
  for (auto [whole, stretched] : llvm::zip(op.getInputs(), builder.operands)) {
    int64_t end = start + getShape(whole)[joint.dimension];
    joined = joined ? b.mask(stretched, joint.dimension,
                             builder.getOffset(joint), start, end, joined)
                    : stretched;
    start = end;
  }
  return {joined};
}

void attachViewRules(MLIRContext &context) {
  attachRules<BroadcastOp, TransposeOp, ReshapeOp, SliceOp, ReverseOp, PadOp,
              ConcatenateOp>(context);
}

} // namespace treadle
