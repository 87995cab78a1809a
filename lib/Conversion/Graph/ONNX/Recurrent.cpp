//===- Recurrent.cpp - Layers that carry a state through time -------------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Conversion/Graph/Resampling.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// Runs `step` on each time and the state.
static Arrays
stepThroughTime(Node &n, int64_t length, ArrayRef<Array> state,
                function_ref<Arrays(Array, ArrayRef<Array>)> step) {
  if (length == 0 || n.hasFailed())
    return Arrays(state);
  Array count = full(n, {}, n.getBuilder().getI64Type(), length);
  return length == 1 ? step(scalarLike(count, 0), state)
                     : repeat(count, state, step);
}

//===----------------------------------------------------------------------===//
// RNN, GRU and LSTM
//===----------------------------------------------------------------------===//

namespace {

struct GateFunction {
  StringRef name;
  /// How many of `alpha` and `beta` it takes, and their defaults.
  int parameters;
  double alpha, beta;
  Array (*apply)(Array x, double alpha, double beta);
};

/// One direction of a layer, whose gates lie side by side in each row.
struct Sweep {
  /// Applies the direction's function number `which`.
  Array activate(size_t which, Array x, bool clips = true) const {
    if (clips && clip < kInfinity)
      x = clamp(x, -clip, clip);
    const GateFunction &function = functions[which];
    return function.apply(x, function.alpha, function.beta);
  }
  Array getGates(Array row, int64_t first, int64_t count = 1) const {
    return sliceAxis(row, -1, first * width, (first + count) * width);
  }
  /// Multiplies a state by the recurrent weights of some gates.
  Array recur(Array hidden, int64_t first, int64_t count) const {
    if (bytes)
      return multiplyQuantized(Quantized::from(hidden), *bytes);
    return matmul(hidden,
                  sliceAxis(weights, 0, first * width, (first + count) * width),
                  false, true);
  }

  int64_t index, width;
  double clip;
  ArrayRef<GateFunction> functions;
  /// The recurrent weights. If they are quantised, only `bytes` is used.
  Array weights;
  std::optional<Quantized> bytes;
  Array recurrentBias;
};

struct Cell {
  int64_t gates, states;
  SmallVector<StringRef, 3> functions;
  /// Takes the projected input with both biases, and gives the next state.
  Arrays (*step)(const Sweep &d, Array input, ArrayRef<Array> state);
};

} // namespace

static constexpr GateFunction kGateFunctions[] = {
    {"Sigmoid", 0, 0, 0, [](Array x, double, double) { return sigmoid(x); }},
    {"Tanh", 0, 0, 0, [](Array x, double, double) { return tanh(x); }},
    {"Relu", 0, 0, 0, [](Array x, double, double) { return max(x, 0); }},
    {"Softsign", 0, 0, 0, [](Array x, double, double) { return softsign(x); }},
    {"Softplus", 0, 0, 0, [](Array x, double, double) { return softplus(x); }},
    {"LeakyRelu", 1, 0.01, 0,
     [](Array x, double a, double) { return leakyRelu(x, a); }},
    {"ThresholdedRelu", 1, 1, 0,
     [](Array x, double a, double) { return thresholdedRelu(x, a); }},
    {"Elu", 1, 1, 0, [](Array x, double a, double) { return elu(x, a); }},
    {"Affine", 2, 1, 0, [](Array x, double a, double b) { return x * a + b; }},
    {"ScaledTanh", 2, 1, 1,
     [](Array x, double a, double b) { return tanh(x * b) * a; }},
    {"HardSigmoid", 2, 0.2, 0.5,
     [](Array x, double a, double b) { return hardSigmoid(x, a, b); }}};

