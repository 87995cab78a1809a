//===- Formats.h - Telling TensorFlow's files apart -----------------------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_FORMATS_H
#define TREADLE_IMPORT_GRAPHDEF_FORMATS_H

#include "Import/GraphDef/Schema.pb.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace treadle::graph {

/// Whether a file is MLIR, as text or bytecode.
bool isMLIR(llvm::StringRef contents, llvm::StringRef path);

/// Whether a file begins as a SavedModel's graph does, binary or text.
bool hasSavedModel(llvm::StringRef contents);

/// Parses a GraphDef or a SavedModel, binary or text. `kind` is for messages.
llvm::Error parseMessage(llvm::StringRef contents, llvm::StringRef kind,
                         google::protobuf::Message &message);

/// Says what to do with a checkpoint or a Keras model.
llvm::Error parseGraphDef(llvm::StringRef contents, llvm::StringRef path,
                          schema::GraphDef &graph);

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_FORMATS_H
