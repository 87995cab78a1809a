//===- JIT.h - Link object code into this process -------------------------===//

#ifndef TREADLE_COMPILER_JIT_H
#define TREADLE_COMPILER_JIT_H

#include "Compiler/Compiler.h"
#include "treadle/Runtime/ExecutableABI.h"

#include <memory>

namespace treadle {

/// Links what `compile` returned. The code stays in memory until the last copy
/// of the pointer is dropped. None of it is run. Thread-safe.
llvm::Expected<std::shared_ptr<const TreadleExecutable>>
loadObjects(const ObjectCode &objects);

} // namespace treadle

#endif // TREADLE_COMPILER_JIT_H