/// Each function that has parameters takes the next ones from their lists.
static SmallVector<GateFunction> readGateFunctions(Node &n, const Cell &cell,
                                                   int64_t directions) {
  SmallVector<StringRef> names = getStrings(n, "activations");
  size_t count = cell.functions.size() * directions;
  while (!n.find("activations") && names.size() < count)
    names.append(cell.functions);
  // The default of RNN has two entries even for one direction.
  n.require(names.size() == count || (count == 1 && names.size() == 2),
            "expected " + Twine(count) + " activations, but got " +
                Twine(names.size()));
  SmallVector<double> alphas = getReals(n, "activation_alpha"),
                      betas = getReals(n, "activation_beta");
  ArrayRef<double> alphasLeft = alphas, betasLeft = betas;
  SmallVector<GateFunction> functions;
  for (StringRef name : names) {
    const GateFunction *found =
        llvm::find_if(kGateFunctions, [&](const GateFunction &known) {
          return known.name.equals_insensitive(name);
        });
    if (!n.require(found != std::end(kGateFunctions),
                   "unknown activation '" + name + "'"))
      return {};
    GateFunction &function = functions.emplace_back(*found);
    if (function.parameters > 0 && !alphasLeft.empty())
      function.alpha = alphasLeft.consume_front();
    if (function.parameters > 1 && !betasLeft.empty())
      function.beta = betasLeft.consume_front();
  }
  return functions;
}

static Arrays stepPlainCell(const Sweep &d, Array input,
                            ArrayRef<Array> state) {
  return {d.activate(0, input + d.recur(state[0], 0, 1))};
}

/// The gates are update, reset and candidate.
static Arrays stepGruCell(const Sweep &d, Array input, ArrayRef<Array> state) {
  Array hidden = state[0];
  bool resetsLast = getFlag(Node::of(input), "linear_before_reset");
  Array recurred = d.recur(hidden, 0, resetsLast ? 3 : 2);
  Array gates = d.getGates(input, 0, 2);
  gates = d.activate(0, gates + d.getGates(recurred, 0, 2));
  Array update = d.getGates(gates, 0), reset = d.getGates(gates, 1);
  Array candidate = d.getGates(input, 2);
  if (resetsLast) {
    // The input has this bias whole, but it should be reset with the product.
    Array bias = d.getGates(d.recurrentBias, 2);
    candidate = candidate - bias;
    candidate = candidate + reset * (d.getGates(recurred, 2) + bias);
  } else {
    candidate = candidate + d.recur(reset * hidden, 2, 1);
  }
  candidate = d.activate(1, candidate);
  return {candidate + update * (hidden - candidate)};
}

/// The gates are input, output, forget and candidate.
static Arrays stepLstmCell(const Sweep &d, Array input, ArrayRef<Array> state) {
  Node &n = Node::of(input);
  Array gates = input + d.recur(state[0], 0, 4), cell = state[1];
  auto open = [&](int64_t gate) {
    Array own = d.getGates(gates, gate);
    if (has(n, 7))
      own = own + cell * d.getGates(pick(widen(n[7]), 0, d.index), gate);
    return d.activate(0, own);
  };
  Array admitted = open(0);
  Array kept = cell * (getFlag(n, "input_forget") ? 1 - admitted : open(2));
  cell = kept + admitted * d.activate(1, d.getGates(gates, 3));
  Array shown = open(1);
  return {shown * d.activate(2, cell, /*clips=*/false), cell};
}

/// One direction of the weights of DynamicQuantizeLSTM.
static Quantized readQuantizedWeights(Node &n, size_t position,
                                      int64_t direction) {
  size_t scaleAt = 6 + 2 * position;
  Array all = n[position];
  n.require(all.element().isInteger(8) &&
                n[scaleAt + 1].element() == all.element(),
            "expected weights and zero points of one 8-bit type");
  auto read = [&](size_t at) {
    requireShape(n[at],
                 n[at].rank() == 1 ? Integers{all.size(0)}
                                   : Integers{all.size(0), all.size(2)},
                 "input " + Twine(at));
    return pick(n[at], 0, direction);
  };
  return {pick(all, 0, direction), read(scaleAt + 1), read(scaleAt)};
}

