//===- Call.cpp - A call of one of PyTorch's ops --------------------------===//

#include "Conversion/Graph/ATen/Call.h"

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/GraphLowering.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::graph::aten {

static void addOverloads(OpRegistry &ops, StringRef overloads,
                         const Lowering &lower, bool servesDynamic) {
  for (StringRef overload : llvm::split(overloads, ' '))
    ops.add((kPrefix + overload).str(), OpRegistry::kVariadic,
            [=](Node &n) { return Call::lower(n, lower, servesDynamic); });
}

void add(OpRegistry &ops, StringRef overloads, Lowering lower) {
  addOverloads(ops, overloads, lower, /*servesDynamic=*/true);
}

void addForStaticSizes(OpRegistry &ops, StringRef overloads, Lowering lower) {
  addOverloads(ops, overloads, lower, /*servesDynamic=*/false);
}

Call::Call(Node &node) : node(node) {
  if (auto list = read<ArrayAttr>("_results", "a list of types"))
    results = list.getValue();
  if (!has("_symbols"))
    return;
  shapes = node.getGraph().getBoundedShapes();
  node.require(shapes, "expected an argument of the graph to have a range");
  skipBuiltOps();
}

StringRef Call::getOverload() const {
  return node.getOpType().drop_front(kPrefix.size());
}

Outputs Call::lower(Node &node, const Lowering &lower, bool servesDynamic) {
  Call call(node);
  BoundedShapes *shapes = node.getGraph().getBoundedShapes();
  bool isDynamic =
      call.shapes ||
      (shapes && llvm::any_of(node.getExpressions(), [&](const Expression &x) {
         return shapes->isDynamic(x.value);
       }));
  if (!node.require(!isDynamic || (servesDynamic && call.shapes),
                    "does not support dynamic sizes"))
    return {};
  Outputs outputs;
  if (call.hasOnlyEmptyResults()) {
    for (size_t i = 0; i < call.results.size(); ++i)
      outputs.push_back(full(node, call.getShape(i), call.getElement(i), 0));
    call.finish(outputs);
    return outputs;
  }
  outputs = lower(call);
  for (NamedAttribute given :
       NamedAttrList(node.getSource().getNodeAttrsAttr()))
    if (StringRef name = given.getName();
        !name.starts_with("_") && !llvm::is_contained(call.readNames, name))
      node.fail("the argument '" + name + "' is not supported");
  call.finish(outputs);
  return outputs;
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

static bool isInput(Attribute value) {
  auto position = dyn_cast_if_present<IntegerAttr>(value);
  return position && position.getType().isIndex();
}

template <typename Attr>
Attr Call::read(StringRef name, StringRef kind) {
  readNames.push_back(name);
  Attribute value = node.find(name);
  auto typed = isInput(value) ? nullptr : dyn_cast_if_present<Attr>(value);
  node.require(static_cast<bool>(typed),
               "expected the argument '" + name + "' to be " + kind);
  return typed;
}

bool Call::has(StringRef name) const {
  return static_cast<bool>(node.find(name));
}

bool Call::isTensor(StringRef name) const { return isInput(node.find(name)); }

void Call::ignore(StringRef names) { llvm::SplitString(names, readNames); }

Array Call::tensor(StringRef name) {
  readNames.push_back(name);
  if (!isTensor(name))
    return node.fail("expected the argument '" + name + "' to be a tensor");
  return node[cast<IntegerAttr>(node.find(name)).getInt()];
}

SmallVector<std::optional<Array>> Call::optionalTensors(StringRef name) {
  SmallVector<std::optional<Array>> arrays;
  if (auto list = read<ArrayAttr>(name, "a list of tensors"))
    for (Attribute item : list)
      arrays.push_back(
          isInput(item) ? std::optional(node[cast<IntegerAttr>(item).getInt()])
                        : std::nullopt);
  return arrays;
}

Arrays Call::tensors(StringRef name) {
  Arrays arrays;
  for (const std::optional<Array> &array : optionalTensors(name))
    arrays.push_back(array ? *array
                           : node.fail("expected no None in '" + name + "'"));
  return arrays;
}

Array Call::operand(StringRef name, Type element) {
  if (isTensor(name))
    return castTo(tensor(name), element);
  if (auto parts = dyn_cast_if_present<DenseF64ArrayAttr>(node.find(name));
      parts && parts.size() == 2) {
    Type f64 = node.getBuilder().getF64Type();
    ignore(name);
    return castTo(
        complex(full(node, {}, f64, parts[0]), full(node, {}, f64, parts[1])),
        element);
  }
  if (isa_and_present<AffineMapAttr>(node.find(name)))
    return build(extent(name), element);
  if (element.isInteger(1))
    return full(node, {}, element, real(name) != 0);
  if (isa_and_present<IntegerAttr>(node.find(name)))
    return full(node, {}, element, Number::wrapping(integer(name)));
  return full(node, {}, element, real(name));
}

std::optional<double> Call::findNumber(StringRef name) {
  if (isTensor(name) ||
      !isa_and_present<IntegerAttr, FloatAttr>(node.find(name)))
    return std::nullopt;
  return real(name);
}

bool Call::flag(StringRef name) { return integer(name) != 0; }

int64_t Call::integer(StringRef name) {
  auto value = read<IntegerAttr>(name, "a constant integer");
  if (!value)
    return 0;
  return value.getType().isInteger(1)
             ? static_cast<int64_t>(value.getValue().getBoolValue())
             : value.getValue().trySExtValue().value_or(0);
}

double Call::real(StringRef name) {
  if (isa_and_present<IntegerAttr>(node.find(name)))
    return static_cast<double>(integer(name));
  auto value = read<FloatAttr>(name, "a constant real number");
  return value ? value.getValueAsDouble() : 0;
}

Integers Call::integers(StringRef name) {
  auto list = read<DenseI64ArrayAttr>(name, "a constant list of integers");
  return list ? Integers(list.asArrayRef()) : Integers();
}

SmallVector<double> Call::reals(StringRef name) {
  auto list = read<DenseF64ArrayAttr>(name, "a constant list of floats");
  return list ? llvm::to_vector(list.asArrayRef()) : SmallVector<double>();
}

size_t Call::choose(StringRef name, ArrayRef<StringRef> choices) {
  readNames.push_back(name);
  return node.choose(name, choices);
}

Type Call::type(StringRef name) {
  auto value = read<TypeAttr>(name, "an element type");
  return value ? value.getValue() : node.getBuilder().getF32Type();
}

Extent Call::extent(StringRef name) {
  if (!isa_and_present<AffineMapAttr>(node.find(name)))
    return integer(name);
  Extents all = extents(name);
  return node.require(all.size() == 1, "expected one size in '" + name + "'")
             ? all.front()
             : 0;
}

Extents Call::extents(StringRef name) {
  auto map = dyn_cast_if_present<AffineMapAttr>(node.find(name));
  if (!map)
    return llvm::to_vector_of<Extent, 4>(integers(name));
  ignore(name);
  return evaluate(map.getValue());
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

bool Call::isUsed(size_t result) const {
  ResultRange outputs = node.getSource().getOutputs();
  return result < outputs.size() && !outputs[result].use_empty();
}

RankedTensorType Call::getResultType(size_t result) {
  auto given =
      result < results.size() ? dyn_cast<TypeAttr>(results[result]) : nullptr;
  auto type = given ? dyn_cast<RankedTensorType>(given.getValue()) : nullptr;
  if (node.require(type && isElementType(type.getElementType()),
                   "expected a type for result " + Twine(result)))
    return type;
  return getRankZeroType(node.getBuilder().getF32Type());
}

Type Call::getElement(size_t result) {
  return getResultType(result).getElementType();
}

Extents Call::getResultExtents(size_t result) {
  RankedTensorType type = getResultType(result);
  if (type.hasStaticShape())
    return llvm::to_vector_of<Extent, 4>(type.getShape());
  auto all = read<ArrayAttr>("_sizes", "a list of affine maps");
  auto map = all && result < all.size() ? dyn_cast<AffineMapAttr>(all[result])
                                        : nullptr;
  if (node.require(map && map.getValue().getNumResults() == type.getRank(),
                   "expected the sizes of result " + Twine(result)))
    return evaluate(map.getValue());
  return Extents(type.getRank(), 1);
}

static Integers getBounds(BoundedShapes *shapes, ArrayRef<Extent> extents) {
  if (shapes)
    return shapes->getBounds(extents);
  return llvm::map_to_vector(
      extents, [](const Extent &size) { return *size.getConstant(); });
}

Integers Call::getShape(size_t result) {
  return getBounds(shapes, getResultExtents(result));
}

bool Call::hasOnlyEmptyResults() const {
  return !results.empty() && llvm::all_of(results, [](Attribute result) {
    auto given = dyn_cast<TypeAttr>(result);
    auto type = given ? dyn_cast<RankedTensorType>(given.getValue()) : nullptr;
    return type && llvm::is_contained(type.getShape(), 0);
  });
}

void Call::finish(Outputs &outputs) {
  outputs.resize(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.hasFailed() || !isUsed(i) ||
        !node.require(static_cast<bool>(outputs[i].value),
                      "result " + Twine(i) + " is not supported"))
      continue;
    Array x = castTo({node, outputs[i].value}, getElement(i));
    Extents extents = getResultExtents(i);
    if (shapes && x.rank() == std::ssize(extents))
      x = withExtents(x, extents);
    requireShape(x, getBounds(shapes, extents), "result " + Twine(i));
    outputs[i] = x;
  }
  // The ops that have no result, such as checks, read extents too.
  if (shapes && !node.hasFailed())
    adapt(tensor("_symbols"));
}

//===----------------------------------------------------------------------===//
// Dynamic sizes
//===----------------------------------------------------------------------===//

Extents Call::evaluate(AffineMap map) {
  return llvm::map_to_vector<4>(
      map.getResults(), [&](AffineExpr size) { return evaluate(size); });
}

Extent Call::evaluate(AffineExpr expression) {
  if (auto number = dyn_cast<AffineConstantExpr>(expression))
    return number.getValue();
  Array symbols = tensor("_symbols");
  auto symbol = dyn_cast<AffineSymbolExpr>(expression);
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!node.require(binary || (symbol && symbols.element().isInteger(64) &&
                               symbol.getPosition() < symbols.count()),
                    "expected sizes that depend only on the graph's symbols"))
    return 1;
  if (symbol)
    return shapes->reader.read(symbols, symbol.getPosition());
  Extent lhs = evaluate(binary.getLHS()), rhs = evaluate(binary.getRHS());
  AffineExprKind kind = binary.getKind();
  if (kind == AffineExprKind::Add || kind == AffineExprKind::Mul)
    return kind == AffineExprKind::Add ? lhs + rhs : lhs * rhs;
  ExtentAlgebra &algebra = shapes->algebra;
  if (!node.require(algebra.getMin(rhs) > 0 &&
                        (rhs.isConstant() || algebra.getMin(lhs) >= 0),
                    "expected a quotient of positive sizes"))
    return 1;
  if (kind == AffineExprKind::CeilDiv)
    lhs = lhs + rhs - 1;
  Extent quotient = rhs.isConstant() ? algebra.floorDiv(lhs, *rhs.getConstant())
                                     : algebra.divide(lhs, rhs);
  return kind == AffineExprKind::Mod ? lhs - quotient * rhs : quotient;
}

void Call::skipBuiltOps() {
  Block *block = node.getBuilder().getInsertionBlock();
  lastAdapted = block->empty() ? nullptr : &block->back();
}

Array Call::adapt(Array x) {
  Block *block = node.getBuilder().getInsertionBlock();
  Values before;
  for (Operation &op : llvm::make_range(
           lastAdapted ? std::next(lastAdapted->getIterator()) : block->begin(),
           block->end())) {
    op.walk([&](Operation *user) {
      for (OpOperand &operand : user->getOpOperands())
        operand.set(replaced.lookupOrDefault(operand.get()));
    });
    llvm::append_range(before, op.getResults());
  }
  Values after = before;
  shapes->adaptAfter(node, lastAdapted, after);
  replaced.map(before, after);
  skipBuiltOps();
  return {node, replaced.lookupOrDefault(Value(x))};
}

Array Call::bounded(Array x, function_ref<Array(Array)> build) {
  x = adapt(x);
  if (!node.hasFailed())
    x = build(x);
  skipBuiltOps();
  return x;
}

Extents Call::getExtents(Array x) {
  return shapes ? shapes->getExtents(adapt(x))
                : llvm::to_vector_of<Extent, 4>(x.shape());
}

Array Call::withExtents(Array x, ArrayRef<Extent> extents) {
  if (!shapes)
    return x;
  return bounded(x, [&](Array y) { return shapes->withExtents(y, extents); });
}

Array Call::reshape(Array x, ArrayRef<Extent> to) {
  if (!shapes)
    return treadle::reshape(x, getBounds(shapes, to));
  return bounded(x, [&](Array y) { return shapes->reshape(y, to); });
}

Array Call::expand(Array x, ArrayRef<Extent> to) {
  int64_t rank = std::ssize(to);
  if (!shapes || rank < x.rank())
    return broadcastTo(x, getBounds(shapes, to));
  return bounded(x, [&](Array y) {
    return shapes->broadcast(y, to, range(rank - y.rank(), rank));
  });
}

Array Call::slice(Array x, int64_t axis, const Extent &start,
                  const Extent &count, int64_t stride) {
  axis = x.axis(axis);
  if (!node.require(stride > 0, "expected a positive step"))
    return x;
  Extents starts(x.rank()), counts = getExtents(x);
  Integers strides(x.rank(), 1);
  starts[axis] = start;
  counts[axis] = count;
  strides[axis] = stride;
  if (shapes)
    return bounded(
        x, [&](Array y) { return shapes->slice(y, starts, counts, strides); });
  Integers firsts = getBounds(shapes, starts), limits(x.shape());
  int64_t length = *count.getConstant();
  limits[axis] =
      plus(firsts[axis], length > 0 ? times(length - 1, stride) + 1 : 0);
  return treadle::slice(x, firsts, limits, strides);
}

Array Call::pad(Array x, Array value, ArrayRef<Extent> low,
                ArrayRef<Extent> high, Sizes gaps) {
  if (!shapes)
    return treadle::pad(x, value, getBounds(shapes, low),
                        getBounds(shapes, high), gaps);
  auto interior = llvm::to_vector_of<Extent, 4>(gaps);
  interior.resize(x.rank());
  return bounded(
      x, [&](Array y) { return shapes->pad(y, value, low, high, interior); });
}

bool Call::requireStatic(Array x, int64_t first) {
  return node.require(
      llvm::all_of(llvm::drop_begin(getExtents(x), std::min(first, x.rank())),
                   std::mem_fn(&Extent::isConstant)),
      "does not support a dynamic size from axis " + Twine(first) + " on");
}

Array Call::build(const Extent &extent, Type element) {
  if (std::optional<int64_t> size = extent.getConstant())
    return full(node, {}, element, *size);
  return castTo(shapes->algebra.build(node, extent), element);
}

Array Call::count(Array x, Sizes axes, Type element) {
  Extents extents = getExtents(x);
  Extent total = 1;
  for (int64_t axis : axes)
    if (axis = x.axis(axis); !node.hasFailed())
      total = total * extents[axis];
  return build(total, element);
}

} // namespace treadle::graph::aten
