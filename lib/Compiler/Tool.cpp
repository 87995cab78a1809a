//===- Tool.cpp - What the command-line tools share -----------------------===//

#include "Compiler/Tool.h"

#include "Dialect/BytecodeVersion.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Signals.h"

void treadle::printVersion(llvm::raw_ostream &os) {
  os << "Treadle " TREADLE_VERSION "\n"
     << "MLIR " LLVM_VERSION_STRING ", dialect bytecode " << kBytecodeVersion
     << ", executable ABI " << TREADLE_LATEST_ABI_VERSION << "\n";
}

void treadle::exitWhenOutOfMemory() {
  llvm::install_out_of_memory_new_handler();
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    std::fputs("error: out of memory\n", stderr);
    // This removes output files that are half written.
    llvm::sys::RunInterruptHandlers();
    std::_Exit(1);
  });
}
