//===- Elementwise.cpp - Arithmetic, logic and activations ----------------===//

#include "Conversion/Graph/ONNX/Families.h"
#include "Dialect/Treadle/Expansions/SpecialFunctions.h"

using namespace mlir;

namespace treadle::graph::onnx {

template <typename Op>
static void addUnary(OpRegistry &ops, StringRef types) {
  add(ops, types, 1, "", [](Node &n) { return apply<Op>(n[0]); });
}

/// Combines the inputs from left to right.
template <typename Op>
static Array fold(ArrayRef<Array> inputs) {
  Array result = inputs[0];
  for (Array input : inputs.drop_front())
    result = apply<Op>(result, input);
  return result;
}

template <typename Op>
static void addFold(OpRegistry &ops, StringRef types, Arity arity = 2) {
  add(ops, types, arity, "", [](Node &n) { return fold<Op>(n.inputs()); });
}

/// Adds a function of floats, which is computed in at least f32.
static void addFormula(OpRegistry &ops, StringRef types, StringRef attributes,
                       std::function<Array(Node &, Array)> formula) {
  add(ops, types, 1, attributes, [formula = std::move(formula)](Node &n) {
    Array x = n[0];
    return requireInexact(x, /*allowsComplex=*/false)
               ? convert(formula(n, widen(x)), x.element())
               : x;
  });
}

static Array lowerMod(Node &n) {
  Array y = n[1], remainder = n[0] % y;
  if (getFlag(n, "fmod"))
    return remainder;
  Array adjusted = select((remainder < 0) != (y < 0), remainder + y, remainder);
  return select(remainder != 0, adjusted,
                y.isFloat() ? copySign(fullLike(y, 0), y) : remainder);
}

/// The exponent may have another type than the base.
static Array lowerPow(Node &n) {
  Array x = n[0], y = n[1];
  if (x.element() == y.element())
    return pow(x, y);
  if (!x.isFloat() && !y.isFloat()) {
    // The exponent must keep its value, while the base may wrap as the result
    // does.
    Type common = y.width() < x.width() ? x.element()
                  : y.width() == 64     ? y.element()
                                        : n.getBuilder().getI64Type();
    return convert(pow(convert(x, common), convert(y, common)), x.element());
  }
  // In f32, a large odd exponent would round to an even one.
  Type common = x.isFloat() && y.isFloat() && !y.element().isF64()
                    ? widen(x).element()
                    : n.getBuilder().getF64Type();
  if (std::optional<int64_t> known = n.tryInteger(y);
      known && llvm::isInt<24>(*known) && x.isFloat())
    common = widen(x).element();
  return convert(pow(convert(x, common), convert(y, common)), x.element());
}

static Array lowerClip(Node &n) {
  Array x = n[0];
  if (has(n, 1) || n.find("min"))
    x = has(n, 1) ? max(x, reshape(n[1], {})) : max(x, n.get<float>("min"));
  if (has(n, 2) || n.find("max"))
    x = has(n, 2) ? min(x, reshape(n[2], {})) : min(x, n.get<float>("max"));
  return x;
}

static void addArithmeticOps(OpRegistry &ops) {
  ops.beginFamily("Arithmetic");
  addFold<AddOp>(ops, "Add");
  addFold<SubOp>(ops, "Sub");
  addFold<MulOp>(ops, "Mul");
  addFold<DivOp>(ops, "Div");
  addFold<MaxOp>(ops, "Max", {1, kMany});
  addFold<MinOp>(ops, "Min", {1, kMany});
  add(ops, "Sum Mean", {1, kMany}, "", [](Node &n) {
    Array total = fold<AddOp>(llvm::map_to_vector(n.inputs(), widen));
    return convert(n.getOpType() == "onnx.Mean" ? total / n.getNumInputs()
                                                : total,
                   n[0].element());
  });
  add(ops, "Mod", 2, "fmod", lowerMod);
  add(ops, "Pow", 2, "", lowerPow);
  add(ops, "Clip", {1, 3}, "max min", lowerClip);
  add(ops, "Reciprocal", 1, "", [](Node &n) { return 1 / n[0]; });
  addUnary<AbsOp>(ops, "Abs");
  addUnary<CeilOp>(ops, "Ceil");
  addUnary<FloorOp>(ops, "Floor");
  addUnary<NegOp>(ops, "Neg");
  addUnary<RoundEvenOp>(ops, "Round");
  addUnary<SignOp>(ops, "Sign");

  ops.beginFamily("Functions");
  using Function = Array (*)(Array);
  for (auto [type, function] : {std::pair<StringRef, Function>{"Acos", acos},
                                {"Acosh", acosh},
                                {"Asin", asin},
                                {"Asinh", asinh},
                                {"Atan", atan},
                                {"Atanh", atanh},
                                {"Cos", cos},
                                {"Cosh", cosh},
                                {"Erf", erf},
                                {"Exp", exp},
                                {"Expm1", expm1},
                                {"Log", log},
                                {"Log1p", log1p},
                                {"Sin", sin},
                                {"Sinh", sinh},
                                {"Sqrt", sqrt},
                                {"Tan", tan}})
    addFormula(ops, type, "",
               [function](Node &, Array x) { return function(x); });
}

static void addLogicOps(OpRegistry &ops) {
  ops.beginFamily("Logic");
  addFold<AndOp>(ops, "And BitwiseAnd");
  addFold<OrOp>(ops, "Or BitwiseOr");
  addFold<XorOp>(ops, "Xor BitwiseXor");
  addUnary<NotOp>(ops, "Not BitwiseNot");
  add(ops, "BitShift", 2, "direction", [](Node &n) {
    return n.choose("direction", {"LEFT", "RIGHT"}) == 0 ? n[0] << n[1]
                                                         : n[0] >> n[1];
  });
  for (auto [type, direction] : {std::pair{"Equal", Direction::EQ},
                                 {"Greater", Direction::GT},
                                 {"GreaterOrEqual", Direction::GE},
                                 {"Less", Direction::LT},
                                 {"LessOrEqual", Direction::LE}})
    add(ops, type, 2, "",
        [direction](Node &n) { return compare(n[0], n[1], direction); });
  add(ops, "IsNaN", 1, "", [](Node &n) { return isNaN(widen(n[0])); });
  add(ops, "IsInf", 1, "detect_negative detect_positive", [](Node &n) {
    Array x = widen(n[0]);
    requireInexact(x, /*allowsComplex=*/false);
    auto equals = [&](StringRef flag, double infinity) {
      return x == (getFlag(n, flag, true) ? infinity : kNaN);
    };
    return equals("detect_negative", -kInfinity) |
           equals("detect_positive", kInfinity);
  });
  add(ops, "Where", 3, "", [](Node &n) { return select(n[0], n[1], n[2]); });
}

static void addActivations(OpRegistry &ops) {
  ops.beginFamily("Activations");
  add(ops, "Relu", 1, "", [](Node &n) { return max(n[0], 0); });
  add(ops, "PRelu", 2, "",
      [](Node &n) { return select(n[0] < 0, n[0] * n[1], n[0]); });
  add(ops, "Shrink", 1, "bias lambd", [](Node &n) {
    Array x = n[0].isFloat() ? widen(n[0])
                             : convert(n[0], n.getBuilder().getF64Type());
    float bias = n.get("bias", 0.0f), limit = n.get("lambd", 0.5f);
    return convert(select(x < -limit, x + bias, select(x > limit, x - bias, 0)),
                   n[0].element());
  });
  addFormula(ops, "Celu", "alpha", [](Node &n, Array x) {
    float alpha = n.get("alpha", 1.0f);
    return max(x, 0) + min(alpha * expm1(x / alpha), 0);
  });
  addFormula(ops, "Elu", "alpha",
             [](Node &n, Array x) { return elu(x, n.get("alpha", 1.0f)); });
  addFormula(ops, "Gelu", "approximate", [](Node &n, Array x) {
    return gelu(x, n.choose("approximate", {"none", "tanh"}, "none"));
  });
  addFormula(ops, "HardSigmoid", "alpha beta", [](Node &n, Array x) {
    return hardSigmoid(x, n.get("alpha", 0.2f), n.get("beta", 0.5f));
  });
  addFormula(ops, "HardSwish", "",
             [](Node &, Array x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
  addFormula(ops, "LeakyRelu", "alpha", [](Node &n, Array x) {
    return leakyRelu(x, n.get("alpha", 0.01f));
  });
  addFormula(ops, "Mish", "",
             [](Node &, Array x) { return x * tanh(softplus(x)); });
  addFormula(ops, "Selu", "alpha gamma", [](Node &n, Array x) {
    return n.get("gamma", 1.05070102f) *
           select(x > 0, x, n.get("alpha", 1.67326319f) * expm1(x));
  });
  addFormula(ops, "Sigmoid", "", [](Node &, Array x) { return sigmoid(x); });
  addFormula(ops, "Softplus", "", [](Node &, Array x) { return softplus(x); });
  addFormula(ops, "Softsign", "", [](Node &, Array x) { return softsign(x); });
  addFormula(ops, "Swish", "alpha", [](Node &n, Array x) {
    return x * sigmoid(x * n.get("alpha", 1.0f));
  });
  addFormula(ops, "Tanh", "", [](Node &, Array x) { return tanh(x); });
  addFormula(ops, "ThresholdedRelu", "alpha", [](Node &n, Array x) {
    return thresholdedRelu(x, n.get("alpha", 1.0f));
  });
}

void addElementwiseOps(OpRegistry &ops) {
  addArithmeticOps(ops);
  addLogicOps(ops);
  addActivations(ops);
}

} // namespace treadle::graph::onnx
