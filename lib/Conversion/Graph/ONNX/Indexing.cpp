//===- Indexing.cpp - Gathers and scatters --------------------------------===//

#include "Conversion/Graph/ONNX/Families.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// Makes the run fail on an index outside [-size, size), and counts negative
/// ones from the end. There is one size, or one for each entry of the last
/// axis.
static Array resolveIndices(Array indices, Sizes sizes) {
  Node &n = Node::of(indices);
  if (!n.require(indices.element().isInteger(), "expected integer indices"))
    return indices;
  indices = convert(indices, n.getBuilder().getI64Type());
  Array limits = constant(n, sizes, indices.element());
  if (sizes.size() == 1)
    limits = reshape(limits, {});
  Array fits = (indices >= -limits) & (indices < limits);
  check(reduce(fits, range(fits.rank()), Combiner::Min),
        "an index is out of range for the sizes " + toString(sizes));
  return select(indices < 0, indices + limits, indices);
}

static Array lowerGather(Node &n) {
  Array x = n[0], indices = n[1];
  int64_t axis = x.axis(n.get<int64_t>("axis", 0)), size = x.size(axis);
  // Exporters write `x[i]` in this way, and a slice fuses with more.
  if (std::optional<int64_t> index = n.tryInteger(indices)) {
    if (!n.require(*index >= -size && *index < size,
                   "the index " + Twine(*index) +
                       " is out of range for the size " + Twine(size)))
      return x;
    return reshape(pick(x, axis, *index < 0 ? *index + size : *index),
                   join(x.shape().take_front(axis), indices.shape(),
                        x.shape().drop_front(axis + 1)));
  }
  return gather(x, resolveIndices(indices, size), axis);
}

/// Returns the whole index of the element that each entry of input 1 picks
/// along the node's axis.
static Array getElementIndices(Node &n) {
  Array x = n[0], indices = n.ofRank(1, x.rank());
  int64_t axis = x.axis(n.get<int64_t>("axis", 0));
  indices = resolveIndices(indices, x.size(axis));
  Arrays coordinates;
  for (int64_t other : range(x.rank())) {
    n.require(other == axis || indices.size(other) <= x.size(other),
              "the indices of the shape " + toString(indices.shape()) +
                  " do not fit the shape " + toString(x.shape()));
    coordinates.push_back(
        other == axis ? indices
                      : iota(n, indices.shape(), other, indices.element()));
  }
  return n.hasFailed() ? indices : stack(coordinates, -1);
}

/// Returns input 1, with the position in the batch before each index.
static Array getSliceIndices(Node &n, int64_t batchRank) {
  Array x = n[0], indices = n.ofLeastRank(1, 1);
  int64_t depth = indices.size(-1);
  if (!n.require(batchRank >= 0 && batchRank < indices.rank() &&
                     batchRank + depth <= x.rank() &&
                     x.shape().take_front(batchRank) ==
                         indices.shape().take_front(batchRank),
                 "the indices of the shape " + toString(indices.shape()) +
                     " do not fit the shape " + toString(x.shape())))
    return indices;
  indices = resolveIndices(indices, x.shape().slice(batchRank, depth));
  Arrays parts;
  for (int64_t axis : range(batchRank))
    parts.push_back(
        iota(n, join(indices.shape().drop_back(), 1), axis, indices.element()));
  parts.push_back(indices);
  return concatenate(parts, -1);
}

static Array scatterByReduction(Node &n, Array indices) {
  enum : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };
  size_t kind = n.choose("reduction",
                         {"none", "add", "mul", "max", "min", "mean"}, "none");
  Array x = n[0], updates = n[2];
  if (kind != kMean) {
    BinaryFunction functions[] = {overwrite, apply<AddOp>, apply<MulOp>,
                                  apply<MaxOp>, apply<MinOp>};
    return scatterNd(x, indices, updates, functions[kind]);
  }
  Type wide = x.isFloat() ? widen(x).element() : n.getBuilder().getI64Type();
  x = convert(x, wide);
  updates = convert(updates, wide);
  Array total = scatterNd(x, indices, updates, apply<AddOp>);
  Array count =
      scatterNd(fullLike(x, 1), indices, fullLike(updates, 1), apply<AddOp>);
  // The mean of integers is rounded down.
  if (!x.isFloat())
    total = select(total < 0, total - count + 1, total);
  return convert(total / count, n[0].element());
}

