//===- SplitModule.h - Split a module into parts that compile alone -------===//

#ifndef TREADLE_CODEGEN_HOST_SPLITMODULE_H
#define TREADLE_CODEGEN_HOST_SPLITMODULE_H

#include "mlir/IR/BuiltinOps.h"

#include <vector>

namespace treadle::codegen::host {

/// Marks a function that calls no other, and whose name encodes all that its
/// code depends on apart from the target.
inline constexpr llvm::StringLiteral kMicrokernelAttrName =
    "treadle.microkernel";

struct Part {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Holds only code that is not worth optimising.
  bool isCold = false;
  /// If the part is one microkernel, its name.
  std::string microkernel;
};

/// Moves the functions and globals of `module` into parts, costliest first.
/// The parts depend on the module alone. With `single` there is just one.
std::vector<Part> splitModule(mlir::ModuleOp module, bool single);

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_SPLITMODULE_H
