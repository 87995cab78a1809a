//===- Buffer.h - Loads and stores at symbolic positions ------------------===//

#ifndef TREADLE_CODEGEN_BUFFER_H
#define TREADLE_CODEGEN_BUFFER_H

#include "Codegen/LoopBuilder.h"

namespace treadle::codegen {

/// An array in memory. Each access takes the cheapest form that its position
/// allows (scalar, contiguous, strided or gathered). A store obeys the mask. A
/// load stays in the buffer, and what it gives a masked-off lane is
/// unspecified, except that a contiguous one outside any `choose` gives zero.
struct Buffer {
  mlir::Value load(LoopBuilder &builder, const Index &position) const;
  void store(LoopBuilder &builder, const Index &position,
             mlir::Value element) const;
  /// The address of one element. `position` must be the same for all lanes.
  mlir::Value getAddress(LoopBuilder &builder, const Index &position) const;

  /// Prefetches the element's cache line into L2. This cannot fault, so
  /// `position` may be out of bounds.
  void prefetch(LoopBuilder &builder, const Index &position) const;

  /// The type of an element in memory, where a bool is a byte.
  mlir::Type getMemoryType() const;

  mlir::Value pointer;
  /// The type of an element, without a sign.
  mlir::Type element;
  int64_t size = 0;
  /// The alignment of `pointer` in bytes, or 0 if it is only that of an
  /// element.
  int64_t alignment = 0;
  /// If the buffer holds only part of a tensor, the position in the tensor of
  /// its first element.
  Index origin = 0;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_BUFFER_H
