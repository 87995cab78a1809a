//===- Dialects.cpp - The dialects, for MLIR's C API ----------------------===//

#include "treadle/CAPI/Dialects.h"

#include "treadle/Dialect/Registration.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/CAPI/Registration.h"

void treadleRegisterDialects(MlirDialectRegistry registry) {
  treadle::registerDialects(*unwrap(registry));
}

void treadleRegisterPasses() { treadle::registerDialectPasses(); }

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Treadle, treadle, treadle::TreadleDialect)
