//===- TransposedConvolution.cpp - Skip the products with zeros -----------===//
//
// A transposed convolution, like the gradient of a strided one, dilates and
// pads its input, so most taps of a window may meet a zero. Two forms avoid
// those products:
// - The polyphase form skips the holes. See Polyphase.h.
// - Overlap-add, or col2im, skips the padding too, and suits an input that is
//   much smaller than the result. Each element of the input is multiplied by
//   the whole kernel, and the products are shifted into place and summed.
//
// A skipped product is NaN if its weight is not finite. Both forms count such
// weights, and give NaN wherever a window has skipped one.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/Transforms/ExpandWindows.h"
#include "Dialect/Treadle/Transforms/Polyphase.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace treadle;

/// Either form has more kernels to compile, so it must save this many products.
static constexpr double kMinSavedProducts = 1 << 21;
/// Overlap-add stores its products, and reads each back at the cost of about
/// this many multiplications.
static constexpr double kCostOfOverlap = 32;
/// The products may take this many times the memory of the kernel and result.
static constexpr double kMaxOverlapGrowth = 8;

namespace {

/// A convolution with the input [batch, position..., group, channel], the
/// kernel [tap..., channel, group, feature] and the result [batch, position...,
/// group, feature].
class TransposedConvolution {
public:
  TransposedConvolution(ArrayBuilder &b, ConvolutionOp op,
                        ArrayRef<WindowAxis> spatial);

  Array buildPolyphase();
  Array buildOverlapAdd();

private:
  /// The factors of the contractions. Each spatial dimension has the last
  /// three.
  enum Factor : uint8_t {
    Batch,
    Group,
    Channel,
    Feature,
    Position,
    Phase,
    Tap
  };
  /// For one spatial dimension after another, its factors of these kinds.
  Integers getSpatialFactors(ArrayRef<Factor> kinds) const;
  Integers getInputFactors() const {
    return join(Batch, getSpatialFactors(Position), {Group, Channel});
  }
  /// In a tensor that has a pair of dimensions for each spatial one, from
  /// `first` on, the first and the second of each pair.
  std::pair<Integers, Integers> getPairDims(int64_t first) const {
    return deinterleave(range(first, first + 2 * rank));
  }
  /// The sizes of the group and the feature, and their dimensions in a tensor
  /// that has a batch and such pairs.
  Sizes getFeatureShape() const { return kernel.shape().take_back(2); }
  Integers getFeatureDims() const { return range(2 * rank + 1, 2 * rank + 3); }

  Array splitTaps(Array byTap, const PhaseClass &all);
  Array multiplyPhases(const Polyphase &polyphase, const PhaseClass &phases);
  Array overlapAdd(Array products);
  Array countNotFinite();
  Array finish(Array sums, function_ref<Array(Array)> countMet);

  ArrayBuilder &b;
  ConvolutionOp op;
  ArrayRef<WindowAxis> spatial;
  int64_t rank;
  /// `stored` is the kernel before the op reverses any of its taps.
  Array input, stored, kernel;
};

} // namespace

static Array splitGroups(Array x, int64_t groups) {
  return reshape(x, join(x.shape().drop_back(), groups, x.size(-1) / groups));
}

TransposedConvolution::TransposedConvolution(ArrayBuilder &b, ConvolutionOp op,
                                             ArrayRef<WindowAxis> spatial)
    : b(b), op(op), spatial(spatial), rank(std::ssize(spatial)),
      input(splitGroups(transpose({b, op.getInput()}, op.getInputLayout()),
                        op.getFeatureGroups())),
      stored(splitGroups(transpose({b, op.getKernel()}, op.getKernelLayout()),
                         op.getFeatureGroups())),
      kernel(reverse(stored, op.getReversed())) {}

Integers
TransposedConvolution::getSpatialFactors(ArrayRef<Factor> kinds) const {
  Integers factors;
  for (int64_t dim : llvm::seq(rank))
    for (Factor kind : kinds)
      factors.push_back(kind + 3 * dim);
  return factors;
}

/// For each tap, group and feature, the number of weights that are not finite.
Array TransposedConvolution::countNotFinite() {
  return sum(convert(~isFinite(kernel), b.getBuilder().getI32Type()), rank);
}

