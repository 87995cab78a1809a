//===- Folds.cpp - Identities, and ops of constants -----------------------===//
//
// Splats fold at any size, as they take no memory. Other constants fold only if
// they are tiny, so compile time does not depend on the size of a constant.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/Folds.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/Interpreter.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace treadle {

/// A constant that is not a splat is folded only up to this many elements.
constexpr int64_t kMaxFoldedElements = 16;

/// Ops on complex numbers and small types are not folded. Later passes expand
/// them into ops on other types, which are.
static bool awaitsExpansion(Operation *op) {
  auto isExpanded = [](Type type) { return isComplex(type) || isSmall(type); };
  return llvm::any_of(op->getOperandTypes(), isExpanded) ||
         isExpanded(op->getResult(0).getType());
}

static APInt getScalarBits(Attribute scalar) {
  if (auto real = dyn_cast<FloatAttr>(scalar))
    return real.getValue().bitcastToAPInt();
  return cast<IntegerAttr>(scalar).getValue();
}

static bool isSplatOf(Attribute constant, TypedAttr scalar) {
  auto splat = dyn_cast_if_present<SplatElementsAttr>(constant);
  return splat && scalar && getBitsAt(splat, 0) == getScalarBits(scalar);
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// Returns the `c` for which `op(x, c)` is `x`, or null.
static TypedAttr getRightIdentity(Operation *op) {
  Builder builder(op);
  Type scalar = getScalarType(op->getResult(0).getType());
  if (isa<DivOp>(op))
    return builder.getOneAttr(scalar);
  if (isa<SubOp, ShiftLeftOp, ShiftRightLogicalOp, ShiftRightArithmeticOp>(op))
    return builder.getZeroAttr(scalar);
  return getIdentity(op);
}

/// Folds an op that gives one of its operands.
static Value foldToOperand(Operation *op, ArrayRef<Attribute> constants) {
  Value first = op->getOperand(0);
  if (isa<ConvertOp, BitcastOp>(op))
    return first.getType() == op->getResult(0).getType() ? first : Value();
  if (isa<NegOp, NotOp>(op)) {
    Operation *inner = first.getDefiningOp();
    return inner && inner->getName() == op->getName() ? inner->getOperand(0)
                                                      : Value();
  }
  if (auto select = dyn_cast<SelectOp>(op)) {
    if (auto splat = dyn_cast_if_present<SplatElementsAttr>(constants[0]))
      return splat.getSplatValue<bool>() ? select.getOnTrue()
                                         : select.getOnFalse();
    return select.getOnTrue() == select.getOnFalse() ? select.getOnTrue()
                                                     : Value();
  }
  if (constants.size() != 2)
    return {};
  Value second = op->getOperand(1);
  if (first == second && isa<AndOp, OrOp, MinOp, MaxOp>(op))
    return first;
  // Commutative ops have their constant moved to the right.
  if (!constants[1])
    return {};
  if (isSplatOf(constants[1], getRightIdentity(op)))
    return first;
  Type scalar = getScalarType(first.getType());
  if (isa<MulOp, AndOp>(op) && isa<IntegerType>(scalar) &&
      isSplatOf(constants[1], IntegerAttr::get(scalar, 0)))
    return second;
  return {};
}

OpFoldResult foldElementwise(Operation *op, ArrayRef<Attribute> constants) {
  if (awaitsExpansion(op) || hasSharding(op))
    return {};
  if (Value operand = foldToOperand(op, constants))
    return operand;
  if (!llvm::all_of(constants, [](Attribute constant) {
        return isa_and_present<DenseElementsAttr>(constant);
      }))
    return {};
  Value result = op->getResult(0);
  int64_t count = llvm::all_of(constants, llvm::IsaPred<SplatElementsAttr>)
                      ? 1
                      : getNumElements(result);
  if (getNumElements(result) == 0 || count > kMaxFoldedElements)
    return {};
  KnownTensors known;
  for (auto [operand, constant] : llvm::zip(op->getOperands(), constants))
    known[operand] = cast<DenseElementsAttr>(constant);
  return succeeded(interpret(op, known)) ? known.at(result)
                                         : DenseElementsAttr();
}

//===----------------------------------------------------------------------===//
// Ops that move elements
//===----------------------------------------------------------------------===//

/// Folds an op that takes all of its elements from its first operand, and gives
/// that operand itself if `isIdentity`.
static OpFoldResult foldView(Operation *op, Attribute input, bool isIdentity) {
  if (hasSharding(op))
    return {};
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (isIdentity && type == op->getOperand(0).getType())
    return op->getOperand(0);
  auto splat = dyn_cast_if_present<SplatElementsAttr>(input);
  return splat && type.getNumElements() > 0 ? splat.resizeSplat(type)
                                            : DenseElementsAttr();
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult IotaOp::fold(FoldAdaptor) {
  if (getType().getDimSize(getDimension()) != 1 || getNumElements(*this) == 0 ||
      awaitsExpansion(*this) || hasSharding(*this))
    return {};
  return fromBits(getType(), APInt(getType().getElementTypeBitWidth(), 0));
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  return foldView(*this, adaptor.getInput(), llvm::is_sorted(getDimensions()));
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  auto dense = dyn_cast_if_present<DenseElementsAttr>(adaptor.getInput());
  if (dense && dense.size() <= kMaxFoldedElements && !hasSharding(*this))
    return dense.reshape(getType());
  return foldView(*this, dense, true);
}

OpFoldResult TransposeOp::fold(FoldAdaptor adaptor) {
  return foldView(*this, adaptor.getInput(), llvm::is_sorted(getPermutation()));
}

OpFoldResult SliceOp::fold(FoldAdaptor adaptor) {
  auto dense = dyn_cast_if_present<DenseElementsAttr>(adaptor.getInput());
  if (!dense || getNumElements(*this) != 1 || awaitsExpansion(*this) ||
      hasSharding(*this))
    return foldView(*this, dense, true);
  int64_t position = 0;
  for (auto [size, start] : llvm::zip(getShape(getInput()), getStarts()))
    position = position * size + start;
  return fromBits(getType(), getBitsAt(dense, position));
}

OpFoldResult ReverseOp::fold(FoldAdaptor adaptor) {
  return foldView(*this, adaptor.getInput(),
                  llvm::all_of(getDimensions(), [&](int64_t dimension) {
                    return getType().getDimSize(dimension) <= 1;
                  }));
}

OpFoldResult WindowsOp::fold(FoldAdaptor adaptor) {
  return foldView(*this, adaptor.getInput(), true);
}

OpFoldResult DynamicSliceOp::fold(FoldAdaptor adaptor) {
  return foldView(*this, adaptor.getInput(), true);
}

OpFoldResult PadOp::fold(FoldAdaptor adaptor) {
  if (hasSharding(*this))
    return {};
  auto isZero = [](int64_t padding) { return padding == 0; };
  if (llvm::all_of(
          llvm::concat<const int64_t>(getLow(), getHigh(), getInterior()),
          isZero))
    return getInput();
  auto input = dyn_cast_if_present<SplatElementsAttr>(adaptor.getInput());
  auto value = dyn_cast_if_present<SplatElementsAttr>(adaptor.getValue());
  if (input && value && input.getRawData() == value.getRawData())
    return foldView(*this, input, false);
  return {};
}

OpFoldResult ConcatenateOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 && !hasSharding(*this) ? getInputs()[0]
                                                        : Value();
}

OpFoldResult DynamicUpdateSliceOp::fold(FoldAdaptor) {
  if (hasSharding(*this))
    return {};
  if (getUpdate().getType() == getType())
    return getUpdate();
  return getNumElements(getUpdate()) == 0 ? getInput() : Value();
}

} // namespace treadle
