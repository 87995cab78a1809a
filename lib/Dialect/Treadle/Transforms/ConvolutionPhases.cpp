//===- ConvolutionPhases.cpp - Skip the holes of a dilated input ----------===//
//
// Dilating the input by d puts d - 1 zeros, the "holes", between its elements.
// Each result position then meets real elements with only every d-th tap of the
// kernel, and which taps those are depends on its phase, the position modulo d.
// So each phase is an ordinary convolution of the undilated input with a slice
// of the kernel, and the results are interleaved. This is the polyphase, or
// sub-pixel, form of a transposed convolution.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Transforms/ExpandWindows.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <array>

using namespace mlir;
using namespace treadle;

/// Each phase is a kernel to compile, so there must be few of them, and much
/// work.
static constexpr int64_t kMaxPhases = 9;
static constexpr double kMinPhasedProducts = 1 << 24;

namespace {

/// The results at `phase + j * dilation` along one spatial dimension. Result
/// `j` sums tap `firstTap + u * dilation` times input `j + u + shift`.
struct Phase {
  int64_t firstTap, taps, shift;
};

/// Builds the phases of one convolution, on tensors transposed to
/// features-last.
class Phases {
public:
  Phases(TensorBuilder &b, ConvolutionOp op,
         function_ref<Value(ConvolutionOp)> expand);
  Value build();

private:
  Phase getPhase(size_t dim, int64_t phase);
  Value interleave(size_t dim, Value input, Value kernel);
  Value convolve(Value input, Value kernel);
  Value getSkippedProducts(Value kernel);

  TensorBuilder &b;
  ConvolutionOp op;
  function_ref<Value(ConvolutionOp)> expand;
  ArrayRef<int64_t> dilations;
  SmallVector<int64_t> windowShape, resultShape, phaseShape;
  /// The padding before the input, which all phases share.
  SmallVector<int64_t> low;
};

} // namespace

bool treadle::hasPhases(ConvolutionOp op) {
  int64_t phases = 1;
  for (auto [dim, dilation] : llvm::enumerate(op.getInputDilations())) {
    if (op.getStrides()[dim] != 1 || op.getDilations()[dim] != 1 ||
        dilation > getShape(op.getKernel())[op.getKernelLayout()[dim]] ||
        (phases *= dilation) > kMaxPhases)
      return false;
  }
  int64_t features = getShape(op)[op.getResultLayout().back()];
  return phases > 1 && op.getBatchGroups() == 1 &&
         static_cast<double>(getNumElements(op)) *
                 static_cast<double>(getNumElements(op.getKernel())) >=
             kMinPhasedProducts * static_cast<double>(features);
}

Phases::Phases(TensorBuilder &b, ConvolutionOp op,
               function_ref<Value(ConvolutionOp)> expand)
    : b(b), op(op), expand(expand), dilations(op.getInputDilations()),
      windowShape(
          applyPermutation(getShape(op.getKernel()), op.getKernelLayout())),
      resultShape(applyPermutation(getShape(op), op.getResultLayout())),
      phaseShape(resultShape) {
  windowShape.resize(dilations.size());
  for (auto [dim, dilation] : llvm::enumerate(dilations))
    phaseShape[dim + 1] =
        llvm::divideCeilSigned(resultShape[dim + 1], dilation);
}

Phase Phases::getPhase(size_t dim, int64_t phase) {
  int64_t dilation = dilations[dim], padding = op.getLow()[dim];
  int64_t firstTap = llvm::mod(padding - phase, dilation);
  return {firstTap,
          llvm::divideCeilSigned(windowShape[dim] - firstTap, dilation),
          (phase + firstTap - padding) / dilation};
}

Value Phases::convolve(Value input, Value kernel) {
  Integers natural = range(phaseShape.size());
  SmallVector<int64_t> ones(dilations.size(), 1), none(dilations.size(), 0);
  auto plain = b.make<ConvolutionOp>(
      getTypeLike(op, phaseShape), input, kernel, natural, natural, natural,
      ones, none, none, ones, ones, ArrayRef<int64_t>(), op.getFeatureGroups(),
      1, op.getPrecisionAttr());
  Value sums = expand(plain);
  plain.erase();
  return sums;
}

