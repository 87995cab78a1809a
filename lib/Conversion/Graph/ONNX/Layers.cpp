//===- Layers.cpp - Softmax, normalisations and fused layers --------------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Conversion/Graph/Resampling.h"
#include "Dialect/Treadle/Expansions/BatchNorm.h"

using namespace mlir;

namespace treadle::graph::onnx {

//===----------------------------------------------------------------------===//
// Inputs and attributes
//===----------------------------------------------------------------------===//

Array getWide(Node &n, size_t position, int64_t leastRank) {
  Array x = n.ofLeastRank(position, leastRank);
  requireInexact(x, /*allowsComplex=*/false);
  return x.isFloat()
             ? widen(x)
             : n.getPlaceholder(x.type().clone(n.getBuilder().getF32Type()));
}

/// An input in the shape and the type of `x`.
static Array getLike(Array x, size_t position) {
  return broadcastTo(convert(Node::of(x)[position], x.element()), x.shape());
}

Array addOptional(Array x, size_t position) {
  return has(Node::of(x), position) ? x + getLike(x, position) : x;
}

static Array getByChannel(Array x, size_t position) {
  return broadcastFeatures(convert(Node::of(x)[position], x.element()), x, 1);
}

Array addChannelBias(Array x, size_t position) {
  return has(Node::of(x), position) ? x + getByChannel(x, position) : x;
}

void refuseInputs(Node &n, ArrayRef<size_t> positions) {
  for (size_t position : positions)
    n.require(!has(n, position),
              "input " + Twine(position) + " is not supported");
}

void refuseFlags(Node &n, ArrayRef<StringRef> names) {
  for (StringRef name : names)
    n.require(!getFlag(n, name),
              "attribute '" + name + "' is supported only if it is 0");
}

void checkBelow(Array indices, int64_t limit, const Twine &what) {
  ArrayBuilder &b = indices.builder();
  if (!b.require(indices.element().isInteger(),
                 "expected " + what + " to be integers"))
    return;
  indices = convert(indices, b.getBuilder().getI64Type());
  check(reduce((indices >= 0) & (indices < limit), range(indices.rank()),
               Combiner::Min),
        "expected " + what + " in [0, " + Twine(limit) + ")");
}

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

/// Before opset 13, all axes from `axis` on count as one.
static Integers readSoftmaxAxes(Array x) {
  Node &n = Node::of(x);
  if (getOpset(n) >= 13)
    return {x.axis(n.get<int64_t>("axis", -1))};
  return range(x.axis(n.get<int64_t>("axis", 1)), x.rank());
}

static Outputs lowerHardmax(Node &n) {
  Array x = getWide(n, 0, 1);
  Integers axes = readSoftmaxAxes(x);
  if (x.count() == 0 || n.hasFailed())
    return n[0];
  Array rows = reshape(x, {product(x.shape().take_front(axes[0])),
                           product(lookUp(x.shape(), axes)), -1});
  Type index = n.getBuilder().getI64Type();
  Array first = expandDims(argReduce(rows, 1, Combiner::Max, index), 1);
  return reshape(
      convert(iota(n, rows.shape(), 1, index) == first, n[0].element()),
      x.shape());
}

//===----------------------------------------------------------------------===//
// Normalisations
//===----------------------------------------------------------------------===//

static Standardized standardize(Array x, Sizes axes, bool centres,
                                float epsilon = 1e-5f) {
  int64_t count = 1;
  for (int64_t axis : axes)
    count *= x.size(axis);
  return {x, axes, count, Node::of(x).get("epsilon", epsilon), centres};
}

static Type readStashType(Node &n) {
  return getElementType(n, "stash_type", n.getBuilder().getF32Type());
}

/// `stash_type` can ask for more precision than f32, but never gives less.
static Array getStashed(Node &n, int64_t leastRank) {
  Array x = getWide(n, 0, leastRank);
  return readStashType(n).isF64() ? convert(x, readStashType(n)) : x;
}

static Outputs lowerLayerNorm(Node &n, bool centres) {
  Array x = getStashed(n, 1);
  Standardized normal = standardize(
      x, range(x.axis(n.get<int64_t>("axis", -1)), x.rank()), centres);
  Array y = addOptional(normal.values * getLike(x, 1), 2);
  Outputs outputs = convert(y, n[centres ? 0 : 1].element());
  if (centres)
    outputs.push_back(convert(normal.centre, readStashType(n)));
  outputs.push_back(convert(normal.factor, readStashType(n)));
  return outputs;
}

static Outputs lowerSkipLayerNorm(Node &n, bool centres) {
  Array x = addOptional(addOptional(getWide(n, 0, 1), 1), centres ? 4 : 3);
  Standardized normal = standardize(x, -1, centres, 1e-12f);
  Array y = normal.values * getLike(x, 2);
  Type real = n.getBuilder().getF32Type();
  return {convert(centres ? addOptional(y, 3) : y, n[0].element()),
          convert(broadcastTo(normal.centre, normal.factor.shape()), real),
          convert(normal.factor, real), convert(x, n[0].element())};
}

static Outputs lowerEmbedLayerNorm(Node &n) {
  Array words = n.ofRank(0, 2);
  auto embed = [&](Array ids, size_t position) {
    Array table = n.ofRank(position, 2);
    checkBelow(ids, table.size(0), "indices into input " + Twine(position));
    return widen(gather(table, broadcastTo(ids, words.shape())));
  };
  Array x = embed(words, 2);
  x = x + embed(has(n, 8) ? n[8] : iota(n, words.size(1), 0), 3);
  if (has(n, 1))
    x = x + embed(n[1], 4);
  Array y = standardize(x, -1, /*centres=*/true, 1e-12f).values;
  Array counts = has(n, 7)
                     ? sum(convert(n.ofRank(7, 2) == 1, words.element()), 1)
                     : full(n, words.size(0), words.element(), 0);
  return {convert(addOptional(y * getLike(x, 5), 6), n[2].element()), counts,
          convert(x, n[2].element())};
}

static Outputs lowerInstanceNorm(Node &n) {
  Array x = getWide(n, 0, 2);
  Array y = standardize(x, range(2, x.rank()), /*centres=*/true).values;
  return convert(addChannelBias(y * getByChannel(x, 1), 2), n[0].element());
}

static Outputs lowerGroupNorm(Node &n) {
  Array x = getStashed(n, 2);
  auto groups = n.get<int64_t>("num_groups");
  if (!n.require(groups > 0 && x.size(1) % groups == 0,
                 "cannot split " + Twine(x.size(1)) + " channels into " +
                     Twine(groups) + " groups"))
    return {};
  int64_t width = x.size(1) / groups;
  Array split =
      reshape(x, join({x.size(0), groups, width}, x.shape().drop_front(2)));
  Array y = standardize(split, range(2, split.rank()), /*centres=*/true).values;
  // Before opset 21, the scale and the bias have an element for each group.
  auto spread = [&](size_t position) {
    Array vector = convert(n.ofRank(position, 1), x.element());
    return broadcastFeatures(
        getOpset(n) < 21 ? repeatEach(vector, 0, width) : vector, x, 1);
  };
  y = reshape(y, x.shape()) * spread(1);
  return convert(y + spread(2), n[0].element());
}

static Outputs lowerBatchNormalization(Node &n) {
  n.require(getFlag(n, "spatial", true), "expected 'spatial' to be 1");
  n.require(getOpset(n) >= 14 ||
                (getFlag(n, "is_test", getOpset(n) >= 7) &&
                 llvm::none_of(range(1, 5),
                               [&](int64_t at) { return isUsed(n, at); })),
            "training is supported from opset 14 on");
  Array x = getWide(n, 0, 1);
  BatchNorm norm{x.rank() == 1 ? expandDims(x, 1) : x, 1,
                 n.get("epsilon", 1e-5f), /*usesRsqrt=*/true};
  auto read = [&](size_t position) {
    requireShape(n[position], norm.x.size(1), "input " + Twine(position));
    return convert(n[position], x.element());
  };
  Array scale = read(1), offset = read(2);
  BatchNorm::Statistics running = {read(3), read(4)};
  bool isTraining = getFlag(n, "training_mode");
  BatchNorm::Statistics used = isTraining ? norm.measure() : running;
  Array y = convert(reshape(norm.normalize(scale, offset, used), x.shape()),
                    n[0].element());
  if (!isTraining)
    return y;
  double momentum = n.get("momentum", 0.9f);
  auto blend = [&](Array old, Array now) {
    old = old * momentum;
    return convert(old + now * (1 - momentum), n[3].element());
  };
  return {y, blend(running.mean, used.mean),
          blend(running.variance, used.variance)};
}

/// Divides by the greatest magnitude first, so that no square overflows.
static Outputs lowerLpNormalization(Node &n) {
  Array x = getWide(n, 0, 1);
  auto axis = n.get<int64_t>("axis", -1), p = n.get<int64_t>("p", 2);
  n.require(p == 1 || p == 2, "expected 'p' to be 1 or 2");
  Array top = reduce(abs(x), axis, Combiner::Max, /*keepAxes=*/true);
  x = x / select((top > 0) & isFinite(top), top, 1);
  Array total = sum(p == 1 ? abs(x) : x * x, axis, /*keepAxes=*/true);
  return convert(x / select(total == 0, 1, p == 1 ? total : sqrt(total)),
                 n[0].element());
}

static Outputs lowerMeanVarianceNorm(Node &n) {
  Array x = getWide(n, 0);
  Integers axes = n.get<Integers>("axes", {0, 2, 3});
  if (axes.empty())
    axes = range(x.rank());
  x = x - mean(x, axes, /*keepAxes=*/true);
  Array deviation = sqrt(mean(x * x, axes, /*keepAxes=*/true));
  return convert(x / (deviation + n.get("epsilon", 1e-9f)), n[0].element());
}

//===----------------------------------------------------------------------===//
// Fused activations and products
//===----------------------------------------------------------------------===//

static Array applySwish(Node &n, float alpha) {
  Array x = getWide(n, 0);
  return x * sigmoid(x * n.get("alpha", alpha));
}

static Array applyGate(Array gate) {
  Node &n = Node::of(gate);
  requireShape(n[1], gate.shape(), "input 1");
  return convert(gate * getWide(n, 1), n[0].element());
}

static Outputs lowerFusedMatMul(Node &n) {
  auto read = [&](size_t position, const std::string &side) {
    Array x = n[position];
    if (x.rank() < 2)
      return x;
    if (getFlag(n, "transBatch" + side))
      x = moveAxis(x, 0, -2);
    return getFlag(n, "trans" + side) ? moveAxis(x, -1, -2) : x;
  };
  Array lhs = read(0, "A"), y = multiplyAsNumPy(lhs, read(1, "B"));
  float alpha = n.get("alpha", 1.0f);
  return alpha == 1 ? y : y * alpha;
}

static Outputs lowerGroupedMatMul(Node &n) {
  Array x = widen(n.ofRank(0, 2)), weights = n.ofRank(1, 3);
  Array chosen = n.ofRank(2, 2);
  if (getFlag(n, "transB"))
    weights = moveAxis(weights, 2, 1);
  int64_t groups = weights.size(0);
  requireShape(x, {chosen.size(0), weights.size(1)}, "the input");
  checkBelow(chosen, groups, "group indices");
  // Few rows read only the matrices that they choose. Many are multiplied by
  // every matrix, which costs less than a copy of one for each row.
  Array y =
      chosen.count() <= groups
          ? contract(x, {0, 3}, widen(gather(weights, chosen)), {0, 1, 3, 2},
                     {0, 1, 2})
          : gather(contract(x, {0, 3}, widen(weights), {1, 3, 2}, {0, 1, 2}),
                   chosen, 1, 1);
  if (has(n, 3) && requireShape(n[3], {groups, weights.size(2)}, "the bias"))
    y = y + widen(gather(n[3], chosen));
  return convert(y, n[0].element());
}

void addLayerOps(OpRegistry &ops) {
  ops.beginFamily("Layers");
  add(ops, "Softmax", 1, "axis", [](Node &n) {
    // ONNX defines it by steps in the type of the input.
    Array x = n[0];
    return requireInexact(x, /*allowsComplex=*/false)
               ? softmax(x, readSoftmaxAxes(x))
               : x;
  });
  add(ops, "LogSoftmax", 1, "axis", [](Node &n) {
    Array x = getWide(n, 0);
    return convert(logSoftmax(x, readSoftmaxAxes(x)), n[0].element());
  });
  add(ops, "Hardmax", 1, "axis", lowerHardmax);

  add(ops, "LayerNormalization", {2, 3}, "axis epsilon stash_type",
      [](Node &n) { return lowerLayerNorm(n, /*centres=*/true); });
  // ONNX Runtime has the second of these in the default domain.
  add(ops, "RMSNormalization SimplifiedLayerNormalization", 2,
      "axis epsilon stash_type",
      [](Node &n) { return lowerLayerNorm(n, /*centres=*/false); });
  add(ops, "com.microsoft.SkipLayerNormalization", {3, 5}, "epsilon",
      [](Node &n) { return lowerSkipLayerNorm(n, /*centres=*/true); });
  add(ops, "com.microsoft.SkipSimplifiedLayerNormalization", {3, 4}, "epsilon",
      [](Node &n) { return lowerSkipLayerNorm(n, /*centres=*/false); });
  add(ops, "com.microsoft.EmbedLayerNormalization", {7, 9},
      "epsilon mask_index_type", lowerEmbedLayerNorm);
  add(ops, "InstanceNormalization", 3, "epsilon", lowerInstanceNorm);
  add(ops, "GroupNormalization", 3, "epsilon num_groups stash_type",
      lowerGroupNorm);
  add(ops, "BatchNormalization", 5,
      "epsilon is_test momentum spatial training_mode",
      lowerBatchNormalization);
  add(ops, "LpNormalization", 1, "axis p", lowerLpNormalization);
  add(ops, "MeanVarianceNormalization", 1, "axes epsilon",
      lowerMeanVarianceNorm);

  add(ops, "com.microsoft.Gelu com.microsoft.BiasGelu com.microsoft.FastGelu",
      {1, 2}, "", [](Node &n) {
        return convert(gelu(addOptional(getWide(n, 0), 1),
                            n.getOpType().ends_with("FastGelu")),
                       n[0].element());
      });
  add(ops, "com.microsoft.QuickGelu", 1, "alpha",
      [](Node &n) { return convert(applySwish(n, 1.702f), n[0].element()); });
  add(ops, "GeGLU", 2, "approximate", [](Node &n) {
    bool usesTanh = n.choose("approximate", {"none", "tanh"}, "none");
    return applyGate(gelu(getWide(n, 0), usesTanh));
  });
  add(ops, "SwiGLU", 2, "alpha",
      [](Node &n) { return applyGate(applySwish(n, 1)); });
  add(ops, "com.microsoft.FusedMatMul", 2,
      "alpha transA transB transBatchA transBatchB", lowerFusedMatMul);
  add(ops, "GroupedMatMul", {3, 4}, "transB", lowerGroupedMatMul);
}

} // namespace treadle::graph::onnx