/// Writes each batch entry's update into a cache, from its own position on.
static Array lowerTensorScatter(Node &n) {
  Array cache = n.ofLeastRank(0, 2), update = n.ofRank(1, cache.rank());
  int64_t axis = cache.axis(n.get<int64_t>("axis", -2));
  if (!n.require(axis > 0 && update.size(axis) <= cache.size(axis),
                 "expected an update that fits an axis after the first"))
    return cache;
  Type index = n.getBuilder().getI64Type();
  Integers shape = {update.size(0), update.size(axis)};
  Array positions = iota(n, shape, 1, index);
  if (has(n, 2))
    positions = positions + reshape(n[2], {shape[0], 1});
  if (n.choose("mode", {"linear", "circular"}, "linear") == 1)
    positions = positions % cache.size(axis);
  Array indices = stack(
      {iota(n, shape, 0, index), resolveIndices(positions, cache.size(axis))},
      -1);
  return moveAxis(scatterNd(moveAxis(cache, axis, 1), indices,
                            moveAxis(update, axis, 1), overwrite),
                  1, axis);
}

static Array lowerOneHot(Node &n) {
  Array indices = convert(n[0], n.getBuilder().getI64Type());
  double depth = n.real(1);
  if (!n.require(depth >= 0 && depth < 0x1p48, "expected a positive depth") ||
      !requireShape(n[2], 2, "the values"))
    return indices;
  auto size = static_cast<int64_t>(depth);
  if (getOpset(n) >= 11)
    indices = select(indices < 0, indices + size, indices);
  Array isHot = expandDims(indices, -1) == iota(n, size, 0, indices.element());
  return select(moveAxis(isHot, -1, n.get<int64_t>("axis", -1)),
                pick(n[2], 0, 1), pick(n[2], 0, 0));
}

static Array lowerReverseSequence(Node &n) {
  auto batchAxis = n.get<int64_t>("batch_axis", 1);
  if (!n.require((batchAxis == 0 || batchAxis == 1) &&
                     n.get<int64_t>("time_axis", 0) == 1 - batchAxis,
                 "expected the batch and the time to be the first two axes"))
    return n[0];
  Array x = moveAxis(n.ofLeastRank(0, 2), batchAxis, 0);
  Array lengths = reshape(n[1], {x.size(0), 1});
  check(reduce((lengths >= 0) & (lengths <= x.size(1)), {0, 1}, Combiner::Min),
        "a length is out of range for the size " + Twine(x.size(1)));
  Array time = iota(n, x.shape().take_front(2), 1, lengths.element());
  return moveAxis(
      gather(x, select(time < lengths, lengths - 1 - time, time), 1, 1), 0,
      batchAxis);
}

void addIndexingOps(OpRegistry &ops) {
  ops.beginFamily("Gathers and scatters");
  add(ops, "Gather", 2, "axis", lowerGather);
  add(ops, "GatherElements", 2, "axis",
      [](Node &n) { return gatherNd(n[0], getElementIndices(n)); });
  add(ops, "GatherND", 2, "batch_dims", [](Node &n) {
    return gatherNd(n[0], getSliceIndices(n, n.get<int64_t>("batch_dims", 0)));
  });
  add(ops, "Scatter ScatterElements", 3, "axis reduction",
      [](Node &n) { return scatterByReduction(n, getElementIndices(n)); });
  add(ops, "ScatterND", 3, "reduction",
      [](Node &n) { return scatterByReduction(n, getSliceIndices(n, 0)); });
  add(ops, "TensorScatter", {2, 3}, "axis mode", lowerTensorScatter);
  add(ops, "OneHot", 3, "axis", lowerOneHot);
  add(ops, "ReverseSequence", 2, "batch_axis time_axis", lowerReverseSequence);
}

} // namespace treadle::graph::onnx
