//===- SavedModel.h - Reading TensorFlow's SavedModels --------------------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_SAVEDMODEL_H
#define TREADLE_IMPORT_GRAPHDEF_SAVEDMODEL_H

#include "Import/GraphDef/GraphDef.h"
#include "Import/Model.h"

namespace treadle::graph {

/// Whether it is a SavedModel's folder, or its saved_model.pb or .pbtxt.
bool isSavedModel(llvm::StringRef contents, llvm::StringRef path);

/// Imports the graph with one signature as its inputs and outputs. The
/// variables that those use have the checkpoint's arrays.
ImportedModel importSavedModel(const ModelSource &source,
                               mlir::MLIRContext &context,
                               OutputNames outputNames);

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_SAVEDMODEL_H
