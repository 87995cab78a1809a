//===- Prepack.cpp - Rearrange weights ahead of their uses ----------------===//

#include "Dialect/Treadle/Transforms/Prepack.h"

#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cstring>
#include <vector>

using namespace mlir;
using namespace treadle;

/// A packed copy lives as long as its loop, so it must not be large.
static constexpr int64_t kMaxPrepackedBytes = int64_t{8} << 20;

/// If `value` is a constant, perhaps reshaped, that has no other use and is not
/// a splat, returns its elements. Booleans do not count, as MLIR packs them
/// into bits, and `transposeConstant` copies bytes.
static DenseElementsAttr findOwnConstant(Value value) {
  while (value.hasOneUse() && value.getDefiningOp<ReshapeOp>())
    value = value.getDefiningOp<ReshapeOp>().getInput();
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && value.hasOneUse() && !constant.getValue().isSplat() &&
                 !getElementTypeOrSelf(value).isInteger(1)
             ? constant.getValue()
             : DenseElementsAttr();
}

/// Reshapes a constant to `shape` and transposes it. Unlike other folding, this
/// is done at any size, as it is only one pass of copies.
static DenseElementsAttr transposeConstant(DenseElementsAttr constant,
                                           IntegersRef shape,
                                           IntegersRef permutation) {
  Integers sizes = applyPermutation(shape, permutation);
  Integers strides = applyPermutation(computeStrides(shape), permutation);
  auto type = constant.getType().clone(sizes);
  int64_t bytes = getElementBytes(type);
  int64_t run = strides.back() == 1 ? std::exchange(sizes.back(), 1) : 1;
  std::vector<char> copy(constant.getRawData().size());
  Integers index(sizes.size());
  for (size_t done = 0; done < copy.size(); done += run * bytes) {
    std::memcpy(&copy[done],
                &constant.getRawData()[mlir::linearize(index, strides) * bytes],
                run * bytes);
    for (size_t axis = sizes.size();
         axis-- > 0 && ++index[axis] == sizes[axis];)
      index[axis] = 0;
  }
  return DenseElementsAttr::getFromRawBuffer(type, copy);
}

/// Whether `value` is an argument that is bound once, perhaps rearranged.
static bool isBoundArgument(Value value) {
  while (isa_and_present<ReshapeOp, TransposeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
               : func::FuncOp();
  return function &&
         function.getArgAttr(argument.getArgNumber(), kWeightAttrName);
}

Prepacker::Prepacker(Operation *op, Value weights)
    : op(op), weights(weights), constant(findOwnConstant(weights)),
      isBound(isBoundArgument(weights)) {
  for (auto outer = op->getParentOfType<LoopLikeOpInterface>();
       outer && outer.isDefinedOutsideOfLoop(weights);
       outer = outer->getParentOfType<LoopLikeOpInterface>())
    loop = outer;
}

bool Prepacker::isInvariant() const {
  return loop && getByteSize(weights) <= kMaxPrepackedBytes;
}

Value Prepacker::rearrange(IntegersRef shape, IntegersRef permutation) const {
  OpBuilder builder(loop ? getLoop().getOperation() : op);
  TensorBuilder b(builder, op->getLoc());
  if (constant)
    return b.make<ConstantOp>(transposeConstant(constant, shape, permutation));
  // The planner stores a transposition that a later loop reads. One of a bound
  // argument is left to the runtime, and must not be merged with later views.
  Value packed = b.transpose(b.reshape(weights, shape), permutation);
  return isBound ? b.make<BarrierOp>(ValueRange(packed)).getResult(0) : packed;
}
