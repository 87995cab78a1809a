//===- ExpandMath.cpp - Polynomials and library calls for math ------------===//

#include "Codegen/Host/Approximations.h"
#include "Codegen/Host/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace treadle::codegen::host {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "Codegen/Host/Passes.h.inc"

namespace {

struct MathFunction {
  /// In the C library, for f64.
  StringRef name;
  /// The inline forms, if there are any.
  Value (*inlineF32)(LaneBuilder &, Value) = nullptr;
  Value (*inlineF64)(LaneBuilder &, Value) = nullptr;
  /// SLEEF's suffix for its error bound.
  StringRef accuracy = "u10";
};

std::optional<MathFunction> getMathFunction(Operation *op) {
  using F = MathFunction;
  return TypeSwitch<Operation *, std::optional<F>>(op)
      .Case([](math::ExpOp) { return F{"exp", f32::buildExp, f64::buildExp}; })
      .Case([](math::ExpM1Op) {
        return F{"expm1", f32::buildExpm1, f64::buildExpm1};
      })
      .Case([](math::TanhOp) {
        return F{"tanh", f32::buildTanh, f64::buildTanh};
      })
      .Case([](math::LogOp) { return F{"log", f32::buildLog, f64::buildLog}; })
      .Case([](math::Log1pOp) {
        return F{"log1p", f32::buildLog1p, f64::buildLog1p};
      })
      .Case([](math::ErfOp) { return F{"erf", f32::buildErf}; })
      .Case([](math::ErfcOp) {
        return F{"erfc", f32::buildErfc, nullptr, "u15"};
      })
      .Case([](math::SinOp) { return F{"sin", f32::buildSin, f64::buildSin}; })
      .Case([](math::CosOp) { return F{"cos", f32::buildCos, f64::buildCos}; })
      .Case([](math::TanOp) { return F{"tan"}; })
      .Case([](math::Atan2Op) { return F{"atan2"}; })
      .Case([](math::CbrtOp) { return F{"cbrt"}; })
      .Case([](math::PowFOp) { return F{"pow"}; })
      .Case([](arith::RemFOp) { return F{"fmod", nullptr, nullptr, ""}; })
      .Default(std::nullopt);
}

/// Builds the replacement of one op.
class Expansion {
public:
  Expansion(Operation *op, MathFunction function, const Target &target,
            SymbolTable &symbols)
      : b(op, target), op(op), function(function), symbols(symbols),
        element(getElementTypeOrSelf(op->getResult(0))) {}

  Value build() {
    Value x = op->getOperand(0);
    bool isPeriodic = isa<math::SinOp, math::CosOp>(op);
    if (auto *approximate =
            element.isF32() ? function.inlineF32 : function.inlineF64) {
      if (!isPeriodic)
        return approximate(b, x);
      if (b.target.hasFma) {
        Value usual = approximate(b, x);
        return patch(usual, b.less(b.like(x, kLargestAngle), b.abs(x)),
                     [&] { return callLibrary(); });
      }
    }
    Value usual = callLibrary();
    if (!b.isVector())
      return usual;
    return patch(usual, findExtremeLanes(), [&] { return callLaneByLane(); });
  }

private:
  /// Near the ends of the range, SLEEF's intermediate values overflow, or are
  /// denormal and get flushed.
  Value findExtremeLanes() {
    double limit = element.isF32() ? 0x1p90 : 0x1p900;
    // These start from the quotient of their operands.
    if (isa<math::Atan2Op, arith::RemFOp>(op))
      limit = std::sqrt(limit);
    double largest = isa<math::ErfcOp>(op) ? 25 : limit;
    auto isBetween = [&](Value x, double low, double high) {
      return b.bitAnd(b.less(b.constant(element, low), x),
                      b.less(x, b.constant(element, high)));
    };
    Value any;
    for (Value operand : op->getOperands()) {
      Value a = b.abs(operand);
      Value isExtreme =
          b.bitOr(isBetween(a, 0, 1 / limit), isBetween(a, largest, INFINITY));
      any = any ? b.bitOr(any, isExtreme) : isExtreme;
    }
    return any;
  }

  /// `usual`, but `buildRare()` in the lanes of `isRare`. No lane depends on
  /// its neighbours, and the rare form runs only if some lane needs it.
  Value patch(Value usual, Value isRare, function_ref<Value()> buildRare) {
    Value any = isRare;
    if (b.isVector())
      any = vector::ReductionOp::create(b, vector::CombiningKind::OR, isRare);
    any = LLVM::ExpectOp::create(b, any, arith::ConstantIntOp::create(b, 0, 1));
    auto branch =
        scf::IfOp::create(b, usual.getType(), any, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(b, b.select(isRare, buildRare(), usual));
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, usual);
    return branch.getResult(0);
  }

