//===- Partition.cpp - Make the program that every partition runs ---------===//
//
// This is an SPMD partitioner in the manner of GSPMD and Shardy. Propagation
// has given each tensor a sharding. The pass reads the whole program op by op,
// and builds beside it the program of one partition, which works on shards:
// 1. OpPlan.cpp assigns mesh axes to the factors of the op's sharding rule, in
//    the way that moves the fewest bytes. That fixes the sharding that each
//    operand must have, and the one that each result will have.
// 2. Reshard.cpp brings the operands into those shardings, with slices and
//    collectives. Halo.cpp fetches what windows read from neighbouring shards.
// 3. PartitionOp.cpp builds the op on the shards. If a reduced factor is
//    sharded, the results are partial, and resharding them adds an all-reduce
//    or a reduce-scatter.
// ShardedValues maps each tensor to its shards, and caches its reshardings.
//
// For a matmul whose factor k is sharded over two devices,
//
//   %y = contract %a [0, 2], %b [2, 1] -> [0, 1] : (8x64, 64x4) -> 8x4
//
// becomes
//
//   %p = contract %a [0, 2], %b [2, 1] -> [0, 1] : (8x32, 32x4) -> 8x4
//   %y = all_reduce add %p groups [[0, 1]]
//
// This file handles what has no sharding rule: control flow, which every
// partition follows, manual regions, and calls with effects, which one
// partition makes.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/Sharding/Annotations.h"
#include "Dialect/Treadle/Sharding/OpPlan.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"

#include "llvm/Support/SaveAndRestore.h"

namespace treadle {
#define GEN_PASS_DEF_PARTITIONPASS
#include "treadle/Dialect/Treadle/Sharding/Passes.h.inc"
} // namespace treadle

using namespace mlir;

namespace treadle::sharding {
namespace {

using Layouts = SmallVector<Layout>;

class Partitioner {
public:
  explicit Partitioner(ShardedValues &values)
      : values(values), builder(values.builder) {}

  /// Builds the partitioned form of `source` in `target`, without a terminator,
  /// and returns the shards of the values that it yields.
  SmallVector<Value> convertBlock(Block &source, Block &target,
                                  ArrayRef<Layout> arguments,
                                  ArrayRef<Layout> yielded);

private:
  void convertOps(Block &block);
  void convertControl(Operation *op);
  void convertManual(ManualOp op);
  void convertOnOne(ExternalCallOp op, int64_t partition);
  SmallVector<Value> getAll(ValueRange wholes, ArrayRef<Layout> layouts,
                            Location loc);

  ShardedValues &values;
  OpBuilder &builder;
  bool isManual = false;
};

} // namespace

SmallVector<Value> Partitioner::getAll(ValueRange wholes,
                                       ArrayRef<Layout> layouts, Location loc) {
  SmallVector<Value> shards;
  for (auto [whole, layout] : llvm::zip_equal(wholes, layouts))
    shards.push_back(values.get(whole, layout, loc));
  return shards;
}

SmallVector<Value> Partitioner::convertBlock(Block &source, Block &target,
                                             ArrayRef<Layout> arguments,
                                             ArrayRef<Layout> yielded) {
  for (auto [whole, layout] : llvm::zip(source.getArguments(), arguments))
    values.bind(whole,
                target.addArgument(layout.getShardType(whole.getType()),
                                   whole.getLoc()),
                layout);
  builder.setInsertionPointToEnd(&target);
  convertOps(source);
  return getAll(source.back().getOperands(), yielded, source.back().getLoc());
}

/// Converts a barrier, or an op with RegionBranchOpInterface. A value that it
/// forwards keeps the sharding of the result that it becomes, and a condition
/// is replicated.
void Partitioner::convertControl(Operation *op) {
  Layouts layouts;
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    layouts.emplace_back(getAnnotation(op, i), getShape(result).size());
  auto getOperandLayouts = [&](Operation *user) {
    Layouts wanted;
    for (OpOperand &use : user->getOpOperands()) {
      OpResult result = isa<BarrierOp>(user)
                            ? user->getOpResult(use.getOperandNumber())
                            : getForwardedResult(use);
      wanted.push_back(result ? layouts[result.getResultNumber()]
                              : Layout(getShape(use.get()).size()));
    }
    return wanted;
  };
  auto cloneOn = [&](Operation *original, ValueRange operands) {
    Operation *copy = builder.cloneWithoutRegions(*original);
    copy->setOperands(operands);
    dropAnnotations(copy);
    return copy;
  };
  Operation *copy = cloneOn(
      op, getAll(op->getOperands(), getOperandLayouts(op), op->getLoc()));
  for (auto [result, layout] : llvm::zip(copy->getResults(), layouts))
    result.setType(layout.getShardType(result.getType()));

  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    Operation *terminator = from.front().getTerminator();
    cloneOn(terminator, convertBlock(from.front(), to.emplaceBlock(), layouts,
                                     getOperandLayouts(terminator)));
  }
  for (auto [whole, shard, layout] :
       llvm::zip(op->getResults(), copy->getResults(), layouts))
    values.bind(whole, shard, layout);
}

