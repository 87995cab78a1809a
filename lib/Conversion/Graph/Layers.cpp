//===- Layers.cpp - Steps of neural networks that front ends share --------===//

#include "Conversion/Graph/Layers.h"

#include "Conversion/Graph/Ops/Window.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph {

constexpr double kGeluCubic = 0.044715;
/// The square root of 2 / pi.
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

static Array getGeluTanh(Array x) {
  return tanh(kGeluScale * (x + kGeluCubic * (x * x * x)));
}

Array gelu(Array x, bool approximates) {
  if (!approximates)
    return 0.5 * x * erfc(x * (-1 / std::numbers::sqrt2));
  return x * (0.5 * (1 + getGeluTanh(x)));
}

Array getGeluSlope(Array x, bool approximates) {
  if (!approximates) {
    Array share = 0.5 * erfc(x * (-1 / std::numbers::sqrt2));
    return share + x * (kGeluScale / 2 * exp(x * x * -0.5));
  }
  Array t = getGeluTanh(x);
  Array inner =
      x * polynomial(x * x, {3 * kGeluCubic * kGeluScale, kGeluScale});
  Array outer = 1 - t * t;
  return 0.5 * (1 + (t + outer * inner));
}

static Array getShift(Array x, Sizes axes, bool mayBeMasked) {
  Array top = reduce(x, axes, Combiner::Max, /*keepAxes=*/true);
  return mayBeMasked ? select(top == -kInfinity, 0, top) : top;
}

Softmax::Softmax(Array x, Sizes axes, bool mayBeMasked)
    : shift(getShift(x, axes, mayBeMasked)), powers(exp(x - shift)),
      total(sum(powers, axes, /*keepAxes=*/true)) {
  // The greatest element gives a power of 1, so only a masked row has less.
  if (mayBeMasked)
    total = max(total, 1);
}

Array Softmax::getWeights() const {
  // A narrow float cannot afford to round a reciprocal too.
  return powers.width() < 32 ? powers / total : powers * (1 / total);
}

Array logSoftmax(Array x, Sizes axes) {
  x = x - reduce(x, axes, Combiner::Max, /*keepAxes=*/true);
  // The 1 of a greatest element would absorb the other powers if they are tiny.
  Array isTop = x == 0;
  Array rest = sum(select(isTop, 0, exp(x)), axes, /*keepAxes=*/true);
  Array ties = sum(convert(isTop, x.element()), axes, /*keepAxes=*/true) - 1;
  return x - log1p(rest + ties);
}

static Array logAddExp(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs) {
  Array greater = max(lhs, rhs);
  return select(isFinite(greater),
                greater + log1p(exp(min(lhs, rhs) - greater)), greater);
}

Array logCumSumExp(Array x, int64_t axis) {
  ArrayBuilder &b = x.builder();
  if (!requireInexact(x, /*allowsComplex=*/false))
    return x;
  auto op = b.make<ScanOp>(Type(x.type()), Value(x),
                           Value(scalarLike(x, -kInfinity)), axis, false);
  fill(b, op.getBody(), x.element(), logAddExp);
  return b.verify(op)[0];
}

Standardized::Standardized(Array x, Sizes axes, const ArrayOrNumber &count,
                           double epsilon, bool centres)
    : centre(centres ? sum(x, axes, /*keepAxes=*/true) / count
                     : scalarLike(x, 0)),
      values(centres ? x - centre : x),
      variance(sum(values * values, axes, /*keepAxes=*/true) / count),
      factor(rsqrt(variance + epsilon)) {
  values = values * factor;
}

Array multiplyByGroup(Array x, Array shared, bool isTransposed) {
  int64_t batch = x.size(0), heads = x.size(1), groups = shared.size(1);
  if (!x.builder().require(x.rank() == 4 && shared.rank() == 4 &&
                               batch == shared.size(0) && groups > 0 &&
                               heads % groups == 0,
                           "heads of " + toString(x.shape()) +
                               " cannot attend to " + toString(shared.shape())))
    return x;
  if (groups == heads)
    return matmul(x, shared, false, isTransposed);
  Array split =
      reshape(x, {batch, groups, heads / groups, x.size(2), x.size(3)});
  Array y = matmul(split, expandDims(shared, 2), false, isTransposed);
  return reshape(y, {batch, heads, x.size(2), y.size(-1)});
}

