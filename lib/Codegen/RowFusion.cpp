//===- RowFusion.cpp - Join fusions that work on the same rows ------------===//
//
// A group takes in each later fusion that needs only the same row of it. It
// runs where its last fusion stood.
//
//===----------------------------------------------------------------------===//

#include "Codegen/RowFusion.h"

#include "Codegen/FusionEmitter.h"
#include "Codegen/TileLocality.h"

#include "mlir/Transforms/RegionUtils.h"

#include <deque>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

static constexpr size_t kMaxStages = 8;

namespace {

struct Group {
  int64_t rows;
  SmallVector<FusionOp> stages;
  /// It can grow until an op outside it needs one of its results.
  bool isOpen = true;
};

class RowFuser {
public:
  explicit RowFuser(RowPolicy &policy) : policy(policy) {}
  void run(Block &block);

private:
  bool tryJoin(FusionOp fusion, int64_t rows, ArrayRef<Group *> sources);
  Group *getOpenGroup(Value value) const {
    Group *group = groupsByOp.lookup(value.getDefiningOp());
    return group && group->isOpen ? group : nullptr;
  }

  RowPolicy &policy;
  std::deque<Group> groups;
  DenseMap<Operation *, Group *> groupsByOp;
};

} // namespace

/// Joins the fusion, and each of `sources` that has that many rows, in a group.
bool RowFuser::tryJoin(FusionOp fusion, int64_t rows,
                       ArrayRef<Group *> sources) {
  SmallVector<Group *> absorbed = llvm::filter_to_vector(
      sources, [&](Group *source) { return source->rows == rows; });
  Group joined{rows, {}};
  for (Group *source : absorbed)
    joined.stages.append(source->stages);
  joined.stages.push_back(fusion);
  if (rows == 0 || joined.stages.size() > kMaxStages ||
      !policy.accepts(joined.stages, rows))
    return false;

  llvm::BitVector isLocal = findLocalTensors(fusion, rows);
  for (auto [number, tensor] : llvm::enumerate(getTensors(fusion))) {
    if (isLocal[number])
      continue;
    if (number >= fusion.getNumOperands())
      joined.isOpen = false;
    else if (llvm::is_contained(absorbed, getOpenGroup(tensor)))
      return false;
  }
  if (!joined.isOpen && !policy.mayScatterResults(fusion))
    return false;
  for (Group *source : absorbed)
    source->stages.clear();
  Group &group = groups.emplace_back(std::move(joined));
  for (FusionOp stage : group.stages)
    groupsByOp[stage] = &group;
  return true;
}

static void outline(ArrayRef<FusionOp> stages, int64_t tiles) {
  auto isInside = [&](Operation *op) {
    return llvm::is_contained(stages, dyn_cast_or_null<FusionOp>(op));
  };
  SetVector<Value> inputs;
  SmallVector<Value> outputs;
  for (FusionOp stage : stages) {
    for (Value input : stage.getInputs())
      if (!isInside(input.getDefiningOp()))
        inputs.insert(input);
    for (Value result : stage.getResults())
      if (!llvm::all_of(result.getUsers(), isInside))
        outputs.push_back(result);
  }
  FusionOp last = stages.back();
  OpBuilder builder(last);
  auto fusion =
      FusionOp::create(builder, last.getLoc(), ValueRange(outputs),
                       inputs.getArrayRef(), builder.getI64IntegerAttr(tiles));
  Block *body = builder.createBlock(&fusion.getBody());
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (FusionOp stage : stages)
    builder.clone(*stage, mapping);
  YieldOp::create(builder, last.getLoc(),
                  llvm::map_to_vector(outputs, [&](Value output) {
                    return mapping.lookup(output);
                  }));
  for (auto [output, result] : llvm::zip(outputs, fusion.getResults()))
    output.replaceAllUsesWith(result);
  for (FusionOp stage : llvm::reverse(stages))
    stage.erase();
}

void RowFuser::run(Block &block) {
  for (Operation &op : block) {
    auto fusion = dyn_cast<FusionOp>(op);
    SetVector<Value> used(llvm::from_range, op.getOperands());
    if (!fusion) {
      getUsedValuesDefinedAbove(op.getRegions(), used);
      for (Region &region : op.getRegions())
        fuseRows(region, policy);
    }
    SetVector<Group *> sources;
    for (Value value : used)
      if (Group *group = getOpenGroup(value))
        sources.insert(group);

    bool hasJoined =
        fusion && llvm::any_of(sources, [&](Group *source) {
          return tryJoin(fusion, source->rows, sources.getArrayRef());
        });
    for (Group *source : sources)
      source->isOpen = false;
    if (fusion && !hasJoined)
      tryJoin(fusion, policy.countRows(fusion), {});
  }
  for (const Group &group : groups)
    if (group.stages.size() > 1)
      if (int64_t tiles = policy.countTiles(group.stages, group.rows))
        outline(group.stages, tiles);
}

void codegen::fuseRows(Region &region, RowPolicy &policy) {
  for (Block &block : region)
    RowFuser(policy).run(block);
}
