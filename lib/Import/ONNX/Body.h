//===- Body.h - Imports the nodes of a graph or a function ----------------===//

#ifndef TREADLE_IMPORT_ONNX_BODY_H
#define TREADLE_IMPORT_ONNX_BODY_H

#include "Import/Model.h"
#include "Import/ONNX/ModelSchema.pb.h"
#include "Import/ONNX/Tensors.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

namespace treadle::graph::onnx {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;
using Edges = llvm::SmallVector<mlir::Value>;

/// What all the bodies of one model share.
struct ModelFile {
  /// Adds a function whose name starts with `stem`, and is not in use.
  FunctionOp addFunction(const llvm::Twine &stem, bool isExtracted = true);
  /// The op type of a node, which is also the key of a local function.
  static std::string getKey(llvm::StringRef domain, llvm::StringRef name,
                            llvm::StringRef overload);

  ImportedModel &model;
  TensorReader tensors;
  /// The model's own functions.
  llvm::StringMap<FunctionOp> functions = {};
  size_t numAdded = 0;
};

class Body {
public:
  /// The values of the outer body that a node's subgraphs read. They follow the
  /// node's own inputs, and each subgraph's own arguments.
  using Captures = llvm::SetVector<mlir::Value>;

  /// The body of the model's graph, or of a function that captures nothing.
  Body(ModelFile &file, mlir::Block &block);
  /// The body of a subgraph. Its own arguments must come before any node.
  Body(Body &outer, Captures &captures, mlir::Block &block);

  mlir::LogicalResult setOpsets(const Repeated<schema::Opset> &list);
  mlir::LogicalResult define(llvm::StringRef name, mlir::Value value);
  mlir::LogicalResult addArgument(llvm::StringRef name);
  /// Those that are the `defaults` of inputs are stored, whatever their size.
  mlir::LogicalResult addInitializers(schema::Graph &graph,
                                      const llvm::StringSet<> &defaults = {});
  mlir::LogicalResult addNodes(Repeated<schema::Node> &nodes);
  /// Returns null if no body defines the name. An empty name is an absent
  /// input.
  mlir::Value find(llvm::StringRef name);
  mlir::LogicalResult addReturn(llvm::ArrayRef<llvm::StringRef> names);

  /// Adds a node, with a suffix to its name if that is in use.
  NodeOp add(llvm::StringRef type, llvm::StringRef name, size_t numOutputs,
             mlir::ValueRange inputs,
             llvm::ArrayRef<mlir::NamedAttribute> attributes = {});
  mlir::Value addConstant(llvm::StringRef name, mlir::TypedAttr scalar);
  /// Reads any attribute but a subgraph.
  llvm::Expected<mlir::Attribute> readAttribute(schema::Attribute &attribute);

  ModelFile &file;
  mlir::OpBuilder builder;

private:
  mlir::Value capture(mlir::Value outerValue);
  llvm::Expected<mlir::Value> addTensor(llvm::StringRef name,
                                        schema::Tensor &tensor,
                                        bool isDefault = false);
  mlir::Value addStored(llvm::StringRef name, const TensorData &data);
  llvm::StringRef getFreeName(llvm::StringRef name);
  mlir::FailureOr<FunctionOp>
  addSubgraph(schema::Graph &graph, llvm::StringRef name, Captures &captures);
  mlir::FailureOr<Edges> addNode(schema::Node &node);

  mlir::Block &block;
  Body *outer = nullptr;
  Captures *captures = nullptr;
  size_t numOwnArguments = 0;
  llvm::StringMap<int64_t> opsets;
  /// A name that a later node defines has no value yet, or an Identity node
  /// that lacks its input.
  llvm::StringMap<mlir::Value> values;
  llvm::StringSet<> pending, nodeNames;
};

/// A node of the file, with its inputs and attributes read.
struct ReadNode {
  mlir::InFlightDiagnostic report() const;

  std::string type, name;
  mlir::Location loc;
  Edges inputs = {};
  size_t numOutputs = 0;
  mlir::NamedAttrList attributes = {};
  llvm::SmallVector<std::pair<llvm::StringRef, FunctionOp>> subgraphs = {};
  const schema::Graph *lastSubgraph = nullptr;
  Body::Captures captures = {};
};

/// Turns a Loop or a Scan into a While, and returns its outputs.
mlir::FailureOr<Edges> addLoop(Body &body, ReadNode &node);

CalleeAttr getCallee(FunctionOp function);

} // namespace treadle::graph::onnx

#endif // TREADLE_IMPORT_ONNX_BODY_H
