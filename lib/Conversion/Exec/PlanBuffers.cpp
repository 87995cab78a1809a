//===- PlanBuffers.cpp - Convert functions on tensors to programs ---------===//
//
// BufferPlan.cpp decides where each tensor lies. This file writes that down in
// the exec dialect.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Exec/BufferPlan.h"
#include "Conversion/Exec/OverlapCollectives.h"
#include "Conversion/Exec/Passes.h"
#include "Conversion/Exec/Rematerialize.h"
#include "Conversion/Exec/RuntimeCalls.h"
#include "Conversion/Exec/TripCount.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/FusionNumbering.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "Dialect/Treadle/Transforms/Upgrade.h"

namespace treadle {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "Conversion/Exec/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

static exec::ShardsAttr getShardsAttr(Type shard, const ShardLayout &shards) {
  Builder b(shard.getContext());
  return b.getAttr<exec::ShardsAttr>(
      cast<RankedTensorType>(shard).clone(shards.wholeShape),
      b.getDenseI64ArrayAttr(shards.grid),
      b.getDenseI64ArrayAttr(shards.shardOfPartition),
      shards.numPartials > 1 ? b.getDenseI64ArrayAttr(shards.partialOfPartition)
                             : DenseI64ArrayAttr());
}

static Attribute getParameterAttr(Type type, DictionaryAttr attributes,
                                  exec::ShardsAttr shards,
                                  DenseI64ArrayAttr equalSizes = {}) {
  if (!attributes)
    attributes = DictionaryAttr::get(type.getContext());
  auto getText = [&](StringRef name) {
    auto text = attributes.getAs<StringAttr>(name);
    return text ? text.getValue() : "";
  };
  auto alias = attributes.getAs<IntegerAttr>(kAliasesAttrName);
  auto weight = attributes.getAs<TypeAttr>(kWeightAttrName);
  return exec::ParameterAttr::get(
      type.getContext(), cast<RankedTensorType>(type),
      attributes.getAs<DenseI64ArrayAttr>(kLayoutAttrName), shards,
      getText(kNameAttrName), getText(kMemoryKindAttrName),
      alias ? static_cast<int64_t>(alias.getValue().getZExtValue()) : -1,
      alias && attributes.contains(kMustAliasAttrName),
      attributes.getAs<DenseI64ArrayAttr>(kLeastShapeAttrName), equalSizes,
      weight ? cast<RankedTensorType>(weight.getValue()) : nullptr);
}

/// Its signature gathers what attributes of the function and of its module say.
static exec::ProgramOp buildEmptyProgram(func::FuncOp function,
                                         int64_t arenaBytes) {
  OpBuilder builder(function);
  Operation *module = function->getParentOp();
  int64_t partitions = countPartitions(module);
  FunctionType type = getDeclaredType(function);
  SmallVector<Attribute> inputs, outputs;
  for (auto [i, input] : llvm::enumerate(type.getInputs()))
    inputs.push_back(getParameterAttr(
        input, function.getArgAttrDict(i),
        partitions > 1 ? getShardsAttr(input, getArgumentShards(function, i))
                       : nullptr,
        i + 1 == type.getNumInputs()
            ? function->getAttrOfType<DenseI64ArrayAttr>(kEqualSizesAttrName)
            : nullptr));
  for (auto [i, output] : llvm::enumerate(type.getResults()))
    outputs.push_back(getParameterAttr(
        output, function.getResultAttrDict(i),
        partitions > 1 ? getShardsAttr(output, getResultShards(function, i))
                       : nullptr));

  IntegerAttr partition;
  if (auto given = module->getAttrOfType<IntegerAttr>(kPartitionAttrName))
    partition =
        builder.getI64IntegerAttr(given.getValue().getLimitedValue(INT32_MAX));
  SmallVector<int64_t> assignment = getDeviceAssignment(module);
  auto program = exec::ProgramOp::create(
      builder, function.getLoc(), function.getSymName(),
      builder.getArrayAttr(inputs), builder.getArrayAttr(outputs), arenaBytes,
      function->getAttrOfType<StringAttr>(kArgumentNestingAttrName),
      function->getAttrOfType<StringAttr>(kResultNestingAttrName),
      countReplicas(module), partitions, partition,
      assignment.empty() ? nullptr : builder.getDenseI64ArrayAttr(assignment));
  Block &body = program.getRegion().emplaceBlock();
  for (size_t i = 0; i < inputs.size() + outputs.size(); ++i)
    body.addArgument(builder.getType<exec::BufferType>(), function.getLoc());
  return program;
}

namespace {

/// Replaces the functions of a module with programs, which share kernels.
class ProgramWriter {
public:
  explicit ProgramWriter(ModuleOp module)
      : b(module.getContext()), symbols(module) {}

