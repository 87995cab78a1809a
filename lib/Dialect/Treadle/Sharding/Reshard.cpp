//===- Reshard.cpp - From one sharding to another -------------------------===//
//
// A Route is a sequence of steps, most of which are collectives, that is found
// greedily. It serves both to estimate the cost of a resharding and to build
// it.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

#include "Dialect/Treadle/IR/ShardLayout.h"

#include <functional>

using namespace mlir;

namespace treadle::sharding {
namespace {

struct Step {
  enum Kind : uint8_t {
    Slice,
    ReduceScatter,
    AllReduce,
    Permute,
    AllToAll,
    /// A shard is padded with zeros to the whole size, and so becomes a partial
    /// sum.
    Spread,
    AllGather,
    /// A replicated tensor becomes partial sums: the first partition keeps it,
    /// and the others get zeros.
    Unreduce,
  };

  Kind kind;
  Axes axes;
  /// The dimensions that gain and lose the axes.
  int64_t cut = -1, joined = -1;
  Layout after = Layout();
};

class Route {
public:
  Route(ArrayRef<int64_t> shape, const Layout &from, const Layout &to);

  SmallVector<Step, 2> steps;

private:
  void walkTo(const Layout &target);
  bool add(Step step);
  bool nests(size_t dimension, AxesRef coarse, AxesRef fine) const;
  AxesRef getExcess(size_t dimension) const;
  AxesRef getMissing(size_t dimension) const;
  bool canCut(size_t dimension, AxesRef axes) const;
  bool canJoin(size_t dimension, AxesRef axes) const;

  bool tryCut(Step::Kind kind, function_ref<bool(unsigned)> isAvailable);
  bool tryAllReduce(function_ref<bool(unsigned)> isDue);
  bool tryPermute(const Layout &target);
  bool tryAllToAll();
  bool tryJoin(Step::Kind kind, function_ref<bool(unsigned)> isSpare);

