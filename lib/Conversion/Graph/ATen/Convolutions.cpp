//===- Convolutions.cpp - Convolutions and pooling ------------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Layers.h"
#include "Conversion/Graph/Ops/Window.h"
#include "Dialect/Treadle/Expansions/BatchNorm.h"

using namespace mlir;

namespace treadle::graph::aten {

/// Reads a list whose one entry may stand for all. Without entries, it is
/// `otherwise`.
static Integers readSteps(Call &call, StringRef name, Sizes otherwise,
                          int64_t least = 1) {
  Integers steps = call.has(name) ? call.integers(name) : Integers();
  if (steps.size() == 1)
    steps.assign(otherwise.size(), Integers(steps)[0]);
  bool isValid = steps.size() == otherwise.size() &&
                 llvm::all_of(steps, [&](int64_t step) {
                   return step >= least && llvm::isInt<28>(step);
                 });
  call.node.require(isValid || steps.empty(),
                    "'" + name + "' cannot be " + toString(steps));
  return isValid ? steps : Integers(otherwise);
}

/// Places a window on images whose batch and channels come first.
static Window readWindow(Call &call, Sizes image, Sizes sizes) {
  size_t rank = sizes.size();
  Window window(call.node, join(0, range(2, rank + 2), 1));
  window.input = window.getSpatial(image);
  window.sizes = Integers(sizes);
  window.strides = readSteps(call, "stride", sizes);
  window.dilations = readSteps(call, "dilation", Integers(rank, 1));
  window.low = window.high = readSteps(call, "padding", Integers(rank), 0);
  if (call.has("ceil_mode") && call.flag("ceil_mode"))
    window.padToCeiling();
  window.fit();
  return window;
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

namespace {
/// A transposed convolution is the gradient of an ordinary one, whose images
/// are its results. So both are described by the ordinary one.
struct Convolution {
  Convolution(Call &call, Array x, Sizes result);

  Array forward(Array images) const {
    return convolve(window, images, filter, groups);
  }
  Array backward(Array gradient) const {
    return getImageGradient(
        window, transpose(filter, join(range(2, filter.rank()), 1, 0)),
        gradient, groups, getSumType(gradient));
  }

  bool isTransposed;
  int64_t groups;
  Array filter;
  Window window;
};
} // namespace

Convolution::Convolution(Call &call, Array x, Sizes result)
    : isTransposed(call.flag("transposed")), groups(call.integer("groups")),
      filter(call.operand("weight", x.element())),
      window(readWindow(
          call, isTransposed ? result : x.shape(),
          filter.shape().drop_front(std::min<int64_t>(filter.rank(), 2)))) {
  call.ignore("output_padding");
  call.requireStatic(filter, 0);
  if (!call.node.require(groups > 0 && filter.rank() > 2 &&
                             filter.rank() == x.rank(),
                         "expected groups, and a filter of the input's rank") ||
      !isTransposed)
    return;
  // An output padding can leave room for a window that the input does not have.
  for (auto [axis, count] : llvm::enumerate(x.shape().drop_front(2))) {
    window.high[axis] -= (window.output[axis] - count) * window.strides[axis];
    window.output[axis] = count;
  }
}

static Outputs lowerConvolution(Call &call) {
  Array x = call.tensor("input");
  Convolution convolution(call, x, call.getShape());
  if (call.node.hasFailed())
    return {};
  Array y = convolution.isTransposed ? convolution.backward(x)
                                     : convolution.forward(x);
  if (!call.has("bias"))
    return y;
  return y + broadcastFeatures(call.operand("bias", y.element()), y, 1);
}

static Outputs lowerConvolutionGradient(Call &call) {
  call.ignore("bias_sizes output_mask");
  Array x = call.tensor("input"), gradient = call.tensor("grad_output");
  Convolution convolution(call, x, gradient.shape());
  if (!call.requireStatic(x, 1))
    return {};
  Outputs outputs(3);
  if (call.isUsed(0))
    outputs[0] = convolution.isTransposed ? convolution.forward(gradient)
                                          : convolution.backward(gradient);
  outputs[2] = sumByFeature(gradient, 1);
  if (!call.isUsed(1))
    return outputs;
  if (convolution.isTransposed)
    std::swap(x, gradient);
  x = widen(x);
  Array byFilter = getFilterGradient(convolution.window, x, widen(gradient),
                                     convolution.groups);
  int64_t spatial = x.rank() - 2;
  outputs[1] = transpose(byFilter, join(spatial + 1, spatial, range(spatial)));
  return outputs;
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

static int64_t countSpatialAxes(Call &call) {
  return call.getOverload().contains("3d") ? 3 : 2;
}

/// Reads images, and gives them a batch if they have none.
static Array readImages(Call &call, StringRef name) {
  Array x = call.tensor(name);
  return x.rank() == countSpatialAxes(call) + 1 ? expandDims(x, 0) : x;
}

static Window readPoolWindow(Call &call, Array x) {
  if (call.flag("ceil_mode"))
    call.requireStatic(x, 2);
  return readWindow(
      call, x.shape(),
      readSteps(call, "kernel_size", Integers(countSpatialAxes(call), 1)));
}

static Outputs lowerMaxPool(Call &call) {
  Array x = readImages(call, "self");
  Window window = readPoolWindow(call, x);
  Outputs outputs = call.asResult(window.pool(x, Combiner::Max));
  if (!call.isUsed(1) || !call.requireStatic(x, 2))
    return outputs;
  int64_t area = product(window.input);
  Type index =
      call.node.getBuilder().getIntegerType(llvm::isInt<32>(area) ? 32 : 64);
  Array positions = reshape(iota(call.node, area, 0, index), window.input);
  outputs.push_back(call.asResult(window.findMaxima(x, positions), 1));
  return outputs;
}

/// The indices say all about the windows, however these were chosen.
static Outputs lowerMaxPoolGradient(Call &call) {
  call.ignore("kernel_size stride padding dilation ceil_mode output_size");
  auto readPlanes = [&](StringRef name) {
    Array x = readImages(call, name);
    if (x.size(2); !call.requireStatic(x, 2))
      return x;
    return reshape(x, {x.size(0), x.size(1), product(x.shape().drop_front(2))});
  };
  Array gradient = widen(readPlanes("grad_output"));
  Array zeros =
      call.zeros(call.getExtents(readPlanes("self")), gradient.element());
  return call.asResult(
      scatterAlong(zeros, 2, readPlanes("indices"), gradient, apply<AddOp>));
}

static Array getDivisors(Call &call, Window window, Type element) {
  bool countsPadding = call.flag("count_include_pad");
  if (call.has("divisor_override"))
    return call.operand("divisor_override", element);
  if (countsPadding)
    window.absorbPadding(Integers(window.low));
  return window.countValidElements(element);
}

static Outputs lowerAveragePool(Call &call) {
  Array x = widen(readImages(call, "self"));
  Window window = readPoolWindow(call, x);
  // Which windows reach the padding at the end depends on the size.
  if (!call.flag("count_include_pad") && llvm::sum_of(window.high) > 0)
    call.requireStatic(x, 2);
  Array total = window.pool(x, Combiner::Add);
  return call.asResult(total / getDivisors(call, window, x.element()));
}

static Outputs lowerAveragePoolGradient(Call &call) {
  Array x = readImages(call, "self");
  Array gradient = widen(readImages(call, "grad_output"));
  Window window = readPoolWindow(call, x);
  if (!call.requireStatic(x, 2))
    return {};
  return call.asResult(spreadOverWindows(
      window, gradient / getDivisors(call, window, gradient.element())));
}

void addConvolutionOps(OpRegistry &ops) {
  ops.beginFamily("Convolution and pooling");
  add(ops, "convolution.default", lowerConvolution);
  add(ops, "convolution_backward.default", lowerConvolutionGradient);
  add(ops, "max_pool2d_with_indices.default max_pool3d_with_indices.default",
      lowerMaxPool);
  add(ops,
      "max_pool2d_with_indices_backward.default "
      "max_pool3d_with_indices_backward.default "
      "adaptive_max_pool2d_backward.default "
      "adaptive_max_pool3d_backward.default "
      "fractional_max_pool2d_backward.default "
      "fractional_max_pool3d_backward.default",
      lowerMaxPoolGradient);
  add(ops, "avg_pool2d.default avg_pool3d.default", lowerAveragePool);
  add(ops, "avg_pool2d_backward.default avg_pool3d_backward.default",
      lowerAveragePoolGradient);
}

} // namespace treadle::graph::aten
