//===- Elementwise.cpp - Arithmetic, logic and activations ----------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Layers.h"
#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/Bits.h"
#include "Dialect/Treadle/Expansions/ComplexMath.h"
#include "Dialect/Treadle/Expansions/SpecialFunctions.h"

#include "llvm/Support/FormatVariadic.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph::aten {

/// Gives an operand the sizes of the result, if those are dynamic. Otherwise
/// the formula broadcasts it.
static Array matchSizes(Call &call, Array x) {
  return call.getBoundedShapes() && x.rank() > 0
             ? call.expand(x, call.getResultExtents())
             : x;
}

static Array readAs(Call &call, StringRef name, Type element) {
  return matchSizes(call, call.operand(name, element));
}

/// A tensor is promoted to the result's type, and then widened. A single number
/// keeps the digits that a narrow float would lose.
static Array readOperand(Call &call, StringRef name) {
  Type element = call.getElement();
  if (call.isTensor(name) && call.tensor(name).rank() > 0)
    return widen(readAs(call, name, element));
  return call.operand(name, getComputeType(element));
}

static void addUnary(OpRegistry &ops, StringRef overloads,
                     Array (*formula)(Array)) {
  add(ops, overloads,
      [=](Call &call) { return formula(readOperand(call, "self")); });
}

/// The function is not defined for complex numbers.
static void addRealUnary(OpRegistry &ops, StringRef overloads,
                         Array (*formula)(Array)) {
  add(ops, overloads, [=](Call &call) {
    Array x = readOperand(call, "self");
    return requireInexact(x, /*allowsComplex=*/false) ? formula(x) : x;
  });
}

using Formula = Array (*)(Array, Array);

static Lowering combining(Formula formula, StringRef first = "self",
                          StringRef second = "other") {
  return [=](Call &call) {
    Array lhs = readOperand(call, first);
    auto [x, y] = align(lhs, readOperand(call, second));
    return formula(x, y);
  };
}

template <typename Op>
static Array applyTo(Array x, Array y) {
  return apply<Op>(x, y);
}

/// Integers stay as they are.
template <typename Op>
static Array roundBy(Array x) {
  return x.isFloat() ? apply<Op>(x) : x;
}

static Array roundToZero(Array x) {
  if (!x.isFloat())
    return x;
  Array up = apply<CeilOp>(x);
  return select(x < 0, up, floor(x));
}

static Array checkDivisor(Array y) {
  if (y.element().isInteger())
    checkAll(y != 0, "integer division by zero");
  return y;
}

/// As in Python, a quotient of floats agrees with the remainder, even where
/// `x / y` rounds up to a whole number.
static Array divideDown(Array x, Array y) {
  if (!x.isFloat())
    return floorDiv(x, checkDivisor(y));
  Array rest = x % y, plain = x / y, exact = (x - rest) / y;
  Array isAbove = floorMod(x, y) != rest;
  exact = roundEven(select(isAbove, exact - 1, exact));
  exact = copySign(exact, plain);
  return select(y == 0, plain, exact);
}

static Outputs lowerDivide(Call &call) {
  Array lhs = readOperand(call, "self");
  auto [x, y] = align(lhs, readOperand(call, "other"));
  if (!call.has("rounding_mode"))
    return x / y;
  if (call.choose("rounding_mode", {"trunc", "floor"}) == 1)
    return divideDown(x, y);
  return roundToZero(x / checkDivisor(y));
}

/// PyTorch has formulas of their own for these exponents.
static Outputs lowerPower(Call &call) {
  Array x = readOperand(call, "self");
  double exponent = call.findNumber("exponent").value_or(kNaN);
  if (exponent == 1 || exponent == 2 || exponent == 3)
    return exponent == 1 ? x : exponent == 2 ? x * x : x * x * x;
  if (x.isFloat() && std::abs(exponent) == 0.5)
    return exponent > 0 ? sqrt(x) : rsqrt(x);
  if (x.isFloat() && (exponent == -1 || exponent == -2))
    return 1 / (exponent == -1 ? x : x * x);
  return pow(x, readOperand(call, "exponent"));
}

static Outputs lowerClamp(Call &call) {
  Array x = readOperand(call, "self");
  if (call.has("min"))
    x = max(x, readOperand(call, "min"));
  return call.has("max") ? min(x, readOperand(call, "max")) : x;
}

static Outputs lowerAbs(Call &call) {
  Array x = call.tensor("self");
  if (!isComplex(x.element()))
    return x.element().isInteger(1) ? x : abs(x);
  Array re = real(x);
  return hypot(re, imag(x));
}

