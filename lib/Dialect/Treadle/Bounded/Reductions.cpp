//===- Reductions.cpp - Combines elements along dynamic dimensions --------===//
//
// The padding is replaced by a value that changes no result.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace treadle {

/// The identity of the body if that is known. Otherwise the init has to serve,
/// which a reduction may apply any number of times.
static Array getNeutral(ArrayBuilder &b, Region &body, Value init) {
  Operation *combiner = getCombiner(body);
  if (!combiner || isSmall(init.getType()) || isComplex(init.getType()))
    return {b, init};
  return {b, TensorBuilder(b.getBuilder(), b.getLoc())
                 .scalar(getIdentity(combiner), init.getType())};
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, ReduceOp op) {
  followRule(b, op, [&](unsigned, int64_t dim) {
    return llvm::is_contained(op.getDimensions(), dim);
  });
  // An input that is static, such as the iota of an argmax, was built for the
  // bound.
  auto model = llvm::find_if(op.getInputs(),
                             [&](Value input) { return isDynamic(input); });
  if (model == op.getInputs().end())
    return op.getResults();
  Extents extents = getExtents(*model);
  for (auto [input, init] : llvm::zip(op.getInputsMutable(), op.getInits())) {
    Array x = b.build<ReshapeOp>(getShape(input.get()),
                                 getElementTypeOrSelf(init), input.get());
    setExtents(x, extents);
    input.set(mask(x, op.getDimensions(), getNeutral(b, op.getBody(), init)));
  }
  return op.getResults();
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, ScanOp op) {
  Extents extents = getExtents(op.getInputs()[0]);
  for (auto [input, init, result] :
       llvm::zip(op.getInputsMutable(), op.getInits(), op.getResults())) {
    b.require(getExtents(input.get()) == extents,
              "expected inputs of the same dynamic sizes");
    input.set(mask({b, input.get()}, op.getDimension(),
                   getNeutral(b, op.getBody(), init)));
    setExtents(result, extents);
  }
  return op.getResults();
}

/// The padding is sorted last, by an input of its own.
Values BoundedShapes::adaptOp(ArrayBuilder &b, SortOp op) {
  int64_t dim = op.getDimension();
  followRule(b, op, [&](unsigned, int64_t own) { return own == dim; });
  auto model = llvm::find_if(
      op.getInputs(), [&](Value input) { return isDynamic(input, dim); });
  if (model == op.getInputs().end())
    return op.getResults();
  Sizes shape = getShape(*model);
  Extent length = getExtents(*model)[dim];
  Extents extents = getExtents(op.getResult(0));
  if (extents[dim] == shape[dim])
    extents[dim] = length;
  require(b, algebra.isAtMost(extents[dim], length),
          "cannot take {0} elements out of {1}", {extents[dim], length});

  Array positions = getPositions(b, shape, dim);
  Array isInside = positions < buildLike(positions, length);
  Values inputs = op.getInputs();
  inputs.push_back(isInside);
  auto sort =
      b.make<SortOp>(withShape(inputs, getShape(op.getResult(0))), inputs, dim);
  IRMapping mapping;
  op.getComparator().cloneInto(&sort.getComparator(), mapping);
  Block &block = sort.getComparator().front();
  Type flag = getRankZeroType(isInside.element());
  Array first(b, block.addArgument(flag, b.getLoc()));
  Array second(b, block.addArgument(flag, b.getLoc()));
  OpOperand &goesFirst = block.back().getOpOperand(0);
  b.getBuilder().setInsertionPoint(&block.back());
  goesFirst.set(first & (~second | Array(b, goesFirst.get())));
  for (Value result : sort.getResults())
    setExtents(result, extents);
  return sort.getResults().drop_back();
}

