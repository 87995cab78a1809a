//===- Scratch.h - The scratch memory of a run on a CPU -------------------===//

#ifndef TREADLE_RUNTIME_CPU_SCRATCH_H
#define TREADLE_RUNTIME_CPU_SCRATCH_H

#include "treadle/Runtime/ExecutableABI.h"

#include <cstddef>

namespace treadle {

/// The bytes that give each kernel what it needs on as many of `threads` as it
/// can use. SIZE_MAX if that overflows.
size_t countScratchBytes(const TreadleExecutable &executable, int threads);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_SCRATCH_H
