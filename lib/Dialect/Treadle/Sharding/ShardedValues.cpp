//===- ShardedValues.cpp - What each tensor has become --------------------===//

#include "Dialect/Treadle/Sharding/ShardedValues.h"

#include "Dialect/Treadle/Sharding/Reshard.h"

using namespace mlir;

namespace treadle::sharding {

void ShardedValues::bind(Value whole, Value shard, Layout layout) {
  versions[whole] = {{std::move(layout), shard}};
}

Value ShardedValues::find(Value whole, const Layout &layout) const {
  for (auto [i, version] : llvm::enumerate(versions.at(whole)))
    if (version.layout == layout &&
        (i == 0 || Value(version.shard)
                       .getParentRegion()
                       ->isAncestor(builder.getInsertionBlock()->getParent())))
      return version.shard;
  return {};
}

/// Only the last few gathered tensors are used again. Otherwise the weights of
/// a forward pass would all be held until the backward pass.
void ShardedValues::noteUse(Value whole, Value shard) {
  constexpr size_t kMostHeld = 2;
  if (getNumElements(shard) <= getNumElements(versions[whole].front().shard))
    return;
  llvm::erase(gathered, std::pair(whole, shard));
  gathered.emplace_back(whole, shard);
  if (gathered.size() <= kMostHeld)
    return;
  auto [oldest, dropped] = gathered.front();
  gathered.erase(gathered.begin());
  llvm::erase_if(versions[oldest], [&](const Version &version) {
    return version.shard == dropped;
  });
}

/// The one element that a tensor repeats, if it plainly does.
static Value findRepeatedElement(MeshBuilder &b, Value tensor) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>();
      broadcast && getShape(broadcast.getInput()).empty())
    return broadcast.getInput();
  auto constant = tensor.getDefiningOp<ConstantOp>();
  if (!constant || !constant.getValue().isSplat())
    return {};
  return b.make<ConstantOp>(
      constant.getValue().resizeSplat(getRankZeroType(tensor.getType())));
}

Value ShardedValues::get(Value whole, const Layout &layout, Location loc) {
  Value shard = find(whole, layout);
  if (!shard) {
    auto [from, source] = versions[whole].front();
    OpBuilder::InsertionGuard guard(builder);
    // A sum is finished at once: its terms may be larger than its shards.
    if (Operation *producer = source.getDefiningOp();
        producer && !from.summed.empty())
      builder.setInsertionPointAfter(producer);
    MeshBuilder b = at(loc);
    Value element = from.isWhole() && layout.summed.empty()
                        ? findRepeatedElement(b, source)
                        : nullptr;
    shard = element
                ? b.broadcast(element, layout.getShardShape(getShape(whole)))
                : reshard(b, source, whole.getType(), from, layout);
    versions[whole].push_back({layout, shard});
  }
  noteUse(whole, shard);
  return shard;
}

double ShardedValues::estimate(Value whole, const Layout &layout) const {
  return find(whole, layout)
             ? 0
             : estimateReshard(whole.getType(), getLayout(whole), layout);
}

} // namespace treadle::sharding
