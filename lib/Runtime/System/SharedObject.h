//===- SharedObject.h - Opens an executable that was compiled ahead -------===//

#ifndef TREADLE_RUNTIME_SYSTEM_SHAREDOBJECT_H
#define TREADLE_RUNTIME_SYSTEM_SHAREDOBJECT_H

#include "treadle/Runtime/ExecutableABI.h"

#include "absl/status/statusor.h"

#include <memory>

namespace treadle {

/// The code stays loaded for as long as the pointer lasts.
absl::StatusOr<std::shared_ptr<const TreadleExecutable>>
openSharedObject(const std::string &path);

} // namespace treadle

#endif // TREADLE_RUNTIME_SYSTEM_SHAREDOBJECT_H
