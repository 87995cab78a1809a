//===- Accuracy.cpp - Attributes that say how exact an op must be ---------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Transforms/Widening.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace treadle::stablehlo {

//===----------------------------------------------------------------------===//
// result_accuracy
//===----------------------------------------------------------------------===//

/// Returns a bound on a function's error on any target, in ULP.
static double getErrorBound(StringRef function, Type element) {
  if (isComplex(element))
    return 8;
  if (function == "sqrt")
    return 0.5;
  // These are computed in f32, and rounded.
  if (element.getIntOrFloatBitWidth() < 32)
    return 0.6;
  bool isInLibrary =
      llvm::is_contained({"cosine", "exponential", "exponential_minus_one",
                          "log", "log_plus_one", "sine", "tan", "tanh"},
                         function);
  return element.isF64() && isInLibrary ? 2 : 5;
}

/// Returns the largest error, in ULP, that meets the tolerance for every
/// argument.
static double getAllowedError(Attribute accuracy, StringRef function,
                              Type element) {
  auto getReal = [&](size_t position, StringRef key) {
    auto number =
        dyn_cast_if_present<FloatAttr>(getField(accuracy, position, key));
    return number ? number.getValueAsDouble() : 0;
  };
  auto ulps = dyn_cast_if_present<IntegerAttr>(getField(accuracy, 2, "ulps"));
  // An absolute tolerance helps only where the results are at most 1.
  bool isBounded =
      !isComplex(element) &&
      llvm::is_contained({"cosine", "logistic", "sine", "tanh"}, function);
  double tolerance =
      std::max(getReal(1, "rtol"), isBounded ? getReal(0, "atol") : 0);
  int digits = cast<FloatType>(getPartType(element)).getFPMantissaWidth();
  return std::max(ulps ? ulps.getValue().signedRoundToDouble() : 0,
                  std::ldexp(tolerance, digits - 1));
}

Values convertAccurately(Converter &c, Conversion *convert) {
  enum Mode : uint8_t { Default, Highest, Tolerance };
  Attribute accuracy = c.source->getAttr("result_accuracy");
  auto number = dyn_cast_if_present<IntegerAttr>(getField(accuracy, 3, "mode"));
  uint64_t mode = number ? number.getValue().getLimitedValue() : Default;
  if (mode == Default)
    return convert(c);
  Type element = c.type().getElementType();
  if (mode > Tolerance || c.operands.size() != 1 ||
      c.operands[0].getType() != c.type() ||
      !isa<FloatType>(getPartType(element)))
    return c.fail("does not support this 'result_accuracy'");

  std::string name = getSourceName(c.source);
  StringRef function = StringRef(name).split('.').second;
  double allowed =
      mode == Highest ? 0 : getAllowedError(accuracy, function, element);
  double own = getErrorBound(function, element);
  // A result that is computed in f64 is almost correctly rounded in any
  // narrower type.
  Type wide = getWidenedType(c.type(), c.getBuilder().getF64Type());
  double best = wide == c.type() ? own : std::min(own, 0.51);
  if (mode == Tolerance && allowed < best)
    return c.fail(llvm::formatv("does not support a 'result_accuracy' of {0} "
                                "ULP: for {1} it can promise {2}",
                                allowed, toString(element), best));
  if (own <= std::max(allowed, best))
    return convert(c);
  c.types[0] = wide;
  c.operands[0] = c.convert(c.operands[0], getElementTypeOrSelf(wide));
  return llvm::map_to_vector(
      convert(c), [&](Value result) { return c.convert(result, element); });
}

//===----------------------------------------------------------------------===//
// A dot's algorithm
//===----------------------------------------------------------------------===//

/// Bytecode has the type `none` for a field that is absent.
static Type findAlgorithmType(Converter &c, StringRef name) {
  auto type = c.source->getAttrOfType<TypeAttr>(name);
  return type && !isa<NoneType>(type.getValue()) ? type.getValue() : Type();
}

Values convertByAlgorithm(Converter &c, Conversion *convert) {
  Type sum = findAlgorithmType(c, "accumulation_type");
  std::array precisions = {findAlgorithmType(c, "lhs_precision_type"),
                           findAlgorithmType(c, "rhs_precision_type")};
  if (!sum && !precisions[0] && !precisions[1])
    return convert(c);
  auto isFloat = [](Type type) {
    return isa_and_present<FloatType>(type) &&
           (type.isTF32() || isElementType(type));
  };
  Type result = c.type().getElementType();
  if (!isFloat(sum) || !llvm::all_of(precisions, isFloat) || !isFloat(result) ||
      llvm::any_of(ValueRange(c.operands).getTypes(), isComplex))
    return c.fail(
        "does not support an 'algorithm' on other types than real floats");

  // An algorithm that splits its operands only approximates their
  // full-precision product, so that product is computed in its place.
  Builder &builder = c.getBuilder();
  bool isSplit = c.integer("lhs_component_count") > 1 ||
                 c.integer("rhs_component_count") > 1 ||
                 c.integer("num_primitive_operations") > 1;
  if (!isSplit)
    for (auto [operand, precision] : llvm::zip(c.operands, precisions))
      operand =
          precision.isTF32()
              ? Value(treadle::reducePrecision(
                    treadle::convert(Array(c, operand), builder.getF32Type()),
                    8, 10))
              : c.convert(operand, precision);
  bool isTF32 =
      !isSplit && llvm::all_of(precisions, std::mem_fn(&Type::isTF32));
  c.source->setAttr("precision_config",
                    builder.getI64ArrayAttr(int64_t(
                        isTF32 ? Precision::High : Precision::Highest)));
  // Every contraction sums in f32 at least.
  if (sum.isF64())
    c.types[0] = c.type().clone(sum);
  return llvm::map_to_vector(
      convert(c), [&](Value sums) { return c.convert(sums, result); });
}

} // namespace treadle::stablehlo