static void addArithmetic(OpRegistry &ops) {
  add(ops, "add.Tensor add.Scalar", [](Call &call) {
    Array x = readOperand(call, "self");
    return x + scaleBy(call, readOperand(call, "other"), "alpha");
  });
  add(ops, "sub.Tensor sub.Scalar", [](Call &call) {
    Array x = readOperand(call, "self");
    return x - scaleBy(call, readOperand(call, "other"), "alpha");
  });
  add(ops, "mul.Tensor mul.Scalar", combining(applyTo<MulOp>));
  add(ops, "div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode",
      lowerDivide);
  // AOTAutograd adds this op after decomposing, for a quotient of Python
  // floats.
  add(ops, "true_divide.Tensor", lowerDivide);
  add(ops, "floor_divide.default floor_divide.Scalar", combining(divideDown));
  add(ops, "fmod.Tensor fmod.Scalar",
      combining([](Array x, Array y) { return x % checkDivisor(y); }));
  add(ops, "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor",
      combining([](Array x, Array y) { return floorMod(x, checkDivisor(y)); }));
  add(ops, "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", lowerPower);
  add(ops, "maximum.default", combining(applyTo<MaxOp>));
  add(ops, "minimum.default", combining(applyTo<MinOp>));
  add(ops,
      "clamp.default clamp.Tensor clamp_min.default clamp_min.Tensor "
      "clamp_max.default clamp_max.Tensor",
      lowerClamp);
  add(ops, "abs.default", lowerAbs);
  add(ops, "copysign.Tensor copysign.Scalar", combining(copySign));
  add(ops, "nextafter.default", [](Call &call) {
    Array lhs = readAs(call, "self", call.getElement());
    auto [x, y] = align(lhs, readAs(call, "other", call.getElement()));
    return nextAfter(x, y);
  });
  addUnary(ops, "neg.default _neg_view.default", apply<NegOp>);
  addUnary(ops, "reciprocal.default", [](Array x) { return 1 / x; });
  addUnary(ops, "ceil.default", roundBy<CeilOp>);
  addUnary(ops, "floor.default", roundBy<FloorOp>);
  addUnary(ops, "round.default", roundBy<RoundEvenOp>);
  addUnary(ops, "trunc.default", roundToZero);
  addUnary(ops, "sign.default", [](Array x) {
    return x.element().isInteger(1) ? x : replaceNaN(apply<SignOp>(x), 0);
  });
  addUnary(ops, "_conj.default _conj_physical.default", conj);
  add(ops, "complex.default", [](Call &call) {
    Type part = getPartType(call.getElement());
    Array re = readAs(call, "real", part);
    return complex(re, readAs(call, "imag", part));
  });
}

/// Undoes the scaling of a Bessel function. The two halves overflow later than
/// `exp(|x|)` would.
static Array unscale(Array scaled, Array x) {
  Array half = exp(abs(x) / 2);
  return scaled * half * half;
}

static Array digammaWithPole(Array x) {
  Array pole = -1 / x;
  return select(x == 0, pole, digamma(x));
}

static Outputs lowerPolygamma(Call &call) {
  Array x = readOperand(call, "self");
  int64_t order = call.integer("n");
  if (!requireInexact(x, /*allowsComplex=*/false))
    return {};
  if (order == 0)
    return digammaWithPole(x);
  return polygamma(fullLike(x, order), x);
}

static void addFunctions(OpRegistry &ops) {
  using Function = Array (*)(Array);
  for (auto [name, function] : {std::pair<StringRef, Function>{"acos", acos},
                                {"acosh", acosh},
                                {"asin", asin},
                                {"asinh", asinh},
                                {"atan", atan},
                                {"atanh", atanh},
                                {"cos", cos},
                                {"cosh", cosh},
                                {"erf", erf},
                                {"erfc", erfc},
                                {"exp", exp},
                                {"exp2", exp2},
                                {"expm1", expm1},
                                {"log", log},
                                {"log1p", log1p},
                                {"log2", log2},
                                {"rsqrt", rsqrt},
                                {"sigmoid", sigmoid},
                                {"sin", sin},
                                {"sinh", sinh},
                                {"sqrt", sqrt},
                                {"tan", tan},
                                {"tanh", tanh}})
    addUnary(ops, (name + ".default").str(), function);
  addUnary(ops, "log10.default",
           [](Array x) { return log(x) / std::numbers::ln10; });
  add(ops, "atan2.default", combining(applyTo<Atan2Op>));
  add(ops, "hypot.default", combining(hypot));

  addRealUnary(ops, "erfinv.default", erfInv);
  addRealUnary(ops, "lgamma.default", lgamma);
  addRealUnary(ops, "digamma.default", digammaWithPole);
  addRealUnary(ops, "special_ndtri.default", getNormalQuantile);
  addRealUnary(ops, "special_i0e.default", besselI0e);
  addRealUnary(ops, "special_i1e.default", besselI1e);
  addRealUnary(ops, "i0.default special_modified_bessel_i0.default",
               [](Array x) { return unscale(besselI0e(x), x); });
  addRealUnary(ops, "special_i1.default special_modified_bessel_i1.default",
               [](Array x) { return unscale(besselI1e(x), x); });
  add(ops,
      "special_zeta.default special_zeta.other_scalar special_zeta.self_scalar",
      combining(zeta));
  add(ops, "polygamma.default", lowerPolygamma);
  for (bool isUpper : {false, true})
    addForStaticSizes(
        ops, isUpper ? "igammac.default" : "igamma.default", [=](Call &call) {
          Array a = readOperand(call, "self"), x = readOperand(call, "other");
          Array share = incompleteGamma(a, x, isUpper);
          // A shape of 0 has all of its mass at 0.
          Array isPoint = a == 0;
          return select(isPoint & (x > 0), !isUpper, share);
        });
}

