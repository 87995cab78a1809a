//===- Warps.cpp - Projective transforms of images ------------------------===//

#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

namespace {
/// What lies outside the image, in the order of the attribute's choices.
enum class Fill : uint8_t { Constant, Nearest, Reflect, Wrap };
} // namespace

/// Brings a coordinate into [0, size - 1], unless the fill is a constant.
static Array foldCoordinate(Array x, int64_t size, Fill fill) {
  if (fill == Fill::Constant)
    return x;
  int64_t last = size - 1, period = 2 * size;
  Array below = x, above = x;
  if (fill == Fill::Reflect && last > 0) {
    below = x + floor(-x / period) * period;
    below = select(below < -size, below + period, -below - 1);
    above = x - floor(x / period) * period;
    above = select(above >= size, period - above - 1, above);
  } else if (fill == Fill::Wrap && last > 0) {
    below = x + (floor(-x / last) + 1) * size;
    above = x - floor(x / last) * size;
  }
  return clamp(select(x < 0, below, select(x > last, above, x)), 0, last);
}

/// Each transform has the first eight entries of a matrix, which takes a pixel
/// of the result to the point that it shows. Version 3 is given the fill value.
static Outputs lowerProjectiveTransform(Node &n) {
  Type real = n.getBuilder().getF32Type(), index = n.getBuilder().getI32Type();
  Array images = n.ofRank(0, 4), transforms = convert(n.ofRank(1, 2), real);
  int64_t batch = images.size(0), rows = images.size(1),
          columns = images.size(2);
  Integers grid = join(batch, n.integers(2, 2));
  bool isBilinear = n.choose("interpolation", {"NEAREST", "BILINEAR"});
  auto fill = Fill(n.choose(
      "fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}, "CONSTANT"));
  if (!requireShape(transforms, {transforms.size(0) == 1 ? 1 : batch, 8},
                    "the transforms"))
    return {};
  Array outside = n.getNumInputs() > 3
                      ? convert(reshape(n[3], {}), images.element())
                      : scalarLike(images, 0);

  auto entry = [&](int64_t position) {
    return broadcastAlong(pick(transforms, 1, position), grid, 0);
  };
  // A fused multiply-add could move a point that is halfway between two pixels
  // to the other one.
  auto multiply = [&](int64_t position, int64_t axis) {
    Type wide = n.getBuilder().getF64Type();
    return convert(convert(entry(position), wide) * iota(n, grid, axis, wide),
                   real);
  };
  auto combine = [&](int64_t first) {
    return multiply(first, 2) + multiply(first + 1, 1);
  };
  Array depth = combine(6) + 1;
  Array x = foldCoordinate((combine(0) + entry(2)) / depth, columns, fill);
  Array y = foldCoordinate((combine(3) + entry(5)) / depth, rows, fill);

  auto read = [&](Array row, Array column) {
    Array isInside =
        (row >= 0) & (row < rows) & (column >= 0) & (column < columns);
    Array pixels = gatherNd(
        images,
        stack({iota(n, grid, 0), convert(row, index), convert(column, index)},
              -1));
    return select(expandDims(isInside, -1), pixels, outside);
  };
  auto blend = [](Array at, function_ref<Array(Array)> sample) {
    Array low = floor(at), high = low + 1;
    return expandDims(high - at, -1) * sample(low) +
           expandDims(at - low, -1) * sample(high);
  };
  Array samples = isBilinear
                      ? blend(y,
                              [&](Array row) {
                                return blend(x, [&](Array column) {
                                  return convert(read(row, column), real);
                                });
                              })
                      : read(apply<RoundOp>(y), apply<RoundOp>(x));
  return select(expandDims(depth == 0, -1), outside,
                convert(samples, images.element()));
}

void addWarpOps(OpRegistry &ops) {
  ops.beginFamily("Images");
  ops.add("ImageProjectiveTransformV2", 3, lowerProjectiveTransform);
  ops.add("ImageProjectiveTransformV3", 4, lowerProjectiveTransform);
}

} // namespace treadle::graph
