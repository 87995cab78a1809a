//===- Random.cpp - Random numbers ----------------------------------------===//
//
// ONNX names no generator. These ops use Philox, with a counter for each node
// that advances on every run.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ONNX/Families.h"
#include "Dialect/Treadle/Expansions/RandomBits.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph::onnx {

/// Returns two independent samples from [0, 1), in f64 if `element` is, and
/// otherwise in f32.
static std::pair<Array, Array> drawUniforms(Node &n, Sizes shape,
                                            Type element) {
  Builder &b = n.getBuilder();
  // The runtime picks a seed if both are zero.
  Integers seeds = {0, 0};
  if (auto seed = dyn_cast_if_present<FloatAttr>(n.find("seed")))
    seeds = {llvm::bit_cast<int64_t>(seed.getValueAsDouble()), 1};
  else if (n.find("seed"))
    seeds = {n.get<int64_t>("seed"), 1};
  int64_t count = n.getTensorType(shape, element).getNumElements();
  Array state = takeRandomState(n, seeds, count);
  std::array<Array, 4> words =
      getPhiloxBlocks(pick(state, 0, 0), pick(state, 0, 1), pick(state, 0, 2),
                      iota(n, count, 0, state.element()));
  auto toUnit = [&](Array low, Array high) {
    return reshape(element.isF64()
                       ? convert(joinHalves(low, high) >> 11, element) * 0x1p-53
                       : convert(high >> 8, b.getF32Type()) * 0x1p-24,
                   shape);
  };
  return {toUnit(words[0], words[1]), toUnit(words[2], words[3])};
}

static Array lowerRandom(Node &n) {
  bool isLike = n.getNumInputs() > 0;
  Integers shape = isLike ? Integers(n[0].shape()) : n.get<Integers>("shape");
  Type element = getElementType(
      n, "dtype", isLike ? n[0].element() : n.getBuilder().getF32Type());
  n.require(isa<FloatType>(element), "expected a type of floats");
  auto [first, second] = drawUniforms(n, shape, element);
  if (n.getOpType().contains("Uniform")) {
    double low = n.get("low", 0.0f);
    return convert(first * (n.get("high", 1.0f) - low) + low, element);
  }
  // This is Box and Muller's transform.
  Array normal =
      sqrt(-2 * log1p(-first)) * cos(second * (2 * std::numbers::pi));
  return convert(normal * n.get("scale", 1.0f) + n.get("mean", 0.0f), element);
}

/// Counts the classes whose cumulative weight is below a uniform sample.
static Array lowerMultinomial(Node &n) {
  Array logits = widen(n.ofRank(0, 2));
  n.require(logits.size(1) > 0, "expected at least one class");
  Array totals = scan(exp(logits - reduce(logits, 1, Combiner::Max, true)), 1,
                      Combiner::Add);
  Integers shape = {logits.size(0), n.get<int64_t>("sample_size", 1), 1};
  totals = expandDims(totals, 1);
  Array samples = drawUniforms(n, shape, logits.element()).first *
                  reduce(totals, 2, Combiner::Max, true);
  Type index = getElementType(n, "dtype", n.getBuilder().getI32Type());
  return min(sum(convert(totals <= samples, index), 2), logits.size(1) - 1);
}

static Outputs lowerDropout(Node &n) {
  Array x = n[0];
  if (!has(n, 2) || n.integer(2) == 0)
    return {x, full(n, x.shape(),
                    getOpset(n) < 10 ? x.element() : n.getBuilder().getI1Type(),
                    1)};
  Array sample = drawUniforms(n, x.shape(), widen(x).element()).first;
  Array ratio = has(n, 1) ? convert(reshape(n[1], {}), sample.element())
                          : scalarLike(sample, 0.5);
  Array isKept = sample >= ratio;
  return {convert(select(isKept, widen(x) / (1 - ratio), 0), x.element()),
          isKept};
}

void addRandomOps(OpRegistry &ops) {
  ops.beginFamily("Random numbers");
  add(ops, "RandomNormal", 0, "dtype mean scale seed shape", lowerRandom);
  add(ops, "RandomNormalLike", 1, "dtype mean scale seed", lowerRandom);
  add(ops, "RandomUniform", 0, "dtype high low seed shape", lowerRandom);
  add(ops, "RandomUniformLike", 1, "dtype high low seed", lowerRandom);
  add(ops, "Bernoulli", 1, "dtype seed", [](Node &n) {
    Array p = widen(n[0]);
    return convert(drawUniforms(n, p.shape(), p.element()).first < p,
                   getElementType(n, "dtype", n[0].element()));
  });
  add(ops, "Multinomial", 1, "dtype sample_size seed", lowerMultinomial);
  // Only the input `training_mode` makes the op drop anything.
  add(ops, "Dropout", {1, 3}, "ratio seed", lowerDropout);
}

} // namespace treadle::graph::onnx
