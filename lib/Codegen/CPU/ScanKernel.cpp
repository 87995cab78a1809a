//===- ScanKernel.cpp - Kernels for running reductions --------------------===//

#include "Codegen/AnchorOps.h"
#include "Codegen/CPU/Kernel.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Scans each vector of a row in its register, by the Hillis-Steele algorithm:
/// at each step, every lane adds the one 1, 2, 4, ... places before it. The
/// last lane is carried to the next vector.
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
    return Elements{
        pick(sums, [&](int64_t) { return isReversed ? 0 : lanes - 1; })};
  };
  scan.forEachStep(numVectors, lanes, builder.readScalars(scan.op.getInits()),
                   [&](const Index &step, ValueRange before, ValueRange carry) {
                     return builder.buildVector(
                         isReversed ? numVectors - 1 - step : step, scan.length,
                         lanes, [&](const Index &position) {
                           return scanVector(position, before, carry.front());
                         });
                   });
}

void cpu::addStrategies(Strategies &strategies, ScanOp op) {
  SmallVector<int64_t> rows(getShape(op.getResult(0)));
  int64_t length = std::exchange(rows[op.getDimension()], 1);
  int64_t lanes = strategies.lanes;
  for (VectorPlan plan : getVectorPlans(rows, lanes))
    strategies.add("scan-across-rows", [=](KernelBuilder &builder) {
      return builder.forEachVector(rows, plan, [&](ArrayRef<Index> row) {
        ScanIndexing(builder, op, row).scanInOrder();
      });
    });
  if (getCombiner(op.getBody()) && lanes > 1 && length >= lanes)
    strategies.add("scan-along-row", [=](KernelBuilder &builder) {
      builder.forEachIndex(rows, [&](ArrayRef<Index> row) {
        buildAlongRow(builder, op, row, lanes);
      });
    });
}
