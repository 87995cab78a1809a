//===- ReadModel.cpp - A model in any format, in the graph dialect --------===//

#include "Client/Graph/ReadModel.h"

#include "Client/Graph/Values.h"
#include "Import/GraphDef/SavedModel.h"
#include "Import/ONNX/ONNX.h"
#include "Import/ReadModule.h"
#include "Runtime/StatusMacros.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

#include "absl/strings/str_cat.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace treadle::graph;

namespace treadle {

bool Graph::recognises(absl::string_view contents, absl::string_view path) {
  StringRef bytes(contents.data(), contents.size()),
      file(path.data(), path.size());
  return looksLikeGraph(bytes, file) || onnx::looksLikeModel(bytes, file);
}

static ImportedModel importModel(const ModelSource &source,
                                 const OpRegistry &registry,
                                 MLIRContext &context) {
  auto outputNames = [&](StringRef type) -> ArrayRef<std::string> {
    const auto *entry = registry.find(type);
    return entry ? ArrayRef(entry->outputNames) : ArrayRef<std::string>();
  };
  if (isSavedModel(source.contents, source.path))
    return importSavedModel(source, context, outputNames);
  if (!source.entry.empty()) {
    emitError(UnknownLoc::get(&context),
              "only a SavedModel has entries; choose the results of this graph "
              "with --fetch");
    return {};
  }
  if (onnx::looksLikeModel(source.contents, source.path))
    return onnx::importModel(source, context);
  return {importGraph(source.contents, source.name, context, outputNames)};
}

static absl::StatusOr<Weights> lendArrays(const std::string &name,
                                          std::vector<StoredBytes> arrays) {
  std::vector<LentArray> lent;
  for (StoredBytes &array : arrays) {
    absl::StatusOr<Shape> shape = toShape(array.type);
    if (!shape.ok())
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": error: '", escapeControls(array.name),
                       "': ", shape.status().message()));
    lent.push_back({std::move(array.name),
                    *std::move(shape),
                    {array.bytes.data(), array.bytes.size()},
                    std::move(array.owner),
                    array.isMapped});
  }
  TREADLE_ASSIGN_OR_RETURN(WeightsFile file,
                           WeightsFile::borrow(name, std::move(lent)));
  return Weights(std::move(file));
}

template <typename PortOp>
static Graph::Port describePort(PortOp op) {
  Graph::Port port{};
  port.name = op.getPortName();
  Type type = op.getDeclaredType().value_or(Type());
  if (!type)
    return port;
  llvm::raw_string_ostream(port.type) << type;
  if (auto tensor = dyn_cast<TensorType>(type))
    port.elementType = findElementType(tensor.getElementType());
  if (auto ranked = dyn_cast<RankedTensorType>(type)) {
    std::vector<int64_t> &sizes = port.sizes.emplace();
    for (int64_t size : ranked.getShape())
      sizes.push_back(std::max<int64_t>(size, -1));
    if (ArrayAttr names = op.getSizeNamesAttr())
      for (StringRef name : names.getAsValueRange<StringAttr>())
        port.sizeNames.push_back(name.str());
    port.sizeNames.resize(sizes.size());
  }
  return port;
}

absl::StatusOr<std::unique_ptr<ReadModel>>
ReadModel::read(absl::string_view contents, const GraphOptions &options) {
  ModelSource source{{contents.data(), contents.size()},
                     options.name,
                     options.path,
                     options.entry};
  std::unique_ptr<llvm::MemoryBuffer> file;
  if (contents.empty() && !options.path.empty() &&
      !llvm::sys::fs::is_directory(options.path)) {
    if (llvm::Error error = openProgram(options.path).moveInto(file))
      return absl::NotFoundError(
          absl::StrCat(options.path, ": ", toString(std::move(error))));
    source.contents = file->getBuffer();
  }

  auto model = std::make_unique<ReadModel>(options.name);
  ImportedModel imported = importModel(
      source, options.registry ? *options.registry : OpRegistry::getBuiltin(),
      model->work.context);
  if (!imported.module)
    return model->work.takeError();
  model->module = std::move(imported.module);
  TREADLE_ASSIGN_OR_RETURN(
      model->arrays, lendArrays(options.name, std::move(imported.arrays)));
  for (GraphOp graph : model->module->getOps<GraphOp>()) {
    for (InputOp input : graph.getOps<InputOp>())
      model->inputs.emplace_back(describePort(input)).hasDefault =
          model->findStored(input.getTensor().getDefiningOp<NodeOp>()) !=
          nullptr;
    for (OutputOp output : graph.getOps<OutputOp>())
      model->outputs.push_back(describePort(output));
  }
  for (auto [position, first] : imported.repeatedOutputs)
    model->outputs.insert(model->outputs.begin() + position,
                          model->outputs[first]);
  return model;
}

std::shared_ptr<const StoredValue> ReadModel::findStored(NodeOp node) const {
  auto name =
      dyn_cast_if_present<StringAttr>(node.findAttribute(kStoredAttrName));
  // A graph that was printed has lost its arrays, so they must be fed.
  if (!name || !arrays->getFile().contains(name.str()))
    return nullptr;
  return std::make_shared<const StoredValue>(*arrays, name.str());
}

} // namespace treadle
