//===- Permutable.h - Ops that work in any layout -------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_PERMUTABLE_H
#define TREADLE_DIALECT_TREADLE_IR_PERMUTABLE_H

#include "mlir/IR/OpDefinition.h"

#include "treadle/Dialect/Treadle/IR/Permutable.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_PERMUTABLE_H
