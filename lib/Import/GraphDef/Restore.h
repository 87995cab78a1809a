//===- Restore.h - Gives a SavedModel's variables their values ------------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_RESTORE_H
#define TREADLE_IMPORT_GRAPHDEF_RESTORE_H

#include "Import/Model.h"

namespace treadle::graph {

/// The nodes that TensorFlow runs when it loads a model.
struct LoadingNodes {
  /// It assigns the checkpoint's tensors to the variables.
  std::string restore;
  /// They run after that, usually to fill tables.
  std::vector<std::string> initializers;
  /// Whether TensorFlow 2 wrote the model, from objects in Python.
  bool hasObjects;
};

/// Stores an array for each variable that the graph's outputs depend on, from
/// the checkpoint in `folder`. That is empty if the model came from memory.
mlir::LogicalResult restoreVariables(ImportedModel &model, GraphOp graph,
                                     const LoadingNodes &loading,
                                     llvm::StringRef folder);

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_RESTORE_H
