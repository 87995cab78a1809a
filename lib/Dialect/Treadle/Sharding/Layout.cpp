//===- Layout.cpp - A sharding in the form that passes use ----------------===//

#include "Dialect/Treadle/Sharding/Layout.h"

using namespace mlir;

namespace treadle::sharding {

int64_t countShards(MeshAttr mesh, AxesRef axes) {
  int64_t numShards = 1;
  for (unsigned axis : axes)
    numShards *= mesh.getSizes()[axis];
  return numShards;
}

Axes findAxes(MeshAttr mesh, ArrayRef<StringAttr> names) {
  Axes axes;
  for (StringAttr name : names)
    if (auto axis = mesh.findAxis(name); axis && mesh.getSizes()[*axis] > 1)
      axes.push_back(*axis);
  return axes;
}

MeshAttr getMesh(ManualOp op) {
  for (ArrayAttr shardings : {op.getInShardings(), op.getOutShardings()})
    if (!shardings.empty())
      return cast<ShardingAttr>(shardings[0]).getMesh();
  return {};
}

Axes getManualAxes(ManualOp op, MeshAttr mesh) {
  return findAxes(mesh, llvm::to_vector(op.getAxes().getAsRange<StringAttr>()));
}

Layout::Layout(ShardingAttr sharding, size_t rank) : dimensions(rank) {
  if (!sharding || !sharding.isOnMesh())
    return;
  mesh = sharding.getMesh();
  for (auto [axes, split] : llvm::zip(dimensions, sharding.getDimensions()))
    axes = findAxes(mesh, split.getAxes());
  summed = findAxes(mesh, sharding.getUnreducedAxes());
  llvm::sort(summed);
}

ShardingAttr Layout::toAttribute(MLIRContext *context) const {
  if (!mesh)
    return ShardingAttr::get(context, ShardingKind::Replicated);
  auto name = [&](AxesRef axes) {
    return llvm::map_to_vector(
        axes, [&](unsigned axis) { return mesh.getAxes()[axis]; });
  };
  auto splits = llvm::map_to_vector(dimensions, [&](AxesRef axes) {
    return SplitAttr::get(context, name(axes), /*isOpen=*/false);
  });
  return ShardingAttr::get(context, ShardingKind::OnMesh, 0, mesh, splits, {},
                           {}, name(summed));
}

bool Layout::isWhole() const {
  return summed.empty() &&
         llvm::all_of(dimensions, [](AxesRef axes) { return axes.empty(); });
}

bool Layout::cutsAlong(unsigned axis) const {
  return llvm::any_of(
      dimensions, [&](AxesRef axes) { return llvm::is_contained(axes, axis); });
}

SmallVector<int64_t> Layout::getShardCounts() const {
  return llvm::to_vector(llvm::map_range(
      dimensions, [&](AxesRef axes) { return countShards(mesh, axes); }));
}

SmallVector<int64_t> Layout::getShardShape(ArrayRef<int64_t> whole) const {
  SmallVector<int64_t> shape(whole);
  for (auto [size, axes] : llvm::zip(shape, dimensions))
    size = llvm::divideCeilSigned(size, countShards(mesh, axes));
  return shape;
}

RankedTensorType Layout::getShardType(Type whole) const {
  auto tensor = cast<RankedTensorType>(whole);
  return tensor.clone(getShardShape(tensor.getShape()));
}

Layout Layout::without(AxesRef axes) const {
  Layout rest = *this;
  auto isListed = [&](unsigned axis) { return llvm::is_contained(axes, axis); };
  for (Axes &own : rest.dimensions)
    llvm::erase_if(own, isListed);
  llvm::erase_if(rest.summed, isListed);
  return rest;
}

bool Layout::operator==(const Layout &other) const {
  return dimensions == other.dimensions && summed == other.summed &&
         (mesh == other.mesh || isWhole());
}

FactorAxes toFactors(const ShardingRule &rule, unsigned tensor,
                     const Layout &layout) {
  FactorAxes axesOf(rule.factors.size());
  for (auto [factors, all] :
       llvm::zip(rule.factorsOf[tensor], layout.dimensions)) {
    AxesRef axes = all;
    for (unsigned factor : factors) {
      auto [kind, left, mustDivide] = rule.factors[factor];
      for (; !axes.empty(); axes = axes.drop_front()) {
        int64_t numShards = layout.mesh.getSizes()[axes.front()];
        if (mustDivide && left % numShards != 0)
          break;
        left /= numShards;
        axesOf[factor].push_back(axes.front());
      }
      if (left != 1)
        break;
    }
  }
  return axesOf;
}

Axes toDimension(const ShardingRule &rule, ShardingRule::Dimension dimension,
                 MeshAttr mesh, const FactorAxes &axesOf) {
  Axes axes;
  for (unsigned factor :
       rule.factorsOf[dimension.tensor][dimension.dimension]) {
    axes.append(axesOf[factor]);
    if (countShards(mesh, axesOf[factor]) != rule.factors[factor].size)
      break;
  }
  return axes;
}

} // namespace treadle::sharding
