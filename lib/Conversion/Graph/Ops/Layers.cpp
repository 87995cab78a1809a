//===- Layers.cpp - Biases, norms, cells and quantisers -------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/BatchNorm.h"

using namespace mlir;

namespace treadle::graph {
static int64_t getChannelAxis(Node &n, Array x) {
  size_t format =
      n.choose("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW"}, "NHWC");
  return x.axis(format % 2 == 1 ? 1 : -1);
}

//===----------------------------------------------------------------------===//
// Batch normalisation
//===----------------------------------------------------------------------===//

static BatchNorm readBatchNorm(Node &n, Array x) {
  return {x, getChannelAxis(n, x), n.get("epsilon", 1e-4f),
          /*usesRsqrt=*/true};
}

static Outputs lowerBatchNorm(Node &n) {
  BatchNorm norm = readBatchNorm(n, convert(n[0], n[1].element()));
  BatchNorm::Statistics running = {n[3], n[4]}, used = running;
  if (n.get("is_training", true)) {
    used = norm.measure();
    double count = norm.countPerFeature();
    float factor = n.get("exponential_avg_factor", 1.0f);
    auto blend = [&](Array old, Array now) {
      return factor == 1 ? now : old * (1 - factor) + now * factor;
    };
    running = {blend(running.mean, used.mean),
               blend(running.variance,
                     used.variance * (count / std::max(count - 1, 1.0)))};
  }
  Outputs outputs = {convert(norm.normalize(n[1], n[2], used), n[0].element()),
                     running.mean, running.variance, used.mean, used.variance};
  if (n.getOpType().ends_with("V3"))
    outputs.push_back(scalarLike(used.mean, 0));
  return outputs;
}

static Outputs lowerBatchNormGrad(Node &n) {
  Type element = n[2].element();
  BatchNorm norm = readBatchNorm(n, convert(n[1], element));
  auto [x, scale, offset] = norm.differentiate(
      n[2], {n[3], n[4]}, convert(n[0], element), n.get("is_training", true));
  Array unused = full(n, {0}, element, 0);
  return {convert(x, n[0].element()), scale, offset, unused, unused};
}

//===----------------------------------------------------------------------===//
// Recurrent cells
//===----------------------------------------------------------------------===//

static Array applyDense(Array x, Array state, Array weights, Array bias) {
  return matmul(concatenate({x, state}, 1), weights) + bias;
}

/// Computes one LSTM step, whose weights are the node's inputs from `first` on.
/// Returns TensorFlow's outputs i, cs, f, o, ci, co and h.
static Arrays stepLstm(Array x, Array cell, Array hidden, size_t first) {
  Node &n = Node::of(x);
  // Version 2 orders the gates i, f, c, o, and has no `forget_bias`.
  bool isSecond = n.getOpType().ends_with("V2");
  Array gates = applyDense(x, hidden, n[first], n[first + 4]);
  int64_t width = cell.size(1);
  requireShape(gates, {cell.size(0), 4 * width}, "the gates");
  auto gate = [&](int64_t position, size_t peephole, Array state) {
    Array own = sliceAxis(gates, 1, position * width, (position + 1) * width);
    return peephole != 0 && n.get("use_peephole", false)
               ? own + state * n[first + peephole]
               : own;
  };
  Array input = sigmoid(gate(0, 1, cell));
  Array candidate = tanh(gate(isSecond ? 2 : 1, 0, cell));
  Array forget = sigmoid(gate(isSecond ? 1 : 2, 2, cell) +
                         (isSecond ? 0 : n.get("forget_bias", 1.0f)));
  cell = candidate * input + cell * forget;
  if (float clip = n.get("cell_clip", isSecond ? 0.0f : 3.0f); clip > 0)
    cell = clamp(cell, -clip, clip);
  Array output = sigmoid(gate(3, 3, cell)), squashed = tanh(cell);
  return {input, cell, forget, output, candidate, squashed, squashed * output};
}

static Outputs lowerBlockLstm(Node &n) {
  constexpr size_t kOutputs = 7;
  Array x = n.ofRank(1, 3);
  Arrays state = {n[2], n[3]};
  state.append(kOutputs,
               full(n, join(x.size(0), n[2].shape()), x.element(), 0));
  state =
      repeat(min(reshape(n[0], {}), x.size(0)), state,
             [&](Array time, ArrayRef<Array> now) {
               Arrays step = stepLstm(gather(x, time), now[0], now[1], 4);
               Arrays next = {step[1], step.back()};
               for (auto [all, one] : llvm::zip(now.drop_front(2), step))
                 next.push_back(dynamicUpdate(all, expandDims(one, 0), time));
               return next;
             });
  return Arrays(ArrayRef(state).drop_front(2));
}

