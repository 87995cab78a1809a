//===- ControlOps.cpp - Loops, branches and fusions -----------------------===//

#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Syntax.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ControlOps.cpp.inc"

namespace treadle {

void TreadleDialect::addControlOps() {
  addOperations<
#define GET_OP_LIST
#include "treadle/Dialect/Treadle/IR/ControlOps.cpp.inc"
      >();
}

static Type getIntegerScalar(Operation *op, unsigned width) {
  return getRankZeroType(IntegerType::get(op->getContext(), width));
}

void YieldOp::build(OpBuilder &, OperationState &) {}

LogicalResult YieldOp::verify() {
  Operation *parent = (*this)->getParentOp();
  return success(
      isa_and_present<TreadleDialect>(parent->getDialect()) ||
      Constraint(*this, "yield_c1")
          .fail("a Treadle op around it", parent->getName().getStringRef()));
}

LogicalResult WhileOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                        Adaptor op,
                                        SmallVectorImpl<Type> &types) {
  llvm::append_range(types, op.getInits().getTypes());
  return success();
}

LogicalResult WhileOp::verify() {
  TypeRange state = getInits().getTypes();
  return success(
      Constraint(*this, "while_c1")
          .region("cond", getCond(), state, getIntegerScalar(*this, 1)) &&
      Constraint(*this, "while_c2")
          .region("the body", getBody(), state, state) &&
      Constraint(*this, "while_c3").inferred());
}

static bool verifyBranches(Operation *op, StringRef label) {
  return llvm::all_of(op->getRegions(), [&](Region &branch) {
    return Constraint(op, label).region("each branch", branch, {},
                                        op->getResultTypes());
  });
}

LogicalResult IfOp::verify() {
  return success(Constraint(*this, "if_c1")
                     .equal("the condition", getCondition().getType(),
                            getIntegerScalar(*this, 1)) &&
                 verifyBranches(*this, "if_c2"));
}

LogicalResult CaseOp::verify() {
  return success(
      Constraint(*this, "case_c1")
          .equal("the index", getIndex().getType(),
                 getIntegerScalar(*this, 32)) &&
      Constraint(*this, "case_c2")
          .within("the number of branches", getBranches().size(), 1) &&
      verifyBranches(*this, "case_c3"));
}

static bool isTileable(Block &body, int64_t tiles) {
  auto isInnerFusion = [&](Operation &op) {
    auto inner = dyn_cast<FusionOp>(op);
    return inner && !inner.getTiles() &&
           llvm::all_of(inner.getResults(), [&](Value result) {
             return getNumElements(result) % tiles == 0;
           });
  };
  llvm::SmallPtrSet<Value, 4> yielded;
  return tiles > 0 && llvm::all_of(body.without_terminator(), isInnerFusion) &&
         llvm::all_of(body.back().getOperands(), [&](Value output) {
           return isa<OpResult>(output) && yielded.insert(output).second;
         });
}

LogicalResult BarrierOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location>, Adaptor op,
                                          SmallVectorImpl<Type> &types) {
  llvm::append_range(types, op.getInputs().getTypes());
  return success();
}

LogicalResult BarrierOp::verify() {
  return success(Constraint(*this, "barrier_c1").inferred());
}

LogicalResult FusionOp::verify() {
  if (!Constraint(*this, "fusion_c1")
           .region("the body", getBody(), getInputs().getTypes(),
                   getResultTypes()))
    return failure();
  if (IntegerAttr tiles = getTilesAttr();
      tiles && !isTileable(getBody().front(), tiles.getInt()))
    return emitOpError("expected a body of fusions whose results divide into ")
           << tiles.getInt() << " tiles (fusion_c3)";
  return success();
}

} // namespace treadle
