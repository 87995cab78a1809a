//===- ScanKernel.cpp - Kernels for running reductions --------------------===//

#include "Codegen/CPU/Kernel.h"
#include "Codegen/MainOps.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Scans each vector of a row in its register, in steps of doubling distance.
static void buildAlongRow(KernelBuilder &builder, ScanOp op,
                          ArrayRef<Index> row, int64_t lanes) {
  ScanIndexing scan(builder, op, row);
  int64_t numVectors = llvm::divideCeilSigned(scan.length, lanes);
  bool isReversed = op.getReverse();
  Value identity = scan.accumulator.makeEmpty(lanes).front();
  auto combine = [&](Value lhs, Value rhs) {
    return builder.combine(op.getBody(), lhs, rhs).front();
  };
  auto pick = [&](Value vector, auto getLane) -> Value {
    return builder.create<vector::ShuffleOp>(
        vector, identity,
        llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) -> int64_t {
          int64_t source = getLane(lane);
          return source >= 0 && source < lanes ? source : lanes + lane;
        }));
  };
  auto scanVector = [&](const Index &position, ValueRange before, Value carry) {
    Value sums = builder.splat(scan.readInputs(position).front(), lanes);
    if (Value mask = builder.getMask())
      sums = builder.select(mask, sums, identity);
    for (int64_t distance = 1; distance < lanes; distance *= 2)
      sums = combine(sums, pick(sums, [&](int64_t lane) {
                       return isReversed ? lane + distance : lane - distance;
                     }));
    sums = combine(carry, sums);
    scan.finish(position, before, sums);
    return ElementBuilder::Elements{
        pick(sums, [&](int64_t) { return isReversed ? 0 : lanes - 1; })};
  };
  scan.forEachStep(numVectors, lanes,
                   [&](const Index &step, ValueRange before, ValueRange carry) {
                     return builder.buildVector(
                         isReversed ? numVectors - 1 - step : step, scan.length,
                         lanes, [&](const Index &position) {
                           return scanVector(position, before, carry.front());
                         });
                   });
}

Strategies cpu::getStrategies(ScanOp op, int64_t lanes) {
  SmallVector<int64_t> rows(getShape(op.getResult(0)));
  rows[op.getDimension()] = 1;
  Strategies strategies;
  for (VectorPlan plan : getVectorPlans(rows, lanes))
    strategies.emplace_back([=](KernelBuilder &builder) {
      builder.forEachVector(rows, plan, [&](ArrayRef<Index> row) {
        ScanIndexing(builder, op, row).scanInOrder();
      });
    });
  if (getCombiner(op.getBody()) && lanes > 1 &&
      getShape(op.getResult(0))[op.getDimension()] >= lanes)
    strategies.emplace_back([=](KernelBuilder &builder) {
      builder.forEachIndex(rows, [&](ArrayRef<Index> row) {
        buildAlongRow(builder, op, row, lanes);
      });
    });
  return strategies;
}
