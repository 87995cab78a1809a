//===- OperandProducers.h - What a contraction computes as it reads -------===//
//
// A matmul kernel reads each element of an operand once for each block of the
// other, so most producers are better stored. There are two exceptions: the ops
// that unpack quantised weights, whose result is several times the size of what
// they read, and a mask, which would otherwise cost a copy of the operand.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_OPERANDPRODUCERS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_OPERANDPRODUCERS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace treadle {

/// Each op comes after those that it uses.
using Producers = llvm::SmallSetVector<mlir::Operation *, 8>;

/// The cheap ops that compute `value` from a tensor of integers that takes at
/// most half its memory, such as shifts, masks, a conversion and a scale. It is
/// empty if `value` is not made in that way.
Producers findUnpacking(mlir::Value value);

/// The ops that a contraction should compute as it reads this operand, apart
/// from the views and widening conversions that it always does.
Producers findOperandProducers(mlir::OpOperand &operand);

/// The least and the greatest value of a tensor of integers.
struct IntegerRange {
  bool isWithin(int64_t low, int64_t high) const {
    return low <= min && max <= high;
  }
  bool fitsSigned(unsigned bits) const {
    return isWithin(llvm::minIntN(bits), llvm::maxIntN(bits));
  }
  bool fitsUnsignedByte() const { return isWithin(0, UINT8_MAX); }

  int64_t min, max;
};
/// Finds that range from the types that `value` was widened from, and from the
/// masks, limits and arithmetic that made it. Its elements must have at most 32
/// bits.
IntegerRange findIntegerRange(mlir::Value value);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_OPERANDPRODUCERS_H
