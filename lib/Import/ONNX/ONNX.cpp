//===- ONNX.cpp - Reading ONNX models -------------------------------------===//

#include "Import/ONNX/ONNX.h"

#include "Import/Limits.h"
#include "Import/ONNX/Body.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// Before this version of the format, every initializer had to be an input too.
constexpr int64_t kFirstVersionWithDefaults = 4;

/// A model starts with the version of its format, which is a small number. A
/// SavedModel starts with the same field, but has a 1 there.
bool looksLikeModel(StringRef contents, StringRef path) {
  return path.ends_with_insensitive(".onnx") ||
         (contents.size() > 2 && contents[0] == '\x08' && contents[1] >= 3 &&
          contents[1] < 64);
}

namespace {
/// What the model says of an input or an output.
struct Declaration {
  Type element;
  /// Its element type is that of a data edge, as in a placeholder.
  TensorType shape;
  ArrayAttr sizeNames;

  TypeAttr getType() const {
    return element ? TypeAttr::get(shape.cloneWith(std::nullopt, element))
                   : TypeAttr();
  }
};
} // namespace

static FailureOr<Declaration> declare(Builder &b, const schema::Port &port,
                                      StringRef role) {
  auto report = [&] {
    return emitError(b.getUnknownLoc())
           << "the " << role << " '" << port.name() << "' ";
  };
  if (port.name().empty())
    return report() << "needs a name";
  const schema::ValueType &type =
      port.type().has_maybe() ? port.type().maybe().contents() : port.type();
  if (type.has_sequence() || type.has_map() || type.has_opaque() ||
      type.has_sparse_tensor() || type.has_maybe())
    return report() << "is "
                    << (type.has_sequence() ? "a sequence"
                        : type.has_map()    ? "a map"
                                            : "not a dense tensor")
                    << ", which is not supported";
  Declaration declared{importElementType(b, type.tensor().data_type()),
                       UnrankedTensorType::get(b.getType<DataType>()),
                       {}};
  if (!declared.element && type.tensor().data_type() != 0)
    return report() << "has " << describeDataType(type.tensor().data_type())
                    << ", which is not supported";
  if (!type.tensor().has_shape())
    return declared;
  if (int rank = type.tensor().shape().sizes_size(); rank > kMaxRank)
    return report() << "must have a rank of at most " << kMaxRank
                    << ", but has " << rank;
  SmallVector<int64_t> sizes;
  SmallVector<StringRef> names;
  for (const auto &size : type.tensor().shape().sizes()) {
    // Some exporters write -1 for a size that may vary.
    sizes.push_back(size.has_value() && size.value() >= 0
                        ? size.value()
                        : ShapedType::kDynamic);
    names.push_back(size.name());
  }
  declared.shape = RankedTensorType::get(sizes, b.getType<DataType>());
  if (declared.element)
    declared.sizeNames = b.getStrArrayAttr(names);
  return declared;
}

static LogicalResult importGraph(ModelFile &file, schema::Model &model,
                                 Block &block) {
  Body body(file, block);
  OpBuilder &b = body.builder;
  Location loc = b.getUnknownLoc();
  schema::Graph &graph = *model.mutable_graph();
  llvm::StringSet<> initialized, defaults;
  for (const schema::Tensor &tensor : graph.initializers())
    initialized.insert(tensor.name());
  if (model.ir_version() >= kFirstVersionWithDefaults)
    for (const schema::Port &input : graph.inputs())
      defaults.insert(input.name());
  if (failed(body.setOpsets(model.opsets())) ||
      failed(body.addInitializers(graph, defaults)))
    return failure();

  for (const schema::Port &input : graph.inputs()) {
    StringRef name = input.name();
    if (initialized.contains(name) && !defaults.contains(name))
      continue;
    FailureOr<Declaration> declared = declare(b, input, "input");
    if (failed(declared))
      return failure();
    NamedAttrList attributes;
    attributes.set("shape", TypeAttr::get(declared->shape));
    if (declared->element)
      attributes.set("dtype", TypeAttr::get(declared->element));
    if (!initialized.contains(name) &&
        failed(body.define(
            name,
            body.add("Placeholder", name, 1, {}, attributes)->getResult(0))))
      return failure();
    InputOp::create(b, loc, b.getStringAttr(name), body.find(name),
                    declared->getType(), declared->sizeNames);
  }
  if (failed(body.addNodes(*graph.mutable_nodes())))
    return failure();

  if (graph.outputs().empty())
    return emitError(loc, "the model has no outputs");
  llvm::StringMap<size_t> listed;
  for (auto [position, output] : llvm::enumerate(graph.outputs())) {
    FailureOr<Declaration> declared = declare(b, output, "output");
    if (failed(declared))
      return failure();
    Value value = body.find(output.name());
    if (!value)
      return emitError(loc)
             << "the output '" << output.name() << "' is not defined";
    if (auto [first, isNew] = listed.try_emplace(output.name(), position);
        isNew)
      OutputOp::create(b, loc, b.getStringAttr(output.name()), value,
                       declared->getType(), declared->sizeNames);
    else
      file.model.repeatedOutputs[position] = first->second;
  }
  return success();
}

