//===- Registry.cpp - What the lowerings of ONNX's ops share --------------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Dialect/Graph/Transforms/Cut.h"
#include "Import/ONNX/Tensors.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::graph::onnx {

static void checkNode(Node &n, Arity arity, ArrayRef<std::string> attributes) {
  if (size_t count = n.getNumInputs(); count < arity.least)
    n.fail("expected at least " + Twine(arity.least) + " inputs, but got " +
           Twine(count));
  else if (count > arity.most)
    n.fail("expected at most " + Twine(arity.most) + " inputs, but got " +
           Twine(count));
  for (NamedAttribute given : NamedAttrList(n.getSource().getNodeAttrsAttr()))
    if (StringRef name = given.getName();
        name != "opset" && name != "captures" && name != kAfterCutAttrName &&
        name != kPrefersCutAttrName && !llvm::is_contained(attributes, name) &&
        n.find(name))
      n.fail("the attribute '" + name + "' is not supported");
}

void add(OpRegistry &ops, StringRef types, Arity arity, StringRef attributes,
         OpRegistry::Lowering lower) {
  auto checked = [arity, lower = std::move(lower),
                  known = llvm::to_vector_of<std::string>(
                      llvm::split(attributes, ' '))](Node &n) {
    checkNode(n, arity, known);
    return n.hasFailed() ? Outputs() : lower(n);
  };
  for (StringRef type : llvm::split(types, ' '))
    ops.add(type.contains('.') ? type.str() : ("onnx." + type).str(),
            OpRegistry::kVariadic, checked);
}

void addOps(OpRegistry &ops) {
  for (auto addFamily :
       {addCastOps, addDataDependentOps, addElementwiseOps, addIndexingOps,
        addProductOps, addRandomOps, addReductionOps, addSequenceOps,
        addShapeOps, addConvolutionOps, addLayerOps, addAttentionOps,
        addRecurrentOps, addImageOps, addSignalOps, addQuantizedOps,
        addTrainingOps})
    addFamily(ops);
}

bool has(Node &n, size_t position) {
  return position < n.getNumInputs() &&
         (n.expression(position).value || n.expression(position).sequence);
}

bool isUsed(Node &n, size_t output) {
  ResultRange outputs = n.getSource().getOutputs();
  return output < outputs.size() && !outputs[output].use_empty();
}

Type getElementType(Node &n, StringRef name, Type fallback) {
  if (fallback && !n.find(name))
    return fallback;
  auto code = n.get<int64_t>(name);
  Type type = importElementType(n.getBuilder(), code);
  return n.require(static_cast<bool>(type),
                   "attribute '" + name + "' asks for " +
                       describeDataType(code) + ", which is not supported")
             ? type
             : n.getBuilder().getF32Type();
}

template <typename Attr>
static SmallVector<Attr> getList(Node &n, StringRef name, StringRef kind) {
  Attribute value = n.find(name);
  auto list = dyn_cast_if_present<ArrayAttr>(value);
  if (list && llvm::all_of(list, llvm::IsaPred<Attr>))
    return llvm::to_vector(list.getAsRange<Attr>());
  n.require(!value,
            "expected attribute '" + name + "' to be a list of " + kind);
  return {};
}

SmallVector<double> getReals(Node &n, StringRef name) {
  return llvm::map_to_vector(
      getList<FloatAttr>(n, name, "floats"),
      [](FloatAttr number) { return number.getValueAsDouble(); });
}

SmallVector<StringRef> getStrings(Node &n, StringRef name) {
  return llvm::to_vector_of<StringRef>(getList<StringAttr>(n, name, "strings"));
}

std::optional<Integers> findIntegers(Node &n, size_t position, StringRef name) {
  if (has(n, position))
    return n.integers(position);
  return n.find(name) ? std::optional(n.get<Integers>(name)) : std::nullopt;
}

Integers resolveAxes(Node &n, Sizes axes, int64_t rank) {
  Integers resolved;
  for (int64_t axis : axes) {
    int64_t position = axis < 0 ? axis + rank : axis;
    if (!n.require(position >= 0 && position < rank &&
                       !llvm::is_contained(resolved, position),
                   "expected distinct axes for rank " + Twine(rank) +
                       ", but got " + toString(axes)))
      return {};
    resolved.push_back(position);
  }
  return resolved;
}

} // namespace treadle::graph::onnx
