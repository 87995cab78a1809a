//===- ExpandNarrowFloats.cpp - f16 and bf16 as bits and f32 --------------===//

#include "Codegen/Host/LaneBuilder.h"
#include "Codegen/Host/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace treadle::codegen::host {
#define GEN_PASS_DEF_EXPANDNARROWFLOATSPASS
#include "Codegen/Host/Passes.h.inc"

namespace {

bool isNarrowFloat(Type type) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

bool hasF16Conversions(const Target &target) {
  return target.hasFeature("f16c");
}

/// The difference between the exponent biases of f32 and f16, in place.
constexpr uint32_t kRebias = (127 - 15) << 23;
constexpr unsigned kExtraMantissaBits = 23 - 10;

/// From the bits of a `narrow` float to f32.
Value widen(LaneBuilder &b, Value bits, Type narrow) {
  if (narrow.isF16() && hasF16Conversions(b.target))
    return b.convert<arith::ExtFOp>(b.convert<arith::BitcastOp>(bits, narrow),
                                    b.getF32Type());
  Value word = b.convert<arith::ExtUIOp>(bits, b.getI32Type());
  if (narrow.isBF16())
    return b.fromBits(b.shiftLeft(word, 16));

  Value magnitude = b.bitAnd(word, b.i32(0x7fff));
  Value subnormal = b.mul(b.convert<arith::SIToFPOp>(magnitude, b.getF32Type()),
                          b.f32(0x1p-24));
  Value isFinite = b.less(magnitude, b.i32(0x7c00));
  Value normal = b.add(b.shiftLeft(magnitude, kExtraMantissaBits),
                       b.select(isFinite, b.i32(kRebias), b.i32(2 * kRebias)));
  Value positive =
      b.select(b.less(magnitude, b.i32(0x0400)), subnormal, b.fromBits(normal));
  return b.copySign(positive, b.fromBits(b.shiftLeft(word, 16)));
}

/// Drops the low `count` bits, rounding to nearest even.
Value roundOff(LaneBuilder &b, Value word, unsigned count) {
  Value isOdd = b.bitAnd(b.shiftRight(word, count), b.i32(1));
  Value belowHalf = b.i32((1U << (count - 1)) - 1);
  return b.shiftRight(b.add(b.add(word, belowHalf), isOdd), count);
}

/// From f32 to the bits of the nearest `narrow` float.
Value roundTo(LaneBuilder &b, Value x, Type narrow) {
  Type i16 = b.getI16Type();
  auto vector = dyn_cast<VectorType>(x.getType());
  if (narrow.isBF16() && b.target.hasBf16 && vector &&
      vector.getNumElements() >= 8)
    return b.convert<arith::BitcastOp>(b.convert<arith::TruncFOp>(x, narrow),
                                       i16);
  if (narrow.isBF16())
    return b.convert<arith::TruncIOp>(
        b.select(b.isNaN(x), b.i32(0x7fc0), roundOff(b, b.toBits(x), 16)), i16);
  if (hasF16Conversions(b.target))
    return b.convert<arith::BitcastOp>(b.convert<arith::TruncFOp>(x, narrow),
                                       i16);

  Value a = b.abs(x);
  // The last place of 0.5 is worth as much as that of a subnormal f16.
  Value half = b.f32(0.5);
  Value subnormal = b.sub(b.toBits(b.add(a, half)), b.toBits(half));
  Value normal =
      roundOff(b, b.sub(b.toBits(a), b.i32(kRebias)), kExtraMantissaBits);
  Value finite = b.select(b.less(a, b.f32(0x1p-14)), subnormal, normal);
  Value notFinite = b.select(b.isNaN(x), b.i32(0x7e00), b.i32(0x7c00));
  Value magnitude = b.select(b.less(a, b.f32(0x1p16)), finite, notFinite);
  Value sign = b.bitAnd(b.shiftRight(b.toBits(x), 16), b.i32(0x8000));
  return b.convert<arith::TruncIOp>(b.bitOr(magnitude, sign), i16);
}

/// From f64 to f32, rounding to odd, so that rounding the result again to a
/// narrow float is the same as rounding once.
Value truncateToOdd(LaneBuilder &b, Value x) {
  Value nearest = b.convert<arith::TruncFOp>(x, b.getF32Type());
  Value back = b.convert<arith::ExtFOp>(nearest, b.getF64Type());
  auto toWord = [&](Value flag) {
    return b.convert<arith::ExtUIOp>(flag, b.getI32Type());
  };
  Value towardZero =
      b.sub(b.toBits(nearest), toWord(b.less(b.abs(x), b.abs(back))));
  Value isInexact = b.compare(arith::CmpFPredicate::ONE, x, back);
  return b.fromBits(b.bitOr(towardZero, toWord(isInexact)));
}

/// From an integer to an f32 that rounds to the same `narrow` float.
Value convertInteger(LaneBuilder &b, Value x, bool isSigned, Type narrow) {
  auto convertTo = [&](Type type) {
    return isSigned ? b.convert<arith::SIToFPOp>(x, type)
                    : b.convert<arith::UIToFPOp>(x, type);
  };
  // An integer that f32 cannot hold overflows f16 either way.
  unsigned width = getElementTypeOrSelf(x).getIntOrFloatBitWidth();
  if (width <= 16 || narrow.isF16())
    return convertTo(b.getF32Type());
  if (width == 64) {
    // Round to odd the 11 bits that f64 may have no room for.
    Value low = b.integer(64, 0x7ff);
    Value odd = b.bitAnd(b.bitOr(x, b.add(b.bitAnd(x, low), low)),
                         b.integer(64, ~int64_t{0x7ff}));
    Value magnitude = isSigned ? math::AbsIOp::create(b, x).getResult() : x;
    x = b.select(b.less(magnitude, b.integer(64, int64_t{1} << 53)), x, odd);
  }
  return truncateToOdd(b, convertTo(b.getF64Type()));
}

/// An op that looks at narrow floats as numbers, with the types it had.
struct Computation {
  Operation *op;
  SmallVector<Type, 3> operandTypes;
  Type resultType;
};

bool computesOnNarrowFloats(Operation *op) {
  if (llvm::none_of(op->getOperandTypes(), isNarrowFloat) &&
      llvm::none_of(op->getResultTypes(), isNarrowFloat))
    return false;
  if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op);
  return isa<vector::FMAOp, vector::ReductionOp>(op);
}

