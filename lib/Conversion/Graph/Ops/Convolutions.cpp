//===- Convolutions.cpp - Convolutions and their gradients ----------------===//
//
// A filter is [spatial..., input, output]. A depthwise one is the same as
// [spatial..., 1, input * multiplier], with a group for each input channel.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Conversion/Graph/Ops/Window.h"

using namespace mlir;

namespace treadle::graph {
namespace {

/// A convolution relates an input, a filter and an output. The forward op and
/// its two gradients each compute one of these from the other two.
class Convolution {
public:
  Convolution(Node &n, Sizes imageShape, Sizes filterShape)
      : n(n), rank(n.getOpType().contains("3D") ? 3 : 2), window(n, rank),
        image(imageShape), filter(filterShape) {
    for (Integers *shape : {&image, &filter}) {
      n.getTensorType(*shape, n.getBuilder().getF32Type());
      if (!n.require(std::cmp_equal(shape->size(), rank + 2),
                     "expected rank " + Twine(rank + 2) +
                         ", but got the shape " + toString(*shape)))
        shape->assign(rank + 2, 1);
    }
    int64_t channels = image[window.getChannelAxis()];
    bool fits = filter[rank] > 0 && channels % filter[rank] == 0;
    if (n.getOpType().starts_with("Depthwise")) {
      fits = channels == filter[rank];
      filter[rank + 1] *= std::exchange(filter[rank], 1);
    }
    groups = fits ? std::max<int64_t>(channels / filter[rank], 1) : 1;
    n.require(fits && filter.back() % groups == 0,
              "a filter of " + toString(filterShape) + " does not fit " +
                  Twine(channels) + " channels");
    window.sizes = Integers(Sizes(filter).take_front(rank));
    window.strides = window.getSteps(n.get<Integers>("strides"), "strides");
    window.dilations =
        window.getSteps(n.get<Integers>("dilations", {}), "dilations");
    window.place(image);
    result = window.getWhole(window.output, image[0], filter.back());
  }

  Array forward(Array x, Array weights) {
    return n.build<ConvolutionOp>(
        result, x.element(), x, reshape(weights, filter), window.layout,
        range(rank + 2), window.layout, window.strides, window.low, window.high,
        Integers(rank, 1), window.dilations, Sizes(), groups,
        /*batch_groups=*/1, PrecisionAttr());
  }

  Array getImageGradient(Array weights, Array gradient) {
    if (!requireShape(gradient, result, "the gradient") ||
        gradient.count() == 0)
      return full(n, image, gradient.element(), 0);
    // Within each group, inputs and outputs change places.
    int64_t outputs = filter.back() / groups;
    weights =
        reshape(weights, join(window.sizes, {filter[rank], groups, outputs}));
    weights = transpose(weights, join(range(rank), {rank + 2, rank + 1, rank}));
    weights = reshape(weights, join(window.sizes, {outputs, -1}));
    Integers low, high;
    for (int64_t axis = 0; axis < rank; ++axis) {
      low.push_back(window.getExtent(axis) - 1 - window.low[axis]);
      high.push_back(window.input[axis] + window.low[axis] - getReach(axis));
    }
    return n.build<ConvolutionOp>(
        image, gradient.element(), gradient, reverse(weights, range(rank)),
        window.layout, range(rank + 2), window.layout, Integers(rank, 1), low,
        high, window.strides, window.dilations, Sizes(), groups,
        /*batch_groups=*/1, PrecisionAttr());
  }

  /// The filter's gradient sums over the batch, so the batch takes the role of
  /// the input channels.
  Array getFilterGradient(Array x, Array gradient) {
    if (!requireShape(gradient, result, "the gradient") ||
        gradient.count() == 0)
      return full(n, filter, gradient.element(), 0);
    Integers high;
    for (int64_t axis = 0; axis < rank; ++axis)
      high.push_back(getReach(axis) + window.getExtent(axis) - 1 -
                     window.input[axis] - window.low[axis]);
    Sizes spatial = Sizes(window.layout).slice(1, rank);
    int64_t channel = window.getChannelAxis();
    return n.build<ConvolutionOp>(
        filter, x.element(), x, gradient, join(channel, spatial, 0),
        join(spatial, {0, channel}), join(rank, range(rank), rank + 1),
        window.dilations, window.low, high, Integers(rank, 1), window.strides,
        Sizes(), /*feature_groups=*/1, groups, PrecisionAttr());
  }

private:
  /// Returns the distance that the window's positions cover along an axis.
  int64_t getReach(int64_t axis) const {
    return getSpan(window.output[axis], window.strides[axis]);
  }

  Node &n;
  int64_t rank;
  Window window;
  Integers image, filter, result;
  int64_t groups;
};

} // namespace

/// Version 1 of the 3-D gradient ops takes the tensor itself, and the other ops
/// take its shape.
static Integers getShapeInput(Node &n, size_t input) {
  return n[input].rank() == 1 ? n.integers(input) : Integers(n[input].shape());
}

static Outputs lowerBackpropInput(Node &n) {
  Integers image = getShapeInput(n, 0);
  if (image.size() == 2)
    image = Window(n, 2).getWhole(image, n[2].size(0), n[1].size(2));
  return Convolution(n, image, n[1].shape()).getImageGradient(n[1], n[2]);
}

static Outputs lowerBackpropFilter(Node &n) {
  Integers filter = getShapeInput(n, 1);
  return reshape(
      Convolution(n, n[0].shape(), filter).getFilterGradient(n[0], n[2]),
      filter);
}

void addConvolutionOps(OpRegistry &ops) {
  ops.beginFamily("Convolution");
  ops.add("Conv2D Conv3D DepthwiseConv2dNative", 2, [](Node &n) {
    return Convolution(n, n[0].shape(), n[1].shape()).forward(n[0], n[1]);
  });
  ops.add("Conv2DBackpropInput Conv3DBackpropInput Conv3DBackpropInputV2 "
          "DepthwiseConv2dNativeBackpropInput",
          3, lowerBackpropInput);
  ops.add("Conv2DBackpropFilter Conv3DBackpropFilter Conv3DBackpropFilterV2 "
          "DepthwiseConv2dNativeBackpropFilter",
          3, lowerBackpropFilter);
}

} // namespace treadle::graph
