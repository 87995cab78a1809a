//===- ExpandSmallTypes.cpp - Hold small types in bytes -------------------===//
//
// First, each op that computes is rebuilt on wider types, between bitcasts from
// and to the small one. Those bitcasts change the width, so the IR is invalid
// for a moment. Then every small type is replaced by a byte, which turns them
// into no-ops.
//
// As in the ABI, only the low bits of such a byte count. An op that computes
// extends them, and leaves zeros above its results. One that moves elements
// does neither, so an update of a large argument stays in place.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Expansions/SmallFloats.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_EXPANDSMALLTYPESPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"

static bool isSigned(Type element) { return element.isSignlessInteger(); }

static Type getByteType(Type element) {
  return IntegerType::get(element.getContext(), 8,
                          isSigned(element) ? IntegerType::Signless
                                            : IntegerType::Unsigned);
}

static Type getByteTensorType(Type type) {
  if (!isSmall(type))
    return type;
  return cast<ShapedType>(type).clone(getByteType(getElementTypeOrSelf(type)));
}

static Type getComputeType(Type element) {
  if (!isSmall(element))
    return element;
  return isa<FloatType>(element) ? Float32Type::get(element.getContext())
                                 : getByteType(element);
}

static Array getByte(Array x) { return bitcast(x, getByteType(x.element())); }

/// The bits of an element, with zeros above them.
static Array getLowBits(Array x) {
  return getByte(x) & llvm::maxUIntN(x.width());
}

/// The element of a small integer type that has the low bits of a byte.
static Array fromLowBits(Array bits, Type element) {
  return bitcast(bitcast(bits, getByteType(element)) &
                     llvm::maxUIntN(element.getIntOrFloatBitWidth()),
                 element);
}

/// A signed byte with the low `width` bits of `byte`, sign-extended.
static Array extendSign(Array byte, unsigned width) {
  Array bits = bitcast(byte, byte.builder().getBuilder().getI8Type());
  return (bits << (8 - width)) >> (8 - width);
}

/// The same values in the type that ops compute in.
static Array toComputeType(Array x) {
  if (!isSmall(x.element()))
    return x;
  if (auto real = dyn_cast<FloatType>(x.element()))
    return decodeSmallFloat(getByte(x), real);
  return isSigned(x.element()) ? extendSign(getByte(x), x.width())
                               : getLowBits(x);
}

/// Converts from a type that is not small.
static Array narrow(Array x, Type element) {
  if (!isSmall(element))
    return convert(x, element);
  if (auto real = dyn_cast<FloatType>(element)) {
    Array wide = x.element().isF64() ? x : convert(x, getComputeType(real));
    return bitcast(encodeSmallFloat(wide, real), real);
  }
  Array byte = convert(x, getByteType(element));
  if (isa<FloatType>(x.element())) {
    unsigned width = element.getIntOrFloatBitWidth();
    byte = isSigned(element)
               ? min(max(byte, llvm::minIntN(width)), llvm::maxIntN(width))
               : min(byte, llvm::maxUIntN(width));
  }
  return fromLowBits(byte, element);
}

static Array expandConstant(TensorBuilder &b, ConstantOp op) {
  Type element = op.getType().getElementType();
  // An attribute has a byte for each element already.
  Array bytes(b, b.make<ConstantOp>(DenseElementsAttr::getFromRawBuffer(
                     cast<ShapedType>(getByteTensorType(op.getType())),
                     op.getValue().getRawData())));
  return bitcast(bytes, element);
}

/// Rebuilds the op on wider types, or returns null if it only moves elements.
static Value computeWidely(TensorBuilder &b, OpBuilder &builder,
                           Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return expandConstant(b, constant);
  if (isa<SelectOp>(op) ||
      !isa<ElementwiseOpInterface, IotaOp, ContractOp, ConvolutionOp>(op))
    return {};
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  auto operand = [&](unsigned i) { return Array(b, op->getOperand(i)); };
  if (isa<ConvertOp>(op))
    return narrow(toComputeType(operand(0)), element);
  if (isa<BitcastOp>(op))
    return isSmall(element) ? fromLowBits(getByte(operand(0)), element)
                            : bitcast(operand(0), element);

  SmallVector<Value> operands;
  for (unsigned i : llvm::seq(op->getNumOperands()))
    operands.push_back(isa<PopcountOp, ClzOp, ShiftRightLogicalOp>(op)
                           ? getLowBits(operand(i))
                           : toComputeType(operand(i)));
  if (isa<ShiftRightArithmeticOp>(op) && !isSigned(element))
    operands[0] =
        bitcast(extendSign({b, operands[0]}, element.getIntOrFloatBitWidth()),
                getByteType(element));
  // A product of floats is summed in at least f32.
  Type wide = getComputeType(element);
  if (isa<ContractOp, ConvolutionOp>(op) && isa<FloatType>(wide) &&
      !wide.isF64())
    wide = builder.getF32Type();
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(getTypeLike(result, wide));
  Array computed(b, copy->getResult(0));
  if (isa<ClzOp>(op))
    computed = computed - (8 - element.getIntOrFloatBitWidth());
  return narrow(computed, element);
}

/// An op that moves elements still computes with its indices.
static void extendIndices(TensorBuilder &b, Operation *op) {
  auto extend = [&](MutableOperandRange indices) {
    for (OpOperand &index : indices)
      index.set(toComputeType({b, index.get()}));
  };
  TypeSwitch<Operation *>(op)
      .Case<GatherOp, ScatterOp>(
          [&](auto op) { extend(op.getIndicesMutable()); })
      .Case<DynamicSliceOp, DynamicUpdateSliceOp>(
          [&](auto op) { extend(op.getStartsMutable()); });
}

namespace {
struct ExpandSmallTypesPass
    : impl::ExpandSmallTypesPassBase<ExpandSmallTypesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    SmallVector<Operation *> ops = findOpsOn(function, isSmall);
    if (failed(checkExpandable(ops, "small types")))
      return signalPassFailure();
    if (ops.empty() && llvm::none_of(function.getArgumentTypes(), isSmall))
      return markAllAnalysesPreserved();

    OpBuilder builder(function);
    for (Operation *op : ops) {
      builder.setInsertionPoint(op);
      TensorBuilder b(builder, op->getLoc());
      if (isa<AllReduceOp, ReduceScatterOp>(op)) {
        op->emitOpError("cannot combine small types; run "
                        "treadle-lower-collectives first");
        return signalPassFailure();
      }
      if (isABIBoundary(op)) {
        keepDeclaredType(op);
      } else if (Value expanded = computeWidely(b, builder, op)) {
        op->getResult(0).replaceAllUsesWith(expanded);
        op->erase();
      } else {
        extendIndices(b, op);
      }
    }

    function.walk([](Block *block) {
      for (Value argument : block->getArguments())
        argument.setType(getByteTensorType(argument.getType()));
      for (Operation &op : *block)
        for (Value result : op.getResults())
          result.setType(getByteTensorType(result.getType()));
    });
    storeAs(function, getByteTensorType);
  }
};
} // namespace

} // namespace treadle
