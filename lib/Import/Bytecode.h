//===- Bytecode.h - Guards around MLIR's reader of bytecode ---------------===//
//
// That reader trusts its input. It allocates for whatever count it reads, and
// on some damage it writes out of bounds or never ends.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_IMPORT_BYTECODE_H
#define TREADLE_IMPORT_BYTECODE_H

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Error.h"

namespace treadle {

/// Checks the counts, the indices of values and the depth of regions.
llvm::Error checkFraming(llvm::StringRef bytecode);

/// Makes the reader refuse damaged attributes and types, and those that contain
/// themselves.
void guardEntries(mlir::BytecodeReaderConfig &config);

/// Lets `vhlo`, `sdy` or `stablehlo` read its attributes and types.
void addDecoder(mlir::Dialect &dialect);

} // namespace treadle

#endif // TREADLE_IMPORT_BYTECODE_H
