//===- Products.cpp - Contractions and convolutions -----------------------===//

#include "Check/Reference/TensorOp.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Runtime/System/ISA.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle::check {

/// The documented bound on a contraction, in roundoffs.
static constexpr int64_t kContractionRoundoffs = 1024;
/// Products are summed in blocks of this many, and so many columns at a time.
/// That keeps our own error small, and the right operand in the cache.
static constexpr int64_t kBlockDepth = 64, kBlockColumns = 256;

/// Adds to `row` the product of a vector and a matrix whose rows are `n` apart.
template <typename Number>
[[gnu::always_inline]] static void addProducts(Number *row, const Number *a,
                                               const Number *b, int64_t depth,
                                               int64_t width, int64_t n) {
  Number sums[kBlockColumns];
  std::fill_n(sums, width, 0);
  int64_t i = 0;
  for (; i + 4 <= depth; i += 4, b += 4 * n)
    for (int64_t j = 0; j < width; ++j)
      sums[j] += a[i] * b[j] + a[i + 1] * b[n + j] + a[i + 2] * b[2 * n + j] +
                 a[i + 3] * b[3 * n + j];
  for (; i < depth; ++i, b += n)
    for (int64_t j = 0; j < width; ++j)
      sums[j] += a[i] * b[j];
  for (int64_t j = 0; j < width; ++j)
    row[j] += sums[j];
}

/// Half of the check of a neural network is spent here.
TREADLE_VECTOR_CLONES
static void addProducts(double *row, const double *a, const double *b,
                        int64_t depth, int64_t width, int64_t n) {
  addProducts<double>(row, a, b, depth, width, n);
}

/// Multiplies the matrices of what `read` makes of each operand's elements.
template <typename Number, typename Read>
static std::vector<Number> multiplyAs(const RefTensor &lhs,
                                      const RefTensor &rhs, Read read) {
  auto convert = [&](const RefTensor &tensor) {
    std::vector<Number> numbers(tensor.size);
    for (int64_t at = 0; at < tensor.size; ++at)
      numbers[at] = read(tensor[at]);
    return numbers;
  };
  std::vector<Number> left = convert(lhs), right = convert(rhs);
  int64_t m = lhs.shape[1], k = lhs.shape[2], n = rhs.shape[2];
  std::vector<Number> result(lhs.shape[0] * m * n);
  auto addBlock = [&](int64_t batch, int64_t row, int64_t step,
                      int64_t column) {
    int64_t depth = std::min(kBlockDepth, k - step);
    int64_t width = std::min(kBlockColumns, n - column);
    addProducts(&result[(batch * m + row) * n + column],
                &left[(batch * m + row) * k + step],
                &right[(batch * k + step) * n + column], depth, width, n);
  };
  for (int64_t batch = 0; batch < lhs.shape[0]; ++batch)
    for (int64_t column = 0; column < n; column += kBlockColumns)
      for (int64_t step = 0; step < k; step += kBlockDepth)
        for (int64_t row = 0; row < m; ++row)
          addBlock(batch, row, step, column);
  return result;
}

static double getMiddle(Interval x) {
  return x.isPoint() ? asReal(x.low) : asReal(x.low) / 2 + asReal(x.high) / 2;
}

