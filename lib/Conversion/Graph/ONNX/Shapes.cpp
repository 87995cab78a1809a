//===- Shapes.cpp - Constants, and ops that move elements -----------------===//

#include "Conversion/Graph/ONNX/Families.h"
#include "Import/Limits.h"

using namespace mlir;

namespace treadle::graph::onnx {

static Array lowerConstant(Node &n) {
  Builder &b = n.getBuilder();
  if (auto value = dyn_cast_if_present<DenseElementsAttr>(n.find("value")))
    return constant(n, value);
  if (n.find("value_float"))
    return full(n, {}, b.getF32Type(), n.get<float>("value_float"));
  if (n.find("value_floats"))
    return constant(n, getReals(n, "value_floats"), b.getF32Type());
  if (n.find("value_int"))
    return full(n, {}, b.getI64Type(), n.get<int64_t>("value_int"));
  if (n.find("value_ints"))
    return constant(n, n.get<Integers>("value_ints"), b.getI64Type());
  return n.fail("expected an attribute that gives the value");
}

/// Reads an input that has an entry for each axis of a result.
static Integers getShapeInput(Node &n, size_t position) {
  return n.require(n[position].count() <= kMaxRank,
                   "expected a rank of at most " + Twine(kMaxRank))
             ? n.integers(position)
             : Integers();
}

static Array lowerConstantOfShape(Node &n) {
  Attribute given = n.find("value");
  auto value = dyn_cast_if_present<DenseElementsAttr>(given);
  n.require(!given || value, "expected attribute 'value' to be a tensor");
  return broadcastTo(value ? reshape(constant(n, value), {})
                           : full(n, {}, n.getBuilder().getF32Type(), 0),
                     getShapeInput(n, 0));
}

static Array lowerRange(Node &n) {
  Array start = widen(reshape(n[0], {})), delta = widen(reshape(n[2], {}));
  n.require(n.get<int64_t>("stash_type", 1) == 1,
            "expected attribute 'stash_type' to be 1");
  double count = 0;
  if (start.isFloat()) {
    count = std::ceil((n.real(1) - n.real(0)) / n.real(2));
  } else if (int64_t step = n.integer(2)) {
    __int128 span = __int128{n.integer(1)} - n.integer(0);
    __int128 whole = (span + step - (step > 0 ? 1 : -1)) / step;
    count = static_cast<double>(whole);
  }
  if (!n.require(n.real(2) != 0 && count < 0x1p48,
                 "expected a finite range, with a step that is not zero"))
    return start;
  Array steps = iota(n, int64_t(std::max(count, 0.0)), 0, start.element());
  return convert(start + steps * delta, n[0].element());
}

/// Clamps a position to [least, most]. A negative one counts from `size`.
static int64_t clampPosition(int64_t position, int64_t size, int64_t least,
                             int64_t most) {
  return std::min(std::max(position < 0 ? position + size : position, least),
                  most);
}

static Array lowerShape(Node &n) {
  Sizes shape = n[0].shape();
  int64_t rank = shape.size();
  int64_t start = clampPosition(n.get<int64_t>("start", 0), rank, 0, rank);
  int64_t end = clampPosition(n.get<int64_t>("end", rank), rank, start, rank);
  return constant(n, shape.slice(start, end - start),
                  n.getBuilder().getI64Type());
}

static Array lowerReshape(Node &n) {
  Array x = n[0];
  Integers shape = getShapeInput(n, 1);
  if (!getFlag(n, "allowzero"))
    for (auto [axis, size] : llvm::enumerate(shape))
      size = size == 0 ? x.size(axis) : size;
  return reshape(x, shape);
}

static Array lowerFlatten(Node &n) {
  Array x = n[0];
  auto axis = n.get<int64_t>("axis", 1);
  axis = axis == x.rank() ? axis : x.axis(axis);
  return reshape(x, {product(x.shape().take_front(axis)),
                     product(x.shape().drop_front(axis))});
}

static Array lowerSqueeze(Node &n) {
  Array x = n[0];
  std::optional<Integers> given = findIntegers(n, 1, "axes");
  Integers axes = given && !given->empty()
                      ? resolveAxes(n, *given, x.rank())
                      : llvm::filter_to_vector(range(x.rank()), [&](auto at) {
                          return x.size(at) == 1;
                        });
  for (int64_t axis : axes)
    n.require(x.size(axis) == 1, "cannot squeeze axis " + Twine(axis) + " of " +
                                     toString(x.shape()));
  return reshape(x, without(x.shape(), axes));
}

static Array lowerUnsqueeze(Node &n) {
  Integers shape(n[0].shape());
  std::optional<Integers> given = findIntegers(n, 1, "axes");
  if (!n.require(given && given->size() <= kMaxRank,
                 "expected at most " + Twine(kMaxRank) + " axes"))
    return n[0];
  Integers axes = resolveAxes(n, *given, shape.size() + given->size());
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshape(n[0], shape);
}

static Array lowerTile(Node &n) {
  Array x = n[0];
  Integers spread, axes, shape, repeats = n.integers(1, x.rank());
  for (auto [size, count] : llvm::zip(x.shape(), repeats)) {
    spread.append({count, size});
    axes.push_back(spread.size() - 1);
    shape.push_back(times(count, size));
  }
  return reshape(broadcastAlong(x, spread, axes), shape);
}

static Array lowerSlice(Node &n) {
  Array x = n[0];
  std::optional<Integers> starts = findIntegers(n, 1, "starts"),
                          ends = findIntegers(n, 2, "ends");
  if (!n.require(starts && ends, "expected starts and ends"))
    return x;
  Integers axes = resolveAxes(
      n, findIntegers(n, 3, "axes").value_or(range(starts->size())), x.rank());
  Integers steps = has(n, 4) ? n.integers(4) : Integers(axes.size(), 1);
  if (!n.require(llvm::all_equal({starts->size(), ends->size(), axes.size(),
                                  steps.size()}) &&
                     !llvm::is_contained(steps, 0),
                 "expected a start, an end and a nonzero step for each axis"))
    return x;
  Integers low(x.rank()), high(x.shape()), strides(x.rank(), 1), reversed;
  for (auto [axis, start, end, step] : llvm::zip(axes, *starts, *ends, steps)) {
    int64_t size = x.size(axis);
    strides[axis] = std::abs(std::clamp(step, -size - 1, size + 1));
    if (step > 0) {
      low[axis] = clampPosition(start, size, 0, size);
      high[axis] = clampPosition(end, size, low[axis], size);
      continue;
    }
    reversed.push_back(axis);
    int64_t first = clampPosition(start, size, 0, size - 1);
    low[axis] = size - 1 - first;
    // ONNX Runtime takes the greatest integer for an open end in either
    // direction, where ONNX would give nothing.
    bool isOpen = end == INT32_MAX || end == INT64_MAX;
    high[axis] = isOpen ? size : size - 1 - clampPosition(end, size, -1, first);
  }
  return slice(reverse(x, reversed), low, high, strides);
}

static Outputs lowerSplit(Node &n) {
  auto axis = n.get<int64_t>("axis", 0);
  int64_t count = n.getSource().getOutputs().size(), size = n[0].size(axis);
  if (!n.require(count > 0 && n.get("num_outputs", count) == count,
                 "expected attribute 'num_outputs' to be " + Twine(count)))
    return {};
  std::optional<Integers> sizes = findIntegers(n, 1, "split");
  if (!sizes) {
    int64_t each = n.find("num_outputs") ? llvm::divideCeilSigned(size, count)
                                         : size / count;
    sizes.emplace();
    for (int64_t part : range(count))
      sizes->push_back(std::clamp<int64_t>(size - part * each, 0, each));
  }
  n.require(std::ssize(*sizes) == count,
            "expected a size for each of " + Twine(count) +
                " outputs, but got " + toString(*sizes));
  return splitAxis(n[0], axis, *sizes);
}

static Array lowerPad(Node &n) {
  enum : uint8_t { kConstant, kReflect, kEdge, kWrap };
  size_t mode =
      n.choose("mode", {"constant", "reflect", "edge", "wrap"}, "constant");
  Array x = n[0];
  Integers axes =
      has(n, 3) ? resolveAxes(n, n.integers(3), x.rank()) : range(x.rank());
  Integers pads = findIntegers(n, 1, "pads").value_or(Integers());
  if (!n.require(pads.size() == 2 * axes.size(),
                 "expected two pads for each axis, but got " + toString(pads)))
    return x;
  Integers low(x.rank()), high(x.rank());
  for (auto [position, axis] : llvm::enumerate(axes)) {
    low[axis] = pads[position];
    high[axis] = pads[position + axes.size()];
  }
  if (mode == kConstant)
    return has(n, 2) ? pad(x, reshape(n[2], {}), low, high)
                     : pad(x, n.get("value", 0.0f), low, high);

  for (int64_t axis : axes) {
    // A negative pad crops before the other side is padded.
    x = padAxis(x, 0, axis, std::min<int64_t>(low[axis], 0),
                std::min<int64_t>(high[axis], 0));
    int64_t size = x.size(axis), before = std::max<int64_t>(low[axis], 0),
            after = std::max<int64_t>(high[axis], 0);
    auto take = [&](int64_t first, int64_t count) {
      Array at = iota(n, count, 0, n.getBuilder().getI64Type()) + first;
      if (mode == kEdge)
        return gather(x, at, axis);
      int64_t period =
          std::max<int64_t>(mode == kWrap ? size : 2 * size - 2, 1);
      at = (at % period + period) % period;
      return gather(x, mode == kWrap ? at : min(at, period - at), axis);
    };
    if (before > 0 || after > 0)
      x = concatenate({take(-before, before), x, take(size, after)}, axis);
  }
  return x;
}

static Array lowerDepth(Node &n) {
  Array x = n.ofRank(0, 4);
  auto block = n.get<int64_t>("blocksize");
  bool isDepthFirst = n.choose("mode", {"DCR", "CRD"}, "DCR") == 0;
  if (!n.require(block > 0 && llvm::isInt<24>(block),
                 "expected a block size that is positive"))
    return x;
  int64_t batch = x.size(0), depth = x.size(1), rows = x.size(2),
          columns = x.size(3);
  if (n.getOpType().ends_with("Depth")) {
    x = reshape(x, {batch, depth, rows / block, block, columns / block, block});
    x = isDepthFirst ? transpose(x, {0, 3, 5, 1, 2, 4})
                     : transpose(x, {0, 1, 3, 5, 2, 4});
    return reshape(
        x, {batch, times(depth, block * block), rows / block, columns / block});
  }
  depth /= block * block;
  x = isDepthFirst
          ? transpose(reshape(x, {batch, block, block, depth, rows, columns}),
                      {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {batch, depth, block, block, rows, columns}),
                      {0, 1, 4, 2, 5, 3});
  return reshape(x, {batch, depth, times(rows, block), times(columns, block)});
}

/// How far each element of a batch of matrices is above the diagonal.
static Array getDiagonals(Node &n, Sizes shape) {
  Type index = n.getBuilder().getI64Type();
  return iota(n, shape, -1, index) - iota(n, shape, -2, index);
}

void addShapeOps(OpRegistry &ops) {
  ops.beginFamily("Constants");
  add(ops, "Constant", 0, "value value_float value_floats value_int value_ints",
      lowerConstant);
  add(ops, "ConstantOfShape", 1, "value", lowerConstantOfShape);
  add(ops, "Range", 3, "stash_type", lowerRange);
  add(ops, "EyeLike", 1, "dtype k", [](Node &n) {
    Array x = n.ofRank(0, 2);
    return convert(getDiagonals(n, x.shape()) == n.get<int64_t>("k", 0),
                   getElementType(n, "dtype", x.element()));
  });

  ops.beginFamily("Shapes");
  add(ops, "Identity", 1, "", [](Node &n) { return n.expression(0); });
  add(ops, "Shape", 1, "end start", lowerShape);
  add(ops, "Size", 1, "", [](Node &n) {
    return full(n, {}, n.getBuilder().getI64Type(), n[0].count());
  });
  add(ops, "Reshape", 2, "allowzero", lowerReshape);
  add(ops, "Flatten", 1, "axis", lowerFlatten);
  add(ops, "Squeeze", {1, 2}, "axes", lowerSqueeze);
  add(ops, "Unsqueeze", {1, 2}, "axes", lowerUnsqueeze);
  add(ops, "Transpose", 1, "perm", [](Node &n) {
    return transpose(
        n[0], n.get("perm", Integers(llvm::reverse(range(n[0].rank())))));
  });
  add(ops, "Expand", 2, "", [](Node &n) {
    return broadcastTo(n[0],
                       broadcastShapes(n, n[0].shape(), getShapeInput(n, 1)));
  });
  add(ops, "Tile", 2, "", lowerTile);
  add(ops, "DepthToSpace SpaceToDepth", 1, "blocksize mode", lowerDepth);

  ops.beginFamily("Slices");
  add(ops, "Concat", {1, kMany}, "axis",
      [](Node &n) { return concatenate(n.inputs(), n.get<int64_t>("axis")); });
  add(ops, "Slice", {1, 5}, "axes ends starts", lowerSlice);
  add(ops, "Split", {1, 2}, "axis num_outputs split", lowerSplit);
  add(ops, "Pad", {1, 4}, "mode pads value", lowerPad);
  add(ops, "Trilu", {1, 2}, "upper", [](Node &n) {
    Array x = n.ofLeastRank(0, 2), above = getDiagonals(n, x.shape());
    Array k = has(n, 1) ? reshape(n[1], {}) : scalarLike(above, 0);
    return select(getFlag(n, "upper", true) ? above >= k : above <= k, x, 0);
  });
}

} // namespace treadle::graph::onnx
