//===- Sampling.cpp - Draws from other distributions ----------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Conversion/Graph/Ops/Philox.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph {

static bool isStateless(Node &n) {
  return n.getOpType().starts_with("Stateless");
}

/// Returns uniform numbers of f64.
static Array drawUniform(const Philox &generator, Sizes shape) {
  Type wide = generator.key.builder().getBuilder().getF64Type();
  return reshape(toUniform(generator.getWords(times(product(shape), 2)), wide),
                 shape);
}

/// Finds where uniform numbers fall among each row's running sums. TensorFlow
/// gives the same classes unless it divides the rows between threads.
static Outputs lowerMultinomial(Node &n) {
  Array logits = n.ofRank(0, 2);
  int64_t rows = logits.size(0), samples = n.integer(1);
  if (!requireInexact(logits, /*allowsComplex=*/false) ||
      !n.require(logits.size(1) > 0, "expected at least one class") ||
      !n.require(samples >= 0, "expected a count that is not negative"))
    return {};
  int64_t reserved = times(rows, times(plus(samples, 3) / 4, 8));
  Philox generator =
      isStateless(n) ? Philox::fromSeed(n[2])
                     : Philox::fromState(n, times(reserved, kBlocksPerResult));
  logits = convert(logits, n.getBuilder().getF64Type());
  Array counts = isFinite(logits);
  Array greatest = reduce(select(counts, logits, -kInfinity), 1, Combiner::Max,
                          /*keepAxes=*/true);
  Array sums =
      scan(select(counts, exp(logits - greatest), 0), 1, Combiner::Add);
  Array targets = drawUniform(generator, {rows, samples}) *
                  sliceAxis(sums, 1, sums.size(1) - 1, sums.size(1));
  return sum(convert(expandDims(sums, 1) <= expandDims(targets, 2),
                     n.get<Type>("output_dtype", n.getBuilder().getI64Type())),
             2);
}

/// Fisher and Yates's shuffle of the positions along the first axis.
static Outputs lowerShuffle(Node &n) {
  Array x = n[0];
  if (x.count() <= 1 || x.size(0) <= 1)
    return x;
  int64_t size = x.size(0), swaps = size - 1;
  Philox generator =
      isStateless(n) ? Philox::fromInputs(n, 1)
                     : Philox::fromState(n, llvm::divideCeilSigned(swaps, 4));
  Type index = n.getBuilder().getI64Type();
  Array firsts = iota(n, swaps, 0, index);
  Array partners =
      firsts + convert(generator.getWords(swaps), index) % (size - firsts);
  return gather(x,
                repeat(scalarLike(firsts, swaps), iota(n, size, 0, index),
                       [&](Array first, ArrayRef<Array> now) {
                         Array second = gather(partners, first);
                         Array one = dynamicSlice(now[0], first, 1),
                               other = dynamicSlice(now[0], second, 1);
                         return Arrays{dynamicUpdate(
                             dynamicUpdate(now[0], other, first), one, second)};
                       })[0]);
}

/// Builds a loop that runs `body` on the state for as long as `holds`.
static Arrays repeatWhile(ArrayRef<Array> state,
                          function_ref<Array(ArrayRef<Array>)> holds,
                          function_ref<Arrays(ArrayRef<Array>)> body) {
  ArrayBuilder &b = state.front().builder();
  auto inits = llvm::to_vector_of<Value>(state);
  SmallVector<Type> types(ValueRange(inits).getTypes());
  auto loop = b.make<WhileOp>(types, inits);
  fill(b, loop.getCond(), types,
       [&](ArrayRef<Array> now) { return Arrays{holds(now)}; });
  fill(b, loop.getBody(), types, body);
  return b.verify(loop);
}

namespace {
/// A block gives two numbers of f64, of which the second is used first. Each
/// element has its own such buffer, and refills it from its own next block.
struct PairBuffer {
  /// Draws a number for the elements that are `wanted`.
  Array draw(const Philox &generator, Array &next, Array wanted,
             Array (*transform)(Array, Type)) {
    Array refills = wanted & ~hasSpare;
    Array pair = transform(generator.getBlocks(next), spare.element());
    Array drawn = select(hasSpare, spare, pick(pair, -1, 1));
    spare = select(refills, pick(pair, -1, 0), spare);
    hasSpare = hasSpare ^ wanted;
    next = next + convert(refills, next.element());
    return drawn;
  }

  Array spare, hasSpare;
};
} // namespace

