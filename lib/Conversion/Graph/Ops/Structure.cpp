//===- Structure.cpp - Sources, identities and calls ----------------------===//

#include "Conversion/Graph/GraphLowering.h"
#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Graph/Transforms/Passes.h"

using namespace mlir;

namespace treadle::graph {

static Outputs lowerConst(Node &n) {
  Expression result;
  result.constant = n.find("value");
  auto leading = dyn_cast_if_present<LeadingAttr>(result.constant);
  auto given = dyn_cast_if_present<DenseElementsAttr>(
      leading ? leading.getElements() : result.constant);
  if (!given && !leading)
    return n.fail(result.constant ? "expected attribute 'value' to be a tensor"
                                  : "missing attribute 'value'");
  if (!given || !isElementType(given.getElementType()))
    return result;
  Array array = constant(n, given);
  if (n.get<Type>("dtype", array.element()) != array.element())
    n.fail("expected a value of the type that attribute 'dtype' says");
  if (leading) {
    Sizes shape = leading.getWhole().getShape();
    array = reshape(padAxis(array, pick(array, 0, array.count() - 1), 0, 0,
                            product(shape) - array.count()),
                    shape);
  }
  result.value = array;
  return result;
}

/// Checks a tensor against the attributes `dtype` and `shape`, if there are
/// any.
static void checkDeclared(Node &n, Array x) {
  auto shape = n.get<TensorType>("shape", x.type());
  TensorType declared =
      shape.cloneWith(std::nullopt, n.get<Type>("dtype", x.element()));
  if (declared.getElementType() != x.element() ||
      failed(verifyCompatibleShape(declared, x.type())))
    n.fail("expected " + toString(declared) + ", but got " +
           toString(x.type()));
}

static Outputs passChecked(Node &n) {
  const Expression &input = n.expression(0);
  if (input.value)
    checkDeclared(n, n[0]);
  else if (input.variable)
    if (Value contents = n.getGraph().variables[*input.variable].contents)
      checkDeclared(n, {n, contents});
  return input;
}

static Outputs passAll(Node &n) {
  return {n.getExpressions().begin(), n.getExpressions().end()};
}

/// The constant strings among the operands make up the message.
static Outputs lowerAssert(Node &n) {
  std::string message = "assertion failed";
  for (const Expression &input : n.getExpressions())
    if (auto leading = dyn_cast_if_present<LeadingAttr>(input.constant))
      if (auto strings = dyn_cast<ArrayAttr>(leading.getElements()))
        for (Attribute text : strings)
          if (auto words = dyn_cast<StringAttr>(text); words && !words.empty())
            message += ": " + words.str();
  check(reshape(n[0], {}), message);
  return {};
}

void addStructureOps(OpRegistry &ops) {
  ops.beginFamily("Structure");
  ops.add("Const HostConst", 0, lowerConst);
  ops.add("_Feed EnsureShape PlaceholderWithDefault", 1, passChecked);
  ops.add("Placeholder PlaceholderV2 VarHandleOp", 0,
          [](Node &n) { return n.fail("expected the node to be fed"); });
  ops.add("NoOp", 0, [](Node &) { return Outputs(); });
  ops.add("Identity RefIdentity Snapshot StopGradient PreventGradient DeepCopy "
          "GuaranteeConst DebugGradientIdentity XlaSharding",
          1, passAll);
  ops.add("IdentityN", kVariadic, passAll);
  ops.add("PartitionedCall StatefulPartitionedCall", kVariadic, [](Node &n) {
    return n.getGraph().call(n, n.get<CalleeAttr>("f"), n.getExpressions(),
                             n.getScope().block);
  });
  ops.add("Assert", kVariadic, lowerAssert);
  ops.add("CheckNumerics", 1, [](Node &n) {
    Array x = n[0];
    check(reduce(abs(x) < INFINITY, range(x.rank()), Combiner::Min),
          n.get<StringRef>("message", "") + ": the tensor has NaN or infinity");
    return x;
  });
}

} // namespace treadle::graph
