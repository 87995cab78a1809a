//===- Pooling.cpp - Pooling, and other uses of windows -------------------===//

#include "Conversion/Graph/Layers.h"
#include "Conversion/Graph/Ops/Families.h"
#include "Conversion/Graph/Ops/Window.h"

using namespace mlir;

namespace treadle::graph {

/// Returns the window's sizes and strides. Version 2 of an op takes them as its
/// last inputs.
static std::pair<Integers, Integers> readPoolingSteps(Node &n) {
  if (!n.getOpType().ends_with("V2"))
    return {n.get<Integers>("ksize"), n.get<Integers>("strides")};
  Integers sizes = n.integers(n.getNumInputs() - 2);
  return {sizes, n.integers(n.getNumInputs() - 1)};
}

static Window getPoolingWindow(Node &n, Sizes image) {
  Window window(n, n.getOpType().contains("3D") ? 3 : 2);
  auto [sizes, strides] = readPoolingSteps(n);
  window.sizes = window.getSteps(sizes, "sizes");
  window.strides = window.getSteps(strides, "strides");
  window.place(image);
  return window;
}

static Outputs lowerAvgPool(Node &n) {
  Array x = widen(n[0]);
  Window window = getPoolingWindow(n, x.shape());
  return convert(window.pool(x, Combiner::Add) /
                     window.countValidElements(x.element()),
                 n[0].element());
}

/// Each element receives a part of the gradient of every window that covers it.
static Outputs lowerAvgPoolGrad(Node &n) {
  Integers image = n.integers(0);
  Array gradient = widen(n[1]);
  if (n.getTensorType(image, gradient.element()); n.hasFailed())
    return {};
  Window window = getPoolingWindow(n, image);
  if (!requireShape(gradient, window.getPooledShape(image), "the gradient") ||
      gradient.count() == 0)
    return full(n, image, n[1].element(), 0);
  return convert(spreadOverWindows(window, gradient / window.countValidElements(
                                                          gradient.element())),
                 n[1].element());
}

static Outputs lowerMaxPool(Node &n) {
  Array x = replaceNaN(n[0], -INFINITY);
  auto [sizes, strides] = readPoolingSteps(n);
  // TensorFlow can also pool over groups of channels, if the window covers one
  // pixel.
  bool isByChannels = x.rank() == 4 && sizes.size() == 4 && sizes == strides &&
                      sizes.back() > 1 &&
                      product(Sizes(sizes).drop_back()) == 1 &&
                      n.get<StringRef>("data_format", "NHWC") == "NHWC";
  if (!isByChannels)
    return getPoolingWindow(n, x.shape()).pool(x, Combiner::Max);
  if (!n.require(x.size(3) % sizes.back() == 0,
                 "expected the window to divide the channels"))
    return {};
  return reduce(reshape(x, join(x.shape().drop_back(), x.size(3) / sizes.back(),
                                sizes.back())),
                4, Combiner::Max);
}

static Outputs lowerMaxPoolGrad(Node &n) {
  Array x = replaceNaN(n[0], -INFINITY), gradient = n[2];
  Window window = getPoolingWindow(n, x.shape());
  if (!requireShape(gradient, window.getPooledShape(x.shape()), "the gradient"))
    return {};
  Array zero = scalarLike(x, 0);
  auto op = SelectAndScatterOp::create(
      n.getBuilder(), n.getLoc(), x.type(), x, gradient, zero,
      window.getWhole(window.sizes, 1, 1),
      window.getWhole(window.strides, 1, 1), window.getWhole(window.low, 0, 0),
      window.getWhole(window.high, 0, 0));
  fill(n, op.getSelect(), {zero.type(), zero.type()},
       [](ArrayRef<Array> pair) { return Arrays{pair[0] >= pair[1]}; });
  fill(n, op.getScatter(), x.element(), apply<AddOp>);
  return n.verify(op);
}

/// Takes from input 2 the elements that pooling takes from input 0.
static Outputs lowerMaxPoolGradGrad(Node &n) {
  Array x = replaceNaN(n[0], -INFINITY);
  Window window = getPoolingWindow(n, x.shape());
  if (!requireShape(n[2], x.shape(), "the gradient"))
    return {};
  Integers flat = join(window.getPooledShape(x.shape()), product(window.sizes));
  Array chosen = argReduce(reshape(window.slide(x, -INFINITY), flat), -1,
                           Combiner::Max, n.getBuilder().getI32Type());
  return gather(reshape(window.slide(n[2], 0), flat), chosen, -1, x.rank());
}

/// The position of the first maximum, in the flattened image or batch.
static Outputs lowerMaxPoolWithArgmax(Node &n) {
  Array x = n.ofRank(0, 4);
  Window window = getPoolingWindow(n, x.shape());
  Type index = n.getBuilder().getI64Type();
  Integers counted(x.shape());
  if (!n.get("include_batch_in_index", false))
    counted[0] = 1;
  Array positions = reshape(iota(n, product(counted), 0, index), counted);
  return {
      window.pool(x, Combiner::Max),
      convert(window.findMaxima(x, positions), n.get<Type>("Targmax", index))};
}

static Window getDilatedWindow(Node &n, Sizes sizes) {
  Window window(n, 2);
  window.sizes = Integers(sizes);
  window.strides = window.getSteps(n.get<Integers>("strides"), "strides");
  window.dilations = window.getSteps(n.get<Integers>("rates"), "rates");
  window.place(n[0].shape());
  return window;
}

static Outputs lowerExtractImagePatches(Node &n) {
  Window window = getDilatedWindow(
      n, Window(n, 2).getSteps(n.get<Integers>("ksizes"), "sizes"));
  Array patches = moveAxis(window.slide(n[0], 0), 3, 5);
  if (n.hasFailed())
    return {};
  return reshape(patches, join(patches.shape().take_front(3),
                               product(patches.shape().drop_front(3))));
}

static Outputs lowerDilation(Node &n) {
  Array filter = n.ofRank(1, 3);
  Window window = getDilatedWindow(n, filter.shape().take_front(2));
  return reduce(window.slide(n[0], -INFINITY) + moveAxis(filter, 2, 0), {4, 5},
                Combiner::Max);
}

Array sumNeighbours(Array x, int64_t axis, int64_t before, int64_t after) {
  before = std::min(before, x.size(axis));
  after = std::min(after, x.size(axis));
  int64_t width = plus(before, after) + 1;
  return sum(x.builder().build<WindowsOp>(join(x.shape(), width), x.element(),
                                          padAxis(x, 0, axis, before, after),
                                          Sizes(axis), Sizes(width), Sizes{1},
                                          Sizes{1}),
             -1);
}

static Array sumNearChannels(Array x) {
  auto radius = Node::of(x).get<int64_t>("depth_radius", 5);
  return sumNeighbours(x, 3, radius, radius);
}

/// The gradient op takes the result's gradient, the input and the result.
static Outputs lowerLocalResponseNorm(Node &n) {
  bool isGradient = n.getOpType() == "LRNGrad";
  float alpha = n.get("alpha", 1.0f), beta = n.get("beta", 0.5f);
  Array x = widen(n.ofRank(isGradient, 4));
  Array scale = sumNearChannels(x * x) * alpha + n.get("bias", 1.0f);
  Array result = widen(n[0]) * pow(scale, -beta);
  if (isGradient)
    result =
        result - x * sumNearChannels(result * x / scale) * (2 * alpha * beta);
  return convert(result, n[0].element());
}

void addPoolingOps(OpRegistry &ops) {
  ops.beginFamily("Pooling");
  ops.add("MaxPool MaxPool3D", 1, lowerMaxPool);
  ops.add("MaxPoolV2", 3, lowerMaxPool);
  ops.add("MaxPoolGrad MaxPool3DGrad", 3, lowerMaxPoolGrad);
  ops.add("MaxPoolGradV2", 5, lowerMaxPoolGrad);
  ops.add("MaxPoolGradGrad MaxPool3DGradGrad", 3, lowerMaxPoolGradGrad);
  ops.add("MaxPoolGradGradV2", 5, lowerMaxPoolGradGrad);
  ops.add("MaxPoolWithArgmax", 1, lowerMaxPoolWithArgmax, "output argmax");
  ops.add("AvgPool AvgPool3D", 1, lowerAvgPool);
  ops.add("AvgPoolGrad AvgPool3DGrad", 2, lowerAvgPoolGrad);
  ops.add("ExtractImagePatches", 1, lowerExtractImagePatches);
  ops.add("Dilation2D", 2, lowerDilation);
  ops.add("LRN", 1, lowerLocalResponseNorm);
  ops.add("LRNGrad", 3, lowerLocalResponseNorm);
}

} // namespace treadle::graph
