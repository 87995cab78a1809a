//===- Ops.cpp - Buffers, kernels, calls and control flow -----------------===//

#include "Dialect/Exec/IR/Ops.h"

#include "Dialect/Treadle/IR/CallConfig.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/IR/Syntax.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "Dialect/Exec/Ops.cpp.inc"

namespace treadle::exec {

/// The program whose parameter the buffer is, or null if it is not one.
static ProgramOp getParameterOwner(Value buffer) {
  return isa<BlockArgument>(buffer)
             ? dyn_cast<ProgramOp>(buffer.getParentBlock()->getParentOp())
             : ProgramOp();
}

int64_t getBufferBytes(Value buffer) {
  Type type;
  if (auto temporary = buffer.getDefiningOp<TemporaryOp>())
    type = temporary.getTensorType();
  else if (auto constant = buffer.getDefiningOp<ConstantOp>())
    type = constant.getValue().getType();
  else if (ProgramOp program = getParameterOwner(buffer))
    type = program.getParameter(cast<BlockArgument>(buffer).getArgNumber())
               .getType();
  return type && isTensorType(type) ? countBytes(type) : -1;
}

LogicalResult checkIsPlanned(Operation *module) {
  for (Operation &op : module->getRegion(0).getOps())
    if (!isa<KernelOp, ProgramOp>(op))
      return op.emitOpError("cannot be here: expected only programs and "
                            "kernels, as buffer planning leaves them");
  return success();
}

LogicalResult checkNameIsFree(const SymbolTable &symbols, StringRef name) {
  if (Operation *owner = symbols.lookup(name))
    return owner->emitOpError("must be renamed, as generated code is called '")
           << name << "'";
  return success();
}

static bool isWritable(Value buffer) {
  if (ProgramOp program = getParameterOwner(buffer))
    return cast<BlockArgument>(buffer).getArgNumber() >=
           program.getInputs().size();
  return buffer.getDefiningOp<TemporaryOp>() != nullptr;
}

/// For an op whose operands are the buffers that it reads and then `writes`.
static LogicalResult verifyBuffers(Operation *op, ValueRange writes,
                                   TypeRange inputs, TypeRange results) {
  size_t numReads = op->getNumOperands() - writes.size();
  if (numReads != inputs.size() || writes.size() != results.size())
    return op->emitOpError("expected to read ")
           << inputs.size() << " buffers and write " << results.size()
           << ", but got " << numReads << " and " << writes.size()
           << " (buffers_c1)";
  for (auto [position, buffer] : llvm::enumerate(op->getOperands())) {
    Type type =
        position < numReads ? inputs[position] : results[position - numReads];
    if (!isTensorType(type) || getBufferBytes(buffer) != countBytes(type))
      return op->emitOpError("expected buffer ")
             << position << " to have the size of " << type << ", but it has "
             << getBufferBytes(buffer) << " bytes (buffers_c1)";
  }
  DenseSet<Value> written;
  for (auto [position, buffer] : llvm::enumerate(writes))
    if (!isWritable(buffer) || !written.insert(buffer).second)
      return op->emitOpError("expected result ")
             << position
             << " to have a result's or a temporary's buffer of its own "
                "(buffers_c2)";
  return success();
}

LogicalResult TemporaryOp::verify() {
  if (!isTensorType(getTensorType()))
    return emitOpError("expected a static tensor of a supported element type, "
                       "but got ")
           << getTensorType() << " (temporary_c1)";
  return success();
}

LogicalResult ConstantOp::verify() {
  if (!isa<DenseElementsAttr>(getValue()) ||
      !isTensorType(getValue().getType()))
    return emitOpError("expected dense elements of a supported type, but got ")
           << getValue().getType() << " (constant_c1)";
  return success();
}

FusionOp KernelOp::getFusion() {
  return dyn_cast<FusionOp>(getBody().front().front());
}

LogicalResult KernelOp::verifyRegions() {
  Block &body = getBody().front();
  FusionOp fusion = llvm::hasNItems(body, 2) ? getFusion() : FusionOp();
  if (!fusion || !llvm::equal(fusion.getInputs(), body.getArguments()) ||
      !isa<ReturnOp>(body.back()) ||
      !llvm::equal(fusion.getResults(), body.back().getOperands()))
    return emitOpError("expected one fusion of its arguments, and a return of "
                       "that fusion's results (kernel_c1)");
  WalkResult walk = fusion.walk([](Operation *op) -> WalkResult {
    for (TypeRange types :
         {TypeRange(op->getOperands()), TypeRange(op->getResults())})
      for (Type type : types)
        if (isComplex(type) || isSmall(type))
          return op->emitOpError("expected no complex or small type in a "
                                 "kernel, but got ")
                 << type << " (kernel_c2)";
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError("expected ")
           << getKernelAttr() << " to name a kernel (dispatch_c1)";
  FusionOp fusion = kernel.getFusion();
  if (failed(verifyBuffers(*this, getWrites(), fusion.getOperandTypes(),
                           fusion.getResultTypes())))
    return failure();

  SmallVector<OpOperand *> updated = getOverwritten(fusion);
  OverwriteAnalysis analysis(fusion);
  for (auto [result, written] : llvm::enumerate(getWrites())) {
    for (auto [input, read] : llvm::enumerate(getReads())) {
      bool isUpdated = result < updated.size() &&
                       updated[result]->getOperandNumber() == input;
      if (isUpdated && read != written)
        return emitOpError("expected result ")
               << result << " to have the buffer of input " << input
               << ", which it updates (dispatch_c2)";
      if (!isUpdated && read == written && getBufferBytes(read) != 0 &&
          !analysis.canOverwrite(result, input))
        return emitOpError("writes result ")
               << result << " over input " << input
               << ", which the kernel may still read (dispatch_c2)";
    }
  }
  return success();
}

LogicalResult CallOp::verify() {
  if (failed(verifyCallConfig(*this, getConfig())))
    return failure();
  return verifyBuffers(*this, getWrites(), getType().getInputs(),
                       getType().getResults());
}

LogicalResult WhileOp::verifyRegions() {
  auto getCondition = [](Region &region) {
    Block &block = region.front();
    return block.empty() ? ConditionOp() : dyn_cast<ConditionOp>(block.back());
  };
  ConditionOp condition = getCondition(getBefore());
  if (!condition || getBufferBytes(condition.getFlag()) != 1 ||
      getCondition(getAfter()))
    return emitOpError("expected only its first region to end in a condition, "
                       "on a buffer of one byte (while_c1)");
  return success();
}

LogicalResult SwitchOp::verify() {
  int64_t bytes = getBufferBytes(getSelector());
  if ((bytes != 1 && bytes != 4) || getBranches().empty())
    return emitOpError("expected a selector of 1 or 4 bytes and a region, but "
                       "got ")
           << bytes << " bytes and " << getBranches().size()
           << " regions (switch_c1)";
  return success();
}

} // namespace treadle::exec
