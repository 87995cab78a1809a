//===- SavedModel.cpp - Reading TensorFlow's SavedModels ------------------===//
//
// A SavedModel holds a GraphDef, in which each signature names some tensors.
// TensorFlow 2 writes a call of the signature's function there, with the
// variables and constants that it captures as further inputs.
//
//===----------------------------------------------------------------------===//

#include "Import/GraphDef/SavedModel.h"

#include "Import/GraphDef/Attributes.h"
#include "Import/GraphDef/Checkpoint.h"
#include "Import/GraphDef/Formats.h"
#include "Import/GraphDef/Restore.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

namespace treadle::graph {

/// The signature whose output is the node that initialises the model.
constexpr llvm::StringLiteral kInitSignature = "__saved_model_init_op";

/// The file in a SavedModel's folder that has its graph, or an empty path.
static std::string findGraphFile(StringRef folder) {
  for (StringRef name : {"/saved_model.pb", "/saved_model.pbtxt"})
    if (std::string path = (folder.rtrim('/') + name).str();
        !folder.empty() && llvm::sys::fs::exists(path))
      return path;
  return "";
}

bool isSavedModel(StringRef contents, StringRef path) {
  return contents.empty() ? !findGraphFile(path).empty()
                          : hasSavedModel(contents);
}

/// Also finds the folder, if the model has one.
static Error readSavedModel(const ModelSource &source,
                            schema::SavedModel &saved, std::string &folder) {
  if (!source.contents.empty()) {
    folder = llvm::sys::path::parent_path(source.path);
    if (folder.empty() && !source.path.empty())
      folder = ".";
    return parseMessage(source.contents, "SavedModel", saved);
  }
  folder = source.path.rtrim('/');
  std::string path = findGraphFile(source.path);
  std::shared_ptr<llvm::MemoryBuffer> file;
  if (Error error = mapModelFile(path).moveInto(file))
    return error;
  if (Error error = parseMessage(file->getBuffer(), "SavedModel", saved))
    return createStringError(path + ": " + toString(std::move(error)));
  // A file that is cut off at the end of a field still parses.
  if (saved.meta_graphs().empty())
    return createStringError(path + ": truncated: it has no graph");
  return Error::success();
}

/// TensorFlow 1 could save several graphs, for training and for kinds of
/// device. The plain one for serving has only that tag.
static Expected<schema::MetaGraphDef &> chooseGraph(schema::SavedModel &saved) {
  if (saved.meta_graphs_size() == 1)
    return *saved.mutable_meta_graphs(0);
  SmallVector<std::string> others;
  for (schema::MetaGraphDef &graph : *saved.mutable_meta_graphs()) {
    others.push_back("'" + llvm::join(graph.meta_info_def().tags(), ",") + "'");
    if (others.back() == "'serve'")
      return graph;
  }
  return createStringError(
      "expected a graph with only the tag 'serve', but the model has " +
      (others.empty() ? "none" : llvm::join(others, ", ")));
}

using SignatureEntry = schema::MetaGraphDef::SignatureEntry;

static Expected<const SignatureEntry &>
chooseSignature(const schema::MetaGraphDef &graph, StringRef entry) {
  std::map<StringRef, const SignatureEntry *> signatures;
  for (const SignatureEntry &signature : graph.signature_def())
    if (!StringRef(signature.key()).starts_with("__saved_model_"))
      signatures[signature.key()] = &signature;
  if (signatures.empty())
    return createStringError(
        "the SavedModel has no signatures. Write it with model.export(folder), "
        "or pass `signatures` to tf.saved_model.save");
  if (entry.empty() && signatures.size() == 1)
    return *signatures.begin()->second;
  StringRef wanted = entry.empty() ? "serving_default" : entry;
  if (signatures.contains(wanted))
    return *signatures[wanted];
  return createStringError(
      "expected the SavedModel to have a signature '" + wanted +
      "', but it has '" +
      llvm::join(llvm::make_first_range(signatures), "', '") +
      (entry.empty() ? "'; choose one as the entry" : "'"));
}

/// A SavedModel leaves out the attributes that have their default values, and
/// lists those with the ops that it uses.
static Error addDefaultAttributes(schema::MetaGraphDef &saved) {
  using Defaults = SmallVector<const schema::OpDef::AttrDef *>;
  llvm::StringMap<Defaults> defaults;
  for (const schema::OpDef &op : saved.meta_info_def().stripped_op_list().op())
    for (const auto &attribute : op.attr())
      if (attribute.has_default_value())
        defaults[op.name()].push_back(&attribute);

  schema::GraphDef &graph = *saved.mutable_graph_def();
  SmallVector<schema::NodeDef *> nodes(
      llvm::make_pointer_range(*graph.mutable_node()));
  for (auto &function : *graph.mutable_library()->mutable_function())
    llvm::append_range(nodes,
                       llvm::make_pointer_range(*function.mutable_node_def()));
  // No op of TensorFlow's has defaults that come near this.
  constexpr size_t kMaxAddedBytes = 4096;
  for (schema::NodeDef *node : nodes) {
    llvm::StringSet<> given;
    for (const schema::AttrEntry &entry : node->attr())
      given.insert(entry.key());
    size_t added = 0;
    for (const schema::OpDef::AttrDef *attribute : defaults[node->op()]) {
      if ((added += attribute->ByteSizeLong()) > kMaxAddedBytes)
        return createStringError("the default attributes of the op '" +
                                 node->op() + "' have more than " +
                                 Twine(kMaxAddedBytes) + " bytes");
      if (given.contains(attribute->name()))
        continue;
      schema::AttrEntry &entry = *node->add_attr();
      entry.set_key(attribute->name());
      *entry.mutable_value() = attribute->default_value();
    }
  }
  return Error::success();
}

static LoadingNodes findLoadingNodes(const schema::MetaGraphDef &graph) {
  LoadingNodes loading{
      graph.saver_def().restore_op_name(), {}, graph.has_object_graph_def()};
  for (const SignatureEntry &signature : graph.signature_def())
    if (signature.key() == kInitSignature)
      for (const auto &output : signature.value().outputs())
        loading.initializers.push_back(output.value().name());
  for (const auto &collection : graph.collection_def())
    if (collection.key() == "saved_model_main_op" ||
        collection.key() == "legacy_init_op")
      llvm::append_range(loading.initializers,
                         collection.value().node_list().value());
  return loading;
}

//===----------------------------------------------------------------------===//
// Inputs and outputs
//===----------------------------------------------------------------------===//

using Tensors = std::map<StringRef, const schema::TensorInfo *>;

/// They have no order in the file, and TensorFlow sorts them by name too.
static Expected<Tensors> listTensors(
    const google::protobuf::RepeatedPtrField<schema::SignatureDef::Entry>
        &all) {
  Tensors tensors;
  for (const schema::SignatureDef::Entry &entry : all) {
    if (StringRef name = entry.value().name();
        name.empty() || name.starts_with("^"))
      return createStringError(
          "expected the signature's '" + entry.key() +
          "' to be a tensor; sparse and ragged ones are not supported");
    tensors[entry.key()] = &entry.value();
  }
  return tensors;
}

/// Makes a stored array of a placeholder's constant default, so that a caller
/// may leave that input out.
static void storeDefault(NodeOp node, ImportedModel &model) {
  constexpr int64_t kMaxSplatElements = 1 << 20;
  if (node.getOpType() != "PlaceholderWithDefault" ||
      node.getInputs().size() != 1)
    return;
  auto source = node.getInputs()[0].getDefiningOp<NodeOp>();
  auto value =
      dyn_cast_if_present<DenseElementsAttr>(source.findAttribute("value"));
  if (source.getOpType() != "Const" || !value ||
      (value.isSplat() && value.size() > kMaxSplatElements))
    return;
  auto bytes = std::make_shared<std::string>();
  if (value.getElementType().isInteger(1))
    llvm::append_range(*bytes, value.getValues<bool>());
  else
    for (int64_t left = value.isSplat() ? value.size() : 1; left > 0; --left)
      llvm::append_range(*bytes, value.getRawData());
  model.arrays.push_back({node.getNodeName().str(),
                          cast<RankedTensorType>(value.getType()), *bytes,
                          bytes, /*isMapped=*/false});
  NamedAttrList attributes(node.getNodeAttrsAttr());
  attributes.set(kStoredAttrName, node.getNodeNameAttr());
  node.setNodeAttrsAttr(attributes.getDictionary(node.getContext()));
  node.setOpType("Placeholder");
  node.getInputsMutable().clear();
}

template <typename PortOp>
static LogicalResult addPorts(OpBuilder &builder, const Tensors &tensors,
                              ValueRange edges) {
  Location loc = builder.getUnknownLoc();
  for (auto [tensor, edge] : llvm::zip(tensors, edges)) {
    auto [name, info] = tensor;
    Expected<TensorType> type =
        importTensorType(builder, info->dtype(), info->tensor_shape());
    if (!type)
      return emitError(loc) << "the signature's '" << name
                            << "': " << toString(type.takeError());
    PortOp::create(builder, loc, name, edge, TypeAttr::get(*type), ArrayAttr());
  }
  return success();
}

ImportedModel importSavedModel(const ModelSource &source, MLIRContext &context,
                               OutputNames outputNames) {
  auto refuse = [&](Error error) {
    emitError(UnknownLoc::get(&context), toString(std::move(error)));
    return ImportedModel();
  };
  schema::SavedModel saved;
  std::string folder;
  if (Error error = readSavedModel(source, saved, folder))
    return refuse(std::move(error));
  Expected<schema::MetaGraphDef &> chosen = chooseGraph(saved);
  if (!chosen)
    return refuse(chosen.takeError());
  Expected<const SignatureEntry &> signature =
      chooseSignature(*chosen, source.entry);
  if (!signature)
    return refuse(signature.takeError());
  Tensors inputs, outputs;
  if (Error error = listTensors(signature->value().inputs()).moveInto(inputs))
    return refuse(std::move(error));
  if (Error error = listTensors(signature->value().outputs()).moveInto(outputs))
    return refuse(std::move(error));
  if (Error error = addDefaultAttributes(*chosen))
    return refuse(std::move(error));

  // A last node that reads the signature's tensors has their edges found.
  schema::NodeDef &reader = *chosen->mutable_graph_def()->add_node();
  reader.set_name("the signature '" + signature->key() + "'");
  reader.set_op("SignatureDef");
  for (const Tensors *tensors : {&inputs, &outputs})
    for (const auto &[name, info] : *tensors)
      reader.add_input(info->name());
  ImportedModel model{
      importGraphDef(chosen->graph_def(), context, outputNames)};
  if (!model.module)
    return {};
  auto graph = cast<GraphOp>(model.module->front());
  auto last = cast<NodeOp>(graph.getBody()->back());
  SmallVector<Value> edges = last.getInputs();
  last.erase();

  auto builder = OpBuilder::atBlockEnd(graph.getBody());
  if (failed(addPorts<InputOp>(builder, inputs, edges)) ||
      failed(addPorts<OutputOp>(builder, outputs,
                                ArrayRef(edges).drop_front(inputs.size()))) ||
      failed(graph.verifyRegions()))
    return {};
  for (InputOp input : graph.getOps<InputOp>())
    storeDefault(input.getTensor().getDefiningOp<NodeOp>(), model);
  if (failed(restoreVariables(model, graph, findLoadingNodes(*chosen), folder)))
    return {};
  return model;
}

} // namespace treadle::graph
