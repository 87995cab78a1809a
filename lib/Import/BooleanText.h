//===- BooleanText.h - Boolean constants as newer MLIRs print them --------===//

#ifndef TREADLE_IMPORT_BOOLEANTEXT_H
#define TREADLE_IMPORT_BOOLEANTEXT_H

#include "llvm/ADT/ArrayRef.h"

namespace treadle {

/// A long constant is printed in hexadecimal. The MLIR in JAX gives each
/// boolean a byte there, and ours expects a bit. This packs such constants in
/// place, and pads them with spaces so that no location changes.
void packBooleanConstants(llvm::MutableArrayRef<char> text);

} // namespace treadle

#endif // TREADLE_IMPORT_BOOLEANTEXT_H
