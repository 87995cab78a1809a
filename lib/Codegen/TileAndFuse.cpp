//===- TileAndFuse.cpp - Join fusions that work on the same rows ----------===//
//
// A block is scanned once. A fusion joins the open groups that it reads from,
// if each of its rows needs only the same row of their results. The outer
// fusion takes the place of the last in its group.
//
//===----------------------------------------------------------------------===//

#include "Codegen/TileAndFuse.h"

#include "Codegen/FusionEmitter.h"
#include "Codegen/Outline.h"
#include "Codegen/TileLocality.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/DebugLog.h"

#include <deque>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// This bounds the size of a kernel, and the time spent on each group.
static constexpr size_t kMaxInnerFusions = 8;

namespace {

struct Group {
  int64_t rows;
  SmallVector<FusionOp> fusions;
  /// A group can grow until an op outside it needs one of its results.
  bool isOpen = true;
};

class RowFuser {
public:
  explicit RowFuser(TileAndFusePolicy &policy) : policy(policy) {}
  unsigned run(Block &block);

private:
  bool tryJoin(FusionOp fusion, int64_t rows, ArrayRef<Group *> sources);
  Group *getOpenGroup(Value value) const {
    Group *group = groupsByOp.lookup(value.getDefiningOp());
    return group && group->isOpen ? group : nullptr;
  }

  TileAndFusePolicy &policy;
  std::deque<Group> groups;
  DenseMap<Operation *, Group *> groupsByOp;
};

} // namespace

/// Tries to form one group of `fusion` and those of `sources` that have `rows`
/// rows.
bool RowFuser::tryJoin(FusionOp fusion, int64_t rows,
                       ArrayRef<Group *> sources) {
  SmallVector<Group *> absorbed = llvm::filter_to_vector(
      sources, [&](Group *source) { return source->rows == rows; });
  Group joined{rows, {}};
  for (Group *source : absorbed)
    joined.fusions.append(source->fusions);
  joined.fusions.push_back(fusion);
  if (rows == 0 || joined.fusions.size() > kMaxInnerFusions ||
      !policy.accepts(joined.fusions, rows))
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
    source->fusions.clear();
  Group &group = groups.emplace_back(std::move(joined));
  for (FusionOp inner : group.fusions)
    groupsByOp[inner] = &group;
  return true;
}

static void nestInTiles(ArrayRef<FusionOp> fusions, int64_t tiles) {
  SetVector<Operation *> ops(llvm::from_range, fusions);
  SmallVector<Value> outputs;
  for (Operation *inner : ops)
    for (Value result : inner->getResults())
      if (!llvm::all_of(result.getUsers(),
                        [&](Operation *user) { return ops.contains(user); }))
        outputs.push_back(result);
  outline(ops, outputs, ops.back()).setTiles(tiles);
  for (Operation *inner : llvm::reverse(ops))
    inner->erase();
}

unsigned RowFuser::run(Block &block) {
  unsigned count = 0;
  for (Operation &op : block) {
    auto fusion = dyn_cast<FusionOp>(op);
    SetVector<Value> used(llvm::from_range, op.getOperands());
    if (!fusion) {
      getUsedValuesDefinedAbove(op.getRegions(), used);
      for (Region &region : op.getRegions())
        count += tileAndFuse(region, policy);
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
  for (const Group &group : groups) {
    if (group.fusions.size() < 2)
      continue;
    int64_t tiles = policy.countTiles(group.fusions, group.rows);
    LDBG("treadle-tile-and-fuse")
        << group.fusions.size() << " fusions of " << group.rows << " rows get "
        << tiles << " tiles, at " << group.fusions.back()->getLoc();
    if (tiles != 0) {
      nestInTiles(group.fusions, tiles);
      ++count;
    }
  }
  return count;
}

unsigned codegen::tileAndFuse(Region &region, TileAndFusePolicy &policy) {
  unsigned count = 0;
  for (Block &block : region)
    count += RowFuser(policy).run(block);
  return count;
}
