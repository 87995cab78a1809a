//===- Compilation.h - Between the client's types and the compiler's ------===//

#ifndef TREADLE_CLIENT_COMPILATION_H
#define TREADLE_CLIENT_COMPILATION_H

#include "Compiler/Compiler.h"
#include "treadle/Client/Client.h"

namespace treadle {

template <typename T>
absl::StatusOr<T> toStatusOr(llvm::Expected<T> value, absl::StatusCode code) {
  if (!value)
    return absl::Status(code, llvm::toString(value.takeError()));
  return std::move(*value);
}

CompileOptions getCompileOptions(const BuildOptions &options);

/// Fills in the ordinal and the assignment, and refuses what cannot be placed.
/// What the options leave open is taken from `code`, unless that is null.
absl::StatusOr<BuildOptions> place(BuildOptions options,
                                   const Platform &platform,
                                   const TreadleExecutable *code);

/// Links the objects of one partition into this process.
absl::StatusOr<std::shared_ptr<const TreadleExecutable>>
loadPartition(const ObjectCode &objects);

} // namespace treadle

#endif // TREADLE_CLIENT_COMPILATION_H
