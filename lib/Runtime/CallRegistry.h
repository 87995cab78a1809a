//===- CallRegistry.h - Finds the function of an external call ------------===//

#ifndef TREADLE_RUNTIME_CALLREGISTRY_H
#define TREADLE_RUNTIME_CALLREGISTRY_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle {

struct BoundCall {
  CallSite site;
  CallHandler handler;
  /// The handler takes host memory, which the device's is not.
  bool isStaged = false;
};

/// Puts the site's place and target in front of a failure's message.
absl::Status locate(const CallSite &site, const absl::Status &failure);

/// An unknown target is NotFound. Thread-safe.
absl::StatusOr<BoundCall> bindCall(CallSite site, absl::string_view platform);

} // namespace treadle

#endif // TREADLE_RUNTIME_CALLREGISTRY_H
