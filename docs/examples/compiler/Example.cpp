// What Treadle has to be told about an op to shard, fuse and compile it.

#include "Example.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Interfaces/InferTypeOpInterface.h>
#include <treadle/Dialect/Treadle/IR/Indexing.h>
#include <treadle/Dialect/Treadle/IR/Kernels.h>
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

void ExampleDialect::initialize() { addOperations<DistancesOp, SolveOp>(); }

void example::registerDialect(DialectRegistry &registry) {
  registry.insert<ExampleDialect>();
}

// Each element of `distances` can be built on its own.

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

// Each element of `solve` depends on its whole row, so it brings a loop nest.

Indexing SolveOp::getIndexing() {
  return {LoopKind::Scan, /*cost=*/12, {Access::Permuted, Access::Permuted}};
}

/// The Thomas algorithm: eliminate forwards, and then substitute backwards.
static void solveRow(LoopNestBuilder &builder, SolveOp op, const Index &row) {
  ElementBuilder &operands = builder.getElementBuilder();
  OpBuilder &b = operands.getOpBuilder();
  Location loc = op.getLoc();
  int64_t length = op.getType().getDimSize(1);
  auto scales = builder.allocateScratch(b.getF32Type(), length);
  auto values = builder.allocateScratch(b.getF32Type(), length);
  Value zero = arith::ConstantOp::create(b, loc, b.getF32FloatAttr(0));
  Value one = arith::ConstantOp::create(b, loc, b.getF32FloatAttr(1));

  auto eliminate = [&](const Index &i, ValueRange before) -> Elements {
    Value diagonal = operands.read(op.getDiagonal(), {row, i});
    Value rhs = operands.read(op.getRhs(), {row, i});
    Value pivot = arith::SubFOp::create(b, loc, diagonal, before[0]);
    Value scale = arith::DivFOp::create(b, loc, one, pivot);
    Value rest = arith::SubFOp::create(b, loc, rhs, before[1]);
    Value value = arith::MulFOp::create(b, loc, rest, scale);
    builder.store(scales, i, scale);
    builder.store(values, i, value);
    return {scale, value};
  };
  builder.loop(0, length, {zero, zero}, eliminate);

  auto substitute = [&](const Index &step, ValueRange next) -> Elements {
    Index i = length - 1 - step;
    Value known =
        arith::MulFOp::create(b, loc, builder.load(scales, i), next[0]);
    Value x = arith::SubFOp::create(b, loc, builder.load(values, i), known);
    builder.storeResult(op, {row, i}, x);
    return {x};
  };
  builder.loop(0, length, zero, substitute);
}

void SolveOp::addCpuStrategies(KernelStrategies &strategies) {
  auto body = [op = *this](LoopNestBuilder &builder, ArrayRef<Index> index) {
    solveRow(builder, op, index[0]);
    return success();
  };
  strategies.addParallelLoop("example.thomas", getType().getDimSize(0), body);
}

void SolveOp::addCudaStrategies(KernelStrategies &strategies) {
  addCpuStrategies(strategies); // A GPU takes the same loops.
}

ShardingRule SolveOp::getShardingRule() {
  return ShardingRule::getElementwise(*this, /*keptWhole=*/{1});
}
