//===- PlanBuffers.cpp - Convert functions on tensors to programs ---------===//
//
// BufferPlan.cpp decides where each tensor lies. This file writes that down in
// the exec dialect.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Exec/BufferPlan.h"
#include "Conversion/Exec/Passes.h"
#include "Conversion/Exec/ProgramSignature.h"
#include "Conversion/Exec/RuntimeCalls.h"
#include "Conversion/Exec/TripCount.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/FusionNumbering.h"
#include "Dialect/Treadle/Transforms/Upgrade.h"

#include "llvm/ADT/TypeSwitch.h"

namespace treadle {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "Conversion/Exec/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

namespace {

using TripCounts = DenseMap<WhileOp, int64_t>;

/// Moves the first of each set of equal fusions into a kernel.
class KernelOutliner {
public:
  explicit KernelOutliner(SymbolTable &symbols) : symbols(symbols) {}

  /// A new kernel goes before `program`. The fusion's results keep their uses,
  /// so the function that it is taken from is only fit to be erased.
  exec::KernelOp getKernel(FusionOp fusion, exec::ProgramOp program);
  size_t size() const { return kernels.size(); }

private:
  SymbolTable &symbols;
  FusionNumbering numbering;
  SmallVector<exec::KernelOp> kernels;
};

/// Writes the body of a program from that of a function and its buffer plan.
class ProgramWriter {
public:
  ProgramWriter(exec::ProgramOp program, const BufferPlan &plan,
                KernelOutliner &outliner, const TripCounts &tripCounts)
      : b(program.getContext()), program(program), plan(plan),
        outliner(outliner), tripCounts(tripCounts) {}

  /// Leaves the builder at the end of `target`.
  LogicalResult write(Block &source, Block &target);

private:
  Value getBuffer(Value tensor, Location loc);
  SmallVector<Value> getBuffers(ValueRange tensors, Location loc);
  LogicalResult writeOp(Operation *op);
  LogicalResult writeLoop(WhileOp loop);
  LogicalResult writeSwitch(Operation *op, ArrayRef<Region *> branches);