/// `countMet` sums the counts of the taps that each window has multiplied.
Array TransposedConvolution::finish(Array sums,
                                    function_ref<Array(Array)> countMet) {
  if (kernel.isFloat()) {
    Array counts = countNotFinite();
    sums = select(countMet(counts) != sum(counts, range(rank)), kNaN, sums);
  }
  sums = reshape(convert(sums, op.getType().getElementType()),
                 applyPermutation(getShape(op), op.getResultLayout()));
  return transpose(sums, invertPermutationVector(op.getResultLayout()));
}

//===----------------------------------------------------------------------===//
// The polyphase form
//===----------------------------------------------------------------------===//

/// Turns [tap..., rest] into [(u, phase)..., rest], padded with zeros.
Array TransposedConvolution::splitTaps(Array byTap, const PhaseClass &all) {
  Integers none(byTap.rank(), 0), high = none, shape;
  for (int64_t dim : llvm::seq(rank)) {
    int64_t taps = all.taps[dim], period = all.numPhases[dim];
    high[dim] = taps * period - byTap.size(dim);
    shape.append({taps, period});
  }
  return reshape(pad(byTap, 0, none, high),
                 join(shape, byTap.shape().drop_front(rank)));
}

Array TransposedConvolution::multiplyPhases(const Polyphase &polyphase,
                                            const PhaseClass &phases) {
  RankedTensorType type = getTypeLike(
      op, join(input.size(0), phases.getResultShape(), getFeatureShape()));
  if (llvm::is_contained(phases.taps, 0))
    return full(b, type.getShape(), type.getElementType(), 0);

  // If the op reverses whole periods of taps, its phases descend as they are
  // stored. Reversing the windows instead leaves the weights a plain view,
  // which can be packed ahead of time.
  const PhaseClass &all = polyphase.getAllPhases();
  bool isInOrder = std::ssize(op.getReversed()) == rank &&
                   llvm::all_of(spatial, [](const WindowAxis &axis) {
                     return axis.taps % axis.getPeriod() == 0;
                   });
  Array windows = polyphase.getWindows(phases);
  Array weights = splitTaps(isInOrder ? stored : kernel, all);
  if (isInOrder) {
    windows = reverse(windows, range(input.rank(), windows.rank()));
  } else {
    Integers starts(weights.rank(), 0), limits(weights.shape());
    for (int64_t dim : llvm::seq(rank)) {
      limits[2 * dim] = phases.taps[dim];
      starts[2 * dim + 1] = phases.firstPhase[dim];
      limits[2 * dim + 1] = phases.firstPhase[dim] + phases.numPhases[dim];
    }
    weights = reverse(slice(weights, starts, limits), getPairDims(0).second);
  }
  return {
      b,
      b.make<ContractOp>(
          type, windows, weights,
          join(getInputFactors(), getSpatialFactors(Tap)),
          join(getSpatialFactors({Tap, Phase}), {Channel, Group, Feature}),
          join(Batch, getSpatialFactors({Position, Phase}), {Group, Feature}),
          op.getPrecisionAttr())};
}

Array TransposedConvolution::buildPolyphase() {
  Polyphase polyphase(input, scalarLike(input, 0), /*firstDim=*/1, spatial);
  const PhaseClass &all = polyphase.getAllPhases();
  Array sums = polyphase.build([&](const PhaseClass &phases) {
    return multiplyPhases(polyphase, phases);
  });
  return finish(sums, [&](Array counts) {
    Array byPhase = sum(splitTaps(counts, all), getPairDims(0).first);
    return polyphase.interleave(
        broadcastAlong(reverse(byPhase, range(rank)),
                       join(1, all.getResultShape(), getFeatureShape()),
                       join(getPairDims(1).second, getFeatureDims())));
  });
}

//===----------------------------------------------------------------------===//
// Overlap-add
//===----------------------------------------------------------------------===//

