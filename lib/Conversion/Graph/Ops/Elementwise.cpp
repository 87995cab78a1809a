//===- Elementwise.cpp - Arithmetic, logic and casts ----------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/Bits.h"

using namespace mlir;

namespace treadle::graph {

template <typename Op>
static Outputs unary(Node &n) {
  return apply<Op>(n[0]);
}

template <typename Op>
static Outputs binary(Node &n) {
  return apply<Op>(n[0], n[1]);
}

/// A rounding op, which leaves integers as they are.
template <typename Op>
static Outputs rounding(Node &n) {
  return n[0].isFloat() ? apply<Op>(n[0]) : n[0];
}

/// Returns where a truncated remainder has the wrong sign for a division that
/// rounds down.
static Array needsAdjusting(Array remainder, Array divisor) {
  return (remainder != 0) & ((remainder < 0) != (divisor < 0));
}

Array floorDiv(Array x, Array y) {
  if (x.isFloat())
    return floor(x / y);
  return x / y - convert(needsAdjusting(x % y, y), x.element());
}

Array floorMod(Array x, Array y) {
  Array remainder = x % y;
  return select(needsAdjusting(remainder, y), remainder + y, remainder);
}

/// A shift's count is clamped to the width.
static Array getShiftCount(Node &n) {
  if (!n.require(n[1].element().isInteger(), "expected integers"))
    return n[1];
  return clamp(n[1], 0, n[1].element().getIntOrFloatBitWidth() - 1);
}

/// With `incompatible_shape_error=false`, tensors whose shapes do not broadcast
/// are simply unequal.
static Array compareAll(Node &n, bool isEqual) {
  Array x = n[0], y = n[1];
  if (!n.get("incompatible_shape_error", true))
    for (auto [left, right] :
         llvm::zip(llvm::reverse(x.shape()), llvm::reverse(y.shape())))
      if (left != right && left != 1 && right != 1)
        return full(n, {}, n.getBuilder().getI1Type(), !isEqual);
  return isEqual ? x == y : x != y;
}

/// In version 1 of Select, a condition that is a vector chooses whole rows.
static Outputs lowerSelect(Node &n) {
  Array condition = n[0], x = n[1];
  requireShape(n[2], x.shape(), "input 2");
  if (condition.rank() == 1 && x.rank() > 1)
    condition = broadcastAlong(condition, x.shape(), 0);
  else if (condition.rank() != 0)
    requireShape(condition, x.shape(), "the condition");
  return select(condition, x, n[2]);
}

/// Between types of different widths, the narrower elements lie along a last
/// axis, low bits first.
static Outputs lowerBitcast(Node &n) {
  Array x = n[0];
  auto target = n.get<Type>("type");
  if (!n.require(isElementType(target) && !target.isInteger(1) &&
                     !x.element().isInteger(1),
                 "expected numbers"))
    return {};
  int64_t pieces = getElementBits(target) / getElementBits(x.element());
  if (pieces > 1 && !n.require(x.size(-1) == pieces,
                               "expected a last axis of size " + Twine(pieces)))
    return {};
  return reinterpret(x, target);
}

static Outputs lowerAddN(Node &n) {
  if (n.expression(0).list)
    return addLists(n);
  Arrays terms = n.inputs();
  Array total = terms[0];
  for (Array term : llvm::drop_begin(terms)) {
    requireShape(term, total.shape(), "each input");
    total = total + term;
  }
  return total;
}

static void addArithmetic(OpRegistry &ops) {
  ops.add("Add AddV2", 2, binary<AddOp>);
  ops.add("Sub", 2, binary<SubOp>);
  ops.add("Mul", 2, binary<MulOp>);
  ops.add("Div RealDiv", 2, binary<DivOp>);
  ops.add("Mod TruncateMod", 2, binary<RemOp>);
  ops.add("Maximum", 2, binary<MaxOp>);
  ops.add("Minimum", 2, binary<MinOp>);
  ops.add("Pow", 2, binary<PowOp>);
  ops.add("Neg", 1, unary<NegOp>);
  ops.add("Abs", 1, unary<AbsOp>);
  ops.add("Sign", 1, unary<SignOp>);
  ops.add("Ceil", 1, rounding<CeilOp>);
  ops.add("Floor", 1, rounding<FloorOp>);
  ops.add("Rint Round", 1, rounding<RoundEvenOp>);
  ops.add("AddN AccumulateNV2", kVariadic, lowerAddN);
  ops.add("FloorDiv", 2, [](Node &n) { return floorDiv(n[0], n[1]); });
  ops.add("FloorMod", 2, [](Node &n) { return floorMod(n[0], n[1]); });
  ops.add("TruncateDiv", 2, [](Node &n) {
    Array x = n[0] / n[1];
    return x.isFloat() ? select(x < 0, apply<CeilOp>(x), floor(x)) : x;
  });
  ops.add("DivNoNan", 2,
          [](Node &n) { return select(n[1] == 0, 0, n[0] / n[1]); });
  ops.add("MulNoNan", 2,
          [](Node &n) { return select(n[1] == 0, 0, n[0] * n[1]); });
  ops.add("Inv Reciprocal", 1, [](Node &n) { return 1 / n[0]; });
  ops.add("Square", 1, [](Node &n) { return n[0] * n[0]; });
  ops.add("SquaredDifference", 2, [](Node &n) {
    Array difference = n[0] - n[1];
    return conj(difference) * difference;
  });
  ops.add("ClipByValue", 3, [](Node &n) { return clamp(n[0], n[1], n[2]); });
}

static void addFunctions(OpRegistry &ops) {
  ops.add("Atan2", 2, binary<Atan2Op>);
  ops.add("Cos", 1, unary<CosOp>);
  ops.add("Erf", 1, unary<ErfOp>);
  ops.add("Erfc", 1, unary<ErfcOp>);
  ops.add("Exp", 1, unary<ExpOp>);
  ops.add("Expm1", 1, unary<Expm1Op>);
  ops.add("Log", 1, unary<LogOp>);
  ops.add("Log1p", 1, unary<Log1pOp>);
  ops.add("Rsqrt", 1, unary<RsqrtOp>);
  ops.add("Sin", 1, unary<SinOp>);
  ops.add("Sqrt", 1, unary<SqrtOp>);
  ops.add("Tan", 1, unary<TanOp>);
  ops.add("Xdivy", 2,
          [](Node &n) { return select(n[0] == 0, 0, n[0] / n[1]); });
  ops.add("Xlogy", 2,
          [](Node &n) { return select(n[0] == 0, 0, n[0] * log(n[1])); });
  ops.add("Xlog1py", 2, [](Node &n) {
    return select(n[0] == 0, 0, n[0] * apply<Log1pOp>(n[1]));
  });
  // Each gradient op takes the function's result, and then the gradient of that
  // result.
  ops.add("InvGrad ReciprocalGrad", 2,
          [](Node &n) { return -n[1] * conj(n[0] * n[0]); });
  ops.add("RsqrtGrad", 2,
          [](Node &n) { return n[1] * -0.5 * conj(n[0] * n[0] * n[0]); });
  ops.add("SqrtGrad", 2, [](Node &n) { return n[1] * 0.5 / conj(n[0]); });
}

static void addLogic(OpRegistry &ops) {
  ops.add("LogicalAnd BitwiseAnd", 2, binary<AndOp>);
  ops.add("LogicalOr BitwiseOr", 2, binary<OrOp>);
  ops.add("BitwiseXor", 2, binary<XorOp>);
  ops.add("LogicalNot Invert", 1, unary<NotOp>);
  ops.add("LeftShift", 2, [](Node &n) { return n[0] << getShiftCount(n); });
  ops.add("RightShift", 2, [](Node &n) { return n[0] >> getShiftCount(n); });
  ops.add("PopulationCount", 1, [](Node &n) {
    return convert(apply<PopcountOp>(n[0]),
                   n.getBuilder().getIntegerType(8, /*isSigned=*/false));
  });
  ops.add("Equal", 2, [](Node &n) { return compareAll(n, true); });
  ops.add("NotEqual", 2, [](Node &n) { return compareAll(n, false); });
  ops.add("Less", 2, [](Node &n) { return n[0] < n[1]; });
  ops.add("LessEqual", 2, [](Node &n) { return n[0] <= n[1]; });
  ops.add("Greater", 2, [](Node &n) { return n[0] > n[1]; });
  ops.add("GreaterEqual", 2, [](Node &n) { return n[0] >= n[1]; });
  ops.add("ApproximateEqual", 2,
          [](Node &n) { return abs(n[0] - n[1]) < n.get("tolerance", 1e-5f); });
  ops.add("IsFinite", 1, [](Node &n) { return abs(n[0]) < INFINITY; });
  ops.add("IsInf", 1, [](Node &n) { return abs(n[0]) == INFINITY; });
  ops.add("IsNan", 1, [](Node &n) { return isNaN(n[0]); });
  ops.add("Select", 3, lowerSelect);
  ops.add("SelectV2", 3, [](Node &n) { return select(n[0], n[1], n[2]); });
}

void addElementwiseOps(OpRegistry &ops) {
  ops.beginFamily("Arithmetic");
  addArithmetic(ops);
  ops.beginFamily("Functions");
  addFunctions(ops);
  ops.beginFamily("Logic and casts");
  addLogic(ops);
  ops.add("Cast", 1, [](Node &n) {
    auto target = n.get<Type>("DstT");
    n.require(!n.get("Truncate", false) || !n[0].isFloat() ||
                  !isa<FloatType>(target),
              "truncating casts between floats are not supported");
    return convert(n[0], target);
  });
  ops.add("Bitcast", 1, lowerBitcast);
}

} // namespace treadle::graph
