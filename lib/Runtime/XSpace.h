//===- XSpace.h - A recording as XLA's profiler stores it -----------------===//

#ifndef TREADLE_RUNTIME_XSPACE_H
#define TREADLE_RUNTIME_XSPACE_H

#include "Runtime/Trace.h"

#include <string>

namespace treadle::trace {

/// Returns the protocol buffer `XSpace`, with a line for each track of a
/// recording that has stopped. Its times are those of the system's clock.
std::string encodeXSpace(const Recording &recording);

} // namespace treadle::trace

#endif // TREADLE_RUNTIME_XSPACE_H
