//===- Buffer.h - Loads and stores at symbolic positions ------------------===//

#ifndef TREADLE_CODEGEN_BUFFER_H
#define TREADLE_CODEGEN_BUFFER_H

#include "Codegen/LoopBuilder.h"

namespace treadle::codegen {

/// An array in memory. Each access takes the cheapest form that its position
/// allows (scalar, contiguous, strided or gathered) and obeys the mask.
struct Buffer {
  mlir::Value load(LoopBuilder &builder, const Index &position) const;
  void store(LoopBuilder &builder, const Index &position,
             mlir::Value element) const;
  /// The position is the same for all lanes.
  mlir::Value getAddress(LoopBuilder &builder, const Index &position) const;

  /// Asks for the element's line in the second-level cache. It cannot fault.
  void prefetch(LoopBuilder &builder, const Index &position) const;

  /// The type of an element in memory, where a bool is a byte.
  mlir::Type getMemoryType() const;

  mlir::Value pointer;
  /// Signless.
  mlir::Type element;
  int64_t size = 0;
  /// In bytes, if `pointer` is known to be more aligned than an element.
  int64_t alignment = 0;
  /// The position of the first element, where this is part of a tensor.
  Index origin = 0;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_BUFFER_H
