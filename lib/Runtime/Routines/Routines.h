//===- Routines.h - Ops that are better as one function for all shapes ----===//
//
// These ops only move or compare bits, so no other op gains from being fused
// into them, and a generated kernel would take longer to compile than to run.
// CallTargets.h gives the meaning of each.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_ROUTINES_ROUTINES_H
#define TREADLE_RUNTIME_ROUTINES_ROUTINES_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle {

absl::StatusOr<CallHandler> bindConcatenate(const CallSite &site);
absl::StatusOr<CallHandler> bindRadixSort(const CallSite &site);
absl::StatusOr<CallHandler> bindTopK(const CallSite &site);

} // namespace treadle

#endif // TREADLE_RUNTIME_ROUTINES_ROUTINES_H
