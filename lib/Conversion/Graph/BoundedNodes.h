//===- BoundedNodes.h - Nodes whose sizes depend on data ------------------===//
//
// `Where` and `Unique` give tensors with a dynamic dimension, which their input
// bounds. A lowering sees only that bound, so each op type that takes such a
// tensor needs a rule here. A graph that has another is lowered again, with the
// data that decides its sizes compiled in.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_BOUNDEDNODES_H
#define TREADLE_CONVERSION_GRAPH_BOUNDEDNODES_H

#include "Dialect/Treadle/Arrays/Evaluator.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

namespace treadle::graph {

class BoundedNodes {
public:
  explicit BoundedNodes(Evaluator &evaluator);

  /// Whether an op of this type can give a dynamic size to static inputs.
  static bool makesSizes(llvm::StringRef type);
  /// Lowers a node, whose `inputs` it may replace.
  Outputs lower(Node &n, llvm::MutableArrayRef<Expression> inputs,
                const OpRegistry::Entry &entry);
  bool hasDynamic(llvm::ArrayRef<Expression> expressions) const;
  /// Whether the results of the regions of such an op may have dynamic sizes.
  static bool joinsSizes(llvm::StringRef type);

  BoundedShapes shapes;

private:
  /// Runs `build`, and adapts the ops that it has built.
  Outputs adapt(Node &n, llvm::function_ref<Outputs()> build);
  /// Gives a vector the length `count`, which is a scalar.
  Array shorten(Array x, Array count);
  /// The entries of a shape, if any of them comes from a dynamic size.
  std::optional<Extents> readDynamicShape(Array shape);

  /// Requires that sizes are not negative, and that their bounds are not large.
  bool checkShape(Node &n, llvm::ArrayRef<Extent> shape);

  Outputs lowerWhere(Node &n);
  Outputs lowerUnique(Node &n);
  Outputs lowerMean(Node &n);
  Outputs lowerReshape(Node &n, Extents shape);
  Outputs lowerElementwise(Node &n, llvm::MutableArrayRef<Expression> inputs,
                           const OpRegistry::Entry &entry);
  Outputs lowerByRule(Node &n, llvm::MutableArrayRef<Expression> inputs,
                      const OpRegistry::Entry &entry);

  // BoundedSizes.cpp

  bool canHoldSizes(mlir::Value value) const;
  bool holdsSizes(llvm::ArrayRef<Expression> expressions) const {
    return llvm::any_of(expressions, [&](const Expression &expression) {
      return sizeHolders.contains(expression.value);
    });
  }
  bool holdsSizes(Array x) const { return sizeHolders.contains(x); }
  /// The elements of a tensor that holds sizes, or else of a constant.
  Extents readExtents(Array x);
  Array buildSizes(Node &n, llvm::ArrayRef<Extent> extents, mlir::Type element);
  /// Takes an output that was computed from sizes. If no dynamic one is left in
  /// it, as in `shape[1:]`, it becomes a constant.
  void noteSizes(Node &n, Expression &output);
  /// Returns nothing unless the node gives or takes a dynamic size as a number.
  std::optional<Outputs>
  lowerWithSizes(Node &n, llvm::MutableArrayRef<Expression> inputs,
                 const OpRegistry::Entry &entry);

  Outputs lowerShape(Node &n);
  Outputs lowerStitch(Node &n);
  Outputs lowerConcatOffset(Node &n);
  Outputs lowerBroadcastGradientArgs(Node &n);
  Outputs sumToSource(Node &n, llvm::ArrayRef<Extent> source);
  Outputs lowerRange(Node &n);
  Outputs lowerTile(Node &n);
  Outputs lowerSlice(Node &n);
  Outputs lowerSubscript(Node &n);
  Outputs lowerSegments(Node &n, llvm::MutableArrayRef<Expression> inputs,
                        const OpRegistry::Entry &entry);

  Evaluator &evaluator;
  /// The short tensors of integers that are computed from dynamic sizes.
  llvm::DenseSet<mlir::Value> sizeHolders;
  /// For each list of axes that only a run decides, the shape to sum down to.
  llvm::DenseMap<mlir::Attribute, Extents> broadcastSources;
  /// The scalars that all dynamic sizes are computed from.
  llvm::DenseSet<mlir::Value> counts;
};

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_BOUNDEDNODES_H
