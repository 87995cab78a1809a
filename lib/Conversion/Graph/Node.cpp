//===- Node.cpp - A graph node, as its lowering sees it -------------------===//

#include "Conversion/Graph/Arrays.h"
#include "Conversion/Graph/GraphLowering.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::graph {

/// A splat of any size takes no memory, but a list of its elements does, so
/// such a list is limited.
constexpr int64_t kMaxConstantElements = 1 << 26;

Node::Node(GraphLowering &graph, const Scope &scope, NodeOp source,
           ArrayRef<Expression> inputs)
    : ArrayBuilder(opBuilder, source.getTag(scope.prefix), /*verifies=*/true),
      graph(graph), scope(scope), source(source), expressions(inputs),
      opBuilder(source.getContext()) {
  builder.setInsertionPointToEnd(scope.block);
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

const Expression &Node::expression(size_t position) {
  static const Expression &empty = *new Expression;
  if (position < expressions.size())
    return expressions[position];
  fail("expected more than " + Twine(expressions.size()) + " inputs");
  return empty;
}

Array Node::operator[](size_t position) {
  const Expression &input = expression(position);
  if (input.value)
    return {*this, input.value};
  return fail("expected input " + Twine(position) +
              " to be a tensor of numbers, but got " +
              (input.variable   ? "a variable's handle"
               : input.list     ? "a list"
               : input.sequence ? "a sequence"
                                : "one of an unsupported type"));
}

Array Node::ofRank(size_t position, int64_t rank) {
  Array input = (*this)[position];
  if (input.rank() == rank)
    return input;
  fail("expected input " + Twine(position) + " to have rank " + Twine(rank) +
       ", but got the shape " + toString(input.shape()));
  return getPlaceholder(input.type().clone(Integers(rank, 1)));
}

Array Node::ofLeastRank(size_t position, int64_t rank) {
  return ofRank(position, std::max(rank, (*this)[position].rank()));
}

SmallVector<Array> Node::inputs(size_t first, size_t dropped) {
  SmallVector<Array> arrays = {(*this)[first]};
  expression(first + dropped);
  while (++first + dropped < expressions.size())
    arrays.push_back((*this)[first]);
  return arrays;
}

DenseElementsAttr Node::evaluate(Array array) {
  if (!require(array.count() <= kMaxConstantElements &&
                   array.element().isIntOrFloat(),
               "expected a short list of real numbers"))
    return {};
  llvm::Expected<DenseElementsAttr> value = graph.evaluator.evaluate(array);
  if (value)
    return *value;
  const Expression *input =
      llvm::find_if(expressions, [&](const Expression &one) {
        return one.value == Value(array);
      });
  graph.failForCut(
      *this, (input == expressions.end()
                  ? "a value that decides a shape"
                  : "input " + std::to_string(input - expressions.begin())) +
                 " must be known at compile time, but " +
                 toString(value.takeError()));
  return {};
}

Integers Node::integers(Array array) {
  require(array.element().isInteger(),
          "expected integers, but got " + toString(array.element()));
  DenseElementsAttr value = evaluate(array);
  return value ? toIntegers(cast<DenseIntElementsAttr>(value)) : Integers();
}

Integers Node::integers(size_t position, size_t count) {
  Integers values = integers(position);
  if (!require(values.size() == count,
               "expected input " + Twine(position) + " to have " +
                   Twine(count) + " elements, but got " + Twine(values.size())))
    values.assign(count, 1);
  return values;
}

SmallVector<double> Node::reals(Array array) {
  if (!array.isFloat())
    return llvm::to_vector_of<double>(integers(array));
  DenseElementsAttr value = evaluate(array);
  if (!value)
    return {};
  return llvm::map_to_vector(
      value.getValues<APFloat>(),
      [](const APFloat &number) { return number.convertToDouble(); });
}

double Node::real(size_t position) {
  SmallVector<double> values = reals((*this)[position]);
  return require(values.size() == 1,
                 "expected input " + Twine(position) + " to be one number")
             ? values[0]
             : 1;
}

std::optional<int64_t> Node::tryInteger(Array array) {
  if (hasError || array.count() != 1 || !array.element().isInteger() ||
      !graph.evaluator.isCheapConstant(array))
    return std::nullopt;
  return integers(array)[0];
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

Attribute Node::find(StringRef name) {
  Attribute value = source.findAttribute(name);
  if (auto unbound = dyn_cast_if_present<UnboundAttr>(value))
    return scope.bindings ? scope.bindings.get(unbound.getKey()) : Attribute();
  return value;
}

/// Returns the attribute if it is an `Attr` that `accepts`. Otherwise it fails
/// the node and returns null.
template <typename Attr>
static Attr expect(Node &node, StringRef name, StringRef kind,
                   function_ref<bool(Attr)> accepts = nullptr) {
  Attribute value = node.find(name);
  auto typed = dyn_cast_if_present<Attr>(value);
  if (typed && (!accepts || accepts(typed)))
    return typed;
  node.fail(value ? "expected attribute '" + name + "' to be " + kind
                  : "missing attribute '" + name + "', which is " + kind);
  return {};
}

static bool isInt(Attribute value) {
  auto integer = dyn_cast<IntegerAttr>(value);
  return integer && integer.getType().isSignlessInteger(64);
}

template <>
bool Node::get(StringRef name) {
  auto value = expect<BoolAttr>(*this, name, "a bool");
  return value && value.getValue();
}

template <>
int64_t Node::get(StringRef name) {
  auto value = expect<IntegerAttr>(*this, name, "an integer", isInt);
  return value ? value.getInt() : 1;
}

template <>
float Node::get(StringRef name) {
  auto value = expect<FloatAttr>(*this, name, "a float");
  return value ? value.getValueAsDouble() : 1;
}

template <>
StringRef Node::get(StringRef name) {
  auto value = expect<StringAttr>(*this, name, "a string");
  return value ? value.getValue() : "";
}

template <>
Type Node::get(StringRef name) {
  auto value = expect<TypeAttr>(*this, name, "a type", [](TypeAttr type) {
    return TensorType::isValidElementType(type.getValue());
  });
  return value ? value.getValue() : builder.getF32Type();
}

template <>
TensorType Node::get(StringRef name) {
  auto value = expect<TypeAttr>(*this, name, "a shape", [](TypeAttr type) {
    return isa<TensorType>(type.getValue());
  });
  return value ? cast<TensorType>(value.getValue())
               : UnrankedTensorType::get(builder.getType<DataType>());
}

template <>
Integers Node::get(StringRef name) {
  auto list = expect<ArrayAttr>(
      *this, name, "a list of integers",
      [](ArrayAttr entries) { return llvm::all_of(entries, isInt); });
  if (!list)
    return {};
  return llvm::map_to_vector(list.getAsRange<IntegerAttr>(),
                             [](IntegerAttr entry) { return entry.getInt(); });
}

template <>
CalleeAttr Node::get(StringRef name) {
  return expect<CalleeAttr>(*this, name, "a function");
}

size_t Node::choose(StringRef name, ArrayRef<StringRef> choices,
                    StringRef fallback) {
  StringRef value =
      fallback.empty() ? get<StringRef>(name) : get<StringRef>(name, fallback);
  size_t position = llvm::find(choices, value) - choices.begin();
  return require(position < choices.size(),
                 "expected attribute '" + name + "' to be one of " +
                     llvm::join(choices, ", ") + ", but got '" + value + "'")
             ? position
             : 0;
}

} // namespace treadle::graph
