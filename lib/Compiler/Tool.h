//===- Tool.h - What the command-line tools share -------------------------===//

#ifndef TREADLE_COMPILER_TOOL_H
#define TREADLE_COMPILER_TOOL_H

#include "llvm/Support/raw_ostream.h"

namespace treadle {

/// What `--version` prints.
void printVersion(llvm::raw_ostream &os);

/// Makes the process end with a message and status 1, and not abort.
void exitWhenOutOfMemory();

} // namespace treadle

#endif // TREADLE_COMPILER_TOOL_H
