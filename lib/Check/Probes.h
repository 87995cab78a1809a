//===- Probes.h - Check a program's first run -----------------------------===//
//
// A checked program has calls of the runtime, its probes, around every kernel.
// The first probe carries the program's IR, so the executable needs nothing
// else, even after it has been stored and loaded. As the run that is checked is
// the real one, its effects happen once.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CHECK_PROBES_H
#define TREADLE_CHECK_PROBES_H

#include "Compiler/Compiler.h"

namespace treadle::check {

/// If TREADLE_CHECK asks for that, makes a compilation add probes.
llvm::Error addProbes(CompileOptions &options, llvm::StringRef programName);

/// Lets the runtime load programs that have probes.
void registerProbes();

} // namespace treadle::check

#endif // TREADLE_CHECK_PROBES_H
