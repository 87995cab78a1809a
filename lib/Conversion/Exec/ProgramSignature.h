//===- ProgramSignature.h - What callers need to know about a program -----===//

#ifndef TREADLE_CONVERSION_EXEC_PROGRAMSIGNATURE_H
#define TREADLE_CONVERSION_EXEC_PROGRAMSIGNATURE_H

#include "Dialect/Exec/IR/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Builds a program with an empty body. Its signature gathers what attributes
/// of the function and of its module say.
exec::ProgramOp buildEmptyProgram(mlir::OpBuilder &builder,
                                  mlir::func::FuncOp function,
                                  int64_t arenaBytes);

/// Removes those attributes of the module, which its programs have taken over.
void dropSignatureAttributes(mlir::Operation *module);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_PROGRAMSIGNATURE_H
