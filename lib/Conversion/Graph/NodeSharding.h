//===- NodeSharding.h - Gives a node's ops its sharding -------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_NODESHARDING_H
#define TREADLE_CONVERSION_GRAPH_NODESHARDING_H

#include "Import/XLA/OpSharding.h"
#include "treadle/Conversion/Graph/Node.h"

namespace treadle::graph {

/// Puts a node's sharding on the ops that its lowering builds. It listens only
/// to that node's builder, so the nodes of a called function inherit nothing.
class NodeSharding : mlir::OpBuilder::Listener {
public:
  /// Reads the sharding, before anything is emitted.
  mlir::LogicalResult begin(Node &node, std::optional<int64_t> partitions);
  void finish(Node &node, Outputs &outputs);

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override {
    emitted.insert(op);
  }

  std::optional<OpSharding> sharding;
  llvm::SetVector<mlir::Operation *> emitted;
};

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_NODESHARDING_H
