//===- Node.h - A node, as it is lowered ----------------------------------===//
//
// Lowering is symbolic: a tensor stands for the IR that computes it, and holds
// no data. A step that fails reports the node's first error and gives a
// harmless stand-in, so a lowering stops early only to avoid using a number
// that it has not checked as an index or a divisor.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_NODE_H
#define TREADLE_CONVERSION_GRAPH_NODE_H

#include "treadle/Dialect/Graph/IR/Ops.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/IR/Builders.h"

namespace treadle::graph {

class GraphLowering;
class Node;
struct List;
struct Scope;

using Integers = llvm::SmallVector<int64_t>;
using Sizes = llvm::ArrayRef<int64_t>;

/// A tensor, together with the node that builds on it.
class Array {
public:
  Array(Node &node, mlir::Value value) : owner(&node), value(value) {}

  operator mlir::Value() const { return value; }
  Node &node() const { return *owner; }

  mlir::RankedTensorType type() const {
    return llvm::cast<mlir::RankedTensorType>(value.getType());
  }
  mlir::Type element() const { return type().getElementType(); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(element()); }
  Sizes shape() const { return type().getShape(); }
  int64_t rank() const { return type().getRank(); }
  int64_t count() const { return type().getNumElements(); }
  /// Checks an axis, and counts a negative one from the end.
  int64_t axis(int64_t axis) const;
  /// The size along such an axis.
  int64_t size(int64_t axis) const;

private:
  Node *owner;
  mlir::Value value;
};

/// What an edge stands for. It starts empty. A tensor has an IR value, a known
/// constant, or both; strings are only ever constants.
struct Expression {
  Expression() = default;
  Expression(Array array) : value(array) {}

  mlir::Value value;
  mlir::Attribute constant;
  /// The number of a resource variable.
  std::optional<size_t> variable;
  std::shared_ptr<const List> list;
};

/// An expression for each output of a node.
struct Outputs : llvm::SmallVector<Expression, 1> {
  using SmallVector::SmallVector;
  Outputs(Array array) { push_back(array); }
  Outputs(const Expression &expression) { push_back(expression); }
  Outputs(const llvm::SmallVector<Array> &arrays)
      : SmallVector(arrays.begin(), arrays.end()) {}
};

class Node {
public:
  Node(GraphLowering &graph, const Scope &scope, NodeOp source,
       llvm::ArrayRef<Expression> inputs);
  Node(const Node &) = delete;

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
  /// The inputs from `first` on, but for the last `dropped`. At least one.
  llvm::SmallVector<Array> inputs(size_t first = 0, size_t dropped = 0);

  // Values that must be known at compile time. The feeds that they depend on
  // are compiled in.

  llvm::SmallVector<double> reals(Array array);
  Integers integers(Array array);
  Integers integers(size_t position) { return integers((*this)[position]); }
  /// The same, for an input with `count` elements.
  Integers integers(size_t position, size_t count);
  int64_t integer(size_t position) { return integers(position, 1)[0]; }
  double real(size_t position);
  /// The value of an integer scalar, if it is known without any feed.
  std::optional<int64_t> tryInteger(Array array);

  // Attributes.

  /// Null if it is absent.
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

  // Building. Every op gets the node's location and sharding.

  mlir::OpBuilder &getBuilder() { return builder; }
  mlir::Location getLoc() const { return loc; }
  /// Checks that a tensor can have this type.
  mlir::RankedTensorType getTensorType(Sizes shape, mlir::Type element);

  /// Builds and verifies an op with one result and no region.
  template <typename Op, typename... Args>
  Array build(Sizes shape, mlir::Type element, Args &&...args) {
    mlir::RankedTensorType type = getTensorType(shape, element);
    if (hasFailed())
      return getStandIn(type);
    return verify(Op::create(builder, loc, type, std::forward<Args>(args)...))
        .front();
  }
  /// Verifies an op that is complete, and gives its results.
  llvm::SmallVector<Array> verify(mlir::Operation *op);

  // Errors.

  /// Reports an error, unless the node has had one, and gives a stand-in.
  Array fail(const llvm::Twine &message);
  /// Fails unless `condition` holds. Returns whether all is well so far.
  bool require(bool condition, const llvm::Twine &message);
  bool hasFailed() const { return failure; }
  /// For an error that has been reported already.
  void setFailed() { failure = true; }
  Array getStandIn(mlir::RankedTensorType type);

  // For the built-in lowerings: the types are no promise to users.

  GraphLowering &getGraph() const { return graph; }
  const Scope &getScope() const { return scope; }

private:
  mlir::DenseElementsAttr evaluate(Array array);

  GraphLowering &graph;
  const Scope &scope;
  NodeOp source;
  llvm::ArrayRef<Expression> expressions;
  mlir::Location loc;
  mlir::OpBuilder builder;
  bool failure = false;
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
