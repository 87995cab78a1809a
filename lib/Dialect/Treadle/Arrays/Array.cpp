//===- Array.cpp - A tensor value together with its builder ---------------===//

#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include "Dialect/Treadle/IR/Constraints.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace treadle {

int64_t Array::axis(int64_t axis) const {
  int64_t count = rank();
  if (axis >= -count && axis < count)
    return axis < 0 ? axis + count : axis;
  owner->fail("expected an axis of a tensor of shape " + toString(shape()) +
              ", but got " + Twine(axis));
  return 0;
}

int64_t Array::size(int64_t position) const {
  position = axis(position);
  return position < rank() ? shape()[position] : 1;
}

RankedTensorType ArrayBuilder::getTensorType(Sizes shape, Type element) {
  if (!verifies && !hasError)
    return RankedTensorType::get(shape, element);
  if (!isElementType(element)) {
    fail("tensors of " + llvm::to_string(element) + " are not supported");
    element = builder.getF32Type();
  }
  if (llvm::all_of(shape, [](int64_t size) { return size >= 0; }))
    if (auto type = RankedTensorType::get(shape, element); isTensorType(type))
      return type;
  fail("a tensor cannot have the shape " + toString(shape));
  return RankedTensorType::get(Integers(shape.size(), 1), element);
}

void ArrayBuilder::fill(Region &region, TypeRange arguments,
                        function_ref<Values(ValueRange)> build) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(
      &region, {}, arguments, SmallVector<Location>(arguments.size(), loc));
  make<YieldOp>(build(block->getArguments()));
}

Arrays ArrayBuilder::verify(Operation *op) {
  if (verifies && !hasError)
    hasError = failed(mlir::verify(op, /*verifyRecursively=*/false));
  return llvm::map_to_vector(
      op->getResults(), [&](Value result) { return Array(*this, result); });
}

Array ArrayBuilder::fail(const Twine &message) {
  if (!std::exchange(hasError, true))
    emitError(loc, message);
  return getPlaceholder(getRankZeroType(builder.getF32Type()));
}

bool ArrayBuilder::require(bool condition, const Twine &message) {
  if (!condition)
    fail(message);
  return !hasError;
}

Array ArrayBuilder::getPlaceholder(RankedTensorType type) {
  return {*this, make<UnrealizedConversionCastOp>(TypeRange(type), ValueRange())
                     .getResult(0)};
}

} // namespace treadle
