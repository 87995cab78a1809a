//===- Extents.h - The part of a kernel's loops that a run needs ----------===//
//
// With dynamic sizes, a kernel is built for the bounds, and most of its
// iterations may only compute padding. `treadle-cpu-skip-padding` gives it the
// extents that are needed, as scalar inputs, and names them in an attribute of
// the fusion's terminator. That has two numbers for each dimension of the
// iteration space: its size, and the number of its input or -1.
//
//   Fusion        Iteration space
//   A loop        Its first result
//   Reduction     The inputs
//   Contraction   The result, and then the summed factors
//   With tiles    The tiles, in any shape
//
// A kernel may run past any extent but that of a summed factor, beyond which
// the operands have not been computed.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_EXTENTS_H
#define TREADLE_CODEGEN_CPU_EXTENTS_H

#include "Codegen/ElementEmitter.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::codegen::cpu {

inline constexpr llvm::StringLiteral kExtentsAttrName = "treadle.extents";

/// The attribute of one fusion. It counts as absent if it is malformed.
class KernelExtents {
public:
  explicit KernelExtents(FusionOp fusion);

  IntegersRef getShape() const { return shape; }
  bool isLimited(size_t dim) const {
    return dim < inputs.size() && inputs[dim];
  }
  /// Whether any dimension in [begin, end) has an extent.
  bool isAnyLimited(size_t begin = 0, size_t end = SIZE_MAX) const;
  /// Reads an extent, which is at least 1, for each of `sizes`.
  Indices read(ElementEmitter &builder, IntegersRef sizes) const;

private:
  Integers shape;
  Values inputs;
};

bool areWhole(llvm::ArrayRef<Index> extents);
/// The number of row-major positions up to the last one within `extents`, if
/// only the first dimension of more than one element counts as limited.
Index countLeading(llvm::ArrayRef<Index> extents, IntegersRef shape);
Index multiplyAll(LoopBuilder &builder, llvm::ArrayRef<Index> extents);
/// The index that comes at `number` among those within `extents`.
Indices delinearize(LoopBuilder &builder, Index number,
                    llvm::ArrayRef<Index> extents, IntegersRef shape);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_EXTENTS_H
