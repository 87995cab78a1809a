//===- MeshBuilder.cpp - Builds communication along a mesh's axes ---------===//

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

#include "Dialect/Treadle/IR/ShardLayout.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle::sharding {

DenseIntElementsAttr Devices::getGroups(ArrayRef<int64_t> members,
                                        int64_t size) const {
  SmallVector<int64_t> all;
  for (int64_t replica : llvm::seq(replicas))
    for (int64_t member : members)
      all.push_back(replica * partitions + member);
  return getGroupsAttr(entry.getParent()->getContext(), all, size);
}

/// The partitions, ordered so that those along `axes` are neighbours.
static SmallVector<int64_t> listMembers(MeshAttr mesh, AxesRef axes) {
  Axes order = findAxes(mesh, mesh.getAxes());
  llvm::erase_if(order,
                 [&](unsigned axis) { return llvm::is_contained(axes, axis); });
  llvm::append_range(order, axes);
  return invertPermutationVector(getPositions(mesh, order));
}

DenseIntElementsAttr Devices::getGroups(MeshAttr mesh, AxesRef axes) {
  DenseIntElementsAttr &known = groups[{mesh.getAsOpaquePointer(), Axes(axes)}];
  if (!known)
    known = getGroups(listMembers(mesh, axes), countShards(mesh, axes));
  return known;
}

DenseIntElementsAttr Devices::getPairs(MeshAttr mesh, AxesRef axes,
                                       ArrayRef<int64_t> positions) {
  SmallVector<int64_t> members = listMembers(mesh, axes), pairs;
  int64_t size = countShards(mesh, axes);
  for (int64_t first = 0; first < partitions; first += size)
    for (int64_t position : positions)
      pairs.push_back(members[first + position]);
  return getGroups(pairs, 2);
}

Value Devices::buildAtStart(function_ref<Value(ShardArithmetic &)> build) {
  OpBuilder builder = OpBuilder::atBlockBegin(&entry);
  if (lastAtStart)
    builder.setInsertionPointAfter(lastAtStart);
  ShardArithmetic b(builder, entry.getParent()->getLoc());
  Value built = build(b);
  lastAtStart = &*std::prev(builder.getInsertionPoint());
  return built;
}

Value Devices::getPartition() {
  Type number = IntegerType::get(entry.getParent()->getContext(), 32,
                                 IntegerType::Unsigned);
  if (!partition)
    partition = buildAtStart([&](ShardArithmetic &b) {
      return toPosition({b, b.make<PartitionIdOp>(getRankZeroType(number))});
    });
  return partition;
}

Value Devices::getPosition(MeshAttr mesh, AxesRef axes) {
  Value &known = positions[{mesh.getAsOpaquePointer(), Axes(axes)}];
  if (known)
    return known;
  Value id = getPartition();
  return known = buildAtStart([&](ShardArithmetic &b) -> Value {
           if (!mesh.getDevices().empty()) {
             Value table = b.make<ConstantOp>(
                 Builder(mesh.getContext())
                     .getI64TensorAttr(getPositions(mesh, axes)));
             return b.reshape(b.sliceAt(table, 0, id, 1), {});
           }
           SmallVector<int64_t> strides = computeStrides(mesh.getSizes());
           Value position;
           for (unsigned axis : axes) {
             int64_t size = mesh.getSizes()[axis], stride = strides[axis];
             Value along = id;
             if (stride > 1)
               along = b.make<DivOp>(along, b.position(stride));
             if (stride * size < partitions)
               along = b.make<RemOp>(along, b.position(size));
             position = position
                            ? b.make<AddOp>(b.affine(position, size), along)
                            : along;
           }
           return position;
         });
}

Value MeshBuilder::allGather(Value shard, int64_t dimension, MeshAttr mesh,
                             AxesRef axes) {
  SmallVector<int64_t> shape(getShape(shard));
  shape[dimension] *= countShards(mesh, axes);
  return make<AllGatherOp>(getTypeLike(shard, shape), shard, dimension,
                           devices.getGroups(mesh, axes));
}

Value MeshBuilder::keepOnFirst(Value value, Combiner combiner, MeshAttr mesh,
                               AxesRef axes) {
  Value isFirst = make<CompareOp>(devices.getPosition(mesh, axes), position(0),
                                  Direction::EQ);
  return choose(isFirst, {}, value, identity(combiner, value.getType()));
}

} // namespace treadle::sharding
