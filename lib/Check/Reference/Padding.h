//===- Padding.h - What a kernel with dynamic sizes leaves out ------------===//

#ifndef TREADLE_CHECK_REFERENCE_PADDING_H
#define TREADLE_CHECK_REFERENCE_PADDING_H

#include "Check/Reference/RefTensor.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::check {

/// The extents of one run of a fusion, as Codegen/KernelExtents.h defines them.
class Padding {
public:
  /// `get` gives the values of the arguments of the fusion's body.
  Padding(FusionOp fusion, llvm::function_ref<RefTensor(mlir::Value)> get);

  bool isEmpty() const { return sizes == extents; }
  /// Gives zeros for the terms that the kernel does not sum, in an operand with
  /// the factors `own`.
  RefTensor endSum(ContractOp op, IntegersRef own,
                   const RefTensor &tensor) const;
  /// Lets the elements that the kernel need not write have any value.
  RefTensor freeUnwritten(const RefTensor &result) const;

private:
  FusionOp fusion;
  Integers sizes, extents;
};

} // namespace treadle::check

#endif // TREADLE_CHECK_REFERENCE_PADDING_H
