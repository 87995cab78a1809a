//===- StatusMacros.h - Early returns on absl::Status ---------------------===//

#ifndef TREADLE_RUNTIME_STATUSMACROS_H
#define TREADLE_RUNTIME_STATUSMACROS_H

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#include <exception>
#include <new>
#include <utility>

#define TREADLE_RETURN_IF_ERROR(expression)                                    \
  do {                                                                         \
    if (absl::Status failure = (expression); !failure.ok())                    \
      return failure;                                                          \
  } while (false)

#define TREADLE_JOIN_EXPANDED(left, right) left##right
#define TREADLE_JOIN(left, right) TREADLE_JOIN_EXPANDED(left, right)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TREADLE_ASSIGN_OR_RETURN(target, expression)                           \
  auto TREADLE_JOIN(outcome, __LINE__) = (expression);                         \
  if (!TREADLE_JOIN(outcome, __LINE__).ok())                                   \
    return TREADLE_JOIN(outcome, __LINE__).status();                           \
  target = *std::move(TREADLE_JOIN(outcome, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace treadle {

/// Calls `body` at a boundary that no exception may cross. The standard library
/// throws when it runs out of memory or threads.
template <typename Body>
absl::Status catchExceptions(Body body) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    return absl::ResourceExhaustedError("out of host memory");
  } catch (const std::exception &error) {
    return absl::ResourceExhaustedError(error.what());
  }
}

} // namespace treadle

#endif // TREADLE_RUNTIME_STATUSMACROS_H
