//===- WindowOps.cpp - Convolution and pooling ----------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Syntax.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/WindowOps.cpp.inc"

namespace treadle {

void TreadleDialect::addWindowOps() {
  addOperations<
#define GET_OP_LIST
#include "treadle/Dialect/Treadle/IR/WindowOps.cpp.inc"
      >();
}

namespace {
/// How a window moves over a dilated and padded input.
struct Movement {
  template <typename Op>
  static Movement of(Op op) {
    return {op.getStrides(), op.getLow(), op.getHigh(), op.getInputDilations(),
            op.getDilations()};
  }

  bool verify(const Constraint &c, int64_t rank) const {
    return c.entries("strides", strides, rank, 1) &&
           c.entries("low", low, rank) && c.entries("high", high, rank) &&
           c.entries("input_dilations", inputDilations, rank, 1) &&
           c.entries("dilations", dilations, rank, 1);
  }

  SmallVector<int64_t> countPositions(ArrayRef<int64_t> input,
                                      ArrayRef<int64_t> window) const {
    SmallVector<int64_t> counts;
    for (auto [i, size] : llvm::enumerate(input))
      counts.push_back(
          countWindows(low[i] + getSpan(size, inputDilations[i]) + high[i],
                       window[i], strides[i], dilations[i]));
    return counts;
  }

  ArrayRef<int64_t> strides, low, high, inputDilations, dilations;
};
} // namespace

LogicalResult ConvolutionOp::verify() {
  Constraint c1(*this, "convolution_c1"), c2(*this, "convolution_c2"),
      c3(*this, "convolution_c3"), c4(*this, "convolution_c4");
  int64_t rank = getShape(getInput()).size(), spatial = rank - 2;
  int64_t featureGroups = getFeatureGroups(), batchGroups = getBatchGroups();
  Movement movement = Movement::of(*this);
  if (!c1.within("the input's rank", rank, 2) ||
      !c1.equal("the kernel's rank", getShape(getKernel()).size(), rank) ||
      !c1.equal("the result's rank", getType().getRank(), rank) ||
      !c1.permutation("input_layout", getInputLayout(), rank) ||
      !c1.permutation("kernel_layout", getKernelLayout(), rank) ||
      !c1.permutation("result_layout", getResultLayout(), rank) ||
      !movement.verify(c2, spatial) ||
      !c2.dimensions("reversed", getReversed(), spatial) ||
      !c3.entries("the group counts", {featureGroups, batchGroups}, 2, 1) ||
      !c3.equal("one group count", std::min(featureGroups, batchGroups), 1))
    return failure();

  auto input = applyPermutation(getShape(getInput()), getInputLayout());
  auto kernel = applyPermutation(getShape(getKernel()), getKernelLayout());
  auto divides = [&](int64_t groups, StringRef what, int64_t size) {
    return size % groups == 0 ||
           c4.fail(what + " to be a multiple of " + Twine(groups), Twine(size));
  };
  if (!divides(batchGroups, "the batch", input.front()) ||
      !divides(featureGroups, "the input features", input.back()) ||
      !divides(featureGroups * batchGroups, "the output features",
               kernel.back()) ||
      !c4.equal("the kernel's input features", kernel[spatial],
                input.back() / featureGroups) ||
      !Constraint(*this, "convolution_c5").accumulates())
    return failure();

  Integers result =
      join(input.front() / batchGroups,
           movement.countPositions(ArrayRef(input).slice(1, spatial), kernel),
           kernel.back());
  return success(Constraint(*this, "convolution_c6")
                     .equal("the result's shape", getShape(*this),
                            applyPermutation(result, invertPermutationVector(
                                                         getResultLayout()))));
}

LogicalResult ReduceWindowOp::inferReturnTypes(MLIRContext *,
                                               std::optional<Location>,
                                               Adaptor op,
                                               SmallVectorImpl<Type> &types) {
  types = withShape(op.getInputs(),
                    Movement::of(op).countPositions(getShape(op.getInputs()[0]),
                                                    op.getSizes()));
  return success();
}

LogicalResult ReduceWindowOp::verify() {
  if (!verifyReduction(*this, getInputs(), getInits()))
    return failure();
  Constraint c1(*this, "reduce_window_c1");
  int64_t rank = getShape(getInputs()[0]).size();
  return success(c1.entries("sizes", getSizes(), rank, 1) &&
                 Movement::of(*this).verify(c1, rank) &&
                 Constraint(*this, "reduce_window_c2").inferred());
}

LogicalResult SelectAndScatterOp::verify() {
  Constraint c1(*this, "select_and_scatter_c1"),
      c2(*this, "select_and_scatter_c2"), c3(*this, "select_and_scatter_c3");
  ArrayRef<int64_t> shape = getShape(getInput());
  SmallVector<int64_t> ones(shape.size(), 1);
  Movement movement{getStrides(), getLow(), getHigh(), ones, ones};
  Type scalar = getRankZeroType(getType());
  return success(
      c1.entries("sizes", getSizes(), shape.size(), 1) &&
      movement.verify(c1, shape.size()) &&
      c2.equal(
          "the source", getSource().getType(),
          withShape(getInput(), movement.countPositions(shape, getSizes()))) &&
      c2.equal("the init", getInit().getType(), scalar) &&
      c3.region("select", getSelect(), {scalar, scalar}, getBoolType(scalar)) &&
      c3.combines("scatter", getScatter(), getInput()));
}

} // namespace treadle
