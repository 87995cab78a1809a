//===- Passes.h - From tensors to buffers ---------------------------------===//

#ifndef TREADLE_CONVERSION_EXEC_PASSES_H
#define TREADLE_CONVERSION_EXEC_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace treadle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Conversion/Exec/Passes.h.inc"

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_PASSES_H
