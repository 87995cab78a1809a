//===- ArenaLayout.h - Pack lifetimes into one block of memory ------------===//

#ifndef TREADLE_CONVERSION_EXEC_ARENALAYOUT_H
#define TREADLE_CONVERSION_EXEC_ARENALAYOUT_H

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>

namespace treadle {

struct ArenaSlot {
  int64_t bytes = 0;
  /// The first and the last time at which it is in use.
  int64_t first = 0, last = 0;
  int64_t offset = 0;
};

/// Sets the offsets so that slots in use together do not overlap, and returns
/// the size of the arena. Each slot starts on a cache line.
int64_t layOutArena(llvm::ArrayRef<ArenaSlot *> slots);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_ARENALAYOUT_H
