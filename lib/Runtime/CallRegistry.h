//===- CallRegistry.h - Finds the function of an external call ------------===//

#ifndef TREADLE_RUNTIME_CALLREGISTRY_H
#define TREADLE_RUNTIME_CALLREGISTRY_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle {

struct BoundCall {
  CallSite site;
  CallHandler handler;
  /// The handler takes host memory, so the device's arrays must be copied.
  bool isStaged = false;
};

/// Prefixes a failure's message with the site's location and target.
absl::Status locate(const CallSite &site, const absl::Status &failure);

/// Calls a handler where no exception may pass, and makes a status of any.
absl::Status guardHandler(absl::FunctionRef<absl::Status()> handler);

/// An unknown target is NotFound. Thread-safe.
absl::StatusOr<BoundCall> bindCall(CallSite site, absl::string_view platform);

} // namespace treadle

#endif // TREADLE_RUNTIME_CALLREGISTRY_H