  void replace(func::FuncOp function, const BufferPlan &functionPlan);

  /// The loops that are to become `exec.repeat`.
  DenseMap<WhileOp, int64_t> tripCounts;
  SmallVector<exec::KernelOp> kernels;

private:
  exec::KernelOp getKernel(FusionOp fusion);
  Value getBuffer(Value tensor, Location loc);
  SmallVector<Value> getBuffers(ValueRange tensors, Location loc);
  void writeBlock(Block &source, Block &target);
  void writeOp(Operation *op);
  void writeLoop(WhileOp loop);

  OpBuilder b;
  SymbolTable symbols;
  FusionNumbering numbering;

  // Of the function that is being replaced.
  exec::ProgramOp program;
  const BufferPlan *plan = nullptr;
  DenseMap<const PlannedBuffer *, Value> buffers;
};

} // namespace

/// The first of each set of equal fusions is moved into a kernel. Its results
/// keep their uses in the function, which is about to be erased.
exec::KernelOp ProgramWriter::getKernel(FusionOp fusion) {
  size_t number = numbering.get(fusion);
  if (number < kernels.size())
    return kernels[number];
  Location loc = fusion.getLoc();
  OpBuilder outer(program);
  auto kernel = exec::KernelOp::create(
      outer, loc, "kernel_" + std::to_string(number), nullptr, nullptr);
  symbols.insert(kernel);
  Block *body =
      outer.createBlock(&kernel.getBody(), {}, fusion.getOperandTypes(),
                        SmallVector<Location>(fusion.getNumOperands(), loc));
  fusion->moveBefore(body, body->end());
  fusion->setOperands(body->getArguments());
  exec::ReturnOp::create(outer, loc, fusion.getResults());
  return kernels.emplace_back(kernel);
}

/// A temporary or a constant is defined just before the op that first fills it.
Value ProgramWriter::getBuffer(Value tensor, Location loc) {
  const PlannedBuffer *planned = plan->bufferOf.at(tensor);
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

void ProgramWriter::writeLoop(WhileOp loop) {
  Block &condition = loop.getCond().front(), &body = loop.getBody().front();
  if (auto count = tripCounts.find(loop); count != tripCounts.end()) {
    auto repeat = exec::RepeatOp::create(b, loop.getLoc(), count->second);
    return writeBlock(body, repeat.getRegion().emplaceBlock());
  }
  auto op = exec::WhileOp::create(b, loop.getLoc());
  writeBlock(condition, op.getBefore().emplaceBlock());
  Value flag = getBuffer(condition.back().getOperand(0), loop.getLoc());
  exec::ConditionOp::create(b, loop.getLoc(), flag);
  writeBlock(body, op.getAfter().emplaceBlock());
}

void ProgramWriter::writeOp(Operation *op) {
  // A dispatch has the source line of its kernel's anchor op.
  auto fusion = dyn_cast<FusionOp>(op);
  Operation *anchor = fusion ? getAnchorOp(fusion) : nullptr;
  Location loc = (anchor ? anchor : op)->getLoc();
  SmallVector<Value> reads = getBuffers(op->getOperands(), loc);
  SmallVector<Value> writes = getBuffers(op->getResults(), loc);
  if (fusion && llvm::any_of(fusion.getResults(), getNumElements)) {
    exec::DispatchOp::create(b, loc, getKernel(fusion).getSymName(), reads,
                             writes);
  } else if (auto loop = dyn_cast<WhileOp>(op)) {
    writeLoop(loop);
  } else if (isa<IfOp, CaseOp>(op)) {
    auto choice = exec::SwitchOp::create(b, loc, reads[0], op->getNumRegions());
    // False is 0, so the `else` region comes first.
    for (auto [i, branch] : llvm::enumerate(choice.getBranches()))
      writeBlock(op->getRegion(isa<IfOp>(op) ? 1 - i : i).front(),
                 branch.emplaceBlock());
  } else if (isRuntimeCall(op)) {
    buildRuntimeCall(b, op, reads, writes);
  }
}

/// Leaves the builder at the end of `target`.
void ProgramWriter::writeBlock(Block &source, Block &target) {
  for (Operation &op :
       llvm::make_early_inc_range(source.without_terminator())) {
    b.setInsertionPointToEnd(&target);
    writeOp(&op);
  }
  b.setInsertionPointToEnd(&target);
}

void ProgramWriter::replace(func::FuncOp function,
                            const BufferPlan &functionPlan) {
  plan = &functionPlan;
  program = buildEmptyProgram(function, plan->arenaBytes);
  writeBlock(function.front(), *program.getBody());
  symbols.erase(function);
  symbols.insert(program);
  buffers.clear();
  tripCounts.clear();
}

/// The kernel of an update writes only the elements that change, into the
/// memory of an input. `treadle-fuse` forms no other kind, but a user might.
static LogicalResult checkUpdatesAreInPlace(FusionOp fusion) {
  auto updates = [](Operation &op) {
    return llvm::any_of(op.getOpOperands(), isUpdatedInPlace);
  };
  auto isOnlyUpdated = [&](OpOperand *base) {
    return fusion.getBody().getArgument(base->getOperandNumber()).hasOneUse();
  };
  if (llvm::none_of(fusion.getBody().getOps(), updates))
    return success();
  SmallVector<OpOperand *> bases = getOverwritten(fusion);
  if (bases.size() == fusion.getNumResults() &&
      llvm::all_of(bases, isOnlyUpdated))
    return success();
  return fusion.emitOpError("has an update, so each of its results must update "
                            "an input that has no other use in its body");
}

namespace {
struct PlanBuffersPass : treadle::impl::PlanBuffersPassBase<PlanBuffersPass> {
  using Base::Base;

  LogicalResult convert(func::FuncOp function, ProgramWriter &writer) {
    if (countPartitions(function) > 1 &&
        !getOperation()->hasAttr(kPartitionedAttrName))
      return function.emitOpError("must be partitioned before buffers are "
                                  "planned");
    WalkResult walk = function.walk([](FusionOp fusion) {
      return WalkResult(checkUpdatesAreInPlace(fusion));
    });
    if (walk.wasInterrupted())
      return failure();
    function.walk([](BarrierOp barrier) {
      barrier.replaceAllUsesWith(barrier.getInputs());
      barrier.erase();
    });
    if (arenaLimit > 0 && failed(fitArena(function, arenaLimit)))
      return failure();
    // A collective that overlaps kernels holds its memory for longer.
    if (arenaLimit == 0)
      numOverlapped += overlapCollectives(function);
    if (usesTripCounts)
      function.walk([&](WhileOp loop) {
        if (std::optional<int64_t> count = getTripCount(loop))
          writer.tripCounts[loop] = *count;
      });
    BufferPlan plan;
    if (failed(verifyShardLayouts(function)) ||
        failed(planBuffers(function, plan)))
      return failure();
    numCopies += plan.numCopies;
    arenaBytes += plan.arenaBytes;
    writer.replace(function, plan);
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // A user may run this pass alone on stored IR.
    if (failed(upgradeStoredIR(module)))
      return signalPassFailure();
    ProgramWriter writer(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (failed(convert(function, writer)))
        return signalPassFailure();
    // The programs have taken these over.
    for (StringRef name :
         {kAssignmentAttrName, kPartitionAttrName, kPartitionedAttrName,
          kPartitionsAttrName, kReplicasAttrName})
      module->removeAttr(name);
    numKernels += writer.kernels.size();
  }
};
} // namespace
