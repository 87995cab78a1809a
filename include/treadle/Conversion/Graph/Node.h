//===- Node.h - A graph node, as its lowering sees it ---------------------===//
//
// A lowering reads its node's inputs and attributes, and builds ops through it.
// A node is an `ArrayBuilder`: a step that fails reports the node's first error
// and returns a placeholder. Every op gets the node's location and sharding.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_NODE_H
#define TREADLE_CONVERSION_GRAPH_NODE_H

#include "treadle/Dialect/Graph/IR/Ops.h"
#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include <memory>
#include <optional>

namespace treadle::graph {

class GraphLowering;
struct List;
struct Scope;

using treadle::Array;
using treadle::Integers;
using treadle::Sizes;

/// The value on an edge of the graph, while it is lowered. It starts empty. A
/// tensor has an IR value, a known constant, or both. Strings are only ever
/// constants.
struct Expression {
  Expression() = default;
  Expression(Array array) : value(array) {}

  mlir::Value value;
  mlir::Attribute constant;
  /// The number of a resource variable.
  std::optional<size_t> variable;
  std::shared_ptr<const List> list;
  /// Tensors of any shapes, whose number is known at compile time.
  std::shared_ptr<const llvm::SmallVector<mlir::Value>> sequence;
};

/// An expression for each output of a node.
struct Outputs : llvm::SmallVector<Expression, 1> {
  using SmallVector::SmallVector;
  Outputs(Array array) { push_back(array); }
  Outputs(const Expression &expression) { push_back(expression); }
  Outputs(const llvm::SmallVector<Array> &arrays)
      : SmallVector(arrays.begin(), arrays.end()) {}
};

class Node : public ArrayBuilder {
public:
  Node(GraphLowering &graph, const Scope &scope, NodeOp source,
       llvm::ArrayRef<Expression> inputs);
  Node(const Node &) = delete;

  /// Returns the node that builds on an array in a lowering.
  static Node &of(Array array) { return static_cast<Node &>(array.builder()); }

  NodeOp getSource() const { return source; }
  llvm::StringRef getOpType() { return source.getOpType(); }

  // Inputs.

  size_t getNumInputs() const { return expressions.size(); }
  llvm::ArrayRef<Expression> getExpressions() const { return expressions; }
  const Expression &expression(size_t position);
  Array operator[](size_t position);
  /// An input that must have the given rank, or at least that rank.
  Array ofRank(size_t position, int64_t rank);
  Array ofLeastRank(size_t position, int64_t rank);
  /// Returns the inputs from `first` on, except for the last `dropped`. There
  /// must be at least one.
  llvm::SmallVector<Array> inputs(size_t first = 0, size_t dropped = 0);

  // Values that must be known at compile time. The feeds that they depend on
  // are compiled in.

  llvm::SmallVector<double> reals(Array array);
  Integers integers(Array array);
  Integers integers(size_t position) { return integers((*this)[position]); }
  /// Returns the integers of an input that must have `count` elements.
  Integers integers(size_t position, size_t count);
  int64_t integer(size_t position) { return integers(position, 1)[0]; }
  double real(size_t position);
  /// The value of an integer scalar, if it is known without any feed.
  std::optional<int64_t> tryInteger(Array array);

  // Attributes.

  /// Returns null if the attribute is absent.
  mlir::Attribute find(llvm::StringRef name);
  /// T is bool, int64_t, float, StringRef, Type (an element type), TensorType
  /// (a shape), Integers or CalleeAttr.
  template <typename T>
  T get(llvm::StringRef name);
  template <typename T>
  T get(llvm::StringRef name, T fallback) {
    return find(name) ? get<T>(name) : fallback;
  }
  /// The position in `choices` of a string attribute.
  size_t choose(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices,
                llvm::StringRef fallback = "");

  // These are for the built-in lowerings only. Their types may change.

  GraphLowering &getGraph() const { return graph; }
  const Scope &getScope() const { return scope; }

private:
  mlir::DenseElementsAttr evaluate(Array array);

  GraphLowering &graph;
  const Scope &scope;
  NodeOp source;
  llvm::ArrayRef<Expression> expressions;
  mlir::OpBuilder opBuilder;
};

template <>
bool Node::get(llvm::StringRef name);
template <>
int64_t Node::get(llvm::StringRef name);
template <>
float Node::get(llvm::StringRef name);
template <>
llvm::StringRef Node::get(llvm::StringRef name);
template <>
mlir::Type Node::get(llvm::StringRef name);
template <>
mlir::TensorType Node::get(llvm::StringRef name);
template <>
Integers Node::get(llvm::StringRef name);
template <>
CalleeAttr Node::get(llvm::StringRef name);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_NODE_H
