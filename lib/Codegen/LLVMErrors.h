//===- LLVMErrors.h - Keeps LLVM's errors as text -------------------------===//

#ifndef TREADLE_CODEGEN_LLVMERRORS_H
#define TREADLE_CODEGEN_LLVMERRORS_H

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"

namespace treadle::codegen {

/// A handler for an LLVMContext, which appends to the std::string at `errors`.
/// Without one, LLVM ends the process on an error.
inline void recordError(const llvm::DiagnosticInfo *diagnostic, void *errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error)
    return;
  llvm::raw_string_ostream stream(*static_cast<std::string *>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_LLVMERRORS_H
