//===- KernelExtents.h - The part of a kernel's loops that a run needs ----===//
//
// With dynamic sizes, a kernel is built for the bounds, and most of its
// iterations may only compute padding. `treadle-skip-padding` gives it the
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

#ifndef TREADLE_CODEGEN_KERNELEXTENTS_H
#define TREADLE_CODEGEN_KERNELEXTENTS_H

#include "Codegen/ElementEmitter.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::codegen {

/// The attribute of one fusion. It counts as absent if it is malformed.
class KernelExtents {
public:
  explicit KernelExtents(FusionOp fusion);

  IntegersRef getShape() const { return shape; }
  /// Whether any dimension from `begin` on has an extent.
  bool isAnyLimited(size_t begin = 0) const;
  /// Reads an extent, which is at least 1, for each of `sizes`.
  Indices read(ElementEmitter &builder, IntegersRef sizes) const;
  /// Reads the extents of a contraction, and returns those of some factors.
  Indices read(ElementEmitter &builder, ContractOp op, IntegersRef group) const;

private:
  Integers shape;
  Values inputs;
};

bool areWhole(llvm::ArrayRef<Index> extents);

/// Conditions that hold if any of the `run` row-major positions from `first`,
/// which is a multiple of `run`, is within the extents.
llvm::SmallVector<ElementBuilder::Condition>
mayBeNeeded(const Index &first, int64_t run, llvm::ArrayRef<Index> extents,
            IntegersRef shape);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_KERNELEXTENTS_H
