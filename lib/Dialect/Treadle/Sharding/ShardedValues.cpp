//===- ShardedValues.cpp - What each tensor has become --------------------===//

#include "Dialect/Treadle/Sharding/ShardedValues.h"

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

/// Keeps only the most recently used all-gathers in the cache. Otherwise every
/// weight that the forward pass gathers would stay in memory until the backward
/// pass.
void ShardedValues::noteUse(Value whole, Value shard) {
  constexpr size_t kMaxHeld = 2;
  if (getNumElements(shard) <= getNumElements(versions[whole].front().shard))
    return;
  llvm::erase(gathered, std::pair(whole, shard));
  gathered.emplace_back(whole, shard);
  if (gathered.size() <= kMaxHeld)
    return;
  auto [oldest, dropped] = gathered.front();
  gathered.erase(gathered.begin());
  llvm::erase_if(versions[oldest], [&](const Version &version) {
    return version.shard == dropped;
  });
}

/// If the tensor is a splat or a broadcast scalar, returns that scalar.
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
    // Partial sums are reduced right after their producer, since they may take
    // more memory than the reduced shards. That finishes the producer's work,
    // so reports and promises put it down to the same line.
    if (Operation *producer = source.getDefiningOp();
        producer && !from.summed.empty()) {
      builder.setInsertionPointAfter(producer);
      loc = whole.getLoc();
    }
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
