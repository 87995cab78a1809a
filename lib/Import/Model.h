//===- Model.h - What an importer of graphs takes and gives ---------------===//

#ifndef TREADLE_IMPORT_MODEL_H
#define TREADLE_IMPORT_MODEL_H

#include "treadle/Dialect/Graph/IR/Ops.h"

#include "mlir/IR/Builders.h"

#include <map>

namespace treadle::graph {

struct ModelSource {
  /// Empty for a folder. They do not outlive the import.
  llvm::StringRef contents;
  /// What messages call the model.
  llvm::StringRef name;
  /// Its file or its folder. A model without one cannot read other files.
  llvm::StringRef path;
  /// Which of its signatures to import. Empty means the default one.
  llvm::StringRef entry;
};

/// An array that stays outside the IR.
struct StoredBytes {
  std::string name;
  mlir::RankedTensorType type;
  /// Row-major, with a whole byte for an element of fewer bits. They need not
  /// be aligned.
  llvm::StringRef bytes;
  /// It keeps the bytes valid.
  std::shared_ptr<const void> owner;
  /// Whether they are in a read-only mapping of a file, whose pages can be
  /// dropped once they have been packed.
  bool isMapped;
};

struct ImportedModel {
  /// Makes a placeholder whose value is the array. It must be a top-level node.
  mlir::Value addStored(mlir::OpBuilder &builder, mlir::Location loc,
                        llvm::StringRef name, mlir::RankedTensorType type,
                        llvm::StringRef bytes,
                        std::shared_ptr<const void> owner, bool isMapped) {
    arrays.push_back({name.str(), type, bytes, std::move(owner), isMapped});
    mlir::DictionaryAttr attributes = builder.getDictionaryAttr(
        {builder.getNamedAttr(kStoredAttrName, builder.getStringAttr(name)),
         builder.getNamedAttr("dtype",
                              mlir::TypeAttr::get(type.getElementType()))});
    return NodeOp::create(builder, loc, "Placeholder", name, 1, {}, {},
                          attributes)
        .getOutputs()[0];
  }

  /// Null after a failure, which has been reported through the context.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The arrays that nodes name in their attribute `_stored`.
  std::vector<StoredBytes> arrays = {};
  /// A file may list an output again, which the graph does not. This maps each
  /// such position in the file's list to the first one with that name.
  std::map<size_t, size_t> repeatedOutputs = {};
};

} // namespace treadle::graph

#endif // TREADLE_IMPORT_MODEL_H