static Outputs lowerRecurrent(Node &n, const Cell &cell) {
  enum : uint8_t { kForward, kReverse, kBoth };
  size_t way =
      n.choose("direction", {"forward", "reverse", "bidirectional"}, "forward");
  bool isQuantized = n.getOpType().contains("Quantize"),
       isBatchFirst = getFlag(n, "layout");
  auto swapLeading = [&](Array x) {
    return isBatchFirst ? moveAxis(x, 0, 1) : x;
  };
  n.ofRank(0, 3);
  Array x = swapLeading(getWide(n, 0));
  int64_t length = x.size(0), batch = x.size(1),
          directions = way == kBoth ? 2 : 1;
  int64_t width = n.get<int64_t>("hidden_size", n[2].size(isQuantized ? 1 : 2));
  int64_t row = times(cell.gates, width);
  for (auto [position, depth] : {std::pair(1, x.size(2)), {2, width}})
    requireShape(n[position],
                 isQuantized ? Integers{directions, depth, row}
                             : Integers{directions, row, depth},
                 "input " + Twine(position));
  auto readOptional = [&](size_t position, Sizes shape) {
    if (has(n, position))
      requireShape(n[position], shape, "input " + Twine(position));
    return has(n, position) ? widen(n[position])
                            : full(n, shape, x.element(), 0);
  };
  Array biases =
      reshape(readOptional(3, {directions, 2 * row}), {directions, 2, row});
  Array lengths = expandDims(
      convert(readOptional(4, batch), n.getBuilder().getI64Type()), 1);
  if (has(n, 4))
    checkBelow(lengths, length + 1, "sequence lengths");
  Arrays initial;
  for (int64_t state : range(cell.states))
    initial.push_back(swapLeading(readOptional(
        5 + state, isBatchFirst ? Integers{batch, directions, width}
                                : Integers{directions, batch, width})));
  readOptional(7, {directions, times(3, width)});
  SmallVector<GateFunction> functions = readGateFunctions(n, cell, directions);
  if (n.hasFailed())
    return {};

  // The inputs of all steps are projected at once, as [time, batch, direction,
  // gates]. Only the product with the state has to stay in the loop.
  auto projectBytes = [&](int64_t direction) {
    Quantized weights = readQuantizedWeights(n, 1, direction);
    return multiplyQuantized(Quantized::from(x), weights);
  };
  Array inputs =
      isQuantized
          ? stack(llvm::map_to_vector(range(directions), projectBytes), 2)
          : contract(x, {0, 1, 4}, widen(n[1]), {2, 3, 4}, {0, 1, 2, 3});
  inputs = inputs + sum(biases, 1);

  SmallVector<Arrays> results(1 + cell.states);
  for (int64_t index : range(directions)) {
    Sweep d{index,
            width,
            n.get("clip", INFINITY),
            ArrayRef(functions).drop_front(index * cell.functions.size()),
            pick(widen(n[2]), 0, index),
            std::nullopt,
            pick(pick(biases, 0, index), 0, 1)};
    if (isQuantized)
      d.bytes = readQuantizedWeights(n, 2, index);
    Arrays state = {full(n, {length, batch, width}, x.element(), 0)};
    for (Array all : initial)
      state.push_back(pick(all, 0, index));
    state =
        stepThroughTime(n, length, state, [&](Array time, ArrayRef<Array> now) {
          if (way == kReverse || index == 1)
            time = (length - 1) - time;
          Arrays next = cell.step(d, pick(gather(inputs, time), 1, index),
                                  now.drop_front());
          Array output = next[0];
          if (has(n, 4)) {
            Array isLive = time < lengths;
            output = select(isLive, output, 0);
            for (auto [fresh, old] : llvm::zip(next, now.drop_front()))
              fresh = select(isLive, fresh, old);
          }
          next.insert(next.begin(),
                      dynamicUpdate(now[0], expandDims(output, 0), time));
          return next;
        });
    for (auto [all, one] : llvm::zip(results, state))
      all.push_back(convert(one, n[0].element()));
  }
  Array sequence = stack(results[0], 1);
  Outputs outputs = isBatchFirst ? moveAxis(sequence, 2, 0) : sequence;
  for (const Arrays &last : llvm::drop_begin(results))
    outputs.push_back(stack(last, isBatchFirst));
  return outputs;
}

//===----------------------------------------------------------------------===//
// Linear attention
//===----------------------------------------------------------------------===//

