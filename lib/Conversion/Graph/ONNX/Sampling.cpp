//===- Sampling.cpp - Reading images at computed points -------------------===//

#include "Conversion/Graph/ONNX/Networks.h"

using namespace mlir;

namespace treadle::graph::onnx {
namespace {

/// The whole numbers near some coordinates, and their weights. Both are floats,
/// whose first axis counts the neighbours.
struct Neighbours {
  Array positions, weights;
};
enum Interpolation : uint8_t { kByNearest, kByLine, kByCubic };

} // namespace

static Neighbours findNeighbours(Array at, Interpolation mode = kByLine) {
  if (mode == kByNearest) {
    Array nearest = expandDims(roundEven(at), 0);
    return {nearest, fullLike(nearest, 1)};
  }
  int64_t reach = mode == kByCubic ? 2 : 1;
  Array steps =
      iota(at.builder(), join(2 * reach, at.shape()), 0, at.element()) -
      (reach - 1);
  Array below = floor(at), distance = abs(steps - (at - below));
  if (mode == kByLine)
    return {below + steps, 1 - distance};
  // These are the two pieces of Keys' kernel, for a = -0.75.
  Array near = polynomial(distance, {1.25, -2.25, 0, 1});
  Array far = polynomial(distance, {-0.75, 3.75, -6, 3});
  return {below + steps, select(distance <= 1, near, far)};
}

/// Combines the weighted neighbours of each point, which are zero outside the
/// image. `items` is each point's place in the batch. The channels come last in
/// the result.
static Array sampleImages(Array images, Array items, ArrayRef<Neighbours> axes,
                          Combiner combiner = Combiner::Add) {
  Node &n = Node::of(images);
  Integers points(items.shape());
  Type index = n.getBuilder().getI64Type();
  Array rows = expandDims(convert(items, index), 0);
  Array weights = full(n, rows.shape(), images.element(), 1);
  Array isInside = full(n, rows.shape(), n.getBuilder().getI1Type(), 1);
  for (auto [axis, near] : llvm::enumerate(axes)) {
    int64_t size = images.size(axis + 2);
    Integers shape = join(times(rows.size(0), near.positions.size(0)), points);
    auto pair = [&](Array all, BinaryFunction combine, Array own) {
      return reshape(combine(expandDims(all, 1), own), shape);
    };
    rows = pair(rows * size, apply<AddOp>, convert(near.positions, index));
    weights =
        pair(weights, apply<MulOp>, convert(near.weights, images.element()));
    Array fits = near.positions >= 0;
    isInside = pair(isInside, apply<AndOp>, fits & (near.positions < size));
  }
  Array pixels = reshape(moveAxis(images, 1, -1),
                         {product(without(images.shape(), 1)), images.size(1)});
  Array terms = gather(pixels, rows);
  terms = terms * expandDims(weights, -1);
  return reduce(select(expandDims(isInside, -1), terms, 0), 0, combiner);
}

/// Folds whole numbers back into an image, as mirrors at its edges would.
static Array mirrorInto(Array positions, int64_t size, bool alignsCorners) {
  double low = alignsCorners ? 0 : -0.5, span = double(size - alignsCorners);
  if (span == 0)
    return fullLike(positions, 0);
  return (low + span) - abs(abs(positions - low) % (2 * span) - span);
}

static Outputs lowerGridSample(Node &n) {
  enum : uint8_t { kZeros, kBorder, kReflection };
  Array x = n.ofLeastRank(0, 3), grid = getWide(n, 1, 3);
  bool isOld = getOpset(n) < 20, alignsCorners = getFlag(n, "align_corners");
  auto mode = Interpolation(
      isOld ? n.choose("mode", {"nearest", "bilinear", "bicubic"}, "bilinear")
            : n.choose("mode", {"nearest", "linear", "cubic"}, "linear"));
  size_t padding =
      n.choose("padding_mode", {"zeros", "border", "reflection"}, "zeros");
  int64_t rank = x.rank() - 2;
  if (!n.require(grid.rank() == x.rank() && grid.size(0) == x.size(0) &&
                     grid.size(-1) == rank,
                 "a grid of " + toString(grid.shape()) +
                     " does not fit images of " + toString(x.shape())))
    return {};
  SmallVector<Neighbours> axes;
  for (int64_t axis : range(rank)) {
    int64_t size = x.size(axis + 2);
    Array at = pick(grid, -1, rank - 1 - axis) + 1;
    at = alignsCorners ? at / 2 * (size - 1) : (at * size - 1) / 2;
    Neighbours near = findNeighbours(at, mode);
    if (padding == kBorder)
      near.positions = clamp(near.positions, 0, size - 1);
    else if (padding == kReflection)
      near.positions = mirrorInto(near.positions, size, alignsCorners);
    axes.push_back(near);
  }
  if (mode != kByNearest)
    x = x.element().isInteger() ? convert(x, n.getBuilder().getF64Type())
                                : widen(x);
  Array y = sampleImages(x, iota(n, grid.shape().drop_back(), 0), axes);
  return convert(moveAxis(y, -1, 1), n[0].element());
}

static Outputs lowerAffineGrid(Node &n) {
  Array theta = getWide(n, 0, 3);
  int64_t rank = theta.size(1);
  if (!n.require(rank == 2 || rank == 3, "expected 2 or 3 rows in a matrix"))
    return {};
  Integers size = n.integers(1, rank + 2), image(Sizes(size).drop_front(2));
  requireShape(theta, {size[0], rank, rank + 1}, "the matrices");
  Arrays columns;
  for (int64_t axis = rank; axis-- > 0;) {
    Array twice = iota(n, image, axis, theta.element()) * 2;
    columns.push_back(getFlag(n, "align_corners")
                          ? twice / std::max(double(image[axis]) - 1, 1.0) - 1
                          : (twice + 1) / image[axis] - 1);
  }
  columns.push_back(fullLike(columns[0], 1));
  Integers places = range(3, 3 + rank);
  return convert(contract(stack(columns, -1), join(places, 2), theta, {0, 1, 2},
                          join(0, places, 1)),
                 n[0].element());
}

/// How many samples a bin takes can depend on its region's size, so a loop
/// takes one sample of every bin at a time.
static Outputs lowerRoiAlign(Node &n) {
  constexpr int64_t kMaxSamples = 1 << 10;
  Array x = widen(n.ofRank(0, 4)), items = n.ofRank(2, 1);
  bool isAverage = n.choose("mode", {"avg", "max"}, "avg") == 0;
  bool isShifted = n.choose(
      "coordinate_transformation_mode", {"output_half_pixel", "half_pixel"},
      getOpset(n) < 16 ? "output_half_pixel" : "half_pixel");
  auto ratio = n.get<int64_t>("sampling_ratio", 0);
  Integers bins = {items.size(0), n.get<int64_t>("output_height", 1),
                   n.get<int64_t>("output_width", 1)};
  requireShape(n[1], {bins[0], 4}, "the regions");
  checkBelow(items, x.size(0), "batch indices");
  Array corners =
      getWide(n, 1) * n.get("spatial_scale", 1.0f) - (isShifted ? 0.5 : 0);
  Arrays starts, sizes, counts, most;
  for (int64_t axis : {1, 2}) {
    Array start = pick(corners, 1, 2 - axis);
    Array length = pick(corners, 1, 4 - axis) - start;
    Array size = (isShifted ? length : max(length, 1)) / bins[axis];
    Array count =
        ratio > 0 ? fullLike(size, ratio) : max(apply<CeilOp>(size), 0);
    Array greatest = reduce(count, 0, Combiner::Max);
    check(greatest <= kMaxSamples, "expected at most " + Twine(kMaxSamples) +
                                       " samples along a side of a bin");
    most.push_back(
        convert(clamp(greatest, 0, kMaxSamples), n.getBuilder().getI32Type()));
    counts.push_back(broadcastAlong(count, bins, 0));
    sizes.push_back(broadcastAlong(size, bins, 0));
    Array offset = iota(n, bins, axis, x.element()) * sizes.back();
    starts.push_back(broadcastAlong(start, bins, 0) + offset);
  }
  Combiner combiner = isAverage ? Combiner::Add : Combiner::Max;
  auto addSample = [&](Array turn, ArrayRef<Array> state) {
    Arrays steps = {turn / most[1], turn % most[1]}, isWanted;
    SmallVector<Neighbours> axes;
    for (int64_t axis : {0, 1}) {
      int64_t size = x.size(axis + 2);
      Array step = convert(steps[axis], x.element());
      Array at = starts[axis] + (step + 0.5) * sizes[axis] / counts[axis];
      // Up to a pixel outside the image, a sample reads the edge.
      Array isNear = at == clamp(at, -1, size);
      axes.push_back(
          findNeighbours(select(isNear, clamp(at, 0, size - 1), -2)));
      isWanted.push_back(step < counts[axis]);
    }
    Array sample =
        sampleImages(x, broadcastAlong(items, bins, 0), axes, combiner);
    return Arrays{select(expandDims(isWanted[0] & isWanted[1], -1),
                         getFunction(combiner)(state[0], sample), state[0])};
  };
  Array y =
      full(n, join(bins, x.size(1)), x.element(), getInitialValue(n, combiner));
  y = repeat(most[0] * most[1], y, addSample)[0];
  Array count = expandDims(counts[0] * counts[1], -1);
  y = select(count > 0, isAverage ? y / count : y, 0);
  return convert(moveAxis(y, -1, 1), n[0].element());
}

static Outputs lowerDeformConv(Node &n) {
  Array x = getWide(n, 0, 3), filter = widen(n.ofRank(1, x.rank()));
  Window window = readFilterWindow(x, filter);
  auto groups = n.get<int64_t>("group", 1),
       sets = n.get<int64_t>("offset_group", 1);
  if (!n.require(sets > 0 && x.size(1) % sets == 0,
                 "expected 'offset_group' to divide the channels"))
    return {};
  int64_t batch = x.size(0), rank = x.rank() - 2, width = x.size(1) / sets;
  int64_t taps = product(window.sizes), places = product(window.output);
  // Each set of channels is sampled as an image of its own.
  Integers points = {times(batch, sets), taps, places};
  requireShape(n[2], join(batch, product({sets, taps, rank}), window.output),
               "the offsets");
  Array offsets = reshape(widen(n[2]), {points[0], taps, rank, places});
  SmallVector<Neighbours> axes;
  for (int64_t axis : range(rank)) {
    Array corner =
        iota(n, window.output, axis, x.element()) * window.strides[axis] -
        window.low[axis];
    Array tap =
        iota(n, window.sizes, axis, x.element()) * window.dilations[axis];
    corner = reshape(corner, places);
    Array at = reshape(tap, {taps, 1}) + corner;
    axes.push_back(findNeighbours(at + pick(offsets, 2, axis)));
  }
  Array images = reshape(x, join(points[0], width, window.input));
  Array columns = sampleImages(images, iota(n, points, 0), axes);
  if (has(n, 4) &&
      requireShape(n[4], join(batch, times(sets, taps), window.output),
                   "the mask"))
    columns = columns * reshape(widen(n[4]), join(points, 1));
  columns =
      moveAxis(reshape(columns, {batch, sets, taps, places, width}), 1, 3);
  columns = reshape(columns, {batch, taps, places, groups, filter.size(1)});
  Array y = contract(
      columns, {0, 4, 3, 1, 5},
      reshape(filter, {groups, filter.size(0) / groups, filter.size(1), taps}),
      {1, 2, 5, 4}, {0, 1, 2, 3});
  y = reshape(y, join(batch, filter.size(0), window.output));
  return convert(addChannelBias(y, 3), n[0].element());
}

void addSamplingOps(OpRegistry &ops) {
  add(ops, "GridSample", 2, "align_corners mode padding_mode", lowerGridSample);
  add(ops, "AffineGrid", 2, "align_corners", lowerAffineGrid);
  add(ops, "RoiAlign", 3,
      "coordinate_transformation_mode mode output_height output_width "
      "sampling_ratio spatial_scale",
      lowerRoiAlign);
  add(ops, "DeformConv", {3, 5},
      "dilations group kernel_shape offset_group pads strides",
      lowerDeformConv);
}

} // namespace treadle::graph::onnx