static LogicalResult importFunction(ModelFile &file, const schema::Model &model,
                                    schema::Function &source,
                                    FunctionOp function) {
  Body body(file, *function.getBody());
  if (failed(body.setOpsets(model.opsets())) ||
      failed(body.setOpsets(source.opsets())))
    return failure();
  NamedAttrList defaults;
  for (schema::Attribute &attribute : *source.mutable_defaults()) {
    llvm::Expected<Attribute> value = body.readAttribute(attribute);
    if (!value)
      return emitError(function.getLoc())
             << "the function '" << source.name() << "': attribute '"
             << attribute.name() << "': " << toString(value.takeError());
    if (!attribute.name().empty())
      defaults.set(attribute.name(), *value);
  }
  function.setDefaultsAttr(defaults.getDictionary(function.getContext()));
  for (auto [name, argument] :
       llvm::zip(source.inputs(), function.getBody()->getArguments()))
    if (failed(body.define(name, argument)))
      return failure();
  if (failed(body.addNodes(*source.mutable_nodes())))
    return failure();
  return body.addReturn(llvm::to_vector_of<StringRef>(source.outputs()));
}

ImportedModel importModel(const ModelSource &source, MLIRContext &context) {
  context.loadDialect<GraphDialect>();
  OpBuilder b(&context);
  Location loc = b.getUnknownLoc();
  schema::Model model;
  if (source.contents.size() > kMaxProgramBytes) {
    emitError(loc, "an ONNX file cannot be larger than 2 GiB; save its tensors "
                   "as external data");
    return {};
  }
  // The opsets come after the graph, so a file that ends between them parses.
  if (!model.ParseFromArray(source.contents.data(), source.contents.size()) ||
      !model.has_graph() || model.opsets().empty()) {
    emitError(loc, "expected an ONNX model, but the file is truncated, corrupt "
                   "or of another kind");
    return {};
  }

  ImportedModel imported{ModuleOp::create(loc)};
  ModelFile file{imported, TensorReader(context, source.path)};
  b.setInsertionPointToEnd(imported.module->getBody());
  Block &block = GraphOp::create(b, loc).getRegion().emplaceBlock();
  // A function may call one that comes after it.
  SmallVector<FunctionOp> functions;
  for (const schema::Function &definition : model.functions()) {
    std::string key = ModelFile::getKey(definition.domain(), definition.name(),
                                        definition.overload());
    functions.push_back(file.addFunction(key, /*isExtracted=*/false));
    for (int input = 0; input < definition.inputs_size(); ++input)
      functions.back().getBody()->addArgument(b.getType<DataType>(), loc);
    if (!file.functions.try_emplace(key, functions.back()).second) {
      emitError(loc) << "the function '" << key << "' is defined twice";
      return {};
    }
  }
  for (auto [definition, function] :
       llvm::zip(*model.mutable_functions(), functions))
    if (failed(importFunction(file, model, definition, function)))
      return {};
  if (failed(importGraph(file, model, block)) ||
      failed(verify(*imported.module)))
    return {};
  return imported;
}

} // namespace treadle::graph::onnx