/// Both operands are masked, as a product with zero can still be NaN.
Values BoundedShapes::adaptOp(ArrayBuilder &b, ContractOp op) {
  Sizes factors[] = {op.getLhsFactors(), op.getRhsFactors()};
  auto isSummed = [&](unsigned operand, int64_t dim) {
    return !llvm::is_contained(op.getResultFactors(), factors[operand][dim]);
  };
  followRule(b, op, isSummed);
  Arrays operands = {{b, op.getLhs()}, {b, op.getRhs()}};
  Extents extents[] = {getExtents(op.getLhs()), getExtents(op.getRhs())};
  Integers summed[2];
  for (auto [left, factor] : llvm::enumerate(factors[0])) {
    if (!isSummed(0, left))
      continue;
    int64_t right = findPositions(factors[1], factor)[0];
    int64_t bound = operands[0].size(left);
    Extent &lhs = extents[0][left], &rhs = extents[1][right];
    lhs = rhs = agree(b, lhs, rhs, bound);
    summed[0].push_back(left);
    summed[1].push_back(right);
  }
  for (unsigned side : {0, 1}) {
    Array x = operands[side];
    if (extents[side] != getExtents(x)) {
      x = b.build<ReshapeOp>(x.shape(), x.element(), x);
      setExtents(x, extents[side]);
    }
    op->setOperand(side, mask(x, summed[side], 0));
  }
  return {op};
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

static Extent getDilated(ExtentAlgebra &algebra, const Extent &size,
                         int64_t dilation) {
  return size + algebra.max(size - 1, 0) * (dilation - 1);
}

Extent BoundedShapes::countWindows(const Extent &size, const Extent &span,
                                   int64_t stride) {
  return algebra.isLess(0, size) *
         algebra.max(algebra.floorDiv(size - span, stride) + 1, 0);
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, ConvolutionOp op) {
  Array input(b, op.getInput()), kernel(b, op.getKernel());
  Extents ofInput = getExtents(input), ofKernel = getExtents(kernel),
          result = getExtents(op);
  Sizes inputLayout = op.getInputLayout(), kernelLayout = op.getKernelLayout(),
        resultLayout = op.getResultLayout();
  int64_t batch = inputLayout.front(), channels = inputLayout.back(),
          filters = kernelLayout.back();
  bool hasGroups = op.getFeatureGroups() * op.getBatchGroups() > 1;
  if (!b.require(
          !(op.getBatchGroups() > 1 && isDynamic(input, batch)) &&
              !(op.getFeatureGroups() > 1 && isDynamic(input, channels)) &&
              !(hasGroups && isDynamic(kernel, filters)),
          "does not support groups of a dynamic size"))
    return {op};
  if (op.getBatchGroups() == 1)
    result[resultLayout.front()] = ofInput[batch];
  result[resultLayout.back()] = ofKernel[filters];
  requireEqual(b, ofInput[channels],
               ofKernel[kernelLayout.drop_back().back()] *
                   op.getFeatureGroups());

  Integers masked = {channels}, high(op.getHigh()), shape(getShape(op));
  for (auto [i, stride] : llvm::enumerate(op.getStrides())) {
    int64_t dim = inputLayout[i + 1], taps = kernelLayout[i],
            inputDilation = op.getInputDilations()[i],
            dilation = op.getDilations()[i];
    Extent &count = result[resultLayout[i + 1]];
    count = countWindows(op.getLow()[i] +
                             getDilated(algebra, ofInput[dim], inputDilation) +
                             high[i],
                         getDilated(algebra, ofKernel[taps], dilation), stride);
    if (high[i] > 0 || inputDilation > 1 || isDynamic(kernel, taps))
      masked.push_back(dim);
    if (!isDynamic(kernel, taps))
      continue;
    // The kernel's padding must not decide how many windows there are.
    b.require(!llvm::is_contained(op.getReversed(), int64_t(i)),
              "does not support a reversed window of a dynamic size");
    int64_t windows = shape[resultLayout[i + 1]] =
        std::max<int64_t>(algebra.getMax(count), 1);
    high[i] = (windows - 1) * stride + getSpan(kernel.size(taps), dilation) -
              op.getLow()[i] - getSpan(input.size(dim), inputDilation);
  }
  op.getInputMutable().set(mask(input, masked, 0));
  op.getKernelMutable().set(mask(kernel, kernelLayout.drop_back(), 0));
  op.setHigh(high);
  op.getResult().setType(op.getType().clone(shape));
  setExtents(op, result);
  return {op};
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, ReduceWindowOp op) {
  Extents extents = getExtents(op.getInputs()[0]), result = extents;
  Integers masked;
  for (auto [dim, count] : llvm::enumerate(result)) {
    int64_t dilation = op.getInputDilations()[dim], high = op.getHigh()[dim];
    count = countWindows(op.getLow()[dim] +
                             getDilated(algebra, count, dilation) + high,
                         getSpan(op.getSizes()[dim], op.getDilations()[dim]),
                         op.getStrides()[dim]);
    if (high > 0 || dilation > 1)
      masked.push_back(dim);
  }
  for (auto [input, init, output] :
       llvm::zip(op.getInputsMutable(), op.getInits(), op.getResults())) {
    b.require(getExtents(input.get()) == extents,
              "expected inputs of the same dynamic sizes");
    input.set(mask({b, input.get()}, masked, Array(b, init)));
    setExtents(output, result);
  }
  return op.getResults();
}

/// No value keeps every `select` from choosing the padding, so no window may
/// reach it. JAX pads the input itself.
Values BoundedShapes::adaptOp(ArrayBuilder &b, SelectAndScatterOp op) {
  Extents extents = getExtents(op.getInput()),
          source = getExtents(op.getSource());
  bool hasIdentity = getCombiner(op.getScatter()) != nullptr;
  for (auto [dim, extent] : llvm::enumerate(extents)) {
    b.require(extent.isConstant() || (op.getHigh()[dim] <= 0 && hasIdentity),
              "does not support padding at the end of a dynamic dimension, or "
              "a body other than one commutative op");
    requireEqual(b, source[dim],
                 countWindows(op.getLow()[dim] + extent + op.getHigh()[dim],
                              op.getSizes()[dim], op.getStrides()[dim]));
  }
  op.getSourceMutable().set(mask({b, op.getSource()}, range(extents.size()),
                                 getNeutral(b, op.getScatter(), op.getInit())));
  setExtents(op, extents);
  return {op};
}

} // namespace treadle
