//===- Passes.h - Passes on graphs ----------------------------------------===//

#ifndef TREADLE_DIALECT_GRAPH_TRANSFORMS_PASSES_H
#define TREADLE_DIALECT_GRAPH_TRANSFORMS_PASSES_H

#include "treadle/Dialect/Graph/IR/Ops.h"

#include "mlir/Pass/Pass.h"

namespace treadle::graph {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Dialect/Graph/Passes.h.inc"

/// How deeply calls, loops and branches may nest.
constexpr int kMaxNestingDepth = 100;

/// What `graph-extract` does. Gives the `_Feed` node of each argument.
mlir::FailureOr<llvm::SmallVector<NodeOp>>
extract(mlir::ModuleOp module, std::optional<llvm::ArrayRef<std::string>> feeds,
        llvm::ArrayRef<std::string> fetches);

/// Whether an argument that `extract` made is a resource variable.
bool isVariableFeed(NodeOp feed);

/// The name of the tensor that such a node stands for: that of the model's
/// input, or else as in "x:0".
std::string getTensorName(NodeOp feed);

/// The attribute values for one call of `function`. `outer` holds those of the
/// calling function, which the callee's bindings may refer to.
mlir::DictionaryAttr bind(FunctionOp function, CalleeAttr callee,
                          mlir::DictionaryAttr outer);

/// The names of the functions that a node may call: those in its attributes,
/// and its own op type.
llvm::SmallVector<mlir::StringAttr> getPossibleCallees(NodeOp node);

/// What `graph-rebuild-control-flow` does.
mlir::LogicalResult rebuildControlFlow(mlir::ModuleOp module);

} // namespace treadle::graph

#endif // TREADLE_DIALECT_GRAPH_TRANSFORMS_PASSES_H
