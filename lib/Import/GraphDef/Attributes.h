//===- Attributes.h - The values of nodes' attributes ---------------------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_ATTRIBUTES_H
#define TREADLE_IMPORT_GRAPHDEF_ATTRIBUTES_H

#include "Import/GraphDef/Schema.pb.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/Error.h"

namespace treadle::graph {

using AttrEntries = google::protobuf::RepeatedPtrField<schema::AttrEntry>;

/// Its sizes, and even its rank, may be unknown.
llvm::Expected<mlir::TensorType>
importTensorType(mlir::Builder &builder, int dataType,
                 const schema::TensorShapeProto &shape);
/// The type of a tensor that has elements.
llvm::Expected<mlir::RankedTensorType>
importStaticType(mlir::Builder &builder, int dataType,
                 const schema::TensorShapeProto &shape);

llvm::Expected<mlir::Attribute> importValue(mlir::Builder &builder,
                                            const schema::AttrValue &value);

/// An error names the attribute.
llvm::Expected<mlir::DictionaryAttr> importAttributes(mlir::Builder &builder,
                                                      const AttrEntries &list);

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_ATTRIBUTES_H
