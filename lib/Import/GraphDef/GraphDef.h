//===- GraphDef.h - Reading TensorFlow's graphs ---------------------------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_GRAPHDEF_H
#define TREADLE_IMPORT_GRAPHDEF_GRAPHDEF_H

#include "treadle/Dialect/Graph/IR/Ops.h"

namespace treadle::schema {
class GraphDef;
} // namespace treadle::schema

namespace treadle::graph {

/// Gives the names of an op type's outputs, if it has several. A function's
/// body refers to outputs by name, and the file does not hold their order.
using OutputNames =
    llvm::function_ref<llvm::ArrayRef<std::string>(llvm::StringRef type)>;

/// Whether a file is a GraphDef, a SavedModel, the graph dialect as text, or
/// something of TensorFlow's that is often taken for a GraphDef.
bool looksLikeGraph(llvm::StringRef contents, llvm::StringRef path);

/// Reads a GraphDef, binary or text, or the graph dialect. Reports errors
/// through the context, and then gives null.
mlir::OwningOpRef<mlir::ModuleOp> importGraph(llvm::StringRef contents,
                                              llvm::StringRef path,
                                              mlir::MLIRContext &context,
                                              OutputNames outputNames);

/// The module's first op is the graph, whose nodes are in the same order.
mlir::OwningOpRef<mlir::ModuleOp>
importGraphDef(const schema::GraphDef &definition, mlir::MLIRContext &context,
               OutputNames outputNames);

/// Row-major bytes, with one for each boolean, as an attribute.
mlir::DenseElementsAttr toElements(mlir::RankedTensorType type,
                                   llvm::StringRef bytes);

/// Reads a binary TensorProto as dense elements or a LeadingAttr.
llvm::Expected<mlir::Attribute> importTensor(llvm::StringRef bytes,
                                             mlir::MLIRContext &context);

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_GRAPHDEF_H
