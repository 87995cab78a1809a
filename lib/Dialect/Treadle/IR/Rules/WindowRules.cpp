//===- WindowRules.cpp - Convolution and pooling --------------------------===//

#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Rules/RuleModel.h"

using namespace mlir;

namespace treadle {

static void addFeatures(ConvolutionOp op, ShardingRule &rule) {
  ArrayRef<int64_t> input = op.getInputLayout(), kernel = op.getKernelLayout(),
                    result = op.getResultLayout();
  ShardingRule::Dimension batch = {0, input.front()},
                          channels = {0, input.back()},
                          kernelChannels = {1, kernel.drop_back().back()},
                          filters = {1, kernel.back()},
                          features = {2, result.back()};
  if (op.getBatchGroups() > 1)
    rule.addPart({batch, filters, features}, op.getBatchGroups());
  else
    rule.add({batch, {2, result.front()}});
  if (op.getFeatureGroups() > 1)
    rule.addPart({channels, filters, features}, op.getFeatureGroups());
  else
    rule.add({channels, kernelChannels}, FactorKind::Reduced);
  if (op.getFeatureGroups() * op.getBatchGroups() == 1)
    rule.add({filters, features});
}

static ShardingRule getRule(ConvolutionOp op) {
  ShardingRule rule(op);
  addFeatures(op, rule);
  for (size_t i : llvm::seq(op.getStrides().size())) {
    ShardingRule::Dimension input = {0, op.getInputLayout()[i + 1]},
                            taps = {1, op.getKernelLayout()[i]},
                            positions = {2, op.getResultLayout()[i + 1]};
    int64_t numTaps = rule.shapes[1][taps.dimension],
            numPositions = rule.shapes[2][positions.dimension],
            stride = op.getStrides()[i], dilation = op.getDilations()[i];
    // In the gradient of a kernel, taps and positions have swapped roles.
    if (numTaps > numPositions &&
        !llvm::is_contained(op.getReversed(), int64_t(i))) {
      // The taps must divide evenly: a tap that is padding would be zero, and
      // give NaN with an infinite input.
      rule.add({taps, input}, FactorKind::Reduced, /*mustDivide=*/true);
      std::swap(stride, dilation);
      numTaps = numPositions;
    } else {
      rule.add({positions, input});
    }
    rule.windows.push_back({.of = input,
                            .low = op.getLow()[i],
                            .stride = stride,
                            .span = getSpan(numTaps, dilation),
                            .dilation = op.getInputDilations()[i]});
  }
  rule.folded = {0, 1};
  rule.linearity = Linearity::InEach;
  return rule;
}

static SmallVector<Value> buildPart(ConvolutionOp op, ShardBuilder &builder) {
  auto part = cast<ConvolutionOp>(builder.cloneOp());
  ArrayRef<int64_t> spatial = op.getInputLayout().drop_front().drop_back();
  part.setLow(resetWhereCut(builder, op.getLow(), 0, spatial));
  part.setHigh(resetWhereCut(builder, op.getHigh(), 0, spatial));
  part.setInputDilations(
      resetWhereCut(builder, op.getInputDilations(), 1, spatial));
  int64_t shards = builder.countShards({1, op.getKernelLayout().back()});
  if (op.getFeatureGroups() > 1)
    part.setFeatureGroups(op.getFeatureGroups() / shards);
  if (op.getBatchGroups() > 1)
    part.setBatchGroups(op.getBatchGroups() / shards);
  return {part};
}

static ShardingRule getRule(ReduceWindowOp op) {
  ShardingRule rule(op);
  unsigned count = op.getInputs().size();
  for (int64_t i : llvm::seq<int64_t>(op.getSizes().size())) {
    ShardingRule::Window window = {
        .of = {},
        .low = op.getLow()[i],
        .stride = op.getStrides()[i],
        .span = getSpan(op.getSizes()[i], op.getDilations()[i]),
        .dilation = op.getInputDilations()[i]};
    // Every shard would read every other, as in a cumulative sum.
    if (window.span > 1 && window.span >= rule.shapes[0][i])
      continue;
    bool isPlain = window.span * window.stride * window.dilation == 1 &&
                   window.low == 0 && op.getHigh()[i] == 0;
    SmallVector<ShardingRule::Dimension> dimensions;
    for (unsigned input : llvm::seq(count)) {
      dimensions.append({{rule.result(input), i}, {input, i}});
      window.of = {input, i};
      window.padding = count + input;
      if (!isPlain)
        rule.windows.push_back(window);
    }
    rule.add(dimensions);
  }
  return rule;
}

static SmallVector<Value> buildPart(ReduceWindowOp op, ShardBuilder &builder) {
  auto part = cast<ReduceWindowOp>(builder.cloneOp());
  part.setLow(resetWhereCut(builder, op.getLow(), 0));
  part.setHigh(resetWhereCut(builder, op.getHigh(), 0));
  part.setInputDilations(resetWhereCut(builder, op.getInputDilations(), 1));
  return part.getResults();
}

/// A dimension can be sharded only if its windows are adjacent and disjoint, so
/// that each lies within one shard.
static ShardingRule getRule(SelectAndScatterOp op) {
  ShardingRule rule(op);
  for (auto [number, size] : llvm::enumerate(op.getSizes())) {
    int64_t i = number, windows = rule.shapes[1][i];
    if (size != op.getStrides()[i] || op.getLow()[i] != 0 ||
        op.getHigh()[i] != 0 || windows * size != rule.shapes[0][i])
      continue;
    rule.add({{1, i}, {0, i}, {rule.result(), i}}, FactorKind::Parallel,
             /*mustDivide=*/size > 1);
  }
  return rule;
}

static ShardingRule getRule(WindowsOp op) {
  ShardingRule rule(op);
  for (int64_t i : llvm::seq<int64_t>(rule.shapes[0].size()))
    rule.add({{1, i}, {0, i}});
  for (auto [i, dimension] : llvm::enumerate(op.getDimensions()))
    rule.windows.push_back(
        {.of = {0, dimension},
         .stride = op.getStrides()[i],
         .span = getSpan(op.getSizes()[i], op.getDilations()[i])});
  return rule;
}

void attachWindowRules(MLIRContext &context) {
  attachRules<ConvolutionOp, ReduceWindowOp, SelectAndScatterOp, WindowsOp>(
      context);
}

} // namespace treadle
