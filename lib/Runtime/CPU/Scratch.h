//===- Scratch.h - The scratch memory of a run on a CPU -------------------===//

#ifndef TREADLE_RUNTIME_CPU_SCRATCH_H
#define TREADLE_RUNTIME_CPU_SCRATCH_H

#include "treadle/Runtime/ExecutableABI.h"

#include <cstddef>

namespace treadle {

/// Returns the largest scratch size that any kernel needs, when it runs on as
/// many of `threads` as it can use. Returns SIZE_MAX on overflow.
size_t countScratchBytes(const TreadleExecutable &executable, int threads);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_SCRATCH_H
