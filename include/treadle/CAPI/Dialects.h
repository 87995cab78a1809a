//===- Dialects.h - The dialects, for MLIR's C API ----------------*- C -*-===//
//
// This is in libTreadleDialect, which needs only MLIR.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CAPI_DIALECTS_H
#define TREADLE_CAPI_DIALECTS_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Adds `treadle`, `graph`, and `func`, in whose functions their ops live.
void treadleRegisterDialects(MlirDialectRegistry registry);

/// Registers every pass that needs only MLIR, for mlirParsePassPipeline.
void treadleRegisterPasses(void);

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Treadle, treadle);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_DIALECTS_H
