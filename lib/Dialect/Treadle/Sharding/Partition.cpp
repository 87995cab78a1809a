//===- Partition.cpp - Make the program that every partition runs ---------===//
//
// The whole program is read op by op while a partition's is built beside it.
//
//===----------------------------------------------------------------------===//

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

  /// Fills `target`, and gives the shards of what `source` yields.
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

void Partitioner::convertControl(Operation *op) {
  Layouts layouts, scalar = {Layout()};
  SmallVector<Type> types;
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    types.push_back(
        layouts.emplace_back(getAnnotation(op, i), getShape(result).size())
            .getShardType(result.getType()));
  bool isLoop = isa<WhileOp>(op), isChoice = isa<IfOp, CaseOp>(op);
  OperationState state(
      op->getLoc(), op->getName(),
      getAll(op->getOperands(), isChoice ? scalar : layouts, op->getLoc()),
      types);
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = builder.create(state);

  OpBuilder::InsertionGuard guard(builder);
  for (auto [i, region] : llvm::enumerate(op->getRegions())) {
    SmallVector<Value> yielded =
        convertBlock(region.front(), copy->getRegion(i).emplaceBlock(), layouts,
                     isLoop && i == 0 ? scalar : layouts);
    YieldOp::create(builder, region.front().back().getLoc(), yielded);
  }
  for (auto [whole, shard, layout] :
       llvm::zip(op->getResults(), copy->getResults(), layouts))
    values.bind(whole, shard, layout);
}

/// A layout in which the shards inside a manual region are those outside.
static Layout getEdgeLayout(ManualOp op, Value outer, Attribute sharding) {
  Layout layout(cast<ShardingAttr>(sharding), getShape(outer).size());
  Axes manual = getManualAxes(op, layout.mesh);
  auto isFree = [&](unsigned axis) {
    return !llvm::is_contained(manual, axis);
  };
  for (auto [axes, size] : llvm::zip(layout.dimensions, getShape(outer)))
    if (size % countTiles(layout.mesh, axes) != 0 && !isFree(axes.front()))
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

/// One partition makes the call, and tells the others its results.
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

/// The shards of a padded tensor are out of step with those before and after
/// it. One pad that also cuts needs only the halo. The simplifier runs too late
/// to save that communication.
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
  // What is not used would otherwise keep its collectives.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isa<ShardAlikeOp>(op) || isOpTriviallyDead(&op))
      op.erase();
  for (Operation &op : block.without_terminator()) {
    ShardingAttr annotation = getAnnotation(&op, 0);
    auto call = dyn_cast<ExternalCallOp>(op);
    if (isa<BarrierOp, WhileOp, IfOp, CaseOp>(op)) {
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
struct Partition : treadle::impl::PartitionPassBase<Partition> {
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
      signalPassFailure();
  }
};
} // namespace
