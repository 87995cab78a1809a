//===- DotProducts.h - Instructions that take several steps along K -------===//
//
// Each 32-bit lane of such an instruction's operands holds a group of narrow
// numbers that are neighbours along K. It multiplies two groups, and adds all
// the products to one accumulator. To the loops around it, a group is just an
// element of A or B, and K is that many times shorter.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_DOTPRODUCTS_H
#define TREADLE_CODEGEN_CPU_DOTPRODUCTS_H

#include "Codegen/LoopBuilder.h"
#include "Codegen/Target.h"

namespace treadle::codegen::cpu {

/// The numbers that an instruction takes in an operand.
enum class DotOperand : uint8_t { Bf16, S16, U8, S8 };

struct DotProduct {
  int64_t getGroupSize() const { return lhs >= DotOperand::U8 ? 4 : 2; }

  /// Identifies it among those of one target.
  llvm::StringLiteral name;
  DotOperand lhs, rhs;
  int64_t vectorBytes;
  llvm::StringLiteral feature, intrinsic;
  /// Whether the instruction takes the accumulators, or gives only the sums of
  /// its own products.
  bool accumulates;
};

/// The target's instruction for such operands, or null if it has none.
const DotProduct *findDotProduct(const Target &target, DotOperand lhs,
                                 DotOperand rhs);
/// Its best one that multiplies these tensors exactly, or null.
const DotProduct *findDotProduct(const Target &target, mlir::Value lhs,
                                 mlir::Value rhs, mlir::Type accumulator);

/// Adds the products of two vectors to `sum`. Their elements are groups, or
/// have the type of `sum` if `dot` is null.
mlir::Value multiplyAdd(LoopBuilder &builder, const Target &target,
                        const DotProduct *dot, mlir::Value lhs, mlir::Value rhs,
                        mlir::Value sum);
/// Adds floats or integers.
mlir::Value add(LoopBuilder &builder, mlir::Value lhs, mlir::Value rhs);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_DOTPRODUCTS_H
