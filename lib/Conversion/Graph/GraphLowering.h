//===- GraphLowering.h - What all nodes of a graph share ------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_GRAPHLOWERING_H
#define TREADLE_CONVERSION_GRAPH_GRAPHLOWERING_H

#include "Conversion/Graph/BoundedNodes.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Dialect/Treadle/Arrays/Evaluator.h"

namespace treadle::graph {

/// One call of a function. Every call is inlined as it is lowered.
struct Scope {
  /// Its ops go at the end of this block.
  mlir::Block *block;
  /// What the names of its nodes start with.
  std::string prefix;
  mlir::DictionaryAttr bindings;
  int depth = 0;
};

struct Variable {
  std::string name;
  /// Its position among the arguments of the entry function.
  size_t argument;
  /// Null until it is first assigned.
  mlir::Value contents;
  bool isWritten = false;
};

/// A list keeps its items in one tensor, whose first dimension is the capacity.
struct List {
  /// That tensor is created when the items' shape becomes known. This can be as
  /// late as the first write within a loop that carries the list.
  struct Storage {
    mlir::Value get(mlir::RankedTensorType type) {
      return value ? value : value = make(type);
    }

    mlir::Value value;
    std::function<mlir::Value(mlir::RankedTensorType)> make;
  };

  /// Returns the list's type, refined by what is known of the items' shape so
  /// far.
  ListType getType() const;

  ListType declared;
  /// An i32 scalar.
  mlir::Value length;
  std::shared_ptr<Storage> storage;
};

Expression withList(ListType type, mlir::Value length,
                    std::shared_ptr<List::Storage> storage);
std::shared_ptr<List::Storage> toStorage(mlir::Value items);
Expression withSequence(llvm::ArrayRef<mlir::Value> items);

class GraphLowering {
public:
  /// With `boundsSizes`, a size that depends on data is dynamic.
  GraphLowering(mlir::ModuleOp module, const LoweringOptions &options,
                bool boundsSizes);

  mlir::FailureOr<Signature> run();

  /// Fails the caller and returns null if the library has no such function.
  FunctionOp findFunction(Node &caller, CalleeAttr callee);
  FunctionOp findFunction(mlir::StringAttr name) {
    return symbols.lookup<FunctionOp>(name);
  }
  /// Lowers a call at the end of `block`. A failure fails the caller.
  Outputs call(Node &caller, CalleeAttr callee,
               llvm::ArrayRef<Expression> arguments, mlir::Block *block);

  /// Storage that starts as zeros, and is usable anywhere in the program.
  std::shared_ptr<List::Storage> makeZeroStorage(mlir::Location loc);

  /// Null unless sizes that depend on data are dynamic.
  BoundedShapes *getBoundedShapes() {
    return bounded ? &bounded->shapes : nullptr;
  }
  /// Fails a node because a shape is not known until the graph runs. The caller
  /// of the lowering may then cut the graph.
  void failForCut(Node &node, const llvm::Twine &message);
  /// Says that a cut may also avoid a failure that has been reported.
  void suggestCut();

  std::vector<Variable> variables;
  Evaluator evaluator;

private:
  mlir::FailureOr<Outputs> lowerBody(FunctionOp function, const Scope &scope,
                                     llvm::ArrayRef<Expression> arguments);
  mlir::FailureOr<Outputs> lowerNode(NodeOp source, const Scope &scope,
                                     llvm::ArrayRef<Expression> given);
  Expression addArgument(mlir::Type type, mlir::BlockArgument source);
  mlir::LogicalResult addResult(const Expression &result, mlir::Value source,
                                Signature &signature,
                                llvm::SmallVectorImpl<mlir::Value> &leaves);
  llvm::Expected<mlir::DenseElementsAttr> compileIn(mlir::BlockArgument leaf);

  mlir::ModuleOp module;
  const LoweringOptions &options;
  mlir::SymbolTable symbols;
  mlir::Region body;
  /// For each leaf of the arguments: its name, and its value if compiled in.
  llvm::SmallVector<std::pair<std::string, mlir::DenseElementsAttr>> leaves;
  int64_t nodesLeft;
  /// The node of the entry function that is being lowered.
  NodeOp current;
  std::optional<BoundedNodes> bounded;
};

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_GRAPHLOWERING_H