/// The layout of an input or a result of a manual region. If the other axes do
/// not divide a dimension that has manual axes, they are dropped from it, since
/// the padding of its shards would differ inside and outside the region.
static Layout getEdgeLayout(ManualOp op, Value outer, Attribute sharding) {
  Layout layout(cast<ShardingAttr>(sharding), getShape(outer).size());
  Axes manual = getManualAxes(op, layout.mesh);
  auto isFree = [&](unsigned axis) {
    return !llvm::is_contained(manual, axis);
  };
  for (auto [axes, size] : llvm::zip(layout.dimensions, getShape(outer)))
    if (size % countShards(layout.mesh, axes) != 0 && !isFree(axes.front()))
      llvm::erase_if(axes, isFree);
  return layout;
}

void Partitioner::convertManual(ManualOp op) {
  auto getInside = [&](const Layout &edge) {
    return edge.without(getManualAxes(op, edge.mesh));
  };
  Block &body = op.getBody().front();
  for (auto [input, sharding, argument] :
       llvm::zip(op.getInputs(), op.getInShardings(), body.getArguments())) {
    Layout edge = getEdgeLayout(op, input, sharding);
    values.bind(argument, values.get(input, edge, op.getLoc()),
                getInside(edge));
  }
  llvm::SaveAndRestore inside(isManual, true);
  convertOps(body);
  for (auto [result, sharding, yielded] : llvm::zip(
           op.getResults(), op.getOutShardings(), body.back().getOperands())) {
    Layout edge = getEdgeLayout(op, result, sharding);
    values.bind(result, values.get(yielded, getInside(edge), op.getLoc()),
                edge);
  }
}

/// One partition makes the call, and broadcasts its results to the others.
void Partitioner::convertOnOne(ExternalCallOp op, int64_t partition) {
  MeshBuilder b = values.at(op.getLoc());
  auto operands = llvm::map_to_vector(op.getInputs(), [&](Value operand) {
    return values.getWhole(operand, op.getLoc());
  });
  Value isChosen = b.make<CompareOp>(b.devices.getPartition(),
                                     b.position(partition), Direction::EQ);
  auto branch = b.make<IfOp>(op.getResultTypes(), isChosen);
  b.fill(branch.getThenRegion(), {}, [&](ValueRange) -> SmallVector<Value> {
    Operation *call = builder.clone(*op);
    call->setOperands(operands);
    dropAnnotations(call);
    return call->getResults();
  });
  b.fill(branch.getElseRegion(), {}, [&](ValueRange) -> SmallVector<Value> {
    return llvm::map_to_vector(op.getResultTypes(),
                               [&](Type type) { return b.zeros(type); });
  });
  auto members = llvm::to_vector(llvm::seq(b.devices.partitions));
  std::swap(members[0], members[partition]);
  for (auto [whole, own] : llvm::zip(op.getResults(), branch.getResults()))
    if (!whole.use_empty())
      values.bind(whole,
                  b.make<CollectiveBroadcastOp>(
                      own, b.devices.getGroups(members, members.size())),
                  Layout(getShape(whole).size()));
}