/// The result of the op, as f32 if it is a narrow float.
Value computeInF32(LaneBuilder &b, Operation *op, ValueRange operands,
                   Type resultType) {
  Value x = operands.front();
  Type element = getElementTypeOrSelf(resultType);
  if (isa<arith::ExtFOp>(op) && element.isF32())
    return x;
  if (isa<arith::TruncFOp>(op))
    return getElementTypeOrSelf(x).isF64() ? truncateToOdd(b, x) : x;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return convertInteger(b, x, isa<arith::SIToFPOp>(op), element);
  Operation *wide = b.clone(*op);
  wide->setOperands(operands);
  if (isNarrowFloat(element))
    wide->getResult(0).setType(withElement(resultType, b.getF32Type()));
  return wide->getResult(0);
}

void expand(const Computation &computation, const Target &target) {
  Operation *op = computation.op;
  // A reduction has operands and a result of different shapes.
  auto builderFor = [&](Type type) { return LaneBuilder(op, type, target); };
  SmallVector<Value> operands(op->getOperands());
  for (auto [operand, type] : llvm::zip(operands, computation.operandTypes)) {
    LaneBuilder b = builderFor(type);
    if (isNarrowFloat(type))
      operand = widen(b, operand, getElementTypeOrSelf(type));
  }
  LaneBuilder b = builderFor(computation.resultType);
  Value result = computeInF32(b, op, operands, computation.resultType);
  if (isNarrowFloat(computation.resultType))
    result = roundTo(b, result, getElementTypeOrSelf(computation.resultType));
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

void replaceConstant(Operation *op, Attribute value) {
  OpBuilder b(op);
  TypedAttr bits;
  if (auto elements = dyn_cast<DenseElementsAttr>(value))
    bits = elements.bitcast(b.getI16Type());
  else if (auto scalar = dyn_cast<FloatAttr>(value))
    bits = b.getIntegerAttr(b.getI16Type(), scalar.getValue().bitcastToAPInt());
  else
    return;
  op->replaceAllUsesWith(arith::ConstantOp::create(b, op->getLoc(), bits));
  op->erase();
}

struct ExpandNarrowFloatsPass
    : impl::ExpandNarrowFloatsPassBase<ExpandNarrowFloatsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = Target::of(getOperation(), targetCpu);
    if (failed(target))
      return signalPassFailure();

    SmallVector<Computation> computations;
    SmallVector<Value> narrowValues;
    auto collect = [&](ValueRange values) {
      for (Value value : values)
        if (isNarrowFloat(value.getType()))
          narrowValues.push_back(value);
    };
    getOperation().walk([&](Block *block) {
      collect(block->getArguments());
      for (Operation &op : *block) {
        // An intrinsic's types are fixed.
        if (op.use_empty() || !isa<LLVM::CallIntrinsicOp>(*op.user_begin()) ||
            !isa<LLVM::BitcastOp>(op))
          collect(op.getResults());
        if (computesOnNarrowFloats(&op))
          computations.push_back({&op,
                                  SmallVector<Type, 3>(op.getOperandTypes()),
                                  op.getResult(0).getType()});
      }
    });

    // Ops that only move values need nothing but the new type.
    Type i16 = IntegerType::get(&getContext(), 16);
    for (Value value : narrowValues) {
      value.setType(withElement(value.getType(), i16));
      if (Attribute constant; matchPattern(value, m_Constant(&constant)))
        replaceConstant(value.getDefiningOp(), constant);
    }
    for (const Computation &computation : computations)
      expand(computation, *target);
  }
};

} // namespace
} // namespace treadle::codegen::host