Type getSumType(Array x) {
  Builder &builder = x.builder().getBuilder();
  if (!x.element().isIntOrFloat() || x.width() >= 32)
    return x.element();
  return x.isFloat() ? Type(builder.getF32Type()) : builder.getI32Type();
}

Array convolve(const Window &window, Array x, Array filter, int64_t groups) {
  return window.n.build<ConvolutionOp>(
      window.getWhole(window.output, x.size(0), filter.size(0)), getSumType(x),
      x, filter, window.layout, join(range(2, x.rank()), 1, 0), window.layout,
      window.strides, window.low, window.high, Integers(window.sizes.size(), 1),
      window.dilations, Sizes(), groups, /*batch_groups=*/1, PrecisionAttr());
}

/// Returns the distance that the window's positions cover along an axis.
static int64_t getReach(const Window &window, size_t axis) {
  return getSpan(window.output[axis], window.strides[axis]);
}

/// The same window, as it slides over the gradient of its results once that has
/// zeros between its elements.
static Window turnBack(const Window &window) {
  Window back = window;
  back.output = window.input;
  for (size_t axis = 0; axis < window.sizes.size(); ++axis) {
    back.strides[axis] = 1;
    back.low[axis] = window.getExtent(axis) - 1 - window.low[axis];
    back.high[axis] =
        window.input[axis] + window.low[axis] - getReach(window, axis);
  }
  return back;
}

Array getImageGradient(const Window &window, Array filter, Array gradient,
                       int64_t groups, Type element) {
  // Within each group, inputs and outputs change places.
  int64_t rank = std::ssize(window.sizes);
  int64_t inputs = filter.size(-2), outputs = filter.size(-1) / groups;
  filter = reshape(filter, join(window.sizes, {inputs, groups, outputs}));
  filter = transpose(filter, join(range(rank), {rank + 2, rank + 1, rank}));
  filter = reshape(filter, join(window.sizes, {outputs, groups * inputs}));
  Window back = turnBack(window);
  return window.n.build<ConvolutionOp>(
      window.getWhole(window.input, gradient.size(0), groups * inputs), element,
      gradient, reverse(filter, range(rank)), window.layout, range(rank + 2),
      window.layout, back.strides, back.low, back.high, window.strides,
      window.dilations, Sizes(), groups, /*batch_groups=*/1, PrecisionAttr());
}

/// It sums over the batch, so the batch takes the role of the input channels.
Array getFilterGradient(const Window &window, Array x, Array gradient,
                        int64_t groups) {
  int64_t rank = std::ssize(window.sizes), channel = window.getChannelAxis();
  Integers high;
  for (int64_t axis : range(rank))
    high.push_back(getReach(window, axis) + window.getExtent(axis) - 1 -
                   window.input[axis] - window.low[axis]);
  Sizes spatial = Sizes(window.layout).slice(1, rank);
  return window.n.build<ConvolutionOp>(
      join(window.sizes, x.size(channel) / groups, gradient.size(channel)),
      x.element(), x, gradient, join(channel, spatial, 0),
      join(spatial, {0, channel}), join(rank, range(rank), rank + 1),
      window.dilations, window.low, high, Integers(rank, 1), window.strides,
      Sizes(), /*feature_groups=*/1, groups, PrecisionAttr());
}

Array spreadOverWindows(const Window &window, Array gradient) {
  Integers none(gradient.rank()), gaps;
  for (int64_t stride : window.strides)
    gaps.push_back(stride - 1);
  return turnBack(window).pool(
      pad(gradient, 0, none, none, window.getWhole(gaps, 0, 0)), Combiner::Add);
}

} // namespace treadle::graph