RefTensor TensorOp::multiply(const RefTensor &lhs, const RefTensor &rhs,
                             const Format &format) {
  RefTensor result(format, {lhs.shape[0], lhs.shape[1], rhs.shape[2]});
  bool arePoints = lhs.hasOnlyPoints() && rhs.hasOnlyPoints();
  if (!format.isFloat) {
    auto sums =
        multiplyAs<uint64_t>(lhs, rhs, [](Interval x) { return x.low; });
    for (int64_t at = 0; at < result.size; ++at)
      result.set(at,
                 arePoints ? Interval(format.wrap(sums[at])) : format.anything);
    return result;
  }

  std::vector<double> middles = multiplyAs<double>(lhs, rhs, getMiddle);
  if (rounding.mode == Rounding::Unrounded) {
    for (int64_t at = 0; at < result.size; ++at)
      result.set(at, rounding.round(format, middles[at], middles[at], 0));
    return result;
  }
  // The sums of the products' magnitudes, at the middles and at their greatest.
  std::vector<double> inner,
      outer = multiplyAs<double>(lhs, rhs, [](Interval x) {
        return std::max(std::abs(asReal(x.low)), std::abs(asReal(x.high)));
      });
  if (!arePoints)
    inner = multiplyAs<double>(
        lhs, rhs, [](Interval x) { return std::abs(getMiddle(x)); });
  int64_t k = lhs.shape[2];
  int64_t ownRoundings = std::min(k, kBlockDepth) + k / kBlockDepth;
  double error = static_cast<double>(std::min(k, kContractionRoundoffs)) *
                     format.wideRoundoff +
                 static_cast<double>(ownRoundings) * 0x1p-52;
  // Each product and each partial sum may be flushed to zero.
  double flushed = static_cast<double>(2 * k) *
                   (format.width == 64 ? format.leastNormal : 0x1p-126);
  for (int64_t at = 0; at < result.size; ++at) {
    double radius = error * outer[at] + flushed +
                    (arePoints ? 0 : std::abs(outer[at] - inner[at]));
    // Which of NaN and the infinities comes out may depend on the order.
    if (!std::isfinite(radius) ||
        outer[at] > (format.width == 64 ? 1e308 : 3e38))
      result.set(at, rounding.mode == Rounding::Bounded
                         ? format.anything
                         : rounding.round(format, middles[at], middles[at], 0));
    else
      result.set(at, rounding.round(format, middles[at] - radius,
                                    middles[at] + radius, 0));
  }
  return result;
}

RefTensor TensorOp::contract(ContractOp op, const RefTensor &lhs,
                             const RefTensor &rhs) {
  IntegersRef left = op.getLhsFactors(), right = op.getRhsFactors();
  IntegersRef kept = op.getResultFactors();
  Integers batch, m, n, k;
  for (int64_t factor : kept)
    (!llvm::is_contained(left, factor)    ? n
     : !llvm::is_contained(right, factor) ? m
                                          : batch)
        .push_back(factor);
  for (int64_t factor : left)
    if (!llvm::is_contained(kept, factor))
      k.push_back(factor);
  auto arrange = [&](const RefTensor &operand, IntegersRef factors,
                     IntegersRef rows, IntegersRef columns) {
    auto count = [&](IntegersRef group) {
      return product(lookUp(operand.shape, findPositions(factors, group)));
    };
    return operand.transpose(findPositions(factors, join(batch, rows, columns)))
        .reshape({count(batch), count(rows), count(columns)});
  };
  Integers order = findPositions(kept, join(batch, m, n));
  return multiply(arrange(lhs, left, m, k), arrange(rhs, right, k, n),
                  Format(op.getType()))
      .reshape(lookUp(getShape(op), order))
      .transpose(invertPermutationVector(order));
}

/// For each group, this multiplies a matrix of all its windows by its part of
/// the kernel.
RefTensor TensorOp::convolve(ConvolutionOp op) {
  Format format(op.getType());
  RefTensor kernel = get(op.getKernel())
                         .transpose(op.getKernelLayout())
                         .reverse(op.getReversed());
  if (kernel.size == 0)
    return RefTensor::filled(format, getShape(op), Interval());
  int64_t rank = std::ssize(op.getStrides());
  int64_t groups = op.getFeatureGroups() * op.getBatchGroups();
  IntegersRef window = IntegersRef(kernel.shape).take_front(rank);
  int64_t depth = kernel.size / kernel.shape.back();
  Integers gaps = llvm::map_to_vector(op.getInputDilations(),
                                      [](int64_t step) { return step - 1; });
  RefTensor windows = listWindows(
      get(op.getInput())
          .transpose(op.getInputLayout())
          .pad(Interval(), join(0, op.getLow(), 0), join(0, op.getHigh(), 0),
               join(0, gaps, 0)),
      range(1, rank + 1), window, op.getStrides(), op.getDilations());
  Integers shape = lookUp(getShape(op), op.getResultLayout());
  int64_t rows = product(shape) / shape.back();
  RefTensor lhs =
      windows
          .reshape({op.getBatchGroups(), rows, op.getFeatureGroups(),
                    kernel.shape[rank], product(window)})
          .transpose({0, 2, 1, 4, 3})
          .reshape({groups, rows, depth});
  RefTensor rhs = kernel.reshape({depth, groups, shape.back() / groups})
                      .transpose({1, 0, 2});
  return multiply(lhs, rhs, format)
      .transpose({1, 0, 2})
      .reshape(shape)
      .transpose(invertPermutationVector(op.getResultLayout()));
}

} // namespace treadle::check
