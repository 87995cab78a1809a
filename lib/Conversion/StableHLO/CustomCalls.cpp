//===- CustomCalls.cpp - Functions that are known by name -----------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "treadle/CallTargets.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace treadle::stablehlo {

template <typename Op>
static Values unary(Converter &c) {
  return c.hasOperands(1) ? Values{c.make<Op>(c.operands[0])} : Values();
}

/// Makes the entries of the call's options its own attributes.
static void readOptions(Converter &c) {
  NamedAttrList all(c.source->getAttrDictionary());
  for (StringRef name : {"backend_config", "mhlo.backend_config"})
    if (auto options = c.source->getAttrOfType<DictionaryAttr>(name))
      for (NamedAttribute option : options)
        all.set(option.getName(), option.getValue());
  c.source->setAttrs(all.getDictionary(c.source->getContext()));
}

void fillWithCall(Converter &c, Region &region, TypeRange arguments) {
  auto called = c.source->getAttrOfType<ArrayAttr>("called_computations");
  if (!called || called.size() != 1) {
    c.fail("expected one called computation");
    return;
  }
  c.fill(region, arguments,
         [&](ValueRange values) { return c.call(getName(called[0]), values); });
}

/// The exact answer, from a sort that keeps only its first elements.
static Values approxTopK(Converter &c) {
  if (c.types.empty() || c.operands.size() < 2 * c.types.size())
    return c.fail("expected an input and an init for each result");
  ValueRange inputs = ValueRange(c.operands).take_front(c.types.size());
  auto sort = c.make<SortOp>(c.types, inputs, c.integer("reduction_dim"));
  SmallVector<Type> scalars;
  for (Type type : inputs.getTypes())
    scalars.append(2, getRankZeroType(type));
  fillWithCall(c, sort.getComparator(), scalars);
  return sort.getResults();
}

static Values dynamicRngBitGenerator(Converter &c) {
  Integers shape = c.hasOperands(2) ? c.evaluate(1) : Integers();
  if (c.types.size() != 2 ||
      llvm::any_of(shape, [](int64_t size) { return size < 0; }) ||
      !isTensorType(cast<ShapedType>(c.types[1]).clone(shape)))
    return c.fail("expected a valid shape, but got " + toString(shape));
  c.types[1] = cast<ShapedType>(c.types[1]).clone(shape);
  return rngBitGenerator(c);
}

/// JAX uses this to keep a value from being dropped as unused.
static Values sink(Converter &c) {
  c.make<ExternalCallOp>(TypeRange(), TREADLE_DCE_SINK, ValueRange(c.operands),
                         ArrayRef<NamedAttribute>(), ArrayRef<int64_t>(),
                         /*has_effects=*/true);
  return {};
}

/// A shape-polymorphic program checks the shapes that it is given.
static Values shapeAssertion(Converter &c) {
  Extents values;
  for (Value operand : c.operands)
    values.append(c.readExtents(operand));
  if (values.empty() || values.size() != c.operands.size() ||
      !c.array(0).element().isInteger(1))
    return c.fail("expected a condition, and then scalars for the message");
  BoundedShapes &shapes = c.getShapes();
  StringRef message = c.string("error_message");
  StringRef prefix = values[0] == 0 ? "failed: " : "";
  auto compare = c.operands[0].getDefiningOp<CompareOp>();
  if (compare && compare.getDirection() == Direction::EQ &&
      !values[0].isConstant() &&
      isa<IntegerType>(getElementTypeOrSelf(compare.getLhs())))
    shapes.requireEqual(c, shapes.reader.read(compare.getLhs()),
                        shapes.reader.read(compare.getRhs()), message,
                        ArrayRef(values).drop_front());
  else
    shapes.require(c, values[0], prefix + message,
                   ArrayRef(values).drop_front());
  c.markAdapted();
  return {};
}

/// The functions that have an op of their own, which is faster or more exact
/// than their decomposition.
static Conversion *findBuiltin(StringRef name) {
  return llvm::StringSwitch<Conversion *>(name)
      .Cases({"chlo.erf", "mhlo.erf"}, unary<ErfOp>)
      .Case("chlo.erfc", unary<ErfcOp>)
      .Cases({"chlo.top_k", "mhlo.topk"}, topK)
      .Default(nullptr);
}

Values composite(Converter &c) {
  Conversion *builtin = findBuiltin(c.string("name"));
  if (builtin && llvm::all_of(c.types, isTensorType))
    return builtin(c);
  return c.call(c.string("decomposition"), c.operands);
}

Values customCall(Converter &c) {
  StringRef target = c.string("call_target_name");
  Conversion *convert =
      llvm::StringSwitch<Conversion *>(target)
          // "Sharding" has its meaning in an attribute. The other two are hints
          // about an intermediate value, and change none of its elements.
          .Cases({"Sharding", "LayoutConstraint", "annotate_device_placement"},
                 identity)
          .Cases({"SPMDFullToShardShape", "SPMDShardToFullShape"},
                 changeShardShape)
          .Cases({"ApproxTopK", "stablehlo.dynamic_approx_top_k"}, approxTopK)
          .Case("dce_sink", sink)
          .Case("shape_assertion", shapeAssertion)
          .Case("stablehlo.dynamic_reduce_window", dynamicReduceWindow)
          .Case("stablehlo.dynamic_rng_bit_generator", dynamicRngBitGenerator)
          .Case("stablehlo.dynamic_top_k", dynamicTopK)
          .Default(findBuiltin(target));
  if (!convert)
    convert = findFactorization(target);
  if (convert)
    readOptions(c);
  // The last operands only give the shapes of the results, which are known by
  // now.
  Integers listed = c.list("indices_of_shape_operands");
  int64_t count = std::ssize(c.operands), first = count - std::ssize(listed);
  if (first < 0 || !std::ranges::is_permutation(listed, range(first, count)))
    return c.fail("expected 'indices_of_shape_operands' to name each of the "
                  "last operands once, but got " +
                  toString(listed));
  c.operands.truncate(first);
  return convert ? convert(c) : registeredCall(c);
}

} // namespace treadle::stablehlo
