//===- Ops.h - The graph dialect and its ops ------------------------------===//

#ifndef TREADLE_DIALECT_GRAPH_IR_OPS_H
#define TREADLE_DIALECT_GRAPH_IR_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/IR/SymbolTable.h"

#include "treadle/Dialect/Graph/IR/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "treadle/Dialect/Graph/IR/Types.h.inc"

#define GET_ATTRDEF_CLASSES
#include "treadle/Dialect/Graph/IR/Attributes.h.inc"

#define GET_OP_CLASSES
#include "treadle/Dialect/Graph/IR/Ops.h.inc"

namespace treadle::graph {

/// On a placeholder or a variable, the name of the model's array that is its
/// value unless it is fed.
inline constexpr llvm::StringLiteral kStoredAttrName = "_stored";

/// Whether `type` is `!graph.named<spelling>`.
bool isNamed(mlir::Type type, llvm::StringRef spelling);

/// One end of an edge, as "node", "node:2" or "^node".
struct Endpoint {
  static Endpoint parse(llvm::StringRef text);

  llvm::StringRef node;
  /// Absent for a control edge.
  std::optional<uint64_t> output;
};

} // namespace treadle::graph

#endif // TREADLE_DIALECT_GRAPH_IR_OPS_H
