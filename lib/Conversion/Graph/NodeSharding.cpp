//===- NodeSharding.cpp - Gives a node's ops its sharding -----------------===//

#include "Conversion/Graph/NodeSharding.h"

#include "Dialect/Graph/IR/DeviceName.h"

using namespace mlir;

namespace treadle::graph {

LogicalResult NodeSharding::begin(Node &node,
                                  std::optional<int64_t> partitions) {
  MLIRContext *context = node.getLoc().getContext();
  StringRef name = node.getOpType() == "XlaSharding" && node.find("sharding")
                       ? "sharding"
                       : "_XlaSharding";
  if (node.find(name))
    if (llvm::Error error =
            OpSharding::decode(node.get<StringRef>(name), context)
                .moveInto(sharding))
      node.fail("attribute '" + name + "': " + toString(std::move(error)));

  llvm::Expected<DeviceName> device =
      DeviceName::parse(node.getSource().getPlacement());
  if (!device)
    node.fail(toString(device.takeError()));
  else if (!sharding && device->id && device->type &&
           StringRef(*device->type).contains("REPLICATED_CORE"))
    sharding = {
        {ShardingAttr::get(context, ShardingKind::Pinned, *device->id)}};

  if (!sharding)
    return failure(node.hasFailed());
  for (ShardingAttr leaf : sharding->leaves)
    if (partitions && leaf.getPartitionsNeeded() > *partitions)
      node.fail("expected a sharding over " + Twine(*partitions) +
                " partitions, but it names partition " +
                Twine(leaf.getPartitionsNeeded() - 1));
  node.getBuilder().setListener(this);
  return failure(node.hasFailed());
}

void NodeSharding::finish(Node &node, Outputs &outputs) {
  if (!sharding ||
      !node.require(!sharding->isTuple ||
                        sharding->leaves.size() >= outputs.size(),
                    "expected a sharding for each of " + Twine(outputs.size()) +
                        " outputs, but got " + Twine(sharding->leaves.size())))
    return;
  DenseMap<Value, ShardingAttr> ofOutputs;
  for (auto [position, output] : llvm::enumerate(outputs)) {
    if (!output.value)
      continue;
    ShardingAttr leaf = sharding->leaves[sharding->isTuple ? position : 0];
    if (failed(leaf.verifyFor(output.value.getType(),
                              [&] { return emitError(node.getLoc()); })))
      return node.setFailed();
    // A value that the node only passes on needs an op to carry the sharding.
    if (!emitted.contains(output.value.getDefiningOp()) ||
        ofOutputs.contains(output.value))
      output.value = ReshapeOp::create(node.getBuilder(), node.getLoc(),
                                       output.value.getType(), output.value);
    ofOutputs[output.value] = leaf;
  }

  // A tiled sharding applies only to values of the output's shape. Any other
  // intermediate value is left open.
  auto open = ShardingAttr::get(node.getLoc().getContext(), ShardingKind::Open);
  auto getSharding = [&](Value result) -> Attribute {
    if (ShardingAttr own = ofOutputs.lookup(result))
      return own;
    if (sharding->isTuple)
      return open;
    bool fits = !sharding->leaves[0].isOnMesh() ||
                (!outputs.empty() && outputs[0].value &&
                 getShape(outputs[0].value) == getShape(result));
    return fits ? sharding->leaves[0] : open;
  };
  for (Operation *op : emitted)
    if (op->getNumResults() > 0)
      op->setDiscardableAttr(ShardingAttr::kAttributeName,
                             node.getBuilder().getArrayAttr(llvm::map_to_vector(
                                 op->getResults(), getSharding)));
}

} // namespace treadle::graph