/// Marsaglia and Tsang's method, which repeats until every element has accepted
/// a sample. `firstBlocks` says where each one's random numbers start.
static Array drawGamma(const Philox &generator, Array alpha,
                       Array firstBlocks) {
  ArrayBuilder &b = alpha.builder();
  Array d = alpha + select(alpha < 1, fullLike(alpha, 2.0 / 3), -1.0 / 3);
  Array c = 1.0 / 3 / sqrt(d);
  Array isExponential = abs(alpha - 1) < std::numeric_limits<double>::epsilon();
  Array isValid = (alpha > 0) & isFinite(alpha);
  Array zeros = fullLike(alpha, 0), none = fullLike(isValid, 0);
  Arrays end = repeatWhile(
      {isValid & ~isExponential, zeros, firstBlocks, zeros, none, zeros, none},
      [](ArrayRef<Array> now) {
        return reduce(now[0], range(now[0].rank()), Combiner::Max);
      },
      [&](ArrayRef<Array> now) {
        Array isPending = now[0], next = now[2];
        PairBuffer normals{now[3], now[4]}, uniforms{now[5], now[6]};
        Array x = normals.draw(generator, next, isPending, toNormal);
        Array root = 1 + c * x, v = root * root * root, square = x * x;
        Array isTried = isPending & (root > 0);
        Array u = uniforms.draw(generator, next, isTried, toUniform);
        Array accepts =
            isTried & ((u < 1 - 0.0331 * square * square) |
                       (log(u) < 0.5 * square + d * (1 - v + log(v))));
        return Arrays{isPending & ~accepts,
                      select(accepts, d * v, now[1]),
                      next,
                      normals.spare,
                      normals.hasSpare,
                      uniforms.spare,
                      uniforms.hasSpare};
      });
  if (b.hasFailed())
    return alpha;
  Array u =
      PairBuffer{end[5], end[6]}.draw(generator, end[2], isValid, toUniform);
  Array sample = select(isExponential, -log(1 - u),
                        select(alpha < 1, end[1] * pow(u, 1 / alpha), end[1]));
  return select(isValid, sample, select(alpha >= 0, alpha, kNaN));
}

/// The stateless op is given the result's whole shape, and the other only the
/// part before that of `alpha`.
static Outputs lowerGamma(Node &n) {
  Array alpha = n[n.getNumInputs() - 1];
  Integers shape =
      join(n.integers(0), isStateless(n) ? Sizes() : alpha.shape());
  int64_t count = n.getTensorType(shape, alpha.element()).getNumElements();
  if (!requireInexact(alpha, /*allowsComplex=*/false) ||
      !n.require(Sizes(shape).take_back(alpha.rank()) == alpha.shape(),
                 "expected the shape " + toString(shape) + " to end in " +
                     toString(alpha.shape())))
    return {};
  Philox generator = !isStateless(n)
                         ? Philox::fromState(n, times(count, kBlocksPerResult))
                     : n.getOpType().ends_with("V3") ? Philox::fromInputs(n, 1)
                                                     : Philox::fromSeed(n[1]);
  if (count == 0)
    return full(n, shape, alpha.element(), 0);
  // The samples for one `alpha` have consecutive blocks.
  Integers table = {count / alpha.count(), alpha.count()};
  Type step = generator.key.element();
  Array numbers = iota(n, table, 1, step) * table[0] + iota(n, table, 0, step);
  Array wide = convert(reshape(alpha, table[1]), n.getBuilder().getF64Type());
  Array samples = drawGamma(generator, broadcastTo(wide, table),
                            numbers * kBlocksPerResult);
  return reshape(convert(samples, alpha.element()), shape);
}

/// Inverts the distribution function, as XLA does. The parameters are the last
/// four inputs. The stateless op broadcasts them, and the other has one of each
/// for every row.
static Outputs lowerParameterizedTruncatedNormal(Node &n) {
  Integers shape = n.integers(0);
  size_t first = n.getNumInputs() - 4;
  Type wide = n.getBuilder().getF64Type();
  int64_t count = n.getTensorType(shape, wide).getNumElements();
  if (!requireInexact(n[first], /*allowsComplex=*/false))
    return {};
  auto parameter = [&](size_t position) {
    Array x = convert(n[first + position], wide);
    return isStateless(n) || x.rank() == 0 ? broadcastTo(x, shape)
                                           : broadcastAlong(x, shape, 0);
  };
  Philox generator = isStateless(n)
                         ? Philox::fromSeed(n[1])
                         : Philox::fromState(n, times(count, kBlocksPerResult));
  Array mean = parameter(0), deviation = parameter(1);
  Array least = parameter(2), most = parameter(3);
  // Probabilities are exact only in the lower tail, so the upper is mirrored.
  Array scale = select(least > mean, -deviation, deviation);
  auto getProbability = [&](Array bound) {
    return erfc((mean - bound) / scale / std::numbers::sqrt2) / 2;
  };
  Array from = getProbability(least), to = getProbability(most);
  Array u = drawUniform(generator, shape) + 0x1p-53;
  Array sample = mean + scale * getNormalQuantile(from + (to - from) * u);
  Array isValid = (deviation > 0) & (least < most);
  check(reduce(isValid, range(isValid.rank()), Combiner::Min),
        "expected a positive deviation, and a minimum below the maximum");
  // Past 38 deviations both probabilities are 0, and the nearer bound stands
  // in.
  return convert(clamp(select(from == to, mean, sample), least, most),
                 n[first].element());
}

void addSamplingOps(OpRegistry &ops) {
  ops.beginFamily("Random numbers");
  ops.add("Multinomial", 2, lowerMultinomial);
  ops.add("StatelessMultinomial", 3, lowerMultinomial);
  ops.add("RandomShuffle", 1, lowerShuffle);
  ops.add("StatelessShuffle", 4, lowerShuffle);
  ops.add("RandomGamma", 2, lowerGamma);
  ops.add("StatelessRandomGammaV2", 3, lowerGamma);
  ops.add("StatelessRandomGammaV3", 5, lowerGamma);
  ops.add("ParameterizedTruncatedNormal", 5, lowerParameterizedTruncatedNormal);
  ops.add("StatelessParameterizedTruncatedNormal", 6,
          lowerParameterizedTruncatedNormal);
}

} // namespace treadle::graph
