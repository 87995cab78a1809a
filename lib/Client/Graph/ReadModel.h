//===- ReadModel.h - A model in any format, in the graph dialect ----------===//

#ifndef TREADLE_CLIENT_GRAPH_READMODEL_H
#define TREADLE_CLIENT_GRAPH_READMODEL_H

#include "Client/Graph/Workspace.h"
#include "treadle/Client/Graph.h"

namespace treadle {

struct ReadModel {
  /// Chooses the importer. The feeds and the fetches do not matter yet.
  static absl::StatusOr<std::unique_ptr<ReadModel>>
  read(absl::string_view contents, const GraphOptions &options);

  explicit ReadModel(llvm::StringRef name) : work(name) {}

  /// The array that a placeholder, a variable or a feed names, or null.
  std::shared_ptr<const StoredValue> findStored(graph::NodeOp node) const;

  Workspace work;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<Weights> arrays;
  std::vector<Graph::Port> inputs, outputs;
};

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_READMODEL_H
