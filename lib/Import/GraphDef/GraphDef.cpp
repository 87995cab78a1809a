//===- GraphDef.cpp - Reading TensorFlow's graphs -------------------------===//

#include "Import/GraphDef/GraphDef.h"

#include "Dialect/Graph/IR/DeviceName.h"
#include "Import/GraphDef/Attributes.h"
#include "Import/GraphDef/Formats.h"
#include "Import/ReadModule.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace treadle::graph {

using NodeDefs = google::protobuf::RepeatedPtrField<schema::NodeDef>;

/// Up to this version, a placeholder without dimensions has an unknown shape.
constexpr int kLastProducerWithoutScalars = 21;

namespace {
/// What all the bodies of one file share.
struct File {
  const schema::GraphDef &graph;
  OutputNames outputNames;
  llvm::StringMap<const schema::OpDef *> signatures;
  /// This bounds the total number of outputs, because a few bytes can name an
  /// output with a huge index.
  size_t outputsLeft;
};

/// Imports the nodes of the graph, or of one function.
class BodyImporter {
public:
  BodyImporter(File &file, const NodeDefs &definitions, Block &block,
               Location loc, const schema::FunctionDef *function = nullptr)
      : file(file), definitions(definitions), block(block), loc(loc),
        function(function), builder(loc.getContext()),
        numOutputs(definitions.size()) {
    builder.setInsertionPointToEnd(&block);
  }

  LogicalResult run() {
    if (failed(nameNodes()))
      return failure();
    // Every edge is found first, to know how many outputs each node needs.
    SmallVector<SmallVector<Edge, 2>> inputs(definitions.size());
    for (auto [definition, edges] : llvm::zip(definitions, inputs))
      for (StringRef input : definition.input())
        if (!resolve(input, edges))
          return report(definition)
                 << "the input '" << input << "' is not an output of any node";
    SmallVector<Edge, 2> returned;
    if (function && failed(resolveResults(returned)))
      return failure();

    for (auto [definition, count] : llvm::zip(definitions, numOutputs))
      if (failed(addNode(definition, count)))
        return failure();
    for (auto [node, edges] : llvm::zip(nodes, inputs))
      connect(
          edges, [&] { return node.getInputsMutable(); },
          [&] { return node.getControlsMutable(); });
    if (function) {
      auto end = ReturnOp::create(builder, loc, ValueRange(), ValueRange());
      connect(
          returned, [&] { return end.getValuesMutable(); },
          [&] { return end.getControlsMutable(); });
    }
    return success();
  }

private:
  /// An output of a node, or its control result, or an argument.
  struct Edge {
    std::optional<size_t> node;
    std::optional<uint64_t> position;
  };

  InFlightDiagnostic report(const schema::NodeDef &node) {
    std::string scope = function ? function->signature().name() + "/" : "";
    return emitError(NameLoc::get(
        builder.getStringAttr(scope + node.name() + " (" + node.op() + ")")));
  }

  LogicalResult nameNodes() {
    for (auto [position, node] : llvm::enumerate(definitions)) {
      if (node.name().empty() || node.op().empty())
        return report(node)
               << "expected node " << position << " to have a name and an op";
      if (!positions.try_emplace(node.name(), position).second)
        return report(node) << "two nodes are named '" << node.name() << "'";
    }
    if (!function)
      return success();
    for (const auto &argument : function->signature().input_arg()) {
      arguments[argument.name()] = block.getNumArguments();
      block.addArgument(builder.getType<DataType>(), loc);
    }
    return success();
  }

  /// The position of the first tensor of a named output.
  std::optional<uint64_t> findOutput(const schema::NodeDef &node,
                                     StringRef name) {
    SmallVector<StringRef> names(file.outputNames(node.op()));
    if (const schema::OpDef *signature = file.signatures.lookup(node.op()))
      for (const auto &output : signature->output_arg())
        names.push_back(output.name());
    const StringRef *found = llvm::find(names, name);
    if (found == names.end() && !names.empty())
      return std::nullopt;
    return found - names.begin();
  }

  bool resolve(StringRef text, SmallVectorImpl<Edge> &edges) {
    Endpoint endpoint = Endpoint::parse(text);
    if (auto argument = arguments.find(endpoint.node);
        argument != arguments.end()) {
      // An argument is available from the start, so a control edge from it is
      // dropped.
      if (endpoint.output)
        edges.push_back({std::nullopt, argument->second});
      return true;
    }
    auto [name, outputName] = function ? endpoint.node.split(':')
                                       : std::pair(endpoint.node, StringRef());
    auto found = positions.find(name);
    if (found == positions.end())
      return false;
    if (endpoint.output >= NodeOp::kOutputLimit)
      return false;
    if (endpoint.output && !outputName.empty()) {
      std::optional<uint64_t> first =
          findOutput(definitions[found->second], outputName);
      if (!first)
        return false;
      *endpoint.output += *first;
    }
    edges.push_back({found->second, endpoint.output});
    size_t &count = numOutputs[found->second];
    if (!endpoint.output || *endpoint.output < count)
      return true;
    size_t added = *endpoint.output + 1 - count;
    if (added > file.outputsLeft || count + added >= NodeOp::kOutputLimit)
      return false;
    file.outputsLeft -= added;
    count += added;
    return true;
  }

