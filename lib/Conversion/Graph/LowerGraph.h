//===- LowerGraph.h - From the graph dialect to treadle -------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_LOWERGRAPH_H
#define TREADLE_CONVERSION_GRAPH_LOWERGRAPH_H

#include "treadle/Conversion/Graph/OpRegistry.h"

namespace treadle::graph {

/// Returns the tensors, or leaves, that represent a value at run time. A tensor
/// is its own leaf. A variable's leaf is its contents, once it has any. A
/// list's leaves are its length and, once their shape is known, its items. A
/// sequence has the type of a tuple, and its items are its leaves.
llvm::SmallVector<mlir::RankedTensorType, 2> getLeaves(mlir::Type type);

struct LoweringOptions {
  const OpRegistry *registry = &OpRegistry::getBuiltin();
  /// For each argument: a tensor, a variable, a list or a named type.
  llvm::SmallVector<mlir::Type> arguments;
  /// Empty, or the least shape of each argument, whose type then has the bounds
  /// of its sizes. All of them must be tensors.
  llvm::SmallVector<Integers> leastShapes;
  /// Gives the value of a leaf of the arguments, or null if that is not known.
  /// It is asked only for those that must be compile-time constants.
  std::function<mlir::DenseElementsAttr(size_t leaf, mlir::RankedTensorType)>
      getConstant;
  /// If given, a sharding may name only so many partitions.
  std::optional<int64_t> partitions;
  /// A caller that can cut the graph gives this. If the lowering fails because
  /// a shape depends on data, it is set to the entry function's node that
  /// failed.
  NodeOp *cutBefore = nullptr;
};

/// Describes how to call a lowered function. It takes the leaves of the
/// arguments, except those that were compiled in. It returns the leaves of the
/// results, and then the new contents of each variable that it writes.
struct Signature {
  /// The leaves that were compiled in, in order.
  llvm::SmallVector<size_t> constants;
  llvm::SmallVector<mlir::Type> results;
  /// The arguments that are written, in order.
  llvm::SmallVector<size_t> written;
  /// Each result that is a variable's handle, and the argument that it is. Only
  /// a part of a graph has any.
  llvm::SmallVector<std::pair<size_t, size_t>> handles;
};

/// The type that a `_Feed` node declares for its argument, if it is complete.
mlir::Type getDeclaredType(NodeOp feed);
/// Adds the first function's arguments that `options` lacks, as their `_Feed`
/// nodes declare them: by `dtype`, `shape` and, for a range, `least_shape`.
mlir::LogicalResult addDeclaredArguments(mlir::ModuleOp module,
                                         LoweringOptions &options);

/// Replaces all of a module by a `func.func @main` that does what its first
/// function does. Control flow must have been rebuilt.
mlir::FailureOr<Signature> lowerGraph(mlir::ModuleOp module,
                                      const LoweringOptions &options);

/// Reports, all at once, the op types that neither the registry nor the
/// module's functions define.
mlir::LogicalResult checkOpTypes(mlir::ModuleOp module,
                                 const OpRegistry &registry);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_LOWERGRAPH_H
