//===- Window.cpp - What convolution and pooling share --------------------===//

#include "Conversion/Graph/Ops/Window.h"

using namespace mlir;

namespace treadle::graph {

Window::Window(Node &n, int64_t rank)
    : n(n), layout(range(rank + 2)), dilations(rank, 1) {
  StringRef last = rank == 2 ? "NHWC" : "NDHWC";
  if (n.choose("data_format", {last, rank == 2 ? "NCHW" : "NCDHW"}, last) == 1)
    layout = join(0, range(2, rank + 2), 1);
}

Integers Window::getSpatial(Sizes list) const {
  if (!n.require(list.size() == layout.size(),
                 "expected " + Twine(layout.size()) + " entries, but got " +
                     toString(list)))
    return Integers(layout.size() - 2, 1);
  return Integers(list.slice(layout[1], layout.size() - 2));
}

Integers Window::getSteps(Sizes list, StringRef what) const {
  Integers ones(layout.size() - 2, 1);
  if (list.empty())
    return ones;
  Integers steps = getSpatial(list);
  bool isValid = Sizes(getWhole(steps, 1, 1)) == list &&
                 llvm::all_of(steps, [](int64_t step) {
                   return step > 0 && step < kElementLimit;
                 });
  return n.require(isValid, "expected positive " + what +
                                " that are 1 for the batch and the channels, "
                                "but got " +
                                toString(list))
             ? steps
             : ones;
}

Integers Window::getWhole(Sizes spatial, int64_t batch,
                          int64_t channels) const {
  return layout[1] == 1 ? join(batch, spatial, channels)
                        : join(batch, channels, spatial);
}

void Window::place(Sizes image) {
  enum : uint8_t { kValid, kSame, kExplicit };
  size_t padding = n.choose("padding", {"VALID", "SAME", "EXPLICIT"});
  input = getSpatial(image);
  low = high = Integers(input.size());
  if (padding == kExplicit) {
    Integers sides[2];
    for (auto [position, amount] :
         llvm::enumerate(n.get<Integers>("explicit_paddings")))
      sides[position % 2].push_back(
          n.require(amount >= 0, "a padding is negative") ? amount : 0);
    low = getSpatial(sides[0]);
    high = getSpatial(sides[1]);
  }
  if (padding == kSame)
    padToSame();
  fit();
}

void Window::padToSame(bool prefersLow) {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    int64_t places = llvm::divideCeilSigned(input[axis], strides[axis]);
    int64_t total = std::max<int64_t>(
        (places - 1) * strides[axis] + getExtent(axis) - input[axis], 0);
    low[axis] = (total + prefersLow) / 2;
    high[axis] = total - low[axis];
  }
}

void Window::padToCeiling() {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    int64_t end = low[axis] + input[axis];
    int64_t stride = strides[axis], extent = getExtent(axis);
    int64_t last =
        llvm::divideCeilSigned(end + high[axis] - extent, stride) * stride;
    high[axis] = (last < end ? last : last - stride) + extent - end;
  }
}

void Window::absorbPadding(Sizes stated) {
  for (auto [size, before, after, own] : llvm::zip(input, low, high, stated)) {
    size += std::exchange(before, 0) + own;
    after -= own;
  }
}

void Window::fit() {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    int64_t room = input[axis] + plus(low[axis], high[axis]) - getExtent(axis) +
                   strides[axis];
    n.require(room >= 0 && sizes[axis] > 0, "a window of " + toString(sizes) +
                                                " does not fit an image of " +
                                                toString(input));
    output.push_back(room / strides[axis]);
  }
}

Integers Window::getPooledShape(Sizes image) const {
  return n.hasFailed() ? Integers()
                       : getWhole(output, image[0], image[getChannelAxis()]);
}

Array Window::slide(Array x, double padding) const {
  Integers shape = join(getPooledShape(x.shape()), sizes);
  x = pad(x, padding, getWhole(low, 0, 0), getWhole(high, 0, 0));
  return n.build<WindowsOp>(shape, x.element(), x,
                            Sizes(layout).slice(1, sizes.size()), sizes,
                            strides, dilations);
}

Array Window::pool(Array x, Combiner combiner) const {
  RankedTensorType type =
      n.getTensorType(getPooledShape(x.shape()), x.element());
  if (n.hasFailed())
    return n.getPlaceholder(type);
  Value init = scalarLike(x, getInitialValue(n, combiner));
  auto op = n.make<ReduceWindowOp>(type, Value(x), init, getWhole(sizes, 1, 1),
                                   getWhole(strides, 1, 1), getWhole(low, 0, 0),
                                   getWhole(high, 0, 0), Integers(x.rank(), 1),
                                   getWhole(dilations, 1, 1));
  fill(n, op.getBody(), x.element(), getFunction(combiner));
  return n.verify(op)[0];
}

Array Window::countValidElements(Type element) const {
  Array count = full(n, {}, element, 1);
  Integers shape = getWhole(output, 1, 1);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (low[axis] == 0 && high[axis] == 0) {
      count = count * sizes[axis];
      continue;
    }
    Array start = iota(n, shape, layout[axis + 1]) * strides[axis] - low[axis];
    auto countBefore = [&](int64_t end) {
      Array room = max(end - start, 0);
      if (dilations[axis] > 1)
        room = (room + (dilations[axis] - 1)) / dilations[axis];
      return min(room, sizes[axis]);
    };
    Array beforeImage = countBefore(0);
    count = count * convert(countBefore(input[axis]) - beforeImage, element);
  }
  return count;
}

Array Window::findMaxima(Array x, Array positions) const {
  positions = slide(broadcastTo(positions, x.shape()), INFINITY);
  Array values = slide(x, -INFINITY);
  Integers axes = range(x.rank(), values.rank());
  Array greatest = reduce(values, axes, Combiner::Max, /*keepAxes=*/true);
  Array isGreatest = (values == greatest) | isNaN(values);
  return reduce(select(isGreatest, positions, INFINITY), axes, Combiner::Min);
}

} // namespace treadle::graph