  OpBuilder b;
  exec::ProgramOp program;
  const BufferPlan &plan;
  KernelOutliner &outliner;
  const TripCounts &tripCounts;
  DenseMap<const PlannedBuffer *, Value> buffers;
};

} // namespace

exec::KernelOp KernelOutliner::getKernel(FusionOp fusion,
                                         exec::ProgramOp program) {
  size_t number = numbering.get(fusion);
  if (number < kernels.size())
    return kernels[number];
  Location loc = fusion.getLoc();
  OpBuilder b(program);
  auto kernel = exec::KernelOp::create(
      b, loc, "kernel_" + std::to_string(number), nullptr, nullptr);
  symbols.insert(kernel);
  Block *body =
      b.createBlock(&kernel.getBody(), {}, fusion.getOperandTypes(),
                    SmallVector<Location>(fusion.getNumOperands(), loc));
  fusion->moveBefore(body, body->end());
  fusion->setOperands(body->getArguments());
  exec::ReturnOp::create(b, loc, fusion.getResults());
  return kernels.emplace_back(kernel);
}

/// A temporary or a constant is defined just before the op that first fills it.
Value ProgramWriter::getBuffer(Value tensor, Location loc) {
  const PlannedBuffer *planned = plan.bufferOf.at(tensor);
  Value &buffer = buffers[planned];
  if (buffer)
    return buffer;
  Block::BlockArgListType parameters = program.getBody()->getArguments();
  switch (planned->kind) {
  case PlannedBuffer::Argument:
    return buffer = parameters[planned->number];
  case PlannedBuffer::Result:
    return buffer = parameters[program.getInputs().size() + planned->number];
  case PlannedBuffer::Constant:
    return buffer = exec::ConstantOp::create(
               b, loc, b.getType<exec::BufferType>(),
               tensor.getDefiningOp<ConstantOp>().getValue());
  case PlannedBuffer::Temporary:
    return buffer = exec::TemporaryOp::create(
               b, loc, b.getType<exec::BufferType>(), planned->slot.offset,
               cast<RankedTensorType>(tensor.getType()));
  }
  llvm_unreachable("unknown kind of buffer");
}

SmallVector<Value> ProgramWriter::getBuffers(ValueRange tensors, Location loc) {
  return llvm::map_to_vector(
      tensors, [&](Value tensor) { return getBuffer(tensor, loc); });
}

LogicalResult ProgramWriter::writeLoop(WhileOp loop) {
  Block &condition = loop.getCond().front(), &body = loop.getBody().front();
  auto op = exec::WhileOp::create(b, loop.getLoc());
  if (failed(write(condition, op.getBefore().emplaceBlock())))
    return failure();
  Value flag = getBuffer(condition.back().getOperand(0), loop.getLoc());
  exec::ConditionOp::create(b, loop.getLoc(), flag);
  return write(body, op.getAfter().emplaceBlock());
}

LogicalResult ProgramWriter::writeSwitch(Operation *op,
                                         ArrayRef<Region *> branches) {
  Value selector = getBuffer(op->getOperand(0), op->getLoc());
  auto choice =
      exec::SwitchOp::create(b, op->getLoc(), selector, branches.size());
  for (auto [source, target] : llvm::zip(branches, choice.getBranches()))
    if (failed(write(source->front(), target.emplaceBlock())))
      return failure();
  return success();
}

LogicalResult ProgramWriter::writeOp(Operation *op) {
  // A kernel is put down to the source line of its anchor op.
  auto fusion = dyn_cast<FusionOp>(op);
  Operation *anchor = fusion ? getAnchorOp(fusion) : nullptr;
  Location loc = (anchor ? anchor : op)->getLoc();
  SmallVector<Value> reads = getBuffers(op->getOperands(), loc);
  SmallVector<Value> writes = getBuffers(op->getResults(), loc);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<ConstantOp, ReshapeOp>([](auto) { return success(); })
      .Case([&](FusionOp) {
        if (llvm::any_of(fusion.getResults(), getNumElements))
          exec::DispatchOp::create(
              b, loc, outliner.getKernel(fusion, program).getSymName(), reads,
              writes);
        return success();
      })
      .Case([&](WhileOp loop) {
        auto count = tripCounts.find(loop);
        if (count == tripCounts.end())
          return writeLoop(loop);
        auto repeat = exec::RepeatOp::create(b, loc, count->second);
        return write(loop.getBody().front(), repeat.getRegion().emplaceBlock());
      })
      .Case([&](IfOp branch) {
        return writeSwitch(op,
                           {&branch.getElseRegion(), &branch.getThenRegion()});
      })
      .Case([&](CaseOp branch) {
        return writeSwitch(op, llvm::to_vector(llvm::make_pointer_range(
                                   branch.getBranches())));
      })
      .Default([&](Operation *) {
        return success(buildRuntimeCall(b, op, reads, writes) != nullptr);
      });
}

LogicalResult ProgramWriter::write(Block &source, Block &target) {
  for (Operation &op :
       llvm::make_early_inc_range(source.without_terminator())) {
    b.setInsertionPointToEnd(&target);
    if (failed(writeOp(&op)))
      return failure();
  }
  b.setInsertionPointToEnd(&target);
  return success();
}

namespace {
struct PlanBuffersPass : treadle::impl::PlanBuffersPassBase<PlanBuffersPass> {
  using Base::Base;

  LogicalResult convert(func::FuncOp function, SymbolTable &symbols,
                        KernelOutliner &outliner) {
    if (countPartitions(function) > 1 &&
        !getOperation()->hasAttr(kPartitionedAttrName))
      return function.emitOpError("must be partitioned before buffers are "
                                  "planned");
    function.walk([](BarrierOp barrier) {
      barrier.replaceAllUsesWith(barrier.getInputs());
      barrier.erase();
    });
    TripCounts tripCounts;
    if (usesTripCounts)
      function.walk([&](WhileOp loop) {
        if (std::optional<int64_t> count = getTripCount(loop))
          tripCounts[loop] = *count;
      });
    BufferPlan plan;
    if (failed(verifyShardLayouts(function)) ||
        failed(planBuffers(function, plan)))
      return failure();
    numCopies += plan.numCopies;
    arenaBytes += plan.arenaBytes;

    OpBuilder builder(function);
    exec::ProgramOp program =
        buildEmptyProgram(builder, function, plan.arenaBytes);
    LogicalResult result = ProgramWriter(program, plan, outliner, tripCounts)
                               .write(function.front(), *program.getBody());
    symbols.erase(function);
    symbols.insert(program);
    return result;
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // A user may run this pass alone on stored IR.
    if (failed(upgradeStoredIR(module)))
      return signalPassFailure();
    SymbolTable symbols(module);
    KernelOutliner outliner(symbols);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (failed(convert(function, symbols, outliner)))
        return signalPassFailure();
    dropSignatureAttributes(module);
    numKernels += outliner.size();
  }
};
} // namespace