static Outputs lowerGruCell(Node &n) {
  Array x = n[0], hidden = n[1];
  int64_t width = hidden.size(1);
  Array gates = sigmoid(applyDense(x, hidden, n[2], n[4]));
  Array reset = sliceAxis(gates, 1, 0, width);
  Array update = sliceAxis(gates, 1, width, 2 * width);
  Array candidate = tanh(applyDense(x, hidden * reset, n[3], n[5]));
  return {reset, update, candidate, update * (hidden - candidate) + candidate};
}

//===----------------------------------------------------------------------===//
// Simulated quantisation
//===----------------------------------------------------------------------===//

namespace {
/// The range is nudged, so that zero is exactly one of the levels.
struct Levels {
  /// The range is in the attributes, or else follows input `x`.
  static Levels read(Node &n, size_t x) {
    bool isFixed = n.getOpType().contains("Args");
    Array low = isFixed ? scalarLike(n[x], n.get("min", -6.0f)) : n[x + 1];
    Array high = isFixed ? scalarLike(n[x], n.get("max", 6.0f)) : n[x + 2];
    auto bits = n.get<int64_t>("num_bits", 8);
    if (!n.require(bits >= 2 && bits <= 16, "expected 2 to 16 bits"))
      bits = 2;
    double first = n.get("narrow_range", false), last = (1 << bits) - 1;
    Array step = (high - low) / (last - first);
    Array zero = apply<RoundOp>(clamp(first - low / step, first, last));
    return {(first - zero) * step, (last - zero) * step, step,
            (last - first) / (high - low), (low == 0) & (high == 0)};
  }

  Array bottom, top, step, perUnit, isUnset;
};
} // namespace

static Outputs lowerFakeQuantise(Node &n) {
  auto [bottom, top, step, perUnit, isUnset] = Levels::read(n, 0);
  Array level = floor((clamp(n[0], bottom, top) - bottom) * perUnit + 0.5);
  return select(isUnset, 0, level * step + bottom);
}

/// The gradient of an element outside the range goes to the end that it passes.
static Outputs lowerFakeQuantiseGradient(Node &n) {
  Levels levels = Levels::read(n, 1);
  auto [gradient, x] = align(n[0], n[1]);
  auto gatherOutside = [&](Array isOutside) {
    return sum(select(isOutside & ~levels.isUnset, gradient, 0),
               range(std::max<int64_t>(x.rank() - levels.top.rank(), 0)));
  };
  Array isInside = (x >= levels.bottom) & (x <= levels.top);
  return {select(isInside | levels.isUnset, gradient, 0),
          gatherOutside(x < levels.bottom), gatherOutside(x > levels.top)};
}

void addLayerOps(OpRegistry &ops) {
  ops.beginFamily("Layers");
  ops.add("BiasAdd BiasAddV1", 2, [](Node &n) {
    return n[0] + broadcastFeatures(n[1], n[0], getChannelAxis(n, n[0]));
  });
  ops.add("BiasAddGrad", 1,
          [](Node &n) { return sumByFeature(n[0], getChannelAxis(n, n[0])); });
  ops.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", 5, lowerBatchNorm,
          "y batch_mean batch_variance reserve_space_1 reserve_space_2 "
          "reserve_space_3");
  ops.add("FusedBatchNormGrad FusedBatchNormGradV2", 5, lowerBatchNormGrad,
          "x_backprop scale_backprop offset_backprop reserve_space_3 "
          "reserve_space_4");
  ops.add("FusedBatchNormGradV3", 6, lowerBatchNormGrad,
          "x_backprop scale_backprop offset_backprop reserve_space_4 "
          "reserve_space_5");
  ops.add(
      "LSTMBlockCell", 8, [](Node &n) { return stepLstm(n[0], n[1], n[2], 3); },
      "i cs f o ci co h");
  ops.add("BlockLSTM BlockLSTMV2", 9, lowerBlockLstm, "i cs f o ci co h");
  ops.add("GRUBlockCell", 6, lowerGruCell, "r u c h");
  ops.add("FakeQuantWithMinMaxArgs", 1, lowerFakeQuantise);
  ops.add("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", 3,
          lowerFakeQuantise);
  ops.add("FakeQuantWithMinMaxArgsGradient", 2,
          [](Node &n) { return lowerFakeQuantiseGradient(n)[0]; });
  ops.add("FakeQuantWithMinMaxVarsGradient "
          "FakeQuantWithMinMaxVarsPerChannelGradient",
          4, lowerFakeQuantiseGradient,
          "backprops_wrt_input backprop_wrt_min backprop_wrt_max");
}

} // namespace treadle::graph