/// Takes [batch, (position, tap)..., group, feature], with the taps reversed.
Array TransposedConvolution::overlapAdd(Array products) {
  for (auto [number, axis] : llvm::enumerate(spatial)) {
    auto dim = static_cast<int64_t>(number) + 1;
    Integers outer(products.shape().take_front(dim));
    Integers inner(products.shape().drop_front(dim + 2));
    // Rows of `length + step` that are read as rows of `length` are each
    // shifted by one more step than the row before.
    int64_t rows = axis.inputSize, step = rows == 1 ? 0 : axis.inputDilation;
    int64_t length = (rows - 1) * step + axis.taps;
    Array flat =
        reshape(padAxis(products, 0, dim + 1, 0, length + step - axis.taps),
                join(outer, rows * (length + step), inner));
    Array shifted = reshape(sliceAxis(flat, dim, 0, rows * length),
                            join(outer, {rows, length}, inner));
    Array sums = rows == 1 ? dropAxis(shifted, dim) : sum(shifted, dim);

    int64_t low = axis.low - (axis.taps - 1);
    int64_t span = getSpan(axis.resultSize, axis.stride);
    sums = padAxis(sums, 0, dim, low, span - length - low);
    Integers strides(sums.rank(), 1);
    strides[dim] = axis.stride;
    products = slice(sums, Integers(sums.rank(), 0), sums.shape(), strides);
  }
  return products;
}

Array TransposedConvolution::buildOverlapAdd() {
  Integers pairs;
  for (const WindowAxis &axis : spatial)
    pairs.append({axis.inputSize, axis.taps});
  Type element = op.getType().getElementType();
  if (isa<FloatType>(element) && element.getIntOrFloatBitWidth() < 32)
    element = b.getBuilder().getF32Type();
  Value products = b.make<ContractOp>(
      RankedTensorType::get(join(input.size(0), pairs, getFeatureShape()),
                            element),
      input, reverse(kernel, range(rank)), getInputFactors(),
      join(getSpatialFactors(Tap), {Channel, Group, Feature}),
      join(Batch, getSpatialFactors({Position, Tap}), {Group, Feature}),
      op.getPrecisionAttr());
  return finish(overlapAdd({b, products}), [&](Array counts) {
    return overlapAdd(broadcastAlong(
        reverse(counts, range(rank)), join(1, pairs, getFeatureShape()),
        join(getPairDims(1).second, getFeatureDims())));
  });
}

//===----------------------------------------------------------------------===//
// The choice of a form
//===----------------------------------------------------------------------===//

Value treadle::skipZeroProducts(ArrayBuilder &b, ConvolutionOp op) {
  Integers input =
      applyPermutation(getShape(op.getInput()), op.getInputLayout());
  Integers kernel =
      applyPermutation(getShape(op.getKernel()), op.getKernelLayout());
  Integers result = applyPermutation(getShape(op), op.getResultLayout());
  int64_t rank = std::ssize(input) - 2;
  if (op.getBatchGroups() != 1 || 3 * rank + 4 > kFactorLimit ||
      op.getType().getElementType().isInteger(1))
    return {};

  // The pairs of a position and a tap that each form visits, times the number
  // of features and the size of the batch.
  auto direct = static_cast<double>(result.front() * result.back());
  double phased = direct, overlapped = direct;
  bool canOverlap = true;
  SmallVector<WindowAxis> spatial;
  for (int64_t dim : llvm::seq(rank)) {
    const WindowAxis &axis = spatial.emplace_back(WindowAxis{
        input[dim + 1], result[dim + 1], kernel[dim], op.getStrides()[dim],
        op.getDilations()[dim], op.getInputDilations()[dim], op.getLow()[dim]});
    auto taps = static_cast<double>(axis.taps);
    double pairs = static_cast<double>(axis.resultSize) * taps;
    direct *= pairs;
    phased *= axis.getPeriod() == 1 ? pairs
                                    : pairs * static_cast<double>(axis.stride) /
                                          static_cast<double>(axis.getPeriod());
    overlapped *= static_cast<double>(axis.inputSize) * taps;
    canOverlap &= axis.dilation == 1 &&
                  (axis.inputSize - 1) * axis.inputDilation <= axis.taps;
  }
  canOverlap &= overlapped <= kMaxOverlapGrowth *
                                  static_cast<double>(getNumElements(op) +
                                                      llvm::product_of(kernel));
  auto channels = static_cast<double>(kernel[rank]);
  direct *= channels;
  phased *= channels;
  overlapped = canOverlap ? overlapped * (channels + kCostOfOverlap) : direct;
  if (direct - std::min(phased, overlapped) < kMinSavedProducts)
    return {};
  TransposedConvolution convolution(b, op, spatial);
  return phased <= overlapped ? convolution.buildPolyphase()
                              : convolution.buildOverlapAdd();
}
