//===- Convolutions.cpp - Convolutions and their gradients ----------------===//
//
// A filter is [spatial..., input, output]. A depthwise one is the same as
// [spatial..., 1, input * multiplier], with a group for each input channel.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/Layers.h"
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
    return graph::getImageGradient(window, reshape(weights, filter), gradient,
                                   groups, gradient.element());
  }

  Array getFilterGradient(Array x, Array gradient) {
    if (!requireShape(gradient, result, "the gradient") ||
        gradient.count() == 0)
      return full(n, filter, gradient.element(), 0);
    return graph::getFilterGradient(window, x, gradient, groups);
  }

private:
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
