//===- Combine.h - Reduces arrays element by element ----------------------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_COMBINE_H
#define TREADLE_RUNTIME_COLLECTIVES_COMBINE_H

#include "treadle/Runtime/ExecutableABI.h"

#include "absl/types/span.h"

#include <cstddef>

namespace treadle {

enum class ReductionKind : uint8_t {
  None,
  Add,
  Multiply,
  Minimum,
  Maximum,
  And,
  Or,
  Xor
};

/// Combines two or more sources in their order, and writes the outcome to every
/// target. A target may be one of the sources.
using CombineFunction = void (*)(absl::Span<const std::byte *const> sources,
                                 absl::Span<std::byte *const> targets,
                                 size_t bytes);

/// Null if the type has no such reduction.
CombineFunction findCombineFunction(TreadleElementType type,
                                    ReductionKind reduction);

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_COMBINE_H
