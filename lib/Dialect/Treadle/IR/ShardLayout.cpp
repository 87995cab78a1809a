//===- ShardLayout.cpp - Which partition holds what -----------------------===//

#include "Dialect/Treadle/IR/ShardLayout.h"

#include "Dialect/Treadle/IR/Signature.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle {

static int64_t readCount(Operation *op, StringRef name) {
  while (!isa<ModuleOp>(op) && op->getParentOp())
    op = op->getParentOp();
  auto count = op->getAttrOfType<IntegerAttr>(name);
  return count ? count.getValue().getLimitedValue(INT32_MAX) : 1;
}

int64_t countPartitions(Operation *op) {
  return readCount(op, kPartitionsAttrName);
}

int64_t countReplicas(Operation *op) {
  return readCount(op, kReplicasAttrName);
}

LogicalResult verifyDeviceAssignment(Operation *module) {
  int64_t replicas = countReplicas(module),
          partitions = countPartitions(module);
  auto matrix =
      module->getAttrOfType<DenseIntElementsAttr>(kAssignmentAttrName);
  if (!isa<ModuleOp>(module) || !matrix ||
      !matrix.getElementType().isSignlessInteger(64) ||
      matrix.getType().getShape() != ArrayRef{replicas, partitions})
    return module->emitError(
               "expected a module's device assignment to be a tensor<")
           << replicas << 'x' << partitions
           << "xi64>, for its replicas and partitions";
  DenseSet<int64_t> seen;
  for (int64_t device : matrix.getValues<int64_t>())
    if (device < 0 || device > INT32_MAX || !seen.insert(device).second)
      return module->emitError(
                 "expected an assignment of distinct devices, but got ")
             << device;
  return success();
}

SmallVector<int64_t> getDeviceAssignment(Operation *module) {
  auto matrix =
      module->getAttrOfType<DenseIntElementsAttr>(kAssignmentAttrName);
  return matrix ? llvm::to_vector(matrix.getValues<int64_t>())
                : SmallVector<int64_t>();
}

SmallVector<int64_t> getPositions(MeshAttr mesh, ArrayRef<unsigned> axes) {
  ArrayRef<int64_t> sizes = mesh.getSizes(), devices = mesh.getDevices();
  SmallVector<int64_t> strides = computeStrides(sizes);
  SmallVector<int64_t> positions(mesh.getNumDevices(), 0);
  for (int64_t place : llvm::seq(mesh.getNumDevices())) {
    int64_t &position = positions[devices.empty() ? place : devices[place]];
    for (unsigned axis : axes)
      position = position * sizes[axis] + place / strides[axis] % sizes[axis];
  }
  return positions;
}

static ShardLayout readShards(DictionaryAttr attributes, int64_t partitions) {
  auto sharding = attributes.getAs<ShardingAttr>(ShardingAttr::kAttributeName);
  ShardLayout shards;
  shards.wholeShape = llvm::to_vector(
      cast<ShapedType>(
          attributes.getAs<TypeAttr>(kWholeTypeAttrName).getValue())
          .getShape());
  shards.grid.assign(shards.wholeShape.size(), 1);
  shards.partialOfPartition.assign(partitions, 0);
  bool isPinned = sharding.getKind() == ShardingKind::Pinned;
  shards.shardOfPartition.assign(partitions, isPinned ? -1 : 0);
  if (isPinned)
    shards.shardOfPartition[sharding.getDevice()] = 0;
  if (!sharding.isOnMesh())
    return shards;

  MeshAttr mesh = sharding.getMesh();
  SmallVector<unsigned> cut, summed;
  auto collect = [&](ArrayRef<StringAttr> names, SmallVector<unsigned> &axes,
                     int64_t &count) {
    for (StringAttr name : names)
      count *= mesh.getSizes()[axes.emplace_back(*mesh.findAxis(name))];
  };
  for (auto [split, count] : llvm::zip(sharding.getDimensions(), shards.grid))
    collect(split.getAxes(), cut, count);
  collect(sharding.getUnreducedAxes(), summed, shards.numPartials);
  shards.shardOfPartition = getPositions(mesh, cut);
  shards.partialOfPartition = getPositions(mesh, summed);
  return shards;
}

static bool describesShard(DictionaryAttr attributes, int64_t partitions) {
  if (!attributes)
    return false;
  auto sharding = attributes.getAs<ShardingAttr>(ShardingAttr::kAttributeName);
  auto whole = attributes.getAs<TypeAttr>(kWholeTypeAttrName);
  if (!sharding || !whole || !isTensorType(whole.getValue()) ||
      sharding.getPartitionsNeeded() > partitions)
    return false;
  return !sharding.isOnMesh() ||
         (sharding.getMesh().getNumDevices() == partitions &&
          std::ssize(sharding.getDimensions()) ==
              cast<ShapedType>(whole.getValue()).getRank());
}

LogicalResult verifyShardLayouts(func::FuncOp main) {
  int64_t partitions = countPartitions(main), replicas = countReplicas(main);
  if (partitions < 1 || replicas < 1 ||
      partitions * replicas > MeshAttr::kMaxDevices)
    return main.emitError("expected 1 to ")
           << MeshAttr::kMaxDevices << " devices, but got " << replicas
           << " replicas of " << partitions << " partitions";
  if (partitions == 1 || !main->getParentOp()->hasAttr(kPartitionedAttrName))
    return success();
  auto check = [&](StringRef what, unsigned number, DictionaryAttr attributes) {
    if (describesShard(attributes, partitions))
      return true;
    main.emitError("expected ")
        << what << ' ' << number << " to have '" << kWholeTypeAttrName
        << "' and a sharding of it over " << partitions << " partitions";
    return false;
  };
  for (unsigned i : llvm::seq(main.getNumArguments()))
    if (!check("argument", i, main.getArgAttrDict(i)))
      return failure();
  for (unsigned i : llvm::seq(main.getNumResults()))
    if (!check("result", i, main.getResultAttrDict(i)))
      return failure();
  return success();
}

ShardLayout getArgumentShards(func::FuncOp main, unsigned argument) {
  return readShards(main.getArgAttrDict(argument), countPartitions(main));
}

ShardLayout getResultShards(func::FuncOp main, unsigned result) {
  return readShards(main.getResultAttrDict(result), countPartitions(main));
}

} // namespace treadle
