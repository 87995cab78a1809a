//===- Constraints.cpp - Checks of ops' numbered constraints --------------===//

#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "llvm/ADT/SmallBitVector.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

namespace treadle {

std::string toString(ArrayRef<int64_t> list) {
  return llvm::interleaved_array(list).str();
}

std::string toString(TypeRange types) {
  return llvm::interleaved(types, ", ", "(", ")").str();
}

bool Constraint::fail(const Twine &expected, const Twine &actual) const {
  op->emitOpError("expected " + expected + ", but got " + actual + " (" +
                  label + ")");
  return false;
}

bool Constraint::equal(StringRef what, int64_t actual, int64_t expected) const {
  return actual == expected ||
         fail(what + " to be " + Twine(expected), Twine(actual));
}

bool Constraint::equal(StringRef what, IntegersRef actual,
                       IntegersRef expected) const {
  return actual == expected ||
         fail(what + " to be " + toString(expected), toString(actual));
}

bool Constraint::equal(StringRef what, TypeRange actual,
                       TypeRange expected) const {
  return llvm::equal(actual, expected) ||
         fail(what + " to be " + toString(expected), toString(actual));
}

bool Constraint::within(StringRef what, int64_t value, int64_t min,
                        int64_t max) const {
  if (value >= min && value <= max)
    return true;
  if (value < min && max == kElementLimit)
    return fail(what + " to be at least " + Twine(min), Twine(value));
  return fail(what + " to be in [" + Twine(min) + ", " + Twine(max) + "]",
              Twine(value));
}

bool Constraint::entries(StringRef what, IntegersRef list, int64_t count,
                         int64_t min) const {
  if (std::ssize(list) != count)
    return fail(what + " to have length " + Twine(count), toString(list));
  return llvm::all_of(list,
                      [&](int64_t entry) { return within(what, entry, min); });
}

bool Constraint::dimensions(StringRef what, IntegersRef list,
                            int64_t rank) const {
  llvm::SmallBitVector seen(rank);
  for (int64_t entry : list) {
    if (entry < 0 || entry >= rank || seen[entry])
      return fail(what + " to be distinct and in [0, " + Twine(rank) + ")",
                  toString(list));
    seen.set(entry);
  }
  return true;
}

bool Constraint::permutation(StringRef what, IntegersRef list,
                             int64_t rank) const {
  return entries(what, list, rank) && dimensions(what, list, rank);
}

bool Constraint::fits(StringRef what, IntegersRef box,
                      IntegersRef shape) const {
  return llvm::all_of_zip(box, shape, std::less_equal<>()) ||
         fail(what + " to fit inside " + toString(shape), toString(box));
}

bool Constraint::oneShape(StringRef what, ValueRange tensors) const {
  if (tensors.empty())
    return fail("at least one " + what, "none");
  return llvm::all_of(tensors, [&](Value tensor) {
    return getShape(tensor) == getShape(tensors[0]) ||
           fail("each " + what + " to have shape " +
                    toString(getShape(tensors[0])),
                toString(getShape(tensor)));
  });
}

bool Constraint::sameElements(StringRef what, Value actual,
                              Value expected) const {
  return equal(what, getElementTypeOrSelf(actual),
               getElementTypeOrSelf(expected));
}

bool Constraint::accumulates() const {
  Type operand = getElementTypeOrSelf(op->getOperand(0));
  Type result = getElementTypeOrSelf(op->getResult(0));
  return sameElements("the second operand's elements", op->getOperand(1),
                      op->getOperand(0)) &&
         (canAccumulate(operand, result) ||
          fail("the result's elements to be " + toString(operand) +
                   " or a wider type of that kind",
               toString(result)));
}

bool Constraint::region(StringRef what, Region &region, TypeRange arguments,
                        TypeRange yielded) const {
  Block &block = region.front();
  if (block.empty() || !isa<YieldOp>(block.back()))
    return fail(what + " to end in 'treadle.yield'",
                block.empty() ? "nothing"
                              : block.back().getName().getStringRef());
  if (!llvm::equal(block.getArgumentTypes(), arguments))
    return fail(what + " to take " + toString(arguments),
                toString(block.getArgumentTypes()));
  // MLIR checks the terminator's own operands only after this op.
  if (llvm::is_contained(block.back().getOperands(), Value()))
    return fail(what + " to yield " + toString(yielded),
                "a value that was erased");
  return llvm::equal(block.back().getOperandTypes(), yielded) ||
         fail(what + " to yield " + toString(yielded),
              toString(block.back().getOperandTypes()));
}

bool Constraint::combines(StringRef what, Region &body,
                          ValueRange inputs) const {
  SmallVector<Type> scalars = withShape(inputs, {});
  SmallVector<Type> arguments = scalars;
  arguments.append(scalars);
  return region(what, body, arguments, scalars);
}

bool Constraint::inferred() const {
  auto inference = cast<InferTypeOpInterface>(op);
  SmallVector<Type> types;
  return succeeded(inference.inferReturnTypes(
             op->getContext(), op->getLoc(), op->getOperands(),
             op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
             op->getRegions(), types)) &&
         (inference.isCompatibleReturnTypes(types, op->getResultTypes()) ||
          equal("the result types", op->getResultTypes(), types));
}

bool verifyReduction(Operation *op, ValueRange inputs, ValueRange inits) {
  Constraint c2(op, "reduce_c2");
  return Constraint(op, "reduce_c1").oneShape("input", inputs) &&
         c2.equal("the number of operands", op->getNumOperands(),
                  2 * inputs.size()) &&
         c2.equal("the inits", inits.getTypes(), withShape(inputs, {})) &&
         Constraint(op, "reduce_c3")
             .combines("the body", op->getRegion(0), inputs);
}

SmallVector<Type> withShape(ValueRange tensors, ArrayRef<int64_t> shape) {
  SmallVector<Type> types;
  for (Value tensor : tensors)
    types.push_back(RankedTensorType::get(shape, getElementTypeOrSelf(tensor)));
  return types;
}

int64_t getSpan(int64_t size, int64_t step) {
  if (size == 0)
    return 0;
  return std::min<uint64_t>(
      llvm::SaturatingMultiplyAdd<uint64_t>(size - 1, step, 1),
      kElementLimit << 8);
}

int64_t countWindows(int64_t size, int64_t window, int64_t stride,
                     int64_t dilation) {
  int64_t span = getSpan(window, dilation);
  return size <= 0 || span > size ? 0 : (size - span) / stride + 1;
}

} // namespace treadle