  ArrayRef<int64_t> shape;
  Layout now, goal;
};

} // namespace

bool Route::add(Step step) {
  auto isMoved = [&](unsigned axis) {
    return llvm::is_contained(step.axes, axis);
  };
  if (step.joined >= 0)
    now.dimensions[step.joined].pop_back_n(step.axes.size());
  if (step.cut >= 0)
    now.dimensions[step.cut].append(step.axes);
  llvm::erase_if(now.summed, isMoved);
  if (step.kind == Step::Spread || step.kind == Step::Unreduce) {
    now.summed.append(step.axes);
    llvm::sort(now.summed);
  }
  step.after = now;
  steps.push_back(std::move(step));
  return true;
}

/// Whether each shard along `coarse` consists of whole shards along `fine`.
/// That may not hold if the shards are padded.
bool Route::nests(size_t dimension, AxesRef coarse, AxesRef fine) const {
  int64_t size = shape[dimension], few = countShards(now.mesh, coarse),
          many = countShards(now.mesh, fine);
  return coarse.empty() ||
         llvm::divideCeilSigned(size, few) ==
             llvm::divideCeilSigned(size, many) * (many / few);
}

/// The axes that a dimension has to lose before it can gain the right ones.
AxesRef Route::getExcess(size_t dimension) const {
  AxesRef own = now.dimensions[dimension], wanted = goal.dimensions[dimension];
  AxesRef kept = own;
  while (!isPrefix(kept, wanted) || !nests(dimension, kept, own) ||
         !nests(dimension, kept, wanted))
    kept = kept.drop_back();
  return own.drop_front(kept.size());
}

AxesRef Route::getMissing(size_t dimension) const {
  return getExcess(dimension).empty()
             ? AxesRef(goal.dimensions[dimension])
                   .drop_front(now.dimensions[dimension].size())
             : AxesRef();
}

bool Route::canCut(size_t dimension, AxesRef axes) const {
  AxesRef own = now.dimensions[dimension], wanted = goal.dimensions[dimension];
  if (!isPrefix(axes, getMissing(dimension)))
    return false;
  AxesRef next = wanted.take_front(own.size() + axes.size());
  return nests(dimension, own, next) && nests(dimension, next, wanted);
}

bool Route::canJoin(size_t dimension, AxesRef axes) const {
  AxesRef own = now.dimensions[dimension];
  return nests(dimension, own.drop_back(axes.size()), own);
}

bool Route::tryCut(Step::Kind kind, function_ref<bool(unsigned)> isAvailable) {
  for (int64_t i : llvm::seq<int64_t>(shape.size()))
    for (AxesRef axes = getMissing(i).take_while(isAvailable); !axes.empty();
         axes = axes.drop_back())
      if (canCut(i, axes))
        return add({.kind = kind, .axes = Axes(axes), .cut = i});
  return false;
}

bool Route::tryAllReduce(function_ref<bool(unsigned)> isDue) {
  Axes axes(llvm::make_filter_range(now.summed, isDue));
  return !axes.empty() && add({.kind = Step::AllReduce, .axes = axes});
}

bool Route::tryPermute(const Layout &target) {
  if (now.getShardCounts() != target.getShardCounts() ||
      now.summed != target.summed ||
      (now.mesh != target.mesh && !now.summed.empty()))
    return false;
  now = target;
  return add({.kind = Step::Permute, .axes = {}});
}

bool Route::tryAllToAll() {
  for (int64_t i : llvm::seq<int64_t>(shape.size()))
    for (AxesRef axes = getExcess(i); !axes.empty(); axes = axes.drop_front())
      for (int64_t j : llvm::seq<int64_t>(shape.size()))
        if (canCut(j, axes) && canJoin(i, axes))
          return add({Step::AllToAll, Axes(axes), j, i});
  return false;
}

bool Route::tryJoin(Step::Kind kind, function_ref<bool(unsigned)> isSpare) {
  // Prefer a dimension that is sharded in the goal. Once it has lost its wrong
  // axes, an all-to-all may be able to bring the right ones.
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  llvm::partition(order,
                  [&](int64_t i) { return !goal.dimensions[i].empty(); });
  for (int64_t i : order)
    for (AxesRef axes = getExcess(i); !axes.empty(); axes = axes.drop_front())
      if (llvm::all_of(axes, isSpare) && canJoin(i, axes))
        return add({.kind = kind, .axes = Axes(axes), .joined = i});
  return false;
}

/// Repeatedly takes the cheapest step that applies. Those that shrink the shard
/// come first, so that the others move less.
void Route::walkTo(const Layout &target) {
  goal = target;
  if (now.isWhole())
    now.mesh = goal.mesh;
  auto any = [](unsigned) { return true; };
  auto isFree = [&](unsigned axis) { return !now.uses(axis); };
  auto isSummed = [&](unsigned axis) {
    return llvm::is_contained(now.summed, axis);
  };
  auto isUnwanted = [&](unsigned axis) { return !goal.uses(axis); };
  auto staysSummed = [&](unsigned axis) {
    return llvm::is_contained(goal.summed, axis);
  };
  while (now != goal) {
    if (tryCut(Step::Slice, isFree) || tryCut(Step::ReduceScatter, isSummed) ||
        tryAllReduce(isUnwanted) || tryPermute(goal) || tryAllToAll() ||
        tryJoin(Step::Spread, staysSummed) ||
        tryJoin(Step::AllGather, isUnwanted) || tryJoin(Step::AllGather, any) ||
        tryAllReduce(std::not_fn(staysSummed)))
      continue;
    add({.kind = Step::Unreduce,
         .axes = Axes(llvm::make_filter_range(goal.summed, isFree))});
  }
}

Route::Route(ArrayRef<int64_t> shape, const Layout &from, const Layout &to)
    : shape(shape), now(from) {
  if (from == to || llvm::is_contained(shape, 0))
    return;
  if (!from.isWhole() && !to.isWhole() && from.mesh != to.mesh) {
    if (tryPermute(to))
      return;
    walkTo(Layout(shape.size()));
  }
  walkTo(to);
}

double estimateReshard(Type whole, const Layout &from, const Layout &to) {
  // What one collective costs, as the bytes that could move in that time.
  constexpr double kLatencyBytes = 1024;
  ArrayRef<int64_t> shape = cast<ShapedType>(whole).getShape();
  auto getBytes = [&](const Layout &layout) {
    return double(ShapedType::getNumElements(layout.getShardShape(shape)) *
                  getElementBytes(whole));
  };
  double cost = 0, before = getBytes(from);
  for (const Step &step : Route(shape, from, to).steps) {
    double after = getBytes(step.after),
           foreign = 1 - 1.0 / double(countShards(step.after.mesh, step.axes));
    if (step.kind == Step::Permute)
      cost += kLatencyBytes + after;
    else if (step.kind == Step::AllReduce)
      cost += kLatencyBytes + 2 * foreign * after;
    else if (llvm::is_contained(
                 {Step::ReduceScatter, Step::AllToAll, Step::AllGather},
                 step.kind))
      cost += kLatencyBytes + foreign * std::max(before, after);
    before = after;
  }
  return cost;
}

/// Pairs each partition with one that has the shard that it wants, and with
/// itself if it already has that shard.
static Value permuteShards(MeshBuilder &b, Value shard, const Layout &from,
                           const Layout &to) {
  // Along the other axes, the tensor may differ between partitions.
  Axes others;
  if (from.mesh == to.mesh)
    for (unsigned axis : findAxes(to.mesh, to.mesh.getAxes()))
      if (!from.cutsAlong(axis) && !to.cutsAlong(axis))
        others.push_back(axis);
  auto getShardNumbers = [&](const Layout &layout) {
    Axes axes = others;
    for (AxesRef own : layout.dimensions)
      llvm::append_range(axes, own);
    return getPositions(layout.mesh, axes);
  };
  SmallVector<int64_t> held = getShardNumbers(from),
                       wanted = getShardNumbers(to), pairs;
  if (held == wanted)
    return shard;
  DenseMap<int64_t, SmallVector<int64_t>> holders;
  for (int64_t partition : llvm::reverse(llvm::seq(b.devices.partitions)))
    if (held[partition] != wanted[partition])
      holders[held[partition]].push_back(partition);
  for (int64_t partition : llvm::seq(b.devices.partitions))
    pairs.append({held[partition] == wanted[partition]
                      ? partition
                      : holders[wanted[partition]].pop_back_val(),
                  partition});
  return b.make<PermuteOp>(shard, b.devices.getGroups(pairs, 2));
}

static Value spread(MeshBuilder &b, Value shard, const Step &step) {
  MeshAttr mesh = step.after.mesh;
  SmallVector<int64_t> shape(getShape(shard));
  int64_t size = shape[step.joined];
  shape[step.joined] *= countShards(mesh, step.axes);
  SmallVector<Value> starts(shape.size(), b.position(0));
  starts[step.joined] = b.affine(b.devices.getPosition(mesh, step.axes), size);
  Value nothing =
      b.broadcast(b.identity(Combiner::Add, shard.getType()), shape);
  return b.make<DynamicUpdateSliceOp>(nothing, shard, starts);
}

/// Builds one step. The caller pads the dimension that is split beforehand, and
/// trims the one that is joined afterwards.
static Value takeStep(MeshBuilder &b, Value shard, const Layout &before,
                      const Step &step) {
  MeshAttr mesh = step.after.mesh;
  int64_t numShards = countShards(mesh, step.axes);
  SmallVector<int64_t> shape(getShape(shard));
  if (step.cut >= 0)
    shape[step.cut] /= numShards;
  if (step.joined >= 0)
    shape[step.joined] *= numShards;
  Type type = getTypeLike(shard, shape);
  auto getGroups = [&] { return b.devices.getGroups(mesh, step.axes); };
  switch (step.kind) {
  case Step::Slice:
    return b.sliceAt(
        shard, step.cut,
        b.affine(b.devices.getPosition(mesh, step.axes), shape[step.cut]),
        shape[step.cut]);
  case Step::ReduceScatter:
    return b.make<ReduceScatterOp>(type, shard, Combiner::Add, step.cut,
                                   getGroups());
  case Step::AllReduce:
    return b.make<AllReduceOp>(shard, Combiner::Add, getGroups());
  case Step::Permute:
    return permuteShards(b, shard, before, step.after);
  case Step::AllToAll:
    return b.make<AllToAllOp>(type, shard, step.cut, step.joined, getGroups());
  case Step::Spread:
    return spread(b, shard, step);
  case Step::AllGather:
    return b.allGather(shard, step.joined, mesh, step.axes);
  case Step::Unreduce:
    return b.keepOnFirst(shard, Combiner::Add, mesh, step.axes);
  }
  llvm_unreachable("unknown step");
}

Value reshard(MeshBuilder &b, Value shard, Type whole, const Layout &from,
              const Layout &to) {
  ArrayRef<int64_t> shape = cast<ShapedType>(whole).getShape();
  if (llvm::is_contained(shape, 0))
    return b.reshape(shard, to.getShardShape(shape));
  Route route(shape, from, to);
  const Layout *before = &from;
  for (const Step &step : route.steps) {
    SmallVector<int64_t> after = step.after.getShardShape(shape);
    if (step.cut >= 0)
      shard =
          b.resize(shard, step.cut,
                   after[step.cut] * countShards(step.after.mesh, step.axes));
    shard = takeStep(b, shard, *before, step);
    if (step.joined >= 0)
      shard = b.resize(shard, step.joined, after[step.joined]);
    before = &step.after;
  }
  return shard;
}

} // namespace treadle::sharding
