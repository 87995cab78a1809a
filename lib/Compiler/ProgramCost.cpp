//===- ProgramCost.cpp - Counts the work of a program ---------------------===//

#include "Compiler/ProgramCost.h"

#include "Codegen/KernelSummary.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

ProgramCost treadle::estimateCost(Operation *module) {
  ProgramCost cost;
  module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<FusionOp, ExternalCallOp>(op))
      return WalkResult::advance();
    Work work = countWork(op);
    cost.flops += work.flops;
    cost.transcendentals += work.transcendentals;
    cost.bytesAccessed += work.bytes;
    return WalkResult::skip();
  });
  return cost;
}
