//===- ResultShapes.cpp - The sizes that dynamic results have -------------===//
//
// A rule must be right for a valid op. For an invalid one it only must not
// crash, because the ops that are built from its answer are verified.
//
//===----------------------------------------------------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace treadle::stablehlo {

/// Gives the shape of one result.
using Rule = Integers(Converter &, size_t result);

static int64_t at(ArrayRef<int64_t> list, int64_t position,
                  int64_t fallback = 1) {
  return position >= 0 && position < std::ssize(list)
             ? std::clamp(list[position], -kElementLimit, kElementLimit)
             : fallback;
}

static Integers shapeOf(Converter &c, size_t operand) {
  return operand < c.operands.size() ? Integers(getShape(c.operands[operand]))
                                     : Integers();
}

static Integers pick(ArrayRef<int64_t> shape, ArrayRef<int64_t> dimensions) {
  return llvm::map_to_vector(dimensions,
                             [&](int64_t i) { return at(shape, i); });
}

/// Result i is like operand i or, if that is a scalar, like a later one.
static Integers likeOperand(Converter &c, size_t result) {
  for (size_t i = result; i < c.operands.size(); ++i)
    if (std::ssize(shapeOf(c, i)) ==
        cast<ShapedType>(c.types[result]).getRank())
      return shapeOf(c, i);
  return {};
}

static Integers likeSecond(Converter &c, size_t) { return shapeOf(c, 1); }

static Integers ofBroadcastInDim(Converter &c, size_t) {
  Integers shape(c.type().getRank(), -1);
  for (auto [place, size] :
       llvm::zip(c.list("broadcast_dimensions"), shapeOf(c, 0)))
    if (size_t(place) < shape.size())
      shape[place] = size;
  return shape;
}

static Integers ofBitcast(Converter &c, size_t) {
  Integers shape = shapeOf(c, 0);
  shape.resize(c.type().getRank(), 1);
  return shape;
}

static Integers ofBroadcast(Converter &c, size_t) {
  return join(c.list("broadcast_sizes"), shapeOf(c, 0));
}

static Integers ofTranspose(Converter &c, size_t) {
  return pick(shapeOf(c, 0), c.list("permutation"));
}

static Integers ofConcatenate(Converter &c, size_t) {
  Integers shape = shapeOf(c, 0);
  if (size_t dimension = c.integer("dimension"); dimension < shape.size())
    for (Value piece : llvm::drop_begin(c.operands))
      shape[dimension] = at(shape, dimension) + at(getShape(piece), dimension);
  return shape;
}

static Integers ofSlice(Converter &c, size_t) {
  Integers shape = c.list("limit_indices"), starts = c.list("start_indices"),
           strides = c.list("strides");
  for (auto [i, size] : llvm::enumerate(shape))
    size = llvm::divideCeilSigned(at(shape, i) - at(starts, i),
                                  std::max<int64_t>(at(strides, i), 1));
  return shape;
}

static Integers ofPad(Converter &c, size_t) {
  Integers shape = shapeOf(c, 0), low = c.list("edge_padding_low"),
           high = c.list("edge_padding_high"),
           interior = c.list("interior_padding");
  for (auto [i, size] : llvm::enumerate(shape))
    size = at(low, i) +
           getSpan(size, std::max<int64_t>(at(interior, i), 0) + 1) +
           at(high, i);
  return shape;
}

static Integers ofGather(Converter &c, size_t) {
  Integers shape = without(shapeOf(c, 1), c.integer("index_vector_dim"));
  Integers window =
      without(c.list("slice_sizes"), join(c.list("collapsed_slice_dims"),
                                          c.list("operand_batching_dims")));
  for (auto [dimension, size] : llvm::zip(c.list("offset_dims"), window))
    shape.insert(shape.begin() + std::min<size_t>(dimension, shape.size()),
                 size);
  return shape;
}

static Integers ofReduce(Converter &c, size_t) {
  return without(shapeOf(c, 0), c.list("dimensions"));
}

static Integers countPositions(Converter &c, Integers shape,
                               ArrayRef<int64_t> window,
                               StringRef inputDilation, StringRef dilation) {
  auto positive = [&](StringRef name, int64_t i) {
    return std::max<int64_t>(at(c.list(name), i), 1);
  };
  Integers edges = c.list("padding");
  for (auto [i, size] : llvm::enumerate(shape))
    size = countWindows(getSpan(size, positive(inputDilation, i)) +
                            at(edges, 2 * i, 0) + at(edges, 2 * i + 1, 0),
                        at(window, i), positive("window_strides", i),
                        positive(dilation, i));
  return shape;
}

static Integers ofReduceWindow(Converter &c, size_t) {
  return countPositions(c, shapeOf(c, 0), c.list("window_dimensions"),
                        "base_dilations", "window_dilations");
}

static Integers ofConvolution(Converter &c, size_t) {
  Integers input = shapeOf(c, 0), kernel = shapeOf(c, 1);
  Integers sizes =
      countPositions(c, pick(input, c.list("input_spatial_dimensions")),
                     pick(kernel, c.list("kernel_spatial_dimensions")),
                     "lhs_dilation", "rhs_dilation");
  sizes.append({at(input, c.integer("input_batch_dimension")) /
                    std::max<int64_t>(c.integer("batch_group_count"), 1),
                at(kernel, c.integer("kernel_output_feature_dimension"))});
  Integers places = c.list("output_spatial_dimensions"), shape(sizes.size());
  places.append({c.integer("output_batch_dimension"),
                 c.integer("output_feature_dimension")});
  for (auto [place, size] : llvm::zip(places, sizes))
    if (size_t(place) < shape.size())
      shape[place] = size;
  return shape;
}

