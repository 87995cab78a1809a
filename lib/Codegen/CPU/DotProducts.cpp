//===- DotProducts.cpp - Instructions that take several steps along K -----===//

#include "Codegen/CPU/DotProducts.h"

#include "Dialect/Treadle/Transforms/OperandProducers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using enum DotOperand;

/// The best come first. `pmaddubsw` is left out because it saturates, so
/// without VNNI bytes are widened to 16 bits. With it, LLVM makes one
/// `vpdpwssd` of a `pmaddwd` and its addition.
static constexpr DotProduct kDotProducts[] = {
    {"bf16", Bf16, Bf16, 64, "avx512bf16", "llvm.x86.avx512bf16.dpbf16ps.512",
     true},
    {"u8s8", U8, S8, 64, "avx512vnni", "llvm.x86.avx512.vpdpbusd.512", true},
    {"s8u8", S8, U8, 64, "avx512vnni", "llvm.x86.avx512.vpdpbusd.512", true},
    {"u8s8", U8, S8, 32, "avxvnni", "llvm.x86.avx512.vpdpbusd.256", true},
    {"s8u8", S8, U8, 32, "avxvnni", "llvm.x86.avx512.vpdpbusd.256", true},
    {"s16", S16, S16, 64, "avx512bw", "llvm.x86.avx512.pmaddw.d.512", false},
    {"s16", S16, S16, 32, "avx2", "llvm.x86.avx2.pmadd.wd", false},
    {"s16", S16, S16, 16, "sse2", "llvm.x86.sse2.pmadd.wd", false}};

static bool isAvailable(const DotProduct &dot, const Target &target) {
  return dot.vectorBytes == target.vectorBytes &&
         target.hasFeature(dot.feature);
}

const DotProduct *cpu::findDotProduct(const Target &target, DotOperand lhs,
                                      DotOperand rhs) {
  for (const DotProduct &dot : kDotProducts)
    if (dot.lhs == lhs && dot.rhs == rhs && isAvailable(dot, target))
      return &dot;
  return nullptr;
}

static bool canHold(DotOperand operand, Value tensor, Type accumulator) {
  if (operand == Bf16)
    return accumulator.isF32() && getElementTypeOrSelf(tensor).isBF16();
  if (!accumulator.isInteger(32))
    return false;
  IntegerRange range = findIntegerRange(tensor);
  return operand == U8 ? range.fitsUnsignedByte()
                       : range.fitsSigned(operand == S8 ? 8 : 16);
}

const DotProduct *cpu::findDotProduct(const Target &target, Value lhs,
                                      Value rhs, Type accumulator) {
  for (const DotProduct &dot : kDotProducts)
    if (canHold(dot.lhs, lhs, accumulator) &&
        canHold(dot.rhs, rhs, accumulator) && isAvailable(dot, target))
      return &dot;
  return nullptr;
}

Value cpu::add(LoopBuilder &builder, Value lhs, Value rhs) {
  if (isa<FloatType>(getElementTypeOrSelf(lhs)))
    return builder.create<arith::AddFOp>(lhs, rhs);
  return builder.create<arith::AddIOp>(lhs, rhs);
}

static Value addGroups(LoopBuilder &builder, const DotProduct &dot, Value lhs,
                       Value rhs, Value sum) {
  OpBuilder &b = builder.getOpBuilder();
  int64_t size = dot.getGroupSize();
  Type groups = getLaneType(dot.lhs == Bf16 ? Type(b.getBF16Type())
                                            : b.getIntegerType(32 / size),
                            size * getNumLanes(sum));
  // The unsigned operand comes first.
  if (dot.rhs == U8)
    std::swap(lhs, rhs);
  Elements operands = {builder.create<LLVM::BitcastOp>(groups, lhs),
                       builder.create<LLVM::BitcastOp>(groups, rhs)};
  if (dot.accumulates)
    operands.insert(operands.begin(), sum);
  Value result =
      builder
          .create<LLVM::CallIntrinsicOp>(
              sum.getType(), b.getStringAttr(dot.intrinsic), operands)
          .getResults();
  return dot.accumulates ? result : add(builder, sum, result);
}

Value cpu::multiplyAdd(LoopBuilder &builder, const Target &target,
                       const DotProduct *dot, Value lhs, Value rhs, Value sum) {
  if (dot)
    return addGroups(builder, *dot, lhs, rhs, sum);
  if (!isa<FloatType>(getElementTypeOrSelf(lhs)))
    return add(builder, builder.create<arith::MulIOp>(lhs, rhs), sum);
  if (target.hasFma)
    return builder.create<math::FmaOp>(lhs, rhs, sum);
  return add(builder, builder.create<arith::MulFOp>(lhs, rhs), sum);
}