  LogicalResult resolveResults(SmallVectorImpl<Edge> &edges) {
    llvm::StringMap<StringRef> sources;
    for (const auto &entry : function->ret())
      sources[entry.key()] = entry.value();
    for (const auto &output : function->signature().output_arg())
      if (StringRef source = sources.lookup(output.name());
          source.starts_with("^") || !resolve(source, edges))
        return emitError(loc) << "the result '" << output.name()
                              << "' is not an output of any node";
    for (const auto &entry : function->control_ret())
      if (!resolve("^" + entry.value(), edges))
        return emitError(loc) << "the function must run '" << entry.value()
                              << "', which is not a node";
    return success();
  }

  LogicalResult addNode(const schema::NodeDef &definition, size_t count) {
    llvm::Expected<DictionaryAttr> attributes =
        importAttributes(builder, definition.attr());
    if (!attributes)
      return report(definition) << toString(attributes.takeError());
    if (llvm::Error error = DeviceName::parse(definition.device()).takeError())
      return report(definition) << toString(std::move(error));
    if (definition.op() == "Placeholder" &&
        file.graph.versions().producer() <= kLastProducerWithoutScalars &&
        attributes->get("shape") == TypeAttr::get(RankedTensorType::get(
                                        {}, builder.getType<DataType>()))) {
      NamedAttrList rest(*attributes);
      rest.erase("shape");
      *attributes = rest.getDictionary(builder.getContext());
    }
    nodes.push_back(NodeOp::create(builder, builder.getUnknownLoc(),
                                   definition.op(), definition.name(), count,
                                   {}, {}, *attributes));
    if (!definition.device().empty())
      nodes.back().setDevice(definition.device());
    return success();
  }

  void connect(ArrayRef<Edge> edges, function_ref<MutableOperandRange()> data,
               function_ref<MutableOperandRange()> control) {
    SmallVector<Value> values, controls;
    for (const Edge &edge : edges) {
      if (!edge.node)
        values.push_back(block.getArgument(*edge.position));
      else if (edge.position)
        values.push_back(nodes[*edge.node]->getResult(*edge.position));
      else
        controls.push_back(nodes[*edge.node].getDone());
    }
    data().assign(values);
    control().assign(controls);
  }

  File &file;
  const NodeDefs &definitions;
  Block &block;
  Location loc;
  const schema::FunctionDef *function;
  OpBuilder builder;
  llvm::StringMap<size_t> positions, arguments;
  SmallVector<size_t> numOutputs;
  SmallVector<NodeOp> nodes;
};
} // namespace

static LogicalResult importFunction(OpBuilder &builder, File &file,
                                    const schema::FunctionDef &definition) {
  const schema::OpDef &signature = definition.signature();
  Location loc =
      NameLoc::get(builder.getStringAttr("function " + signature.name()));
  for (const auto *list : {&signature.input_arg(), &signature.output_arg()})
    for (const auto &argument : *list)
      if (!argument.number_attr().empty() || !argument.type_list_attr().empty())
        return emitError(loc) << "'" << argument.name()
                              << "' is a list, which is not supported";
  NamedAttrList defaults;
  for (const auto &attribute : signature.attr()) {
    if (!attribute.has_default_value() || attribute.name().empty())
      continue;
    llvm::Expected<Attribute> value =
        importValue(builder, attribute.default_value());
    if (!value)
      return emitError(loc) << toString(value.takeError());
    defaults.set(attribute.name(), *value);
  }
  auto function = FunctionOp::create(
      builder, loc, signature.name(), /*extracted=*/false,
      defaults.empty() ? DictionaryAttr()
                       : defaults.getDictionary(builder.getContext()));
  return BodyImporter(file, definition.node_def(),
                      function.getRegion().emplaceBlock(), loc, &definition)
      .run();
}

OwningOpRef<ModuleOp> importGraph(StringRef contents, StringRef path,
                                  MLIRContext &context,
                                  OutputNames outputNames) {
  context.loadDialect<GraphDialect>();
  if (isMLIR(contents, path)) {
    OwningOpRef<ModuleOp> module = readModule({contents, path}, &context);
    return module && succeeded(verify(*module)) ? std::move(module) : nullptr;
  }
  schema::GraphDef definition;
  if (llvm::Error error = parseGraphDef(contents, path, definition)) {
    emitError(UnknownLoc::get(&context)) << toString(std::move(error));
    return nullptr;
  }
  return importGraphDef(definition, context, outputNames);
}

OwningOpRef<ModuleOp> importGraphDef(const schema::GraphDef &definition,
                                     MLIRContext &context,
                                     OutputNames outputNames) {
  context.loadDialect<GraphDialect>();
  OpBuilder builder(&context);
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  builder.setInsertionPointToEnd(module->getBody());
  File file{definition, outputNames, {}, definition.ByteSizeLong() + (1 << 20)};
  // Graphs that were merged may hold one function twice.
  SmallVector<const schema::FunctionDef *> functions;
  for (const schema::FunctionDef &function : definition.library().function())
    if (file.signatures
            .try_emplace(function.signature().name(), &function.signature())
            .second)
      functions.push_back(&function);

  auto graph = GraphOp::create(builder, loc);
  if (failed(BodyImporter(file, definition.node(),
                          graph.getRegion().emplaceBlock(), loc)
                 .run()))
    return nullptr;
  for (const schema::FunctionDef *function : functions)
    if (failed(importFunction(builder, file, *function)))
      return nullptr;
  return module;
}

} // namespace treadle::graph