/// slice(pad(x)) -> pad(x), with negative padding. A pad and a slice each shift
/// the boundaries of the shards, and so each needs a halo exchange. Merged,
/// they need only one. It is done here, as simplification runs after
/// partitioning.
static void mergeIntoPad(SliceOp slice) {
  auto pad = slice.getInput().getDefiningOp<PadOp>();
  if (!pad || llvm::any_of(slice.getStrides(),
                           [](int64_t stride) { return stride != 1; }))
    return;
  SmallVector<int64_t> low(pad.getLow()), high(pad.getHigh());
  for (auto [i, size] : llvm::enumerate(getShape(pad))) {
    low[i] -= slice.getStarts()[i];
    high[i] -= size - slice.getLimits()[i];
  }
  OpBuilder builder(slice);
  auto merged = PadOp::create(builder, slice.getLoc(), pad.getInput(),
                              pad.getValue(), low, high, pad.getInterior());
  merged->setDiscardableAttrs(slice->getDiscardableAttrDictionary());
  slice.replaceAllUsesWith(merged.getResult());
}

void Partitioner::convertOps(Block &block) {
  llvm::for_each(block.getOps<SliceOp>(), mergeIntoPad);
  // Dead ops must go first: their collectives have effects, and would be kept.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isa<ShardAlikeOp>(op) || isOpTriviallyDead(&op))
      op.erase();
  for (Operation &op : block.without_terminator()) {
    ShardingAttr annotation = getAnnotation(&op, 0);
    auto call = dyn_cast<ExternalCallOp>(op);
    if (isa<BarrierOp, RegionBranchOpInterface>(op)) {
      convertControl(&op);
    } else if (auto manual = dyn_cast<ManualOp>(op)) {
      convertManual(manual);
    } else if (auto constraint = dyn_cast<ConstrainOp>(op)) {
      Layout layout(annotation, constraint.getType().getRank());
      values.bind(constraint,
                  values.get(constraint.getInput(), layout, op.getLoc()),
                  layout);
    } else if (call && call.getHasEffects() && values.devices.partitions > 1 &&
               !isManual &&
               (!annotation || annotation.getKind() != ShardingKind::Manual)) {
      convertOnOne(call, getPin(annotation).value_or(0));
    } else {
      // JAX's explicit meshes constrain even the scalars of a reduction's body.
      dropConstraints(&op);
      partitionOp(&op, values);
    }
  }
}

static LogicalResult partitionMain(func::FuncOp main, int64_t partitions) {
  FunctionType whole = main.getFunctionType();
  Layouts arguments, results;
  for (auto [i, type] : llvm::enumerate(whole.getInputs()))
    arguments.emplace_back(getArgumentAnnotation(main, i),
                           cast<ShapedType>(type).getRank());
  for (auto [i, type] : llvm::enumerate(whole.getResults()))
    results.emplace_back(getResultAnnotation(main, i),
                         cast<ShapedType>(type).getRank());

  Block &source = main.front(), &target = main.getBody().emplaceBlock();
  OpBuilder builder(main.getContext());
  Devices devices(target, partitions, countReplicas(main));
  ShardedValues values(builder, devices);
  SmallVector<Value> returned =
      Partitioner(values).convertBlock(source, target, arguments, results);
  func::ReturnOp::create(builder, source.back().getLoc(), returned);
  source.dropAllReferences();
  source.erase();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(target)))
    if (isOpTriviallyDead(&op))
      op.erase();

  auto toAttributes = [&](ArrayRef<Layout> layouts) {
    return llvm::map_to_vector(layouts, [&](const Layout &layout) {
      return (layout.isWhole() ? Layout() : layout)
          .toAttribute(main.getContext());
    });
  };
  main->getParentOp()->removeAttr(kPartitionAttrName);
  return finishSignature(main, whole, toAttributes(arguments),
                         toAttributes(results), partitions);
}

} // namespace treadle::sharding

namespace {
struct PartitionPass : treadle::impl::PartitionPassBase<PartitionPass> {
  void runOnOperation() override {
    using namespace treadle::sharding;
    const Survey &survey = getAnalysis<Survey>();
    if (!survey.isValid)
      return signalPassFailure();
    if (treadle::countPartitions(getOperation()) == 1)
      getOperation()->removeAttr(treadle::kPartitionsAttrName);
    if (!survey.isAnnotated && survey.partitions == 1)
      return;
    func::FuncOp main = findDivisibleMain(getOperation());
    if (!main || failed(partitionMain(main, survey.partitions)))
      return signalPassFailure();
    main.walk(
        [&](MemoryEffectOpInterface op) { numEffects += !op.hasNoEffect(); });
  }
};
} // namespace
