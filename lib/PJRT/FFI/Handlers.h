//===- Handlers.h - XLA's foreign functions as targets of calls -----------===//

#ifndef TREADLE_PJRT_FFI_HANDLERS_H
#define TREADLE_PJRT_FFI_HANDLERS_H

#include "PJRT/FFI/ABI.h"

#include "absl/status/status.h"

#include <array>
#include <string>

namespace treadle::ffi {

/// A handler for each stage, or null. A function of XLA's older, untyped
/// interface has none at all, and a program that calls it is refused.
using Bundle = std::array<Handler *, kNumStages>;

/// As in XLA, a target may be registered again only with the same handlers.
absl::Status registerHandlers(const std::string &target, const Bundle &bundle);

} // namespace treadle::ffi

#endif // TREADLE_PJRT_FFI_HANDLERS_H
