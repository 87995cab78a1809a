//===- ONNX.h - Reading ONNX models ---------------------------------------===//

#ifndef TREADLE_IMPORT_ONNX_ONNX_H
#define TREADLE_IMPORT_ONNX_ONNX_H

#include "Import/Model.h"

namespace treadle::graph::onnx {

/// The newest version of the default domain. An op may mean something else in a
/// later one.
constexpr int64_t kNewestOpset = 29;

bool looksLikeModel(llvm::StringRef contents, llvm::StringRef path);

/// Reports errors through the context, and then gives no module.
ImportedModel importModel(const ModelSource &source,
                          mlir::MLIRContext &context);

} // namespace treadle::graph::onnx

#endif // TREADLE_IMPORT_ONNX_ONNX_H
