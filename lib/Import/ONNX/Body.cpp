//===- Body.cpp - Imports the nodes of a graph or a function --------------===//

#include "Import/ONNX/Body.h"

#include "Dialect/Graph/Transforms/Cut.h"
#include "Import/GraphDef/GraphDef.h"
#include "Import/ONNX/ONNX.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using llvm::createStringError;

namespace treadle::graph::onnx {

/// A larger tensor is stored beside the graph. A smaller one may be a shape, an
/// axis or a scale, which lowerings and folds should see.
constexpr size_t kMaxConstantBytes = 1024;

static StringRef getDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx" ? "onnx" : domain;
}

std::string ModelFile::getKey(StringRef domain, StringRef name,
                              StringRef overload) {
  return (getDomain(domain) + "." + name + (overload.empty() ? "" : ":") +
          overload)
      .str();
}

FunctionOp ModelFile::addFunction(const Twine &stem, bool isExtracted) {
  auto builder = OpBuilder::atBlockEnd(model.module->getBody());
  auto function = FunctionOp::create(builder, builder.getUnknownLoc(),
                                     (stem + "#" + Twine(numAdded++)).str(),
                                     isExtracted, DictionaryAttr());
  function.getRegion().emplaceBlock();
  return function;
}

CalleeAttr getCallee(FunctionOp function) {
  MLIRContext *context = function.getContext();
  return CalleeAttr::get(context, function.getSymNameAttr(),
                         DictionaryAttr::get(context));
}

InFlightDiagnostic ReadNode::report() const {
  return emitError(NameLoc::get(
      StringAttr::get(loc.getContext(), name + " (" + type + ")")));
}

Body::Body(ModelFile &file, Block &block)
    : file(file), builder(OpBuilder::atBlockEnd(&block)), block(block) {}

Body::Body(Body &outer, Captures &captures, Block &block)
    : file(outer.file), builder(OpBuilder::atBlockEnd(&block)), block(block),
      outer(&outer), captures(&captures), opsets(outer.opsets) {}

