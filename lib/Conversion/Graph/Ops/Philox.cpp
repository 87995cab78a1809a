//===- Philox.cpp - TensorFlow's generator of random numbers --------------===//

#include "Conversion/Graph/Ops/Philox.h"

#include "Dialect/Treadle/Expansions/RandomBits.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph {

/// The even and the odd elements of the last axis.
static std::pair<Array, Array> splitPairs(Array x) {
  if (x.builder().hasFailed())
    return {x, x};
  x = reshape(x, join(x.shape().drop_back(), {x.size(-1) / 2, 2}));
  return {pick(x, -1, 0), pick(x, -1, 1)};
}

Philox Philox::fromSeed(Array seed) {
  requireShape(seed, 2, "the seed");
  seed = toUnsigned(seed, 64);
  Array key = scalarLike(seed, 0x02461e293ec8f720);
  auto [low, high] =
      splitPairs(Philox{key, pick(seed, 0, 0), pick(seed, 0, 1)}.getWords(4));
  Array mixed = joinHalves(low, high);
  return {pick(mixed, 0, 0), scalarLike(key, 0), pick(mixed, 0, 1)};
}

Philox Philox::fromState(Node &n, int64_t blocks) {
  Array state = takeRandomState(
      n, {n.get<int64_t>("seed", 0), n.get<int64_t>("seed2", 0)}, blocks);
  return {pick(state, 0, 0), pick(state, 0, 1), pick(state, 0, 2)};
}

void Philox::requireAlgorithm(Node &n, size_t input) {
  constexpr int64_t kAutomatic = 3;
  int64_t algorithm = n.integer(input);
  n.require(algorithm == kPhiloxAlgorithm || algorithm == kAutomatic,
            "expected the Philox algorithm");
}

Philox Philox::fromInputs(Node &n, size_t first) {
  requireAlgorithm(n, first + 2);
  Array counter = toUnsigned(n.ofRank(first + 1, 1), 64);
  return {toUnsigned(pick(n.ofRank(first, 1), 0, 0), 64), pick(counter, 0, 0),
          pick(counter, 0, 1)};
}

Array Philox::getBlocks(Array steps) const {
  return stack(getPhiloxBlocks(key, low, high, steps), -1);
}

Array Philox::getWords(int64_t count) const {
  Array steps =
      iota(key.builder(), llvm::divideCeilSigned(count, 4), 0, key.element());
  return sliceAxis(reshape(getBlocks(steps), -1), 0, 0, count);
}

int64_t getWordsEach(Type element) {
  return element.isF64() || element.isInteger(64) ? 2 : 1;
}

/// Random bits fill the mantissa of a number in [1, 2).
Array toUniform(Array words, Type element) {
  Node &n = Node::of(words);
  auto real = dyn_cast<FloatType>(element);
  if (!n.require(real && real.getWidth() >= 16, "expected a type of floats"))
    return words;
  if (real.isF64()) {
    auto [high, low] = splitPairs(words);
    words = joinHalves(low, high);
  }
  Type bits =
      n.getBuilder().getIntegerType(real.getWidth(), /*isSigned=*/false);
  Array mantissa =
      convert(words, bits) & (std::exp2(real.getFPMantissaWidth() - 1) - 1);
  return bitcast(mantissa | bitcast(full(n, {}, element, 1), bits), element) -
         1;
}

/// Box and Muller's transform of each pair, in f32 or f64.
Array toNormal(Array words, Type element) {
  Array uniform = toUniform(
      words,
      element.isF64() ? element : words.builder().getBuilder().getF32Type());
  auto [first, second] = splitPairs(uniform);
  Array radius = sqrt(log(max(first, 1e-7)) * -2);
  Array angle = second * (2 * std::numbers::pi);
  return reshape(
      stack({apply<SinOp>(angle) * radius, apply<CosOp>(angle) * radius}, -1),
      uniform.shape());
}

Array toRandomBits(Array words, Type element) {
  if (getWordsEach(element) == 1)
    return words;
  auto [low, high] = splitPairs(words);
  return joinHalves(low, high);
}

} // namespace treadle::graph
