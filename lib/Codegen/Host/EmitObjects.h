//===- EmitObjects.h - Compile kernels to object files, in parallel -------===//

#ifndef TREADLE_CODEGEN_HOST_EMITOBJECTS_H
#define TREADLE_CODEGEN_HOST_EMITOBJECTS_H

#include "treadle/Runtime/ObjectCode.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

#include <memory>
#include <string>
#include <vector>

namespace treadle::codegen::host {

/// Runs the lowering pipeline and LLVM on modules of one context.
class ObjectEmitter {
public:
  ObjectEmitter(mlir::MLIRContext *context, bool verifyEach);

  /// Empties `module`. The objects do not depend on `threads`. With
  /// `isQuick`, LLVM makes one object with the least effort.
  mlir::LogicalResult emit(mlir::ModuleOp module, unsigned threads,
                           bool isQuick, ObjectCode &code);

private:
  mlir::MLIRContext *context;
  bool verifyEach;
  /// One for each thread. They are kept because their patterns are costly.
  std::vector<std::unique_ptr<mlir::PassManager>> lowerings;
};

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_EMITOBJECTS_H
