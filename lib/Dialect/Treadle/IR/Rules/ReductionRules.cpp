//===- ReductionRules.cpp - Ops that combine elements ---------------------===//

#include "Dialect/Treadle/IR/Rules/RuleModel.h"
#include "Dialect/Treadle/IR/ScanBlocks.h"
#include "Dialect/Treadle/IR/ShardArithmetic.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace treadle {

/// One dimension of each tensor that has the inputs' shape.
static SmallVector<ShardingRule::Dimension>
getDimensions(const ShardingRule &rule, int64_t dimension) {
  SmallVector<ShardingRule::Dimension> dimensions;
  for (auto [tensor, shape] : llvm::enumerate(rule.shapes))
    if (shape == rule.shapes.front())
      dimensions.push_back({static_cast<unsigned>(tensor), dimension});
  return dimensions;
}

/// If no collective can do what the body does, as for an argmax, the shards'
/// results are gathered and reduced again. Only the first reduced dimension is
/// sharded for that, which keeps the elements in order.
static ShardingRule getRule(ReduceOp op) {
  ShardingRule rule(op);
  std::optional<Combiner> combiner = findCombiner(op.getBody());
  unsigned count = op.getInputs().size();
  int64_t kept = 0;
  for (int64_t i : llvm::seq<int64_t>(rule.shapes[0].size())) {
    if (llvm::is_contained(op.getDimensions(), i)) {
      if (combiner)
        rule.add({{0, i}}, FactorKind::Reduced);
      else if (i == *llvm::min_element(op.getDimensions()) &&
               llvm::none_of(op.getResultTypes(), [](Type type) {
                 return isSmall(type) || isComplex(type);
               }))
        rule.add(getDimensions(rule, i), FactorKind::Merged,
                 /*mustDivide=*/true);
      continue;
    }
    SmallVector<ShardingRule::Dimension> dimensions;
    for (unsigned input : llvm::seq(count))
      dimensions.append({{input, i}, {rule.result(input), kept}});
    rule.add(dimensions);
    ++kept;
  }
  if (combiner) {
    rule.combiner = *combiner;
    rule.folded = {0};
    rule.initial = {1};
  }
  return rule;
}

static SmallVector<Value> buildPart(ReduceOp op, ShardBuilder &builder) {
  auto own = cast<ReduceOp>(builder.cloneOp());
  if (op.getDimensions().empty() || findCombiner(op.getBody()))
    return own.getResults();
  ShardingRule::Dimension first = {0, *llvm::min_element(op.getDimensions())};
  if (!builder.isCut(first))
    return own.getResults();
  OpBuilder &b = builder.getOpBuilder();
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(own);
  auto partial = PartialReduceOp::create(
      b, op.getLoc(), own.getInputs(), op.getDimensions(),
      getShape(own.getInputs()[0])[first.dimension]);
  IRMapping mapping;
  own.getBody().cloneInto(&partial.getBody(), mapping);
  own.getInputsMutable().assign(
      llvm::map_to_vector(partial.getResults(), [&](Value result) {
        return builder.gather(result, first);
      }));
  own.setDimensions(first.dimension);
  return own.getResults();
}

static ShardingRule getRule(ScanOp op) {
  ShardingRule rule = ShardingRule::getElementwise(op, op.getDimension());
  if (ScanBlocks::canDivide(op))
    rule.add(getDimensions(rule, op.getDimension()), FactorKind::Parallel,
             /*mustDivide=*/true);
  return rule;
}

/// Each shard is a block, and only the blocks' totals are gathered.
static SmallVector<Value> buildPart(ScanOp op, ShardBuilder &builder) {
  auto own = cast<ScanOp>(builder.cloneOp());
  int64_t dim = op.getDimension(), length = getShape(own.getResult(0))[dim];
  if (!builder.isCut({0, dim}))
    return own.getResults();
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  ScanBlocks scan(b, own);
  Values alone = scan.scanAlone(own.getInputs(), dim);
  int64_t last = op.getReverse() ? 0 : length - 1;
  Values totals = llvm::map_to_vector(alone, [&](Value scanned) {
    return builder.gather(b.slice(scanned, dim, last, last + 1), {0, dim});
  });
  Value shard = b.make<DivOp>(builder.getOffset({0, dim}), b.position(length));
  Values carries = scan.getCarries(totals, dim);
  for (Value &carry : carries)
    carry = b.sliceAt(carry, dim, shard, 1);
  Values results = scan.addCarries(carries, alone);
  own.erase();
  return results;
}

static ShardingRule getRule(SortOp op) {
  int64_t sorted = op.getDimension();
  ShardingRule rule = ShardingRule::getElementwise(op, sorted);
  // The top k of a row are among the top k of its shards. So for a small k,
  // each partition sorts its own shard, and only k elements of each are
  // gathered.
  constexpr int64_t kMinSaving = 4;
  if (rule.shapes.back()[sorted] * kMinSaving > rule.shapes[0][sorted])
    return rule;
  SmallVector<ShardingRule::Dimension> dimensions;
  for (unsigned input : llvm::seq(rule.numOperands))
    dimensions.push_back({input, sorted});
  rule.add(dimensions, FactorKind::Merged, /*mustDivide=*/true);
  return rule;
}

static SmallVector<Value> buildPart(SortOp op, ShardBuilder &builder) {
  ShardingRule::Dimension sorted = {0, op.getDimension()};
  if (!builder.isCut(sorted))
    return builder.cloneOp()->getResults();
  SmallVector<int64_t> shape(getShape(builder.operands[0]));
  shape[sorted.dimension] = std::min(
      shape[sorted.dimension], getShape(op.getResult(0))[sorted.dimension]);
  Operation *own = builder.cloneOp();
  for (auto [result, operand] :
       llvm::zip(own->getResults(), builder.operands)) {
    result.setType(getTypeLike(result, shape));
    operand = builder.gather(result, sorted);
  }
  return builder.cloneOp()->getResults();
}

static ShardingRule getRule(ContractOp op) {
  ShardingRule rule(op);
  llvm::MapVector<int64_t, SmallVector<ShardingRule::Dimension, 3>> byFactor;
  ArrayRef<int64_t> lists[] = {op.getLhsFactors(), op.getRhsFactors(),
                               op.getResultFactors()};
  for (auto [tensor, list] : llvm::enumerate(lists))
    for (auto [dimension, factor] : llvm::enumerate(list))
      byFactor[factor].push_back({unsigned(tensor), int64_t(dimension)});
  for (auto &[factor, dimensions] : byFactor)
    rule.add(dimensions, dimensions.back().tensor == rule.result()
                             ? FactorKind::Parallel
                             : FactorKind::Reduced);
  rule.folded = {0, 1};
  rule.linearity = Linearity::InEach;
  return rule;
}

void attachReductionRules(MLIRContext &context) {
  attachRules<ReduceOp, ScanOp, SortOp, ContractOp>(context);
}

} // namespace treadle