static Integers ofDot(Converter &c, size_t) {
  return join(without(shapeOf(c, 0), std::ssize(shapeOf(c, 0)) - 1),
              without(shapeOf(c, 1), int64_t(0)));
}

static Integers ofDotGeneral(Converter &c, size_t) {
  auto getFree = [&](size_t operand, const std::string &side) {
    return without(shapeOf(c, operand),
                   join(c.list(side + "_batching_dimensions"),
                        c.list(side + "_contracting_dimensions")));
  };
  return join(pick(shapeOf(c, 0), c.list("lhs_batching_dimensions")),
              getFree(0, "lhs"), getFree(1, "rhs"));
}

static Integers ofFft(Converter &c, size_t) {
  Integers shape = shapeOf(c, 0), lengths = c.list("fft_length");
  if (!shape.empty() && !lengths.empty())
    shape.back() = isComplex(c.operands[0].getType()) || lengths.back() == 0
                       ? lengths.back()
                       : lengths.back() / 2 + 1;
  return shape;
}

static Integers likeFirst(Converter &c, size_t) { return shapeOf(c, 0); }

static Integers ofCustomCall(Converter &c, size_t result) {
  Integers positions = c.list("indices_of_shape_operands");
  if (result < positions.size()) {
    // A call is adapted to a dynamic batch, or refused, by its operands.
    size_t position = positions[result];
    return position < c.operands.size() && c.hasDynamicOperand()
               ? c.getShapes().getBounds(c.readExtents(c.operands[position]))
               : c.evaluate(position);
  }
  // A call whose shapes differ from this guess computes its own result types.
  Integers shape = shapeOf(c, 0);
  shape.resize(cast<ShapedType>(c.types[result]).getRank(), 1);
  return shape;
}

static Integers ofBroadcasting(Converter &c, size_t) {
  Integers shape(c.type().getRank(), 1);
  for (Value operand : c.operands)
    for (auto [size, own] :
         llvm::zip(llvm::reverse(shape), llvm::reverse(getShape(operand))))
      size = own == 1 ? size : own;
  return shape;
}

/// Null if the op's conversion finds its own types, or does so later.
static Rule *findRule(Converter &c) {
  std::string source = getSourceName(c.source);
  StringRef name = StringRef(source).split('.').second;
  // The dynamic forms have two operands left once they have become static.
  bool isStatic = c.operands.size() <= 2;
  return llvm::StringSwitch<Rule *>(name)
      .Cases({"async_done", "async_start", "call", "case", "composite",
              "dynamic_broadcast_in_dim", "dynamic_iota", "dynamic_reshape",
              "get_tuple_element", "if", "manual_computation",
              "optimization_barrier", "reshape", "rng", "set_dimension_size",
              "tuple", "while"},
             nullptr)
      .Case("bitcast_convert", ofBitcast)
      .Case("broadcast", ofBroadcast)
      .Case("broadcast_in_dim", ofBroadcastInDim)
      .Case("concatenate", ofConcatenate)
      .Case("convolution", ofConvolution)
      .Case("custom_call", ofCustomCall)
      .Case("dot", ofDot)
      .Case("dot_general", ofDotGeneral)
      .Case("dynamic_conv", isStatic ? ofConvolution : nullptr)
      .Case("dynamic_gather", isStatic ? ofGather : nullptr)
      .Case("dynamic_pad", isStatic ? ofPad : nullptr)
      .Case("fft", ofFft)
      .Case("gather", ofGather)
      .Case("pad", ofPad)
      .Case("real_dynamic_slice", isStatic ? ofSlice : nullptr)
      .Case("reduce", ofReduce)
      .Case("reduce_window", ofReduceWindow)
      .Case("slice", ofSlice)
      .Case("top_k", likeFirst)
      .Case("transpose", ofTranspose)
      .Case("triangular_solve", likeSecond)
      .StartsWith("broadcast_", ofBroadcasting)
      .Default(likeOperand);
}

bool takesShapeOfOperand(Converter &c) { return findRule(c) == likeOperand; }

void refineResultTypes(Converter &c) {
  if (llvm::all_of(c.types, isTensorType))
    return;
  Rule *rule = findRule(c);
  for (auto [result, type] : llvm::enumerate(c.types)) {
    if (!rule || isTensorType(type))
      continue;
    auto declared = cast<RankedTensorType>(type);
    Integers shape(declared.getShape()), found = rule(c, result);
    for (auto [i, size] : llvm::enumerate(shape))
      if (ShapedType::isDynamic(size))
        size = at(found, i, -1);
    if (llvm::any_of(shape, [](int64_t size) { return size < 0; }) ||
        !isTensorType(declared.clone(shape))) {
      c.fail("expected a result like " + toString(type) +
             ", but got the shape " + toString(found));
      return;
    }
    type = declared.clone(shape);
  }
}

} // namespace treadle::stablehlo
