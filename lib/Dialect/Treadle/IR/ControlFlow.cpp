//===- ControlFlow.cpp - MLIR's control-flow interfaces -------------------===//

#include "Dialect/Treadle/IR/ControlFlow.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// The interface has no way to say that `cond` passes on its own arguments. So
/// the state is described as flowing from the inits, and from the body's
/// terminator, straight to all that see it: `cond`, `body` and the results.
void WhileOp::getSuccessorRegions(RegionBranchPoint point,
                                  SmallVectorImpl<RegionSuccessor> &regions) {
  Operation *terminator = point.getTerminatorPredecessorOrNull();
  if (!terminator || terminator->getParentRegion() == &getBody()) {
    for (Region *region : getLoopRegions())
      regions.emplace_back(region, region->getArguments());
    regions.emplace_back(*this, getResults());
    return;
  }
  // The edges that leave `cond` carry no values, so an analysis must assume
  // that the state after them is unknown. They matter only if `cond` has
  // effects.
  if (llvm::all_of(llvm::make_pointer_range(getCond().front()),
                   isMemoryEffectFree))
    return;
  regions.emplace_back(&getBody());
  regions.emplace_back(*this, getResults().take_front(0));
}

OperandRange WhileOp::getEntrySuccessorOperands(RegionSuccessor) {
  return getInits();
}

SmallVector<Region *> WhileOp::getLoopRegions() {
  return {&getCond(), &getBody()};
}

Block::BlockArgListType WhileOp::getRegionIterArgs() {
  return getBody().getArguments();
}

std::optional<MutableArrayRef<OpOperand>> WhileOp::getYieldedValuesMutable() {
  return getBody().front().getTerminator()->getOpOperands();
}

std::optional<ResultRange> WhileOp::getLoopResults() { return getResults(); }

MutableOperandRange YieldOp::getMutableSuccessorOperands(RegionSuccessor) {
  auto loop = dyn_cast<WhileOp>((*this)->getParentOp());
  bool isCondition = loop && (*this)->getParentRegion() == &loop.getCond();
  return isCondition ? getValuesMutable().slice(0, 0) : getValuesMutable();
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

static void addBranchSuccessors(Operation *op, RegionBranchPoint point,
                                SmallVectorImpl<RegionSuccessor> &regions) {
  if (point.isParent())
    llvm::append_range(regions, llvm::make_pointer_range(op->getRegions()));
  else
    regions.emplace_back(op, op->getResults());
}

void IfOp::getSuccessorRegions(RegionBranchPoint point,
                               SmallVectorImpl<RegionSuccessor> &regions) {
  addBranchSuccessors(*this, point, regions);
}

void CaseOp::getSuccessorRegions(RegionBranchPoint point,
                                 SmallVectorImpl<RegionSuccessor> &regions) {
  addBranchSuccessors(*this, point, regions);
}

void IfOp::getEntrySuccessorRegions(ArrayRef<Attribute> operands,
                                    SmallVectorImpl<RegionSuccessor> &regions) {
  auto condition = dyn_cast_if_present<DenseIntElementsAttr>(operands.front());
  if (!condition)
    return getSuccessorRegions(RegionBranchPoint::parent(), regions);
  regions.emplace_back(condition.getSplatValue<bool>() ? &getThenRegion()
                                                       : &getElseRegion());
}

void CaseOp::getEntrySuccessorRegions(
    ArrayRef<Attribute> operands, SmallVectorImpl<RegionSuccessor> &regions) {
  auto index = dyn_cast_if_present<DenseIntElementsAttr>(operands.front());
  if (!index)
    return getSuccessorRegions(RegionBranchPoint::parent(), regions);
  // A negative index is out of range as an unsigned number too.
  regions.emplace_back(
      &getBranches()[index.getSplatValue<APInt>().getLimitedValue(
          getNumRegions() - 1)]);
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

bool isBranch(Operation *op) {
  return isa<RegionBranchOpInterface>(op) && !isa<LoopLikeOpInterface>(op);
}

bool hasScalarRegions(Operation *op) {
  return op->hasTrait<ScalarRegions>() ||
         (op->getNumRegions() != 0 && isa<IndexingOpInterface>(op));
}

SetVector<Value> getUsedValues(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  if (!op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

Value lookThroughFusions(Value value) {
  while (true) {
    auto argument = dyn_cast<BlockArgument>(value);
    auto fusion = dyn_cast<FusionOp>(
        argument ? argument.getOwner()->getParentOp() : value.getDefiningOp());
    if (!fusion)
      return value;
    value = argument ? fusion->getOperand(argument.getArgNumber())
                     : fusion.getBody().front().back().getOperand(
                           cast<OpResult>(value).getResultNumber());
  }
}

SmallVector<Value> getForwardedValues(OpOperand &use) {
  Operation *owner = use.getOwner();
  auto terminator = dyn_cast<RegionBranchTerminatorOpInterface>(owner);
  auto op = dyn_cast<RegionBranchOpInterface>(terminator ? owner->getParentOp()
                                                         : owner);
  if (!op)
    return {};
  RegionBranchPoint point =
      terminator ? RegionBranchPoint(terminator) : RegionBranchPoint::parent();
  SmallVector<RegionSuccessor> successors;
  op.getSuccessorRegions(point, successors);
  SmallVector<Value> values;
  for (RegionSuccessor successor : successors) {
    OperandRange operands = op.getSuccessorOperands(point, successor);
    if (operands.empty())
      continue;
    unsigned first = operands.getBeginOperandIndex();
    if (unsigned number = use.getOperandNumber();
        number >= first && number - first < operands.size())
      values.push_back(successor.getSuccessorInputs()[number - first]);
  }
  return values;
}

OpResult getForwardedResult(OpOperand &use) {
  for (Value value : getForwardedValues(use))
    if (auto result = dyn_cast<OpResult>(value))
      return result;
  return {};
}

} // namespace treadle
