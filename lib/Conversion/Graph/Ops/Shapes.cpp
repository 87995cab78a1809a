//===- Shapes.cpp - Making and reshaping tensors --------------------------===//

#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

static Type getOutType(Node &n) {
  return n.get<Type>("out_type", n.getBuilder().getI32Type());
}

/// Sizes as a tensor, whose type must be able to hold them.
static Array toTensor(Node &n, Sizes sizes, Type type) {
  n.require(type.isInteger(64) || llvm::all_of(sizes, llvm::isInt<32>),
            "the sizes " + toString(sizes) + " do not fit in int32");
  return constant(n, sizes, type);
}

static Outputs lowerShape(Node &n) {
  // A list is a scalar to TensorFlow.
  Outputs shapes;
  for (auto [position, input] : llvm::enumerate(n.getExpressions()))
    shapes.push_back(
        toTensor(n, input.list ? Sizes() : n[position].shape(), getOutType(n)));
  return shapes;
}

/// How many steps lead from the start of a range to its limit. TensorFlow
/// counts in the elements' own precision.
static double countRangeSteps(Node &n) {
  if (n[0].element().isInteger()) {
    __int128 span = -__int128(n.integer(0));
    span += n.integer(1);
    int64_t delta = n.integer(2);
    if (delta == 0 || (span != 0 && (span < 0) != (delta < 0)))
      return NAN;
    __int128 steps = span / delta + (span % delta != 0);
    return double(steps);
  }
  double start = n.real(0), limit = n.real(1), delta = n.real(2);
  return n[0].element().isF32() ? (float(limit) - float(start)) / float(delta)
                                : (limit - start) / delta;
}

static Outputs lowerRange(Node &n) {
  double steps = countRangeSteps(n);
  if (!n.require(steps >= 0 && steps < kElementLimit,
                 "expected a step that leads from the start to the limit"))
    return {};
  Array first = widen(reshape(n[0], {}));
  Array positions = iota(n, {int64_t(std::ceil(steps))}, 0, first.element());
  return convert(positions * widen(reshape(n[2], {})) + first, n[0].element());
}

static Outputs lowerLinSpace(Node &n) {
  int64_t count = n.integer(2);
  Array positions = iota(n, {count}, 0, n[0].element());
  Array step = (n[1] - n[0]) / std::max<int64_t>(count - 1, 1);
  return select((positions == count - 1) & (positions > 0), n[1],
                n[0] + positions * step);
}

static Outputs lowerSqueeze(Node &n) {
  Array x = n[0];
  Integers axes = n.get<Integers>("squeeze_dims", {}), shape;
  for (int64_t &axis : axes) {
    n.require(x.size(axis) == 1, "cannot squeeze axis " + Twine(axis) +
                                     " of the shape " + toString(x.shape()));
    axis = x.axis(axis);
  }
  for (auto [axis, size] : llvm::enumerate(x.shape()))
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, int64_t(axis)))
      shape.push_back(size);
  return reshape(x, shape);
}

static Outputs lowerTile(Node &n) {
  Array x = n[0];
  Integers repeated, axes, shape;
  for (auto [size, count] : llvm::zip(x.shape(), n.integers(1, x.rank()))) {
    repeated.push_back(count);
    axes.push_back(repeated.size());
    repeated.push_back(size);
    shape.push_back(times(size, count));
  }
  return reshape(broadcastAlong(x, repeated, axes), shape);
}

/// The axes over which each operand's gradient is summed.
static Outputs lowerBroadcastGradientArgs(Node &n) {
  Integers shapes[] = {n.integers(0), n.integers(1)};
  int64_t rank = broadcastShapes(n, shapes[0], shapes[1]).size();
  Outputs outputs;
  for (const Integers &shape : shapes) {
    Integers axes, padded = join(Integers(rank - shape.size(), 1), shape);
    for (int64_t axis = 0; axis < rank; ++axis)
      if (padded[axis] == 1 && shapes[0] != shapes[1])
        axes.push_back(axis);
    outputs.push_back(constant(n, axes, n[0].element()));
  }
  return outputs;
}

static Outputs lowerConcatOffset(Node &n) {
  Outputs offsets;
  int64_t axis = n.integer(0), offset = 0;
  for (Array input : n.inputs(1)) {
    Integers shape = n.integers(input), starts(shape.size());
    int64_t rank = shape.size();
    if (!n.require(axis >= -rank && axis < rank, "the axis is out of range"))
      break;
    starts[(axis + rank) % rank] = offset;
    offset = plus(offset, shape[(axis + rank) % rank]);
    offsets.push_back(constant(n, starts, input.element()));
  }
  return offsets;
}

static Outputs lowerOneHot(Node &n) {
  Array indices = convert(expandDims(n[0], n.get<int64_t>("axis", -1)),
                          n.getBuilder().getI64Type());
  int64_t axis = indices.axis(n.get<int64_t>("axis", -1));
  Integers shape(indices.shape());
  if (n.hasFailed())
    return {};
  shape[axis] = n.integer(1);
  return select(indices == iota(n, shape, axis, indices.element()),
                reshape(n[2], {}), reshape(n[3], {}));
}

