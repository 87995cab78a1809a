//===- Order.h - Walks along edges, and pruning ---------------------------===//
//
// Nothing here recurses, so a chain of nodes may be of any length.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_GRAPH_TRANSFORMS_ORDER_H
#define TREADLE_DIALECT_GRAPH_TRANSFORMS_ORDER_H

#include "treadle/Dialect/Graph/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace treadle::graph {

/// The nodes that `roots` depend on. Edges that `isBoundary` accepts are not
/// followed.
llvm::SetVector<mlir::Operation *>
findAncestors(mlir::ValueRange roots,
              llvm::function_ref<bool(mlir::Value)> isBoundary = nullptr);

/// Erases the nodes that the function's return does not depend on.
void prune(FunctionOp function);

/// Prunes, and puts each node after those that it depends on. Reports a cycle.
mlir::LogicalResult sort(FunctionOp function);

/// The edge that a chain of Identity nodes passes on.
mlir::Value skipIdentities(mlir::Value edge);

} // namespace treadle::graph

#endif // TREADLE_DIALECT_GRAPH_TRANSFORMS_ORDER_H
