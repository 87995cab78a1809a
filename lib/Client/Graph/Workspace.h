//===- Workspace.h - A context for work on one graph ----------------------===//
//
// Kernels are kept as bytecode, and each use gets a context of its own. So they
// can be lowered in parallel, and the constants of one use do not pile up.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CLIENT_GRAPH_WORKSPACE_H
#define TREADLE_CLIENT_GRAPH_WORKSPACE_H

#include "Compiler/Diagnostics.h"
#include "Dialect/PlainText.h"
#include "treadle/Client/OpDevice.h"
#include "treadle/Dialect/Graph/IR/Ops.h"

#include "mlir/Bytecode/BytecodeWriter.h"

namespace treadle {

/// A kernel's code uses these in place of the names of its graph and its node,
/// so that equal nodes can use one compiled kernel, or one cached error.
constexpr char kGraphPlaceholder[] = "<graph>", kNodePlaceholder[] = "<node>";

/// The error of a kernel that should be cut has this payload, which is the
/// position of the node to cut before.
constexpr char kCutPayload[] = "treadle.cut";

/// Replaces those placeholders in an error by the kernel's real names.
absl::Status withNames(const absl::Status &status, const OpKernel &kernel);

struct Workspace {
  explicit Workspace(llvm::StringRef name)
      : context(mlir::MLIRContext::Threading::DISABLED), log(&context, name) {
    context.printOpOnDiagnostic(false);
    context.loadDialect<graph::GraphDialect>();
  }

  absl::Status
  takeError(absl::StatusCode code = absl::StatusCode::kInvalidArgument) {
    return {code, llvm::toString(log.takeError())};
  }

  mlir::MLIRContext context;
  DiagnosticLog log;
};

inline std::string toBytecode(mlir::ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  (void)mlir::writeBytecodeToFile(module, stream);
  return bytes;
}

/// A collision-resistant hash.
std::string getDigest(absl::string_view bytes);

/// Takes the code from a module whose first function is the kernel.
OpKernel makeKernel(mlir::ModuleOp module, std::string graph,
                    std::string name = "", std::string type = "");

/// Returns the kernel's code, or null after reporting an error.
mlir::OwningOpRef<mlir::ModuleOp> readKernel(const OpKernel &kernel,
                                             Workspace &work);

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_WORKSPACE_H