  Value callLibrary() {
    if (!b.isVector())
      return callScalar(op->getOperands());
    int64_t bytes = b.target.vectorBytes;
    int64_t lanes = bytes * 8 / element.getIntOrFloatBitWidth();
    // SLEEF has each function in one width for each instruction set.
    StringRef extension = bytes == 64 && b.target.hasFeature("avx512f")
                              ? "avx512f"
                          : bytes == 32 && b.target.hasFeature("avx2") ? "avx2"
                                                                       : "sse2";
    std::string name = llvm::formatv("Sleef_{0}{1}{2}_{3}{4}", function.name,
                                     element.isF32() ? "f" : "d", lanes,
                                     function.accuracy, extension);
    return b.mapPieces(op->getOperands(), lanes,
                       [&](ValueRange pieces) { return call(name, pieces); });
  }

  Value callLaneByLane() {
    auto i64 = [&](int64_t value) -> Value {
      return arith::ConstantIntOp::create(b, value, 64);
    };
    Value begin = i64(0), end = i64(b.getNumLanes());
    auto loop = scf::ForOp::create(b, begin, end, i64(1), op->getOperand(0));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Value lane = loop.getInductionVar();
    SmallVector<Value> scalars;
    for (Value operand : op->getOperands())
      scalars.push_back(LLVM::ExtractElementOp::create(b, operand, lane));
    Value next = LLVM::InsertElementOp::create(b, loop.getRegionIterArg(0),
                                               callScalar(scalars), lane);
    scf::YieldOp::create(b, next);
    return loop.getResult(0);
  }

  Value callScalar(ValueRange operands) {
    return call((function.name + (element.isF32() ? "f" : "")).str(), operands);
  }

  Value call(StringRef name, ValueRange operands) {
    auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
    if (!callee) {
      auto type = LLVM::LLVMFunctionType::get(
          operands.front().getType(), llvm::to_vector(operands.getTypes()));
      OpBuilder detached(b.getContext());
      callee = LLVM::LLVMFuncOp::create(detached, b.getLoc(), name, type);
      // Nothing reads errno, so loads and stores may move across the call.
      auto none = LLVM::ModRefInfo::NoModRef;
      callee.setMemoryEffectsAttr(LLVM::MemoryEffectsAttr::get(
          b.getContext(), SmallVector<LLVM::ModRefInfo>(6, none)));
      callee.setNoUnwind(true);
      callee.setWillReturn(true);
      symbols.insert(callee);
    }
    return LLVM::CallOp::create(b, callee, operands).getResult();
  }

  LaneBuilder b;
  Operation *op;
  MathFunction function;
  SymbolTable &symbols;
  Type element;
};

bool isIntegerDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
      op);
}

/// x86 divides no vectors of integers. A float with more digits than the
/// integers never rounds their quotient up to a whole number, so it gives the
/// same result. Returns null for a constant divisor, which LLVM turns into a
/// multiplication.
Value divideAsFloats(Operation *op, const Target &target) {
  LaneBuilder b(op, target);
  Value x = op->getOperand(0), y = op->getOperand(1);
  Type integer = getElementTypeOrSelf(x);
  if (!b.isVector() || matchPattern(y, m_Constant()) ||
      LaneBuilder::getWidth(x) > 32)
    return {};
  Type real = integer.isInteger(32) ? Type(b.getF64Type()) : b.getF32Type();
  Value quotient = isa<arith::DivSIOp, arith::RemSIOp>(op)
                       ? b.convert<arith::FPToSIOp>(
                             b.div(b.convert<arith::SIToFPOp>(x, real),
                                   b.convert<arith::SIToFPOp>(y, real)),
                             integer)
                       : b.convert<arith::FPToUIOp>(
                             b.div(b.convert<arith::UIToFPOp>(x, real),
                                   b.convert<arith::UIToFPOp>(y, real)),
                             integer);
  if (isa<arith::DivSIOp, arith::DivUIOp>(op))
    return quotient;
  return b.sub(x, arith::MulIOp::create(b, quotient, y));
}

/// Returns null for an op that LLVM handles well as it is.
Value expand(Operation *op, const Target &target, SymbolTable &symbols) {
  if (std::optional<MathFunction> function = getMathFunction(op))
    return Expansion(op, *function, target, symbols).build();
  if (auto rsqrt = dyn_cast<math::RsqrtOp>(op)) {
    LaneBuilder b(op, target);
    Value x = rsqrt.getOperand();
    return getElementTypeOrSelf(x).isF32()
               ? f32::buildRsqrt(b, x)
               : b.div(b.f64(1), math::SqrtOp::create(b, x));
  }
  if (isIntegerDivision(op))
    return divideAsFloats(op, target);
  return {};
}

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = Target::of(getOperation(), targetCpu);
    if (failed(target))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    WalkResult result = getOperation().walk([&](Operation *op) -> WalkResult {
      if (!isa<arith::RemFOp>(op) && !isIntegerDivision(op) &&
          !isa_and_nonnull<math::MathDialect>(op->getDialect()))
        return WalkResult::advance();
      Type element = getElementTypeOrSelf(op->getOperand(0));
      if (element.isFloat() && !element.isF32() && !element.isF64())
        return op->emitOpError("expected f32 or f64, but got ") << element;
      if (Value replacement = expand(op, *target, symbols)) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace treadle::codegen::host