/// Gives [batch, position, phase, position, phase, ..., feature], with only one
/// phase in the dimensions before `dim`.
Value Phases::interleave(size_t dim, Value input, Value kernel) {
  if (dim == dilations.size()) {
    SmallVector<int64_t> shape = {phaseShape.front()};
    for (int64_t size : ArrayRef(phaseShape).slice(1, dilations.size()))
      shape.append({size, 1});
    shape.push_back(phaseShape.back());
    return b.reshape(convolve(input, kernel), shape);
  }
  SmallVector<Value> pieces;
  for (int64_t number : llvm::seq(dilations[dim])) {
    Phase phase = getPhase(dim, number);
    SmallVector<int64_t> starts(phaseShape.size(), 0),
        strides(phaseShape.size(), 1);
    starts[dim] = phase.firstTap;
    strides[dim] = dilations[dim];
    int64_t start = low[dim + 1] + phase.shift;
    Value part = b.slice(input, static_cast<int64_t>(dim) + 1, start,
                         start + phaseShape[dim + 1] + phase.taps - 1);
    pieces.push_back(
        interleave(dim + 1, part,
                   b.make<SliceOp>(kernel, starts, getShape(kernel), strides)));
  }
  return pieces.size() == 1 ? pieces.front()
                            : b.make<ConcatenateOp>(pieces, 2 * dim + 2);
}

/// For each phase and feature, the sum of the products with holes, which were
/// skipped. It is zero unless such a weight is infinite or NaN, and is added so
/// that the result is then NaN, as it must be.
Value Phases::getSkippedProducts(Value kernel) {
  int64_t phases = llvm::product_of(dilations),
          taps = llvm::product_of(windowShape), features = resultShape.back();
  auto sum = [&](Value terms) { return b.sumAlong(terms, {1}); };
  kernel =
      b.reshape(kernel, {taps, getShape(kernel)[dilations.size()], features});
  Value byTap = sum(b.make<MulOp>(kernel, b.zeros(kernel.getType())));

  SmallVector<bool> isHole;
  for (int64_t phase : llvm::seq(phases))
    for (int64_t tap : llvm::seq(taps)) {
      auto numbers = mlir::delinearize(phase, computeStrides(dilations));
      auto offsets = mlir::delinearize(tap, computeStrides(windowShape));
      isHole.push_back(
          llvm::any_of(llvm::seq(dilations.size()), [&](size_t dim) {
            return offsets[dim] % dilations[dim] !=
                   getPhase(dim, numbers[dim]).firstTap;
          }));
    }
  Value holes = b.make<ConstantOp>(DenseElementsAttr::get(
      RankedTensorType::get({phases, taps},
                            IntegerType::get(op.getContext(), 1)),
      isHole));
  std::array shape = {phases, taps, features};
  Value all = b.broadcast(byTap, shape, {1, 2});
  return sum(b.make<SelectOp>(b.broadcast(holes, shape, {0, 1}), all,
                              b.zeros(all.getType())));
}

Value Phases::build() {
  Value input = b.transpose(op.getInput(), op.getInputLayout());
  Value kernel = b.transpose(op.getKernel(), op.getKernelLayout());
  if (!op.getReversed().empty())
    kernel = b.make<ReverseOp>(kernel, op.getReversed());

  SmallVector<int64_t> none(resultShape.size(), 0), high = none;
  low = none;
  for (auto [dim, dilation] : llvm::enumerate(dilations))
    for (int64_t number : llvm::seq(dilation)) {
      Phase phase = getPhase(dim, number);
      low[dim + 1] = std::max(low[dim + 1], -phase.shift);
      high[dim + 1] = std::max(high[dim + 1],
                               phase.shift + phaseShape[dim + 1] + phase.taps -
                                   1 - getShape(input)[dim + 1]);
    }
  input = b.make<PadOp>(input, b.zeros(getRankZeroType(input.getType())), low,
                        high, none);
  Value sums = interleave(0, input, kernel);

  SmallVector<int64_t> merged = phaseShape, skippedShape(dilations),
                       skippedDims;
  for (auto [dim, dilation] : llvm::enumerate(dilations)) {
    merged[dim + 1] *= dilation;
    skippedDims.push_back(2 * static_cast<int64_t>(dim) + 2);
  }
  if (isa<FloatType>(getElementTypeOrSelf(kernel))) {
    skippedShape.push_back(resultShape.back());
    skippedDims.push_back(std::ssize(getShape(sums)) - 1);
    Value skipped =
        b.convert(b.reshape(getSkippedProducts(kernel), skippedShape),
                  getElementTypeOrSelf(sums));
    sums =
        b.make<AddOp>(sums, b.broadcast(skipped, getShape(sums), skippedDims));
  }
  sums = b.reshape(sums, merged);
  for (auto [dim, size] : llvm::enumerate(resultShape))
    sums = b.slice(sums, static_cast<int64_t>(dim), 0, size);
  return b.transpose(sums, invertPermutationVector(op.getResultLayout()));
}

Value treadle::splitIntoPhases(TensorBuilder &b, ConvolutionOp op,
                               function_ref<Value(ConvolutionOp)> expand) {
  return Phases(b, op, expand).build();
}
