//===- Quantized.cpp - Quantisation, and products of bytes ----------------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Conversion/Graph/Resampling.h"
#include "Dialect/Treadle/Expansions/BatchNorm.h"

using namespace mlir;

namespace treadle::graph::onnx {

static Array toF32(Array x) {
  return convert(x, x.builder().getBuilder().getF32Type());
}
static Array toI32(Array x) {
  return convert(x, x.builder().getBuilder().getI32Type());
}

//===----------------------------------------------------------------------===//
// Between floats and integers
//===----------------------------------------------------------------------===//

/// `steps` is a real number divided by its scale. The conversion saturates.
static Array roundToLevel(Array steps, Array zero) {
  steps = roundEven(steps);
  return convert(steps + convert(zero, steps.element()), zero.element());
}

static Array toReals(Quantized x) {
  Array centred = toF32(x.values);
  centred = centred - toF32(x.zero);
  return centred * toF32(x.scale);
}

Quantized Quantized::from(Array x) {
  Integers axes = range(x.rank());
  Array low = min(reduce(x, axes, Combiner::Min), 0);
  Array high = max(reduce(x, axes, Combiner::Max), 0);
  Array isZero = high == low, scale = select(isZero, 1, (high - low) / 255);
  Array zero = toUnsigned(roundEven(-low / scale), 8);
  return {roundToLevel(x / scale, zero), zero, scale};
}

/// Reads a scale or a zero point that is for the whole of `x`, for each slice
/// along `axis`, or for each block of slices. The result broadcasts to `x`.
static Array readGranular(Array x, size_t position) {
  Node &n = Node::of(x);
  Array given = n[position];
  auto block = n.get<int64_t>("block_size", 0);
  if (given.count() == 1 && given.rank() <= 1)
    return reshape(given, {});
  int64_t axis = x.axis(n.get<int64_t>("axis", 1)), size = x.size(axis);
  if (!n.require(block >= 0, "expected 'block_size' not to be negative"))
    return given;
  if (block == 0) {
    requireShape(given, size, "input " + Twine(position));
    return reshape(given, join(size, Integers(x.rank() - axis - 1, 1)));
  }
  Integers shape(x.shape());
  shape[axis] = llvm::divideCeilSigned(size, block);
  requireShape(given, shape, "input " + Twine(position));
  return sliceAxis(repeatEach(given, axis, std::min(block, size)), axis, 0,
                   size);
}

/// An attribute that is 0 stands for no type.
static Type readOptionalType(Node &n, StringRef name, Type fallback) {
  return getFlag(n, name) ? getElementType(n, name) : fallback;
}

static Outputs lowerQuantizeLinear(Node &n) {
  Array x = n[0], scale = readGranular(x, 1);
  Type level = readOptionalType(
      n, "output_dtype",
      has(n, 2) ? n[2].element() : n.getBuilder().getIntegerType(8, false));
  Array zero = has(n, 2) ? readGranular(x, 2) : full(n, {}, level, 0);
  Type precision = readOptionalType(n, "precision",
                                    scale.isFloat() && scale.width() >= 16
                                        ? scale.element()
                                        : n.getBuilder().getF32Type());
  n.require(zero.element() == level,
            "expected the zero point to have the type " + toString(level));
  n.require(isa<FloatType>(precision), "expected 'precision' to be a float");
  x = convert(x, precision);
  Array steps = widen(x / convert(scale, precision));
  if (level.isInteger())
    return roundToLevel(steps, zero);
  if (has(n, 2))
    steps = steps + convert(zero, steps.element());
  return castTo(steps, level, getFlag(n, "saturate", true));
}

static Outputs lowerDequantizeLinear(Node &n) {
  Array x = n[0];
  Array zero = has(n, 2) ? readGranular(x, 2)
                         : full(n, {}, n.getBuilder().getI32Type(), 0);
  return convert(toReals({x, zero, readGranular(x, 1)}),
                 readOptionalType(n, "output_dtype", n[1].element()));
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

constexpr size_t kNoInput = SIZE_MAX;

/// Reads bytes with their scale and zero point. If either of those is a vector,
/// it runs along the axis that has `trailing` more after it.
static Quantized readBytes(Array values, size_t scaleAt, size_t zeroAt,
                           int64_t trailing = 0) {
  Node &n = Node::of(values);
  auto read = [&](size_t position, Type element, int fallback) {
    if (position == kNoInput || !has(n, position))
      return full(n, {}, element, fallback);
    Array given = n[position];
    if (given.count() == 1)
      return reshape(given, {});
    if (given.rank() == 1)
      given = reshape(given, join(given.shape(), Integers(trailing, 1)));
    n.require(Sizes(broadcastShapes(n, given.shape(), values.shape())) ==
                  values.shape(),
              "input " + Twine(position) + " does not fit a tensor of " +
                  toString(values.shape()));
    return given;
  };
  Array zero = read(zeroAt, values.element(), 0);
  n.require(values.element().isInteger(8) && zero.element() == values.element(),
            "expected 8-bit integers and a zero point of their type, but got " +
                toString(values.element()) + " and " +
                toString(zero.element()));
  return {values, zero, toF32(read(scaleAt, n.getBuilder().getF32Type(), 1))};
}

/// The steps from the zero point, which are multiplied as 16-bit integers.
static Array centre(Quantized x) {
  Type narrow = x.values.builder().getBuilder().getI16Type();
  Array values = convert(x.values, narrow);
  return values - convert(x.zero, narrow);
}

static Array multiplyBytes(Quantized lhs, Quantized rhs) {
  auto isShared = [](Quantized x, int64_t axis) {
    return x.scale.rank() < -axis || x.scale.size(axis) == 1;
  };
  lhs.values.builder().require(
      isShared(lhs, -1) && isShared(rhs, -2),
      "expected the terms of a sum to share their scales");
  Array left = toI32(centre(lhs));
  return matmul(left, toI32(centre(rhs)));
}

Array multiplyQuantized(Quantized lhs, Quantized rhs) {
  Array sums = toF32(multiplyBytes(lhs, rhs));
  return sums * (lhs.scale * rhs.scale);
}

/// As in NumPy, a vector is one row on the left and one column on the right.
static Array readMatrix(Node &n, size_t position) {
  Array x = n.ofLeastRank(position, 1);
  return x.rank() == 1 ? expandDims(x, position == 0 ? 0 : 1) : x;
}

/// Takes away the axes that `readMatrix` added.
static Array dropAddedAxes(Array y, size_t rhs) {
  Node &n = Node::of(y);
  if (n[0].rank() == 1)
    y = dropAxis(y, -2);
  return n[rhs].rank() == 1 ? dropAxis(y, -1) : y;
}

/// The result's scale and zero point are the inputs from `position` on.
static Array requantize(Array sums, Array scale, size_t position) {
  Node &n = Node::of(sums);
  scale = scale / toF32(reshape(n[position], {}));
  Array steps = toF32(sums) * scale;
  return roundToLevel(steps, reshape(n[position + 1], {}));
}

static Outputs lowerMatMulInteger(Node &n) {
  Quantized lhs = readBytes(readMatrix(n, 0), kNoInput, 2, 1);
  Quantized rhs = readBytes(readMatrix(n, 1), kNoInput, 3);
  return dropAddedAxes(multiplyBytes(lhs, rhs), 1);
}

static Outputs lowerQLinearMatMul(Node &n) {
  Quantized lhs = readBytes(readMatrix(n, 0), 1, 2, 1);
  Quantized rhs = readBytes(readMatrix(n, 3), 4, 5);
  Array sums = multiplyBytes(lhs, rhs);
  return dropAddedAxes(requantize(sums, lhs.scale * rhs.scale, 6), 3);
}

static Outputs lowerQGemm(Node &n) {
  auto read = [&](size_t position, StringRef transposes) {
    Array x = n.ofRank(position, 2);
    return getFlag(n, transposes) ? transpose(x, {1, 0}) : x;
  };
  Quantized lhs = readBytes(read(0, "transA"), 1, 2, 1);
  Quantized rhs = readBytes(read(3, "transB"), 4, 5);
  Array sums = addOptional(multiplyBytes(lhs, rhs), 6);
  Array scale = lhs.scale * n.get("alpha", 1.0f) * rhs.scale;
  return has(n, 7) ? requantize(sums, scale, 7) : toF32(sums) * scale;
}

/// The right operand is input 1, and the bias follows its zero point.
static Outputs multiplyToFloats(Quantized lhs, size_t scaleAt, size_t zeroAt) {
  Node &n = Node::of(lhs.values);
  Quantized rhs = readBytes(readMatrix(n, 1), scaleAt, zeroAt);
  Array y = multiplyQuantized(lhs, rhs);
  return convert(dropAddedAxes(addOptional(y, zeroAt + 1), 1),
                 n[scaleAt].element());
}

/// The filter's scale and zero point may have an element for each output.
static Array convolveBytes(Quantized x, Quantized filter) {
  Node &n = Node::of(x.values);
  Window window = readFilterWindow(x.values, filter.values);
  n.require(x.zero.rank() == 0 && x.scale.rank() == 0,
            "expected one scale and zero point for the whole input");
  Array input = centre(x);
  return convolve(window, input, centre(filter), n.get<int64_t>("group", 1));
}

static Outputs lowerConvInteger(Node &n) {
  Quantized x = readBytes(n.ofLeastRank(0, 3), kNoInput, 2);
  int64_t rank = x.values.rank();
  return convolveBytes(x, readBytes(n.ofRank(1, rank), kNoInput, 3, rank - 1));
}

static Outputs lowerQLinearConv(Node &n) {
  Quantized x = readBytes(n.ofLeastRank(0, 3), 1, 2);
  int64_t rank = x.values.rank();
  Quantized filter = readBytes(n.ofRank(3, rank), 4, 5, rank - 1);
  Array sums = addChannelBias(convolveBytes(x, filter), 8);
  Array scale = x.scale * filter.scale;
  if (scale.rank() > 0)
    scale = broadcastFeatures(reshape(scale, scale.count()), sums, 1);
  return requantize(sums, scale, 6);
}

/// Quantises a result to the type of input 0, by the inputs from `position` on.
static Array quantizeLikeInput(Array y, size_t position) {
  Node &n = Node::of(y);
  Quantized result =
      readBytes(full(n, {}, n[0].element(), 0), position, position + 1);
  return roundToLevel(y / result.scale, result.zero);
}

void addQuantizedOps(OpRegistry &ops) {
  ops.beginFamily("Quantisation");
  add(ops, "QuantizeLinear com.microsoft.QuantizeLinear", {2, 3},
      "axis block_size output_dtype precision saturate", lowerQuantizeLinear);
  add(ops, "DequantizeLinear com.microsoft.DequantizeLinear", {2, 3},
      "axis block_size output_dtype", lowerDequantizeLinear);
  add(ops, "DynamicQuantizeLinear", 1, "", [](Node &n) {
    Quantized x = Quantized::from(getWide(n, 0));
    return Outputs{x.values, x.scale, x.zero};
  });

  add(ops, "MatMulInteger", {2, 4}, "", lowerMatMulInteger);
  add(ops, "QLinearMatMul", 8, "", lowerQLinearMatMul);
  add(ops, "com.microsoft.QGemm", {6, 9}, "alpha transA transB", lowerQGemm);
  add(ops, "com.microsoft.MatMulIntegerToFloat", {4, 7}, "", [](Node &n) {
    return multiplyToFloats(readBytes(readMatrix(n, 0), 2, 4, 1), 3, 5);
  });
  add(ops, "com.microsoft.DynamicQuantizeMatMul", {3, 5}, "", [](Node &n) {
    return multiplyToFloats(Quantized::from(toF32(readMatrix(n, 0))), 2, 3);
  });
  StringRef window = "auto_pad dilations group kernel_shape pads strides";
  add(ops, "ConvInteger", {2, 4}, window, lowerConvInteger);
  add(ops, "QLinearConv", {8, 9}, window, lowerQLinearConv);

  add(ops, "com.microsoft.QLinearAdd com.microsoft.QLinearMul", {7, 8}, "",
      [](Node &n) {
        Array lhs = toReals(readBytes(n[0], 1, 2)),
              rhs = toReals(readBytes(n[3], 4, 5));
        return quantizeLikeInput(
            n.getOpType().ends_with("Add") ? lhs + rhs : lhs * rhs, 6);
      });
  add(ops, "com.microsoft.QLinearGlobalAveragePool", 5, "channels_last",
      [](Node &n) {
        Array x = toReals(readBytes(n.ofLeastRank(0, 3), 1, 2));
        bool isLast = getFlag(n, "channels_last");
        return quantizeLikeInput(
            mean(x, range(2 - isLast, x.rank() - isLast), /*keepAxes=*/true),
            3);
      });
  addPackedOps(ops);
}

} // namespace treadle::graph::onnx
