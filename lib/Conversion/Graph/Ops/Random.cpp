//===- Random.cpp - Random numbers ----------------------------------------===//
//
// These are the numbers of TensorFlow's CPU kernels, and not those of its XLA
// bridge. Philox turns a key and a counter into four words; the counter then
// goes up by one, and the elements use the words in order.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/RandomBits.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph {

constexpr int64_t kPhilox = 1, kAutomatic = 3;

static Type getUnsigned(Node &n, unsigned width) {
  return n.getBuilder().getIntegerType(width, /*isSigned=*/false);
}

/// The even and the odd elements of the last axis.
static std::pair<Array, Array> splitPairs(Array x) {
  if (x.builder().hasFailed())
    return {x, x};
  x = reshape(x, join(x.shape().drop_back(), {x.size(-1) / 2, 2}));
  return {pick(x, -1, 0), pick(x, -1, 1)};
}

namespace {
/// The state of Philox: a key, and the two halves of a counter. Each is a ui64
/// scalar.
struct Generator {
  /// Scrambles a user's seed, so that no part of it matters more than another.
  static Generator fromSeed(Array seed) {
    Node &n = Node::of(seed);
    requireShape(seed, 2, "the seed");
    seed = convert(seed, getUnsigned(n, 64));
    Array key =
        reshape(constant(n, Sizes{0x02461e293ec8f720}, seed.element()), {});
    auto [low, high] = splitPairs(
        Generator{key, pick(seed, 0, 0), pick(seed, 0, 1)}.getWords(4));
    Array mixed = joinHalves(low, high);
    return {pick(mixed, 0, 0), scalarLike(key, 0), pick(mixed, 0, 1)};
  }

  /// The runtime keeps a counter for the node, and moves it on by 256 for each
  /// element.
  static Generator fromState(Node &n, int64_t count) {
    Array state = takeRandomState(
        n, {n.get<int64_t>("seed", 0), n.get<int64_t>("seed2", 0)},
        count * 256);
    return {pick(state, 0, 0), pick(state, 0, 1), pick(state, 0, 2)};
  }

  /// Version 2 of a stateless op takes the key, the counter and the algorithm
  /// as inputs.
  static Generator fromNode(Node &n, int64_t count) {
    if (!n.getOpType().starts_with("Stateless"))
      return fromState(n, count);
    if (!n.getOpType().ends_with("V2"))
      return fromSeed(n[1]);
    int64_t algorithm = n.integer(3);
    n.require(algorithm == kPhilox || algorithm == kAutomatic,
              "expected the Philox algorithm");
    Array counter = convert(n[2], getUnsigned(n, 64));
    return {convert(pick(n[1], 0, 0), counter.element()), pick(counter, 0, 0),
            pick(counter, 0, 1)};
  }

  /// The four words for each of `steps` from the counter, along a new axis.
  Array getBlocks(Array steps) const {
    return stack(getPhiloxBlocks(key, low, high, steps), -1);
  }

  Array getWords(int64_t count) const {
    Array steps =
        iota(key.builder(), llvm::divideCeilSigned(count, 4), 0, key.element());
    return sliceAxis(reshape(getBlocks(steps), -1), 0, 0, count);
  }

  Array key, low, high;
};
} // namespace

static int64_t getWordsEach(Type element) {
  return element.isF64() || element.isInteger(64) ? 2 : 1;
}

/// Random bits fill the mantissa of a number in [1, 2).
static Array toUniform(Array words, Type element) {
  Node &n = Node::of(words);
  auto real = dyn_cast<FloatType>(element);
  if (!n.require(real && real.getWidth() >= 16, "expected a type of floats"))
    return words;
  if (real.isF64()) {
    auto [high, low] = splitPairs(words);
    words = joinHalves(low, high);
  }
  Type bits = getUnsigned(n, real.getWidth());
  Array mantissa =
      convert(words, bits) & (std::exp2(real.getFPMantissaWidth() - 1) - 1);
  return bitcast(mantissa | bitcast(full(n, {}, element, 1), bits), element) -
         1;
}

