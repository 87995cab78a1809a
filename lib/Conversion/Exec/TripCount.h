//===- TripCount.h - Loops whose number of iterations is known ------------===//

#ifndef TREADLE_CONVERSION_EXEC_TRIPCOUNT_H
#define TREADLE_CONVERSION_EXEC_TRIPCOUNT_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Recognises `for (i = first; i < end; i += step)` with constant bounds and a
/// condition that has no effects. It sees through fusions.
std::optional<int64_t> getTripCount(WhileOp loop);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_TRIPCOUNT_H
