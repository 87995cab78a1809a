//===- Interface.cpp - Arguments and results of dynamic sizes -------------===//
//
// A caller's array is dense, at the start of a buffer that has the size of its
// bound. So padding an argument, and removing a result's padding, are reshapes
// from and to a vector.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "Dialect/Treadle/IR/Signature.h"

using namespace mlir;

namespace treadle {

Values BoundedShapes::beginFunction(ArrayBuilder &b, ValueRange arguments,
                                    ArrayRef<Integers> least) {
  leastShapes.assign(least.begin(), least.end());
  int64_t count = 0;
  for (auto [argument, shape] : llvm::zip(arguments, least))
    for (auto [bound, size] : llvm::zip(getShape(argument), shape))
      count += size < bound;
  if (count == 0)
    return arguments;
  // A barrier is never evaluated.
  sizes =
      b.make<BarrierOp>(Value(full(b, count, b.getBuilder().getI64Type(), 0)))
          .getResult(0);
  equalSizes = range(count);

  Values padded;
  for (auto [argument, shape] : llvm::zip(arguments, least)) {
    Array x(b, argument);
    Extents extents = getExtents(x);
    for (auto [extent, bound, size] : llvm::zip(extents, x.shape(), shape))
      if (size < bound)
        extent = argumentSizes.emplace_back(
            algebra.getElement(sizes, argumentSizes.size(), {size, bound}));
    if (Sizes(shape) != x.shape()) {
      // The rows hold what is static, so that they are moved whole.
      auto last = llvm::find_if(llvm::reverse(extents),
                                std::not_fn(&Extent::isConstant));
      size_t outer = extents.rend() - last;
      int64_t row = std::max<int64_t>(product(x.shape().drop_front(outer)), 1);
      x = withExtents(treadle::reshape(x, {x.count() / row, row}),
                      {algebra.floorDiv(multiplyAll(extents), row), row});
      x = reshape(x, extents);
    }
    padded.push_back(x);
  }
  return padded;
}

/// The runtime can check sizes of arguments, before anything runs.
bool BoundedShapes::recordEqualSizes(const Extent &lhs, const Extent &rhs) {
  int64_t left = llvm::find(argumentSizes, lhs) - argumentSizes.begin(),
          right = llvm::find(argumentSizes, rhs) - argumentSizes.begin();
  if (std::max(left, right) == std::ssize(argumentSizes))
    return false;
  auto [first, other] = std::minmax({equalSizes[left], equalSizes[right]});
  llvm::replace(equalSizes, other, first);
  return true;
}

LogicalResult BoundedShapes::finishFunction(func::FuncOp function) {
  Operation *end = &function.front().back();
  OpBuilder builder(end);
  ArrayBuilder b(builder, function.getLoc());
  Arrays resultSizes;
  DenseSet<unsigned> dynamicResults;
  for (OpOperand &result : end->getOpOperands()) {
    if (!isDynamic(result.get()))
      continue;
    dynamicResults.insert(result.getOperandNumber());
    // A later check may have lowered a bound, or have fixed every size.
    Extents extents = getExtents(result.get());
    Array x = withExtents({b, result.get()}, extents);
    if (!isDynamic(x)) {
      result.set(x);
      continue;
    }
    Integers least;
    int64_t row = 1;
    for (auto [extent, bound] : llvm::zip(extents, x.shape())) {
      least.push_back(std::clamp<int64_t>(algebra.getMin(extent), 0, bound));
      row = least.back() < bound ? 1 : row * std::max<int64_t>(bound, 1);
      if (least.back() < bound)
        resultSizes.push_back(algebra.build(
            b, algebra.min(algebra.max(extent, least.back()), bound)));
    }
    Array rows = reshape(x, {algebra.floorDiv(multiplyAll(extents), row), row});
    result.set(
        treadle::reshape(resize(rows, {x.count() / row, row}), x.shape()));
    function.setResultAttr(result.getOperandNumber(), kLeastShapeAttrName,
                           builder.getDenseI64ArrayAttr(least));
  }
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           end->getOperandTypes()));

  for (auto [number, least] : llvm::enumerate(leastShapes)) {
    bool isBounded = Sizes(least) != getShape(function.getArgument(number));
    if (isBounded)
      function.setArgAttr(number, kLeastShapeAttrName,
                          builder.getDenseI64ArrayAttr(least));
    // A donation only permits the reuse of memory.
    if (std::optional<unsigned> result = getAliasedResult(function, number);
        result && (isBounded || dynamicResults.contains(*result)))
      function.removeArgAttr(number, kAliasesAttrName);
  }
  if (!resultSizes.empty()) {
    Array all = stack(resultSizes, 0);
    end->insertOperands(end->getNumOperands(), Value(all));
    if (failed(function.insertResult(function.getNumResults(), all.type(), {})))
      return failure();
  }
  if (sizes) {
    if (failed(function.insertArgument(function.getNumArguments(),
                                       sizes.getType(), {}, function.getLoc())))
      return failure();
    sizes.replaceAllUsesWith(function.getArguments().back());
    sizes.getDefiningOp()->erase();
    function->setAttr(kEqualSizesAttrName,
                      builder.getDenseI64ArrayAttr(equalSizes));
  }
  return failure(b.hasFailed());
}

} // namespace treadle
