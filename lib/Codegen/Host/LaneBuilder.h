//===- LaneBuilder.h - Arithmetic on a scalar or on each lane -------------===//

#ifndef TREADLE_CODEGEN_HOST_LANEBUILDER_H
#define TREADLE_CODEGEN_HOST_LANEBUILDER_H

#include "Codegen/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace treadle::codegen::host {

/// Builds the replacement of an elementwise op, in front of it. All values have
/// the shape of one type, so one formula serves scalars and vectors.
class LaneBuilder : public mlir::ImplicitLocOpBuilder {
  using Type = mlir::Type;
  using Value = mlir::Value;

public:
  LaneBuilder(mlir::Operation *op, const Target &target)
      : LaneBuilder(op, op->getResult(0).getType(), target) {}
  LaneBuilder(mlir::Operation *op, Type type, const Target &target)
      : ImplicitLocOpBuilder(op->getLoc(), op), target(target),
        shape(mlir::dyn_cast<mlir::VectorType>(type)) {}

  const Target &target;

  bool isVector() const { return bool(shape); }
  int64_t getNumLanes() const { return shape ? shape.getNumElements() : 1; }
  Type shaped(Type element) { return shape ? shape.clone(element) : element; }

  Value constant(Type element, double value) {
    return splat(getFloatAttr(element, value));
  }
  Value integer(unsigned width, int64_t value) {
    return splat(getIntegerAttr(getIntegerType(width), value));
  }
  Value f32(double value) { return constant(getF32Type(), value); }
  Value f64(double value) { return constant(getF64Type(), value); }
  /// A float of the type of `x`.
  Value like(Value x, double value) {
    return constant(mlir::getElementTypeOrSelf(x), value);
  }
  static unsigned getWidth(Value x) {
    return mlir::getElementTypeOrSelf(x).getIntOrFloatBitWidth();
  }
  Value i32(uint32_t value) { return integer(32, int32_t(value)); }

  /// An op that changes the element type.
  template <typename Op>
  Value convert(Value x, Type element) {
    return Op::create(*this, shaped(element), x);
  }
  Value toBits(Value x) {
    return convert<mlir::arith::BitcastOp>(x, getIntegerType(getWidth(x)));
  }
  Value fromBits(Value x) {
    return convert<mlir::arith::BitcastOp>(
        x, getWidth(x) == 64 ? Type(getF64Type()) : getF32Type());
  }

  Value add(Value x, Value y) {
    return numeric<mlir::arith::AddFOp, mlir::arith::AddIOp>(x, y);
  }
  Value sub(Value x, Value y) {
    return numeric<mlir::arith::SubFOp, mlir::arith::SubIOp>(x, y);
  }
  Value mul(Value x, Value y) {
    return mlir::arith::MulFOp::create(*this, x, y);
  }
  Value div(Value x, Value y) {
    return mlir::arith::DivFOp::create(*this, x, y);
  }
  Value neg(Value x) { return mlir::arith::NegFOp::create(*this, x); }
  Value abs(Value x) { return mlir::math::AbsFOp::create(*this, x); }
  Value copySign(Value x, Value sign) {
    return mlir::math::CopySignOp::create(*this, x, sign);
  }
  /// x * y + z, rounded once if the target can.
  Value fma(Value x, Value y, Value z) {
    return target.hasFma ? mlir::math::FmaOp::create(*this, x, y, z).getResult()
                         : add(mul(x, y), z);
  }

  Value bitAnd(Value x, Value y) {
    return mlir::arith::AndIOp::create(*this, x, y);
  }
  Value bitOr(Value x, Value y) {
    return mlir::arith::OrIOp::create(*this, x, y);
  }
  Value bitXor(Value x, Value y) {
    return mlir::arith::XOrIOp::create(*this, x, y);
  }
  Value shiftLeft(Value x, unsigned bits) {
    return mlir::arith::ShLIOp::create(*this, x, integer(getWidth(x), bits));
  }
  Value shiftRight(Value x, unsigned bits) {
    return mlir::arith::ShRUIOp::create(*this, x, integer(getWidth(x), bits));
  }

  Value compare(mlir::arith::CmpFPredicate predicate, Value x, Value y) {
    return mlir::arith::CmpFOp::create(*this, predicate, x, y);
  }
  Value compare(mlir::arith::CmpIPredicate predicate, Value x, Value y) {
    return mlir::arith::CmpIOp::create(*this, predicate, x, y);
  }
  /// Integers compare as unsigned. A NaN is not less than anything.
  Value less(Value x, Value y) {
    return isFloat(x) ? compare(mlir::arith::CmpFPredicate::OLT, x, y)
                      : compare(mlir::arith::CmpIPredicate::ult, x, y);
  }
  Value isNaN(Value x) {
    return compare(mlir::arith::CmpFPredicate::UNO, x, x);
  }
  Value select(Value condition, Value x, Value y) {
    return mlir::arith::SelectOp::create(*this, condition, x, y);
  }

  /// Applies `build` to pieces of `operands` that have exactly `lanes` lanes,
  /// and joins the results. Short vectors are padded by repeating their lanes.
  Value mapPieces(mlir::ValueRange operands, int64_t lanes,
                  llvm::function_ref<Value(mlir::ValueRange)> build);

private:
  static bool isFloat(Value x) {
    return mlir::getElementTypeOrSelf(x).isFloat();
  }

  template <typename FloatOp, typename IntegerOp>
  Value numeric(Value x, Value y) {
    if (isFloat(x))
      return FloatOp::create(*this, x, y);
    return IntegerOp::create(*this, x, y);
  }

  Value splat(mlir::TypedAttr value);

  mlir::VectorType shape;
};

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_LANEBUILDER_H