static void addLogic(OpRegistry &ops) {
  for (auto [name, direction] :
       {std::pair<StringRef, Direction>{"eq", Direction::EQ},
        {"ne", Direction::NE},
        {"lt", Direction::LT},
        {"le", Direction::LE},
        {"gt", Direction::GT},
        {"ge", Direction::GE}})
    add(ops, llvm::formatv("{0}.Tensor {0}.Scalar", name).str(),
        [direction](Call &call) {
          Type common = call.type("_promoted");
          Array x = readAs(call, "self", common);
          return compare(x, readAs(call, "other", common), direction);
        });
  // The operands take the result's type, so those of logic become booleans.
  for (auto [name, formula] :
       {std::pair<StringRef, Formula>{"and", applyTo<AndOp>},
        {"or", applyTo<OrOp>},
        {"xor", applyTo<XorOp>}})
    add(ops,
        llvm::formatv("logical_{0}.default bitwise_{0}.Tensor "
                      "bitwise_{0}.Scalar bitwise_{0}.Scalar_Tensor",
                      name)
            .str(),
        combining(formula));
  add(ops,
      "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar "
      "bitwise_left_shift.Scalar_Tensor __lshift__.Tensor __lshift__.Scalar",
      combining(applyTo<ShiftLeftOp>));
  add(ops,
      "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
      "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
      combining([](Array x, Array y) { return x >> y; }));
  addUnary(ops, "logical_not.default bitwise_not.default", apply<NotOp>);
  add(ops, "isnan.default",
      [](Call &call) { return isNaN(call.tensor("self")); });
  add(ops, "signbit.default", [](Call &call) {
    Array x = call.tensor("self");
    return x.isFloat() ? hasSignBit(x) : x < 0;
  });
  auto choosing = [](StringRef condition, StringRef onTrue, StringRef onFalse) {
    return [=](Call &call) {
      Array mask = readAs(call, condition, call.node.getBuilder().getI1Type());
      Array x = readAs(call, onTrue, call.getElement());
      return select(mask, x, readAs(call, onFalse, call.getElement()));
    };
  };
  add(ops, "where.self", choosing("condition", "self", "other"));
  add(ops, "masked_fill.Scalar masked_fill.Tensor",
      choosing("mask", "value", "self"));
}

static bool approximatesGelu(Call &call) {
  return call.choose("approximate", {"none", "tanh"}) == 1;
}

static void addActivations(OpRegistry &ops) {
  addUnary(ops, "relu.default", [](Array x) { return max(x, 0); });
  addUnary(ops, "silu.default", [](Array x) { return x * sigmoid(x); });
  add(ops, "gelu.default", [](Call &call) {
    return gelu(readOperand(call, "self"), approximatesGelu(call));
  });

  auto addGradient = [&](StringRef overload, StringRef at,
                         Array (*getSlope)(Call &, Array)) {
    add(ops, overload, [=](Call &call) {
      Array slope = conj(getSlope(call, readOperand(call, at)));
      return readOperand(call, "grad_output") * slope;
    });
  };
  addGradient("gelu_backward.default", "self", [](Call &call, Array x) {
    return getGeluSlope(x, approximatesGelu(call));
  });
  addGradient("silu_backward.default", "self", [](Call &, Array x) {
    Array gate = sigmoid(x);
    return gate * (1 + x * (1 - gate));
  });
  addGradient("sigmoid_backward.default", "output",
              [](Call &, Array y) { return y * (1 - y); });
  addGradient("tanh_backward.default", "output",
              [](Call &, Array y) { return 1 - y * y; });
  addGradient(
      "native_dropout_backward.default", "mask",
      [](Call &call, Array mask) { return scaleBy(call, mask, "scale"); });
  add(ops, "threshold_backward.default", [](Call &call) {
    Array x = readOperand(call, "self");
    Array isCut = x <= readOperand(call, "threshold");
    return select(isCut, 0, readOperand(call, "grad_output"));
  });
}

void addElementwiseOps(OpRegistry &ops) {
  ops.beginFamily("Arithmetic");
  addArithmetic(ops);
  ops.beginFamily("Functions");
  addFunctions(ops);
  ops.beginFamily("Logic");
  addLogic(ops);
  ops.beginFamily("Activations");
  addActivations(ops);
}

} // namespace treadle::graph::aten
