//===- Cut.h - Cuts a function where a shape depends on data --------------===//

#ifndef TREADLE_DIALECT_GRAPH_TRANSFORMS_CUT_H
#define TREADLE_DIALECT_GRAPH_TRANSFORMS_CUT_H

#include "treadle/Dialect/Graph/IR/Ops.h"

namespace treadle::graph {

/// The type of a node that stands for a part. Its attribute `f` is the part's
/// function.
inline constexpr llvm::StringLiteral kPartOpType = "_Part";
/// Marks a node whose inputs come straight from the arguments, so that cutting
/// before it again would not help.
inline constexpr llvm::StringLiteral kAfterCutAttrName = "_after_cut";
/// Marks a node that needs a count which many inputs share. Cutting before it
/// is always better than compiling any of those in.
inline constexpr llvm::StringLiteral kPrefersCutAttrName = "_prefers_cut";

/// An argument that is the same variable as an earlier one has a named type,
/// with this and that one's position.
inline constexpr char kAliasPrefix[] = "argument ";

/// Among the bindings of a part, this has the names of the calls that led to
/// it, for messages.
inline constexpr llvm::StringLiteral kCallersAttrName = "_callers";
llvm::StringRef getCallers(mlir::DictionaryAttr bindings);

/// Outlines two parts of a sorted function: the nodes that `node` depends on,
/// and the rest. With `isAlone`, the node stays between them. Otherwise it goes
/// into the second, and is marked. Each part has its own copy of the constants
/// and feeds that it reads.
void cutBefore(NodeOp node, bool isAlone, mlir::SymbolTable &symbols);

} // namespace treadle::graph

#endif // TREADLE_DIALECT_GRAPH_TRANSFORMS_CUT_H