/// Box and Muller's transform of each pair, in f32 or f64.
static Array toNormal(Array words, Type element) {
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

static Array toBits(Array words, Type element) {
  if (getWordsEach(element) == 1)
    return words;
  auto [low, high] = splitPairs(words);
  return joinHalves(low, high);
}

/// As in TensorFlow, each group of results reserves 256 words for each result,
/// and takes the first samples that are within two standard deviations. Only
/// sixteen samples are drawn, which is too few once in 10^14 times.
static Array getTruncatedNormal(const Generator &generator, int64_t count,
                                Type element) {
  constexpr int64_t kSamples = 16;
  Node &n = Node::of(generator.key);
  int64_t each = 4 / getWordsEach(element);
  Integers shape = {llvm::divideCeilSigned(count, each), kSamples / each};
  Type wide = generator.key.element();
  Array blocks = generator.getBlocks(iota(n, shape, 0, wide) * (each * 64) +
                                     iota(n, shape, 1, wide));
  Array samples = toNormal(reshape(blocks, {shape[0], shape[1] * 4}), element);
  Array isKept = abs(samples) < 2;
  Array ranks =
      scan(convert(isKept, n.getBuilder().getI32Type()), 1, Combiner::Add);
  Array isChosen = expandDims(isKept, 1) &
                   (expandDims(ranks, 1) == iota(n, {each, 1}, 0) + 1);
  return reshape(sum(select(isChosen, expandDims(samples, 1), 0), 2), -1);
}

static Outputs lowerRandom(Node &n) {
  StringRef type = n.getOpType();
  Integers shape = n.integers(0);
  auto element = n.get<Type>(type == "RandomUniformInt" ? "Tout" : "dtype",
                             n.getBuilder().getF32Type());
  int64_t count = n.getTensorType(shape, element).getNumElements();
  Generator generator = Generator::fromNode(n, count);
  if (n.hasFailed())
    return {};
  auto words = [&] {
    return generator.getWords(llvm::alignTo(count, 2) * getWordsEach(element));
  };
  Array flat = type.contains("Truncated")
                   ? getTruncatedNormal(generator, count, element)
               : type.contains("Normal") ? toNormal(words(), element)
               : type.contains("Int")    ? toBits(words(), element)
                                         : toUniform(words(), element);
  if (type.contains("UniformInt")) {
    size_t last = n.getNumInputs() - 1;
    Array low = convert(n[last - 1], flat.element());
    flat = low + flat % (convert(n[last], flat.element()) - low);
  }
  return reshape(convert(sliceAxis(flat, 0, 0, count), element), shape);
}

static Outputs lowerKeyCounter(Node &n) {
  Generator generator = Generator::fromSeed(n[0]);
  return {reshape(generator.key, 1), stack({generator.low, generator.high}, 0),
          full(n, {}, n.getBuilder().getI32Type(), kPhilox)};
}

void addRandomOps(OpRegistry &ops) {
  ops.beginFamily("Random numbers");
  ops.add("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", 1,
          lowerKeyCounter, "key counter alg");
  ops.add("RandomUniform RandomStandardNormal TruncatedNormal", 1, lowerRandom);
  ops.add("RandomUniformInt", 3, lowerRandom);
  ops.add("StatelessRandomGetAlg", 0, [](Node &n) {
    return full(n, {}, n.getBuilder().getI32Type(), kPhilox);
  });
  for (std::string name :
       {"StatelessRandomUniform", "StatelessRandomUniformInt",
        "StatelessRandomUniformFullInt", "StatelessRandomNormal",
        "StatelessTruncatedNormal"}) {
    int bounds = name.ends_with("UniformInt") ? 2 : 0;
    ops.add(name, 2 + bounds, lowerRandom);
    ops.add(name + "V2", 4 + bounds, lowerRandom);
  }
}

} // namespace treadle::graph
