//===- Random.cpp - Uniform and normal random numbers ---------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Conversion/Graph/Ops/Philox.h"

using namespace mlir;

namespace treadle::graph {

/// As in TensorFlow, each group of results reserves 256 words for each result,
/// and takes the first samples that are within two standard deviations. Only
/// sixteen samples are drawn, which is too few once in 10^14 times.
static Array getTruncatedNormal(const Philox &generator, int64_t count,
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

/// A `tf.random.Generator` keeps its counter and then its key in the variable
/// that is input 0. This returns them, and reserves blocks for `count` results.
static Philox takeFromVariable(Node &n, Array count) {
  Philox::requireAlgorithm(n, 1);
  Array state = readVariable(n, 0, /*checksType=*/false);
  n.require(
      state.element().isInteger(64) && state.rank() == 1 && state.count() >= 3,
      "expected a state of three int64, but got " + toString(state.type()));
  Array words = toUnsigned(state, 64);
  Philox taken{pick(words, 0, 2), pick(words, 0, 0), pick(words, 0, 1)};
  Array low = taken.low + toUnsigned(reshape(count, {}), 64) * kBlocksPerResult;
  Array counter = stack({low, taken.high + toUnsigned(low < taken.low, 64)}, 0);
  writeVariable(n, concatenate({convert(counter, state.element()),
                                sliceAxis(state, 0, 2, state.count())},
                               0));
  return taken;
}

static Philox getGenerator(Node &n, int64_t count) {
  StringRef type = n.getOpType();
  if (type.starts_with("Stateful"))
    return takeFromVariable(n, full(n, {}, n.getBuilder().getI64Type(), count));
  if (!type.starts_with("Stateless"))
    return Philox::fromState(n, times(count, kBlocksPerResult));
  return type.ends_with("V2") ? Philox::fromInputs(n, 1)
                              : Philox::fromSeed(n[1]);
}

static Outputs lowerRandom(Node &n) {
  StringRef type = n.getOpType();
  Integers shape = n.integers(type.starts_with("Stateful") ? 2 : 0);
  auto element = n.get<Type>(type == "RandomUniformInt" ? "Tout" : "dtype",
                             n.getBuilder().getF32Type());
  int64_t count = n.getTensorType(shape, element).getNumElements();
  Philox generator = getGenerator(n, count);
  if (n.hasFailed())
    return {};
  auto words = [&] {
    return generator.getWords(llvm::alignTo(count, 2) * getWordsEach(element));
  };
  Array flat = type.contains("Truncated")
                   ? getTruncatedNormal(generator, count, element)
               : type.contains("Normal") ? toNormal(words(), element)
               : type.contains("Int")    ? toRandomBits(words(), element)
                                         : toUniform(words(), element);
  if (type.contains("UniformInt")) {
    size_t last = n.getNumInputs() - 1;
    if (count > 0)
      check(n[last - 1] < n[last], "expected a minimum below the maximum");
    Array low = convert(n[last - 1], flat.element());
    flat = low + flat % (convert(n[last], flat.element()) - low);
  }
  return reshape(convert(sliceAxis(flat, 0, 0, count), element), shape);
}

static Outputs lowerKeyCounter(Node &n) {
  Philox generator = Philox::fromSeed(n[0]);
  return {reshape(generator.key, 1), stack({generator.low, generator.high}, 0),
          full(n, {}, n.getBuilder().getI32Type(), kPhiloxAlgorithm)};
}

void addRandomOps(OpRegistry &ops) {
  ops.beginFamily("Random numbers");
  ops.add("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", 1,
          lowerKeyCounter, "key counter alg");
  ops.add("RandomUniform RandomStandardNormal TruncatedNormal", 1, lowerRandom);
  ops.add("RandomUniformInt", 3, lowerRandom);
  ops.add("StatelessRandomGetAlg", 0, [](Node &n) {
    return full(n, {}, n.getBuilder().getI32Type(), kPhiloxAlgorithm);
  });
  for (std::string name :
       {"StatelessRandomUniform", "StatelessRandomUniformInt",
        "StatelessRandomUniformFullInt", "StatelessRandomNormal",
        "StatelessTruncatedNormal"}) {
    int bounds = name.ends_with("UniformInt") ? 2 : 0;
    ops.add(name, 2 + bounds, lowerRandom);
    ops.add(name + "V2", 4 + bounds, lowerRandom);
  }
  ops.add("StatefulUniform StatefulUniformFullInt StatefulStandardNormalV2 "
          "StatefulTruncatedNormal",
          3, lowerRandom);
  ops.add("StatefulUniformInt", 5, lowerRandom);
  ops.add("RngReadAndSkip RngSkip", 3, [](Node &n) {
    auto [key, low, high] = takeFromVariable(n, n[2]);
    return convert(stack({low, high, key}, 0), n.getBuilder().getI64Type());
  });
}

} // namespace treadle::graph
