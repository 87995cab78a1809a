//===- Work.cpp - The arithmetic and the memory traffic of a kernel -------===//

#include "Conversion/Exec/Work.h"

#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "treadle/CallTargets.h"

using namespace mlir;
using namespace treadle;

/// The least cost of an elementwise op that is computed by an approximation.
static constexpr int64_t kTranscendentalCost = 20;
static constexpr double kFlopsAsCostlyAsAByte = 32;

double Work::estimateCost() const {
  return bytes + (flops + transcendentals) / kFlopsAsCostlyAsAByte;
}

static double countElements(Value tensor) {
  return static_cast<double>(getNumElements(tensor));
}

/// Adds an op of a fusion that is evaluated `times` times.
static void addArithmetic(Operation &op, double times, Work &work) {
  auto addFlops = [&](double perElement) {
    double flops = times * perElement * countElements(op.getResult(0));
    work.flops += flops;
    if (getElementBytes(op.getResult(0).getType()) == 8)
      work.wideFlops += flops;
  };
  if (auto contract = dyn_cast<ContractOp>(op)) {
    ContractionFactors factors(contract);
    return addFlops(2 * static_cast<double>(factors.getSize(factors.k)));
  }
  auto indexed = dyn_cast<IndexingOpInterface>(op);
  if (isa<ElementwiseOpInterface>(op)) {
    if (indexed.getIndexing().cost >= kTranscendentalCost)
      work.transcendentals += times * countElements(op.getResult(0));
    else
      addFlops(isa<FmaOp>(op) ? 2 : 1);
  }
  // A body is evaluated about once for each element that is fed to it.
  if (indexed && op.getNumRegions() != 0)
    times *= countElements(indexed.getIndexing().kind == LoopKind::Update
                               ? op.getOperands().back()
                               : op.getOperand(0));
  for (Region &body : op.getRegions())
    for (Operation &nested : body.getOps())
      addArithmetic(nested, times, work);
}

/// The elements of an input that slices, gathers and updates do not skip.
static double countTouched(BlockArgument input) {
  double touched = 0;
  for (OpOperand &use : input.getUses()) {
    Operation *user = use.getOwner();
    if (auto stage = dyn_cast<FusionOp>(user))
      touched +=
          countTouched(stage.getBody().getArgument(use.getOperandNumber()));
    else if (use.getOperandNumber() != 0)
      touched += countElements(input);
    else if (isa<SliceOp, DynamicSliceOp, GatherOp>(user))
      touched += countElements(user->getResult(0));
    else if (isa<ScatterOp>(user))
      touched += countElements(user->getOperands().back());
    else if (!isa<DynamicUpdateSliceOp>(user))
      touched += countElements(input);
  }
  return std::min(touched, countElements(input));
}

Work treadle::countWork(exec::CallOp call) {
  Work work;
  if (call.getTarget() == TREADLE_FINISH_COLLECTIVE)
    return work;
  for (Value buffer : call->getOperands())
    work.bytes += static_cast<double>(exec::getBufferBytes(buffer));
  return work;
}

Work treadle::countWork(FusionOp fusion) {
  Work work;
  auto addBytes = [&](Value tensor, double elements) {
    work.bytes +=
        elements * static_cast<double>(getElementBytes(tensor.getType()));
  };
  Block &body = fusion.getBody().front();
  for (Operation &nested : body)
    addArithmetic(nested, 1, work);
  for (BlockArgument input : body.getArguments())
    addBytes(input, countTouched(input));
  for (Value output : body.getTerminator()->getOperands()) {
    Value written = output;
    if (auto update = output.getDefiningOp<DynamicUpdateSliceOp>())
      written = update.getUpdate();
    else if (auto scatter = output.getDefiningOp<ScatterOp>())
      written = scatter.getUpdates().front();
    addBytes(output, std::min(countElements(written), countElements(output)));
  }
  return work;
}
