//===- ProgramCost.cpp - Counts the work of a program ---------------------===//

#include "Compiler/ProgramCost.h"

#include "Codegen/KernelSummary.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

ProgramCost treadle::estimateCost(Operation *module) {
  ProgramCost cost;
  auto add = [&](const Work &work) {
    cost.flops += work.flops;
    cost.transcendentals += work.transcendentals;
    cost.bytesAccessed += work.bytes;
  };
  SymbolTable kernels(module);
  module->walk([&](Operation *op) {
    if (auto call = dyn_cast<exec::CallOp>(op))
      add(countWork(call));
    else if (auto dispatch = dyn_cast<exec::DispatchOp>(op))
      add(countWork(
          kernels.lookup<exec::KernelOp>(dispatch.getKernel()).getFusion()));
  });
  return cost;
}
