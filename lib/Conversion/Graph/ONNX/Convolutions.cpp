//===- Convolutions.cpp - Convolutions and pooling ------------------------===//

#include "Conversion/Graph/ONNX/Networks.h"

using namespace mlir;

namespace treadle::graph::onnx {

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

namespace {
enum AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };
} // namespace

static AutoPad readAutoPad(Node &n) {
  // Some exporters write an empty string for the default.
  if (n.get<StringRef>("auto_pad", "").empty())
    return kNotSet;
  return AutoPad(
      n.choose("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

/// Returns a list of `count` entries, each `least` by default.
static Integers checkSteps(Node &n, Sizes list, const Twine &what, size_t count,
                           int64_t least) {
  // A few of these can be added without the overflow of an i32.
  constexpr int64_t kMost = 1 << 28;
  bool isValid = list.size() == count && llvm::all_of(list, [&](int64_t entry) {
                   return entry >= least && entry <= kMost;
                 });
  n.require(isValid || list.empty(), "expected " + what + " to have " +
                                         Twine(count) + " entries from " +
                                         Twine(least) + " to " + Twine(kMost) +
                                         ", but got " + toString(list));
  return isValid ? Integers(list) : Integers(count, least);
}

static Integers readSteps(Node &n, StringRef name, size_t count,
                          int64_t least) {
  return checkSteps(n, n.get<Integers>(name, {}), "attribute '" + name + "'",
                    count, least);
}

/// Reads a window with its explicit padding, and does not place it.
static Window readUnplaced(Node &n, Sizes image, Sizes sizes) {
  size_t rank = image.size() - 2;
  Window window(n, join(0, range(2, image.size()), 1));
  n.require(!sizes.empty(), "expected the window to have a shape");
  window.input = Integers(image.drop_front(2));
  window.sizes = checkSteps(n, sizes, "the window's shape", rank, 1);
  window.strides = readSteps(n, "strides", rank, 1);
  window.dilations = readSteps(n, "dilations", rank, 1);
  Integers pads = readSteps(n, "pads", 2 * rank, 0);
  n.require(readAutoPad(n) == kNotSet || pads == Integers(2 * rank),
            "expected either 'pads' or 'auto_pad', but got both");
  window.low = Integers(Sizes(pads).take_front(rank));
  window.high = Integers(Sizes(pads).drop_front(rank));
  return window;
}

Window readWindow(Node &n, Sizes image, Sizes sizes) {
  Window window = readUnplaced(n, image, sizes);
  if (AutoPad mode = readAutoPad(n); mode >= kSameUpper)
    window.padToSame(mode == kSameLower);
  else if (mode == kNotSet && getFlag(n, "ceil_mode"))
    window.padToCeiling();
  window.fit();
  return window;
}

/// The padding that a transposed op takes off its result is in `low` and
/// `high`. This sets `output` to what is left.
static void fitTransposed(Window &window) {
  Node &n = window.n;
  size_t rank = window.input.size();
  Integers extra = readSteps(n, "output_padding", rank, 0);
  Integers given = n.get<Integers>("output_shape", {});
  if (given.size() == rank + 2)
    given.erase(given.begin(), given.begin() + 2);
  Integers wanted = checkSteps(n, given, "the output's shape", rank, 0);
  AutoPad mode = readAutoPad(n);
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window.strides[axis];
    int64_t whole = times(window.input[axis] - 1, stride) +
                    window.getExtent(axis) + extra[axis];
    int64_t size = whole - window.low[axis] - window.high[axis];
    if (!given.empty() || mode >= kSameUpper) {
      size = given.empty() ? times(window.input[axis], stride) : wanted[axis];
      // SAME also splits negative padding between the two sides. Otherwise, a
      // larger `output_shape` only adds elements at the end.
      int64_t total = mode >= kSameUpper ? whole - size
                                         : std::max<int64_t>(whole - size, 0);
      window.low[axis] =
          llvm::divideFloorSigned(total + (mode != kSameUpper), 2);
    }
    window.high[axis] = whole - extra[axis] - window.low[axis] - size;
    window.output.push_back(size);
  }
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

/// Returns the filter's spatial sizes, which an attribute may repeat.
static Sizes getFilterSizes(Array filter) {
  Node &n = Node::of(filter);
  Sizes sizes = filter.shape().drop_front(2);
  Integers stated = n.get<Integers>("kernel_shape", {});
  n.require(stated.empty() || Sizes(stated) == sizes,
            "expected 'kernel_shape' to be the filter's " + toString(sizes) +
                ", but got " + toString(stated));
  return sizes;
}

static bool requireGroups(bool fits, Array x, Array filter) {
  Node &n = Node::of(x);
  return n.require(fits, "a filter of " + toString(filter.shape()) +
                             " does not fit " + Twine(x.size(1)) +
                             " channels in " +
                             Twine(n.get<int64_t>("group", 1)) + " groups");
}

Window readFilterWindow(Array x, Array filter) {
  Node &n = Node::of(x);
  auto groups = n.get<int64_t>("group", 1);
  requireGroups(groups > 0 && times(filter.size(1), groups) == x.size(1) &&
                    filter.size(0) % groups == 0,
                x, filter);
  return readWindow(n, x.shape(), getFilterSizes(filter));
}

static Outputs lowerConv(Node &n) {
  Array x = n.ofLeastRank(0, 3), filter = n.ofRank(1, x.rank());
  Array y = convolve(readFilterWindow(x, filter), x, filter,
                     n.get<int64_t>("group", 1));
  return convert(addChannelBias(y, 2), x.element());
}

/// The filter is [inputs, outputs of a group, spatial...].
static Outputs lowerConvTranspose(Node &n) {
  Array x = n.ofLeastRank(0, 3), filter = n.ofRank(1, x.rank());
  auto groups = n.get<int64_t>("group", 1);
  Window window = readUnplaced(n, x.shape(), getFilterSizes(filter));
  fitTransposed(window);
  if (!requireGroups(groups > 0 && filter.size(0) == x.size(1) &&
                         x.size(1) % groups == 0,
                     x, filter))
    return {};
  int64_t inputs = x.size(1) / groups, outputs = times(filter.size(1), groups);
  filter =
      reshape(filter, join({groups, inputs, filter.size(1)}, window.sizes));
  filter = reshape(moveAxis(filter, 0, 1), join(inputs, outputs, window.sizes));
  Integers low, high, spatial = range(2, x.rank());
  for (size_t axis = 0; axis < spatial.size(); ++axis) {
    low.push_back(window.getExtent(axis) - 1 - window.low[axis]);
    high.push_back(window.getExtent(axis) - 1 - window.high[axis]);
  }
  Array y = n.build<ConvolutionOp>(
      window.getWhole(window.output, x.size(0), outputs), getSumType(x), x,
      filter, window.layout, join(spatial, 0, 1), window.layout,
      Integers(spatial.size(), 1), low, high, window.strides, window.dilations,
      /*reversed=*/range(x.rank() - 2), groups, /*batch_groups=*/1,
      PrecisionAttr());
  return convert(addChannelBias(y, 2), x.element());
}

static Outputs lowerCausalConv(Node &n) {
  Array x = n.ofRank(0, 3), filter = n.ofRank(1, 3);
  int64_t channels = x.size(1), length = x.size(2);
  Window window = readUnplaced(n, x.shape(), filter.size(2));
  window.dilations =
      checkSteps(n, n.get<int64_t>("dilation", 1), "the dilation", 1, 1);
  window.output = {length};
  Integers state = {x.size(0), channels, window.getExtent(0) - 1};
  Array past = has(n, 3) ? n[3] : full(n, state, x.element(), 0);
  requireShape(filter, {channels, 1, filter.size(2)}, "the filter");
  requireShape(past, state, "the past state");
  Array all = concatenate({past, x}, 2);
  Array y = addChannelBias(
      convolve(window, all, filter, std::max<int64_t>(channels, 1)), 2);
  if (n.choose("activation", {"none", "silu", "swish"}, "none") > 0)
    y = y * sigmoid(y);
  return {convert(y, x.element()), sliceAxis(all, 2, length, all.size(2))};
}

/// Each element's position among all those of this shape.
static Array numberElements(Node &n, Sizes shape) {
  return reshape(iota(n, product(shape), 0, n.getBuilder().getI64Type()),
                 shape);
}

/// Adds each element of each window to the place that it would be read from.
static Outputs lowerCol2Im(Node &n) {
  Array x = n.ofRank(0, 3);
  Integers image = n.integers(1);
  if (n.getTensorType(image, x.element());
      !n.require(!image.empty(), "expected the image to have a shape"))
    return {};
  Window window = readWindow(n, join(1, 1, image), n.integers(2));
  int64_t taps = product(window.sizes), places = product(window.output);
  int64_t batch = x.size(0), channels = x.size(1) / taps;
  if (!requireShape(x, {batch, channels * taps, places}, "the columns"))
    return {};
  Array targets = window.slide(numberElements(n, join(1, 1, image)), -1);
  Array sums = scatter(
      full(n, {product(image), batch, channels}, x.element(), 0),
      reshape(targets, {places, taps}),
      transpose(reshape(x, {batch, channels, taps, places}), {3, 2, 0, 1}),
      getFunction(x.element().isInteger(1) ? Combiner::Max : Combiner::Add));
  return reshape(moveAxis(sums, 0, 2), join(batch, channels, image));
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

static Window readPoolWindow(Array x) {
  Node &n = Node::of(x);
  return readWindow(n, x.shape(), n.get<Integers>("kernel_shape"));
}

static Outputs lowerMaximumPool(Node &n) {
  Array x = n.ofLeastRank(0, 3);
  Window window = readPoolWindow(x);
  Array y = window.pool(x, Combiner::Max);
  if (!isUsed(n, 1))
    return y;
  Array found = window.findMaxima(x, numberElements(n, x.shape()));
  if (!getFlag(n, "storage_order"))
    return {y, found};
  // The positions count the spatial axes in reverse order.
  Integers order = range(x.rank());
  std::reverse(order.begin() + 2, order.end());
  Array renumbered =
      transpose(numberElements(n, lookUp(x.shape(), order)), order);
  return {y, gather(reshape(renumbered, x.count()), found)};
}

static Outputs lowerAveragePool(Node &n) {
  Array x = getWide(n, 0, 3);
  Window window = readPoolWindow(x), counted = window;
  if (getFlag(n, "count_include_pad"))
    counted.absorbPadding(readAutoPad(n) == kNotSet
                              ? readUnplaced(n, x.shape(), window.sizes).high
                              : window.high);
  Array total = window.pool(x, Combiner::Add);
  return convert(total / counted.countValidElements(x.element()),
                 n[0].element());
}

/// The p-norms of the sets of elements that `total` sums.
static Array poolNorms(Node &n, function_ref<Array(Array)> total) {
  Array x = abs(getWide(n, 0, 3));
  auto p = n.get<int64_t>("p", 2);
  n.require(p > 0, "expected a positive 'p', but got " + Twine(p));
  if (p <= 2)
    return convert(p == 1 ? total(x) : sqrt(total(x * x)), n[0].element());
  // A high power would soon overflow an f32.
  x = convert(x, n.getBuilder().getF64Type());
  return convert(pow(total(pow(x, p)), 1.0 / double(p)), n[0].element());
}

static Array reduceSpatial(Array x, Combiner combiner) {
  return reduce(x, range(2, x.rank()), combiner, /*keepAxes=*/true);
}

static Outputs lowerMaxUnpool(Node &n) {
  Array x = n.ofLeastRank(0, 3);
  Window window = readUnplaced(n, x.shape(), n.get<Integers>("kernel_shape"));
  fitTransposed(window);
  Integers shape =
      has(n, 2) ? n.integers(2, x.rank()) : window.getPooledShape(x.shape());
  n.getTensorType(shape, x.element());
  checkBelow(n[1], product(shape), "indices");
  return reshape(
      scatter(full(n, product(shape), x.element(), 0), n[1], x, overwrite),
      shape);
}

static Outputs lowerResponseNorm(Node &n) {
  Array x = getWide(n, 0, 2);
  auto size = n.get<int64_t>("size");
  if (!n.require(size > 0, "expected a positive 'size'"))
    return {};
  Array squares = sumNeighbours(x * x, 1, (size - 1) / 2, size / 2);
  Array scale =
      squares * (n.get("alpha", 1e-4f) / double(size)) + n.get("bias", 1.0f);
  return convert(x * pow(scale, -n.get("beta", 0.75f)), n[0].element());
}

void addConvolutionOps(OpRegistry &ops) {
  ops.beginFamily("Convolution and pooling");
  std::string window = "auto_pad dilations kernel_shape pads strides ";
  add(ops, "Conv", {2, 3}, window + "group", lowerConv);
  add(ops, "ConvTranspose", {2, 3},
      window + "group output_padding output_shape", lowerConvTranspose);
  add(ops, "CausalConvWithState", {2, 4}, "activation dilation",
      lowerCausalConv);
  add(ops, "Col2Im", 3, "dilations pads strides", lowerCol2Im);

  add(ops, "MaxPool", 1, window + "ceil_mode storage_order", lowerMaximumPool);
  add(ops, "AveragePool", 1, window + "ceil_mode count_include_pad",
      lowerAveragePool);
  add(ops, "LpPool", 1, window + "ceil_mode p", [](Node &n) {
    Window placed = readPoolWindow(n.ofLeastRank(0, 3));
    return poolNorms(n, [&](Array x) { return placed.pool(x, Combiner::Add); });
  });
  add(ops, "GlobalMaxPool", 1, "", [](Node &n) {
    return reduceSpatial(n.ofLeastRank(0, 2), Combiner::Max);
  });
  add(ops, "GlobalAveragePool", 1, "", [](Node &n) {
    Array x = getWide(n, 0, 2);
    return convert(mean(x, range(2, x.rank()), /*keepAxes=*/true),
                   n[0].element());
  });
  add(ops, "GlobalLpPool", 1, "p", [](Node &n) {
    return poolNorms(n,
                     [](Array x) { return reduceSpatial(x, Combiner::Add); });
  });
  add(ops, "MaxUnpool", {2, 3}, "kernel_shape pads strides", lowerMaxUnpool);
  add(ops, "LRN", 1, "alpha beta bias size", lowerResponseNorm);
}

} // namespace treadle::graph::onnx