LogicalResult Body::setOpsets(const Repeated<schema::Opset> &list) {
  for (const schema::Opset &opset : list)
    opsets[getDomain(opset.domain())] = opset.version();
  if (int64_t version = opsets.lookup("onnx"); version > kNewestOpset)
    return emitError(builder.getUnknownLoc())
           << "expected an opset of at most " << kNewestOpset << ", but got "
           << version;
  return success();
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

LogicalResult Body::define(StringRef name, Value value) {
  if (name.empty())
    return success();
  Value &entry = values[name];
  bool isPending = pending.erase(name);
  if (entry && !isPending)
    return emitError(builder.getUnknownLoc())
           << "the tensor '" << name << "' is defined twice";
  if (entry)
    entry.getDefiningOp<NodeOp>().getInputsMutable().assign(value);
  entry = value;
  return success();
}

LogicalResult Body::addArgument(StringRef name) {
  ++numOwnArguments;
  return define(name, block.addArgument(builder.getType<DataType>(),
                                        builder.getUnknownLoc()));
}

Value Body::capture(Value outerValue) {
  captures->insert(outerValue);
  size_t position =
      numOwnArguments + (llvm::find(*captures, outerValue) - captures->begin());
  while (block.getNumArguments() <= position)
    block.addArgument(builder.getType<DataType>(), builder.getUnknownLoc());
  return block.getArgument(position);
}

Value Body::find(StringRef name) {
  if (Value known = values.lookup(name))
    return known;
  if (name.empty())
    return values[name] = add("onnx._Absent", "absent", 1, {})->getResult(0);
  // Nodes should be in order, but ONNX Runtime takes files in which they are
  // not.
  if (pending.contains(name))
    return values[name] = add("Identity", name, 1, {})->getResult(0);
  Value outerValue = outer ? outer->find(name) : Value();
  return outerValue ? capture(outerValue) : outerValue;
}

StringRef Body::getFreeName(StringRef name) {
  auto entry = nodeNames.insert(name.empty() ? "node" : name);
  for (size_t suffix = nodeNames.size(); !entry.second; ++suffix)
    entry = nodeNames.insert((name + "#" + Twine(suffix)).str());
  return entry.first->getKey();
}

NodeOp Body::add(StringRef type, StringRef name, size_t numOutputs,
                 ValueRange inputs, ArrayRef<NamedAttribute> attributes) {
  return NodeOp::create(builder, builder.getUnknownLoc(), type,
                        getFreeName(name), numOutputs, inputs, ValueRange(),
                        builder.getDictionaryAttr(attributes));
}

LogicalResult Body::addReturn(ArrayRef<StringRef> names) {
  Edges results;
  for (StringRef name : names)
    if (!results.emplace_back(find(name)))
      return emitError(builder.getUnknownLoc())
             << "the output '" << name << "' is not defined";
  ReturnOp::create(builder, builder.getUnknownLoc(), results, ValueRange());
  return success();
}

//===----------------------------------------------------------------------===//
// Tensors and attributes
//===----------------------------------------------------------------------===//

Value Body::addConstant(StringRef name, TypedAttr scalar) {
  auto value = DenseElementsAttr::get(
      RankedTensorType::get({}, scalar.getType()), Attribute(scalar));
  return add("Const", name, 1, {}, NamedAttribute("value", value))
      ->getResult(0);
}

/// Only the model's graph has stored arrays, and its subgraphs capture them.
/// Returns null within a function.
Value Body::addStored(StringRef name, const TensorData &data) {
  if (outer) {
    Value stored = outer->addStored(name, data);
    return stored ? capture(stored) : stored;
  }
  if (!isa<GraphOp>(block.getParentOp()))
    return {};
  return file.model.addStored(builder, builder.getUnknownLoc(),
                              getFreeName(name), data.type, data.bytes,
                              data.owner, data.isMapped);
}

llvm::Expected<Value> Body::addTensor(StringRef name, schema::Tensor &tensor,
                                      bool isDefault) {
  llvm::Expected<TensorData> data = file.tensors.take(tensor);
  if (!data)
    return data.takeError();
  if (data->bytes.size() > kMaxConstantBytes || isDefault)
    if (Value stored = addStored(name, *data))
      return stored;
  return add("Const", name, 1, {},
             NamedAttribute("value", toElements(data->type, data->bytes)))
      ->getResult(0);
}

LogicalResult Body::addInitializers(schema::Graph &graph,
                                    const llvm::StringSet<> &defaults) {
  Location loc = builder.getUnknownLoc();
  if (!graph.sparse_initializers().empty())
    return emitError(loc, "sparse initializers are not supported");
  for (schema::Tensor &tensor : *graph.mutable_initializers()) {
    StringRef name = tensor.name();
    // A subgraph's inputs are always given, so they need no defaults.
    if (outer && isa_and_present<BlockArgument>(values.lookup(name)))
      continue;
    llvm::Expected<Value> value =
        addTensor(name, tensor, defaults.contains(name));
    if (!value)
      return emitError(loc) << "the initializer '" << name
                            << "': " << toString(value.takeError());
    if (failed(define(name, *value)))
      return failure();
  }
  return success();
}

llvm::Expected<Attribute> Body::readAttribute(schema::Attribute &attribute) {
  using Kind = schema::Attribute;
  if (!attribute.reference().empty())
    return builder.getAttr<UnboundAttr>(
        builder.getStringAttr(attribute.reference()));
  switch (attribute.kind()) {
  case Kind::FLOAT:
    return builder.getF32FloatAttr(attribute.real());
  case Kind::INT:
    return builder.getI64IntegerAttr(attribute.integer());
  case Kind::STRING:
    return builder.getStringAttr(attribute.text());
  case Kind::FLOATS:
    return builder.getF32ArrayAttr(llvm::to_vector(attribute.reals()));
  case Kind::INTS:
    return builder.getI64ArrayAttr(llvm::to_vector(attribute.integers()));
  case Kind::STRINGS:
    return builder.getStrArrayAttr(
        llvm::to_vector_of<StringRef>(attribute.texts()));
  // This is the type that an empty optional would have had.
  case Kind::TYPE:
    return builder.getUnitAttr();
  case Kind::TENSOR: {
    llvm::Expected<TensorData> data =
        file.tensors.take(*attribute.mutable_tensor());
    if (!data)
      return data.takeError();
    return toElements(data->type, data->bytes);
  }
  default:
    return createStringError("values of the kind " + Twine(attribute.kind()) +
                             " are not supported");
  }
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

FailureOr<FunctionOp> Body::addSubgraph(schema::Graph &graph, StringRef name,
                                        Captures &shared) {
  FunctionOp function = file.addFunction(name);
  Body inner(*this, shared, *function.getBody());
  for (const schema::Port &input : graph.inputs())
    if (failed(inner.addArgument(input.name())))
      return failure();
  if (failed(inner.addInitializers(graph)) ||
      failed(inner.addNodes(*graph.mutable_nodes())) ||
      failed(inner.addReturn(
          llvm::map_to_vector(graph.outputs(), [](const schema::Port &port) {
            return StringRef(port.name());
          }))))
    return failure();
  return function;
}

/// For an op whose sizes depend on values, gives a letter for each output:
/// the digit of the axis that varies, 'a' for the node's own axis, or '-'.
static StringRef getVaryingAxes(StringRef type) {
  return llvm::StringSwitch<StringRef>(type)
      .Case("onnx.Compress", "a")
      .Case("onnx.NonMaxSuppression", "0")
      .Case("onnx.NonZero", "1")
      .Case("onnx.Unique", "a0-0")
      .Default("");
}

/// lib/Conversion/Graph/ONNX/DataDependent.cpp explains this.
static Edges addTrimmed(Body &body, ReadNode &read, StringRef axes) {
  NodeOp node = body.add(read.type, read.name, read.numOutputs + 1, read.inputs,
                         read.attributes);
  Edges outputs(node.getOutputs());
  Value count = outputs.pop_back_val();
  for (auto [output, letter] : llvm::zip(outputs, axes)) {
    NamedAttrList attributes;
    attributes.set(kPrefersCutAttrName, body.builder.getUnitAttr());
    if (Attribute axis = letter == 'a'
                             ? read.attributes.get("axis")
                             : body.builder.getI64IntegerAttr(letter - '0'))
      attributes.set("axis", axis);
    if (letter != '-')
      output = body.add("onnx._Trim", read.name, 1, {output, count}, attributes)
                   ->getResult(0);
  }
  return outputs;
}

FailureOr<Edges> Body::addNode(schema::Node &node) {
  ReadNode read{
      ModelFile::getKey(node.domain(), node.op_type(), node.overload()),
      node.name().empty() && !node.outputs().empty() ? node.outputs(0)
                                                     : node.name(),
      builder.getUnknownLoc()};
  read.numOutputs = node.outputs_size();
  if (read.numOutputs + 1 >= NodeOp::kOutputLimit)
    return read.report() << "the node has too many outputs";
  // Such names are kept for the ops that the importer adds.
  if (node.op_type().empty() || node.op_type().starts_with('_'))
    return read.report() << "expected an op type that starts with a letter";
  for (StringRef name : node.inputs())
    if (!read.inputs.emplace_back(find(name)))
      return read.report() << "the input '" << name << "' is not defined";
  if (read.type == "onnx.Constant" && node.attributes_size() == 1 &&
      node.attributes(0).has_tensor() && read.inputs.empty()) {
    llvm::Expected<Value> value =
        addTensor(read.name, *node.mutable_attributes(0)->mutable_tensor());
    if (!value)
      return read.report() << toString(value.takeError());
    return Edges{*value};
  }

  SmallVector<size_t> numArguments;
  for (schema::Attribute &attribute : *node.mutable_attributes()) {
    StringRef name = attribute.name();
    if (name.empty() || name == "opset" || name == "captures" ||
        name.starts_with("_") || read.attributes.get(name))
      return read.report() << "the attribute '" << name
                           << "' is repeated, or has a reserved name";
    Attribute value;
    if (attribute.has_graph()) {
      FailureOr<FunctionOp> function =
          addSubgraph(*attribute.mutable_graph(), name, read.captures);
      if (failed(function))
        return failure();
      read.subgraphs.emplace_back(name, *function);
      read.lastSubgraph = &attribute.graph();
      numArguments.push_back(attribute.graph().inputs_size());
      value = getCallee(*function);
    } else if (llvm::Error error = readAttribute(attribute).moveInto(value)) {
      return read.report() << "attribute '" << name
                           << "': " << toString(std::move(error));
    }
    read.attributes.set(name, value);
  }
  for (auto [subgraph, count] : llvm::zip(read.subgraphs, numArguments))
    while (subgraph.second.getBody()->getNumArguments() <
           count + read.captures.size())
      subgraph.second.getBody()->addArgument(builder.getType<DataType>(),
                                             read.loc);

  if (FunctionOp function = file.functions.lookup(read.type)) {
    if (!read.subgraphs.empty())
      return read.report() << "a function cannot be given a subgraph";
    while (read.inputs.size() < function.getBody()->getNumArguments())
      read.inputs.push_back(find(""));
    return Edges(add(function.getSymName(), read.name, read.numOutputs,
                     read.inputs, read.attributes)
                     .getOutputs());
  }
  auto opset = opsets.find(getDomain(node.domain()));
  if (opset == opsets.end())
    return read.report() << "the model imports no opset for this domain";
  // Exporters put one before a weight that is used twice, where it would hide
  // the weight from a cut. One that is malformed is reported by its lowering.
  if (read.type == "onnx.Identity" && read.inputs.size() == 1 &&
      !node.inputs(0).empty() && read.attributes.empty())
    return read.inputs;
  if (read.type == "onnx.Loop" || read.type == "onnx.Scan") {
    if (read.type == "onnx.Scan" && opset->second < 9)
      return read.report() << "expected an opset of at least 9";
    return addLoop(*this, read);
  }
  if (read.type == "onnx.If") {
    if (read.inputs.size() != 1 || read.subgraphs.size() != 2 ||
        read.attributes.getAttrs().size() != 2)
      return read.report() << "expected a condition and two branches";
    read.type = "If";
    read.inputs[0] =
        add("onnx._Scalar", read.name, 1, read.inputs)->getResult(0);
  }
  read.attributes.set("opset", builder.getI64IntegerAttr(opset->second));
  if (!read.captures.empty())
    read.attributes.set("captures",
                        builder.getI64IntegerAttr(read.captures.size()));
  llvm::append_range(read.inputs, read.captures);
  if (StringRef axes = getVaryingAxes(read.type); !axes.empty())
    return addTrimmed(*this, read, axes);
  return Edges(
      add(read.type, read.name, read.numOutputs, read.inputs, read.attributes)
          .getOutputs());
}

LogicalResult Body::addNodes(Repeated<schema::Node> &nodes) {
  for (const schema::Node &node : nodes)
    for (StringRef name : node.outputs())
      if (!name.empty() && !values.contains(name))
        pending.insert(name);
  for (schema::Node &node : nodes) {
    FailureOr<Edges> outputs = addNode(node);
    if (failed(outputs))
      return failure();
    if (std::cmp_less(outputs->size(), node.outputs_size()))
      return emitError(builder.getUnknownLoc())
             << "the node '" << node.name() << "' has too many outputs";
    for (auto [name, value] : llvm::zip(node.outputs(), *outputs))
      if (failed(define(name, value)))
        return failure();
  }
  return success();
}

} // namespace treadle::graph::onnx
