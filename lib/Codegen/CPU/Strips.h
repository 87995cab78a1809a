//===- Strips.h - How many tiles a thread takes at a time -----------------===//
//
// A fusion with `tiles` has one for each row, which is too little for a call of
// a kernel. So the loop over them is strip-mined. The strips need not divide
// it: the last of each matrix may be shorter.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_STRIPS_H
#define TREADLE_CODEGEN_CPU_STRIPS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include <compare>

namespace treadle::codegen::cpu {

/// The tiles form sections of `section` each, and each section is cut into
/// strips of `size`. A strip thus lies in one matrix, or has whole ones.
struct Strips {
  int64_t countPerSection() const {
    return llvm::divideCeilSigned(section, size);
  }
  int64_t count() const { return tiles / section * countPerSection(); }
  /// Whether these are the strips of an inner fusion, and not the default.
  bool isInner() const { return tiles != 1; }
  auto operator<=>(const Strips &) const = default;

  int64_t tiles = 1, section = 1, size = 1;
  /// Whether a run may need only the first tiles of a strip.
  bool isPartlyNeeded = false;
};

/// The size of the largest tensor that a fusion goes through row by row.
int64_t getRowsBytes(FusionOp inner);

/// Chooses strips of these inner fusions for an L2 cache of `cacheBytes`.
/// A strip starts at each multiple of `period`, which divides `tiles`.
Strips chooseStrips(llvm::ArrayRef<FusionOp> fusions, int64_t tiles,
                    int64_t period, int64_t cacheBytes);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_STRIPS_H
