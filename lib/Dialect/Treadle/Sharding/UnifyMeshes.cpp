//===- UnifyMeshes.cpp - Put shardings on one mesh ------------------------===//

#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/Sharding/Annotations.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace treadle::sharding {

/// For each axis of one mesh, the axes of another whose product it is.
using AxisMap = DenseMap<StringAttr, SmallVector<StringAttr, 2>>;

static std::optional<AxisMap> mapAxes(MeshAttr from, MeshAttr to) {
  SmallVector<int64_t> strides = computeStrides(to.getSizes());
  auto getDevice = [&](int64_t place) {
    return to.getDevices().empty() ? place : to.getDevices()[place];
  };
  AxisMap map;
  for (unsigned axis : findAxes(from, from.getAxes())) {
    SmallVector<int64_t> positions = getPositions(from, axis);
    // How far one step along an axis of `to` goes along this one.
    auto getWeight = [&](unsigned part) {
      return positions[getDevice(strides[part])];
    };
    Axes parts = findAxes(to, to.getAxes());
    llvm::erase_if(parts, [&](unsigned part) { return getWeight(part) == 0; });
    llvm::sort(parts, [&](unsigned a, unsigned b) {
      return getWeight(a) > getWeight(b);
    });
    if (getPositions(to, parts) != positions)
      return std::nullopt;
    for (unsigned part : parts)
      map[from.getAxes()[axis]].push_back(to.getAxes()[part]);
  }
  return map;
}

/// The same devices, along axes of prime sizes.
static MeshAttr refine(MeshAttr mesh) {
  SmallVector<StringAttr> axes;
  SmallVector<int64_t> sizes;
  for (int64_t size : mesh.getSizes()) {
    for (int64_t prime = 2; size > 1; ++prime) {
      for (; size % prime == 0; size /= prime) {
        axes.push_back(
            StringAttr::get(mesh.getContext(), "axis" + Twine(axes.size())));
        sizes.push_back(prime);
      }
    }
  }
  return MeshAttr::get(mesh.getContext(), mesh.getName(), axes, sizes,
                       mesh.getDevices());
}

static SmallVector<StringAttr> rename(const AxisMap &map,
                                      ArrayRef<StringAttr> axes) {
  SmallVector<StringAttr> renamed;
  for (StringAttr axis : axes)
    renamed.append(map.lookup(axis));
  return renamed;
}

void unifyMeshes(ModuleOp module, ArrayRef<MeshAttr> meshes) {
  if (meshes.size() < 2)
    return;
  // Trying each mesh against each other would be quadratic.
  MeshAttr finest = *llvm::max_element(meshes, [](MeshAttr a, MeshAttr b) {
    return findAxes(a, a.getAxes()).size() < findAxes(b, b.getAxes()).size();
  });
  MeshAttr common;
  DenseMap<MeshAttr, AxisMap> maps;
  for (MeshAttr candidate : {finest, refine(finest)}) {
    DenseMap<MeshAttr, AxisMap> found;
    for (MeshAttr mesh : meshes)
      if (std::optional<AxisMap> map = mapAxes(mesh, candidate))
        found[mesh] = std::move(*map);
    if (found.size() > maps.size()) {
      maps = std::move(found);
      common = candidate;
    }
  }

  MLIRContext *context = module.getContext();
  module.walk([&](ManualOp op) {
    if (auto map = maps.find(getMesh(op)); map != maps.end())
      op.setAxesAttr(ArrayAttr::get(
          context,
          llvm::to_vector_of<Attribute>(
              rename(map->second,
                     llvm::to_vector(op.getAxes().getAsRange<StringAttr>())))));
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ShardingAttr old) -> Attribute {
    auto found = old.isOnMesh() ? maps.find(old.getMesh()) : maps.end();
    if (found == maps.end())
      return old;
    const AxisMap &map = found->second;
    auto splits =
        llvm::map_to_vector(old.getDimensions(), [&](SplitAttr split) {
          return SplitAttr::get(context, rename(map, split.getAxes()),
                                split.getIsOpen());
        });
    return ShardingAttr::get(context, ShardingKind::OnMesh, 0, common, splits,
                             rename(map, old.getReplicatedAxes()), {},
                             rename(map, old.getUnreducedAxes()));
  });
  replacer.recursivelyReplaceElementsIn(module);
}

} // namespace treadle::sharding
