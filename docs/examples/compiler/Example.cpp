// What Treadle has to be told about an op to shard, fuse and compile it.

#include "Example.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <treadle/Dialect/Treadle/IR/Indexing.h>
#include <treadle/Dialect/Treadle/IR/ShardingRule.h>

#include "dialect-decls.inc"
#include "dialect-defs.inc"
#define GET_OP_CLASSES
#include "op-decls.inc"
#define GET_OP_CLASSES
#include "op-defs.inc"

using namespace example;
using namespace mlir;
using namespace treadle;

void ExampleDialect::initialize() { addOperations<DistancesOp>(); }

void example::registerDialect(DialectRegistry &registry) {
  registry.insert<ExampleDialect>();
}

LogicalResult DistancesOp::verify() {
  ArrayRef<int64_t> lhs = getLhs().getType().getShape();
  ArrayRef<int64_t> rhs = getRhs().getType().getShape();
  if (lhs[1] != rhs[1] || !getType().getShape().equals({lhs[0], rhs[0]}))
    return emitOpError("expected the shapes (m x k, n x k) -> m x n");
  return success();
}

Indexing DistancesOp::getIndexing() {
  int64_t instructions = 3 * getLhs().getType().getDimSize(1);
  return {LoopKind::Loop, instructions, {Access::Repeated, Access::Repeated}};
}

SmallVector<Value> DistancesOp::buildElements(ElementBuilder &builder,
                                              ArrayRef<Index> index) {
  OpBuilder &b = builder.getOpBuilder();
  auto step = [&](ArrayRef<Index> k, ValueRange sum) -> SmallVector<Value> {
    Value x[] = {sum[0], builder.read(getLhs(), {index[0], k[0]}),
                 builder.read(getRhs(), {index[1], k[0]})};
    builder.unify(x); // Any of them may be a vector.
    Value gap = arith::SubFOp::create(b, getLoc(), x[1], x[2]);
    Value square = arith::MulFOp::create(b, getLoc(), gap, gap);
    return {arith::AddFOp::create(b, getLoc(), x[0], square)};
  };
  Value zero = arith::ConstantOp::create(b, getLoc(), b.getF32FloatAttr(0));
  return builder.fold(getLhs().getType().getDimSize(1), zero, step);
}

ShardingRule DistancesOp::getShardingRule() {
  ShardingRule rule(*this);
  rule.add({{0, 0}, {rule.result(), 0}});
  rule.add({{1, 0}, {rule.result(), 1}});
  rule.add({{0, 1}, {1, 1}}, FactorKind::Reduced);
  rule.folded = {0, 1}; // Zeros in both add nothing to a sum.
  return rule;
}
