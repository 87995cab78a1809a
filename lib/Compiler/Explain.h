//===- Explain.h - A report on what a program becomes ---------------------===//

#ifndef TREADLE_COMPILER_EXPLAIN_H
#define TREADLE_COMPILER_EXPLAIN_H

#include "Compiler/Compiler.h"

namespace treadle {

/// For each source line or graph node, its kernels and calls with their work,
/// and the remarks of the passes. Then what is alive at the peak of memory.
llvm::Expected<std::string> explain(Program program, CompileOptions options);

} // namespace treadle

#endif // TREADLE_COMPILER_EXPLAIN_H
