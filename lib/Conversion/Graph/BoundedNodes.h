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

  BoundedShapes shapes;

private:
  /// Runs `build`, and adapts the ops that it has built.
  Outputs adapt(Node &n, llvm::function_ref<Outputs()> build);
  /// Gives a vector the length `count`, which is a scalar.
  Array shorten(Array x, Array count);
  /// The entries of a shape, if any of them comes from a dynamic size.
  std::optional<Extents> readDynamicShape(Array shape);

  Outputs lowerWhere(Node &n);
  Outputs lowerUnique(Node &n);
  Outputs lowerMean(Node &n);
  Outputs lowerShape(Node &n);
  Outputs lowerReshape(Node &n, Extents shape);
  Outputs lowerElementwise(Node &n, llvm::MutableArrayRef<Expression> inputs,
                           const OpRegistry::Entry &entry);
  Outputs lowerByRule(Node &n, llvm::MutableArrayRef<Expression> inputs,
                      const OpRegistry::Entry &entry);

  Evaluator &evaluator;
  /// The scalars that all dynamic sizes are computed from.
  llvm::DenseSet<mlir::Value> counts;
};

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_BOUNDEDNODES_H