static Outputs lowerLinearAttention(Node &n) {
  size_t rule =
      n.choose("update_rule", {"linear", "gated", "delta", "gated_delta"},
               "gated_delta");
  bool decays = rule % 2 == 1, corrects = rule >= 2;
  auto queryHeads = n.get<int64_t>("q_num_heads"),
       keyHeads = n.get<int64_t>("kv_num_heads");
  int64_t heads =
      getFlag(n, "v_num_heads") ? n.get<int64_t>("v_num_heads") : keyHeads;
  if (!n.require(has(n, 4) == decays && has(n, 5) == corrects,
                 "expected a decay just for a gated rule, and a beta just for "
                 "a delta rule") ||
      !n.require(std::min({queryHeads, keyHeads, heads}) > 0 &&
                     queryHeads % keyHeads == 0 && heads % keyHeads == 0 &&
                     (heads == keyHeads || queryHeads == keyHeads),
                 "expected the heads of either the queries or the values to be "
                 "a multiple of those of the keys"))
    return {};
  int64_t batch = n[0].size(0), length = n[0].size(1);
  // Gives [time, batch, count, width], whose steps are contiguous.
  auto read = [&](size_t position, int64_t count) {
    int64_t width = n[position].size(2) / count;
    requireShape(n[position], {batch, length, count * width},
                 "input " + Twine(position));
    return moveAxis(
        reshape(getWide(n, position), {batch, length, count, width}), 1, 0);
  };
  Array keys = repeatEach(read(1, keyHeads), 2, heads / keyHeads),
        values = read(2, heads);
  Array queries = repeatEach(read(0, queryHeads), 2, heads / keyHeads);
  int64_t depth = keys.size(3), width = values.size(3),
          group = queryHeads / keyHeads;
  queries = reshape(queries, {length, batch, heads, group, depth});
  Array decay = decays ? exp(read(4, heads)) : keys;
  Array beta = corrects ? read(5, n[5].size(2) == 1 ? 1 : heads) : keys;
  n.require(!corrects || beta.size(3) == 1,
            "expected one beta for each head, or one for all");

  Integers shape = {batch, heads, depth, width};
  Arrays state = {
      has(n, 3) ? getWide(n, 3) : full(n, shape, keys.element(), 0),
      full(n, {length, batch, heads, group, width}, keys.element(), 0)};
  requireShape(state[0], shape, "the past state");
  if (isUsed(n, 2))
    state.push_back(full(n, join(length, shape), keys.element(), 0));
  state =
      stepThroughTime(n, length, state, [&](Array time, ArrayRef<Array> now) {
        Array memory = now[0], key = expandDims(gather(keys, time), -1),
              value = gather(values, time);
        if (decays)
          memory =
              memory * broadcastTo(expandDims(gather(decay, time), -1), shape);
        if (corrects) {
          value = value - sum(memory * key, 2);
          value = value * gather(beta, time);
        }
        memory = memory + key * expandDims(value, 2);
        Array output = matmul(gather(queries, time), memory);
        Arrays next = {memory,
                       dynamicUpdate(now[1], expandDims(output, 0), time)};
        if (now.size() > 2)
          next.push_back(dynamicUpdate(now[2], expandDims(memory, 0), time));
        return next;
      });
  double scale = n.get("scale", 0.0f);
  Array y =
      moveAxis(state[1], 0, 1) * (scale == 0 ? 1 / std::sqrt(depth) : scale);
  Type kept = n[has(n, 3) ? 3 : 0].element();
  Outputs outputs = {
      convert(reshape(y, {batch, length, product({heads, group, width})}),
              n[0].element()),
      convert(state[0], kept)};
  if (state.size() > 2)
    outputs.push_back(convert(moveAxis(state[2], 0, 1), kept));
  return outputs;
}

void addRecurrentOps(OpRegistry &ops) {
  ops.beginFamily("Recurrent layers");
  std::string shared = "activation_alpha activation_beta activations clip "
                       "direction hidden_size layout";
  add(ops, "RNN", {3, 6}, shared, [](Node &n) {
    return lowerRecurrent(n, {1, 1, {"Tanh"}, stepPlainCell});
  });
  add(ops, "GRU", {3, 6}, shared + " linear_before_reset", [](Node &n) {
    return lowerRecurrent(n, {3, 1, {"Sigmoid", "Tanh"}, stepGruCell});
  });
  auto lowerLstm = [](Node &n) {
    return lowerRecurrent(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, stepLstmCell});
  };
  add(ops, "LSTM", {3, 8}, shared + " input_forget", lowerLstm);
  add(ops, "com.microsoft.DynamicQuantizeLSTM", 12, shared + " input_forget",
      lowerLstm);
  // `chunk_size` is a hint that does not change the results.
  add(ops, "LinearAttention", {3, 6},
      "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
      lowerLinearAttention);
}

} // namespace treadle::graph::onnx
