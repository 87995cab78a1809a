//===- Constraints.h - Checks of ops' numbered constraints ----------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_CONSTRAINTS_H
#define TREADLE_DIALECT_TREADLE_IR_CONSTRAINTS_H

#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include <string>

namespace treadle {

/// One constraint on one op, under the label that it has in the op's
/// description. Each check returns whether it holds, and reports if not.
class Constraint {
public:
  Constraint(mlir::Operation *op, llvm::StringRef label)
      : op(op), label(label) {}

  /// Reports a violation, and returns false.
  bool fail(const llvm::Twine &expected, const llvm::Twine &actual) const;

  bool equal(llvm::StringRef what, int64_t actual, int64_t expected) const;
  bool equal(llvm::StringRef what, IntegersRef actual,
             IntegersRef expected) const;
  bool equal(llvm::StringRef what, mlir::TypeRange actual,
             mlir::TypeRange expected) const;
  /// `value` lies in [min, max].
  bool within(llvm::StringRef what, int64_t value, int64_t min,
              int64_t max = kElementLimit) const;
  /// `list` has `count` entries, none less than `min`.
  bool entries(llvm::StringRef what, IntegersRef list, int64_t count,
               int64_t min = -kElementLimit) const;
  /// `list` has distinct entries in [0, rank).
  bool dimensions(llvm::StringRef what, IntegersRef list, int64_t rank) const;
  bool permutation(llvm::StringRef what, IntegersRef list, int64_t rank) const;
  /// `box` has the rank of `shape`, and is nowhere larger.
  bool fits(llvm::StringRef what, IntegersRef box, IntegersRef shape) const;

  /// There is at least one tensor, and all have one shape.
  bool oneShape(llvm::StringRef what, mlir::ValueRange tensors) const;
  bool sameElements(llvm::StringRef what, mlir::Value actual,
                    mlir::Value expected) const;
  /// The op's operands can be multiplied and summed into its result.
  bool accumulates() const;
  bool region(llvm::StringRef what, mlir::Region &region,
              mlir::TypeRange arguments, mlir::TypeRange yielded) const;
  /// The region maps two scalars for each of `inputs` to one.
  bool combines(llvm::StringRef what, mlir::Region &region,
                mlir::ValueRange inputs) const;
  /// The op has the result types that it infers. The constraints that inference
  /// relies on must have been checked.
  bool inferred() const;

private:
  mlir::Operation *op;
  llvm::StringRef label;
};

/// The constraints that all ops with inputs, inits and a body share.
bool verifyReduction(mlir::Operation *op, mlir::ValueRange inputs,
                     mlir::ValueRange inits);

std::string toString(llvm::ArrayRef<int64_t> list);
std::string toString(mlir::TypeRange types);

/// The type of each tensor, with another shape.
llvm::SmallVector<mlir::Type> withShape(mlir::ValueRange tensors,
                                        llvm::ArrayRef<int64_t> shape);

/// The span of `size` elements that are `step` apart. It saturates far above
/// the limit on elements, but low enough that padding can be added to it
/// without overflow.
int64_t getSpan(int64_t size, int64_t step);
/// The number of places in `size` elements where a window fits.
int64_t countWindows(int64_t size, int64_t window, int64_t stride,
                     int64_t dilation);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_CONSTRAINTS_H