/// Cuts each of the axes after the first into blocks, and moves the positions
/// within a block to the front of the batch.
static Array spaceToBatch(Array x, Sizes block, Sizes paddings) {
  Integers low(x.rank()), high(x.rank());
  for (size_t axis = 0; axis < block.size(); ++axis) {
    low[axis + 1] = paddings[2 * axis];
    high[axis + 1] = paddings[2 * axis + 1];
  }
  x = pad(x, 0, low, high);
  Integers cut = {x.size(0)}, inner, outer = {0};
  Integers shape = {times(x.size(0), product(block))};
  for (auto [size, step] : llvm::zip(x.shape().drop_front(), block)) {
    outer.push_back(cut.size());
    inner.push_back(cut.size() + 1);
    cut.append({size / step, step});
    shape.push_back(size / step);
  }
  Sizes rest = x.shape().drop_front(block.size() + 1);
  Integers order =
      join(inner, outer, range(cut.size(), cut.size() + rest.size()));
  return reshape(transpose(reshape(x, join(cut, rest)), order),
                 join(shape, rest));
}

static Array batchToSpace(Array x, Sizes block, Sizes crops) {
  int64_t count = block.size(), batch = x.size(0) / product(block);
  Integers order = {count}, shape(x.shape());
  shape[0] = batch;
  for (int64_t axis = 0; axis < count; ++axis) {
    order.append({count + 1 + axis, axis});
    shape[axis + 1] = times(shape[axis + 1], block[axis]);
  }
  Integers starts(x.rank()), limits = shape;
  for (int64_t axis = 0; axis < count; ++axis) {
    starts[axis + 1] = crops[2 * axis];
    limits[axis + 1] = plus(limits[axis + 1], times(crops[2 * axis + 1], -1));
  }
  x = reshape(x, join(block, batch, x.shape().drop_front()));
  x = transpose(x, join(order, range(order.size(), x.rank())));
  return slice(reshape(x, shape), starts, limits);
}

static Outputs lowerBlocks(Node &n) {
  bool isGeneral = n.getOpType().ends_with("ND");
  Integers block =
      isGeneral ? n.integers(1) : Integers(2, n.get<int64_t>("block_size"));
  Integers edges = n.integers(isGeneral ? 2 : 1, 2 * block.size());
  Array x = n.ofLeastRank(0, block.size() + 1);
  if (!n.require(llvm::all_of(block, [](int64_t size) { return size > 0; }),
                 "expected positive block sizes"))
    return {};
  return n.getOpType().starts_with("Space") ? spaceToBatch(x, block, edges)
                                            : batchToSpace(x, block, edges);
}

static Outputs lowerDepth(Node &n) {
  bool isChannelsFirst = n.choose("data_format", {"NHWC", "NCHW"}, "NHWC");
  Array x = moveAxis(n.ofRank(0, 4), isChannelsFirst ? 1 : 3, 3);
  int64_t block = n.get<int64_t>("block_size"), area = times(block, block);
  if (!n.require(block > 0, "expected a positive block size"))
    return {};
  int64_t batch = x.size(0), rows = x.size(1), columns = x.size(2);
  bool toSpace = n.getOpType() == "DepthToSpace";
  x = reshape(x, toSpace ? Integers{batch, rows, columns, block, block,
                                    x.size(3) / area}
                         : Integers{batch, rows / block, block, columns / block,
                                    block, x.size(3)});
  x = transpose(x, {0, 1, 3, 2, 4, 5});
  x = reshape(x, toSpace ? Integers{batch, times(rows, block),
                                    times(columns, block), x.size(5)}
                         : Integers{batch, x.size(1), x.size(2),
                                    times(area, x.size(5))});
  return moveAxis(x, 3, isChannelsFirst ? 1 : 3);
}

void addShapeOps(OpRegistry &ops) {
  ops.beginFamily("Shapes");
  ops.add("Shape", 1, lowerShape);
  ops.add("ShapeN", kVariadic, lowerShape);
  ops.add("Size", 1, [](Node &n) {
    return reshape(toTensor(n, n[0].count(), getOutType(n)), {});
  });
  ops.add("Rank", 1, [](Node &n) {
    return full(n, {}, n.getBuilder().getI32Type(), n[0].rank());
  });
  ops.add("BroadcastArgs", 2, [](Node &n) {
    return constant(n, broadcastShapes(n, n.integers(0), n.integers(1)),
                    n[0].element());
  });
  ops.add("BroadcastGradientArgs", 2, lowerBroadcastGradientArgs, "r0 r1");
  ops.add("ConcatOffset", kVariadic, lowerConcatOffset);

  ops.add("Fill", 2, [](Node &n) {
    return broadcastTo(reshape(n[1], {}), n.integers(0));
  });
  ops.add("Empty", 1, [](Node &n) {
    return full(n, n.integers(0), n.get<Type>("dtype"), 0);
  });
  ops.add("ZerosLike", 1, [](Node &n) {
    return n.expression(0).list ? makeZerosLikeList(n) : fullLike(n[0], 0);
  });
  ops.add("OnesLike", 1, [](Node &n) { return fullLike(n[0], 1); });
  ops.add("Range", 3, lowerRange);
  ops.add("LinSpace", 3, lowerLinSpace);
  ops.add("OneHot", 4, lowerOneHot);

  ops.add("Reshape", 2, [](Node &n) { return reshape(n[0], n.integers(1)); });
  ops.add("ExpandDims", 2,
          [](Node &n) { return expandDims(n[0], n.integer(1)); });
  ops.add("Squeeze", 1, lowerSqueeze);
  ops.add("BroadcastTo", 2,
          [](Node &n) { return broadcastTo(n[0], n.integers(1)); });
  ops.add("Tile", 2, lowerTile);
  ops.add("Transpose", 2,
          [](Node &n) { return transpose(n[0], n.integers(1, n[0].rank())); });
  ops.add("SpaceToBatchND BatchToSpaceND", 3, lowerBlocks);
  ops.add("SpaceToBatch BatchToSpace", 2, lowerBlocks);
  ops.add("SpaceToDepth DepthToSpace", 1, lowerDepth);
}

} // namespace treadle::graph
