//===- Index.h - Symbolic positions in tensors ----------------------------===//
//
// An index stays symbolic while it passes through slices, transposes and
// reshapes. The emitter can then see whether a read is contiguous, invariant in
// a loop or in bounds, and emits arithmetic only for what is left.
//
// Index does the job of mlir::AffineExpr, but is not one, for three reasons:
// - Each variable carries its range. That is what simplifies the `floordiv` and
//   `mod` of a reshape, as in (16 i + lane) floordiv 64 = i floordiv 4, and
//   what removes bounds checks. An AffineExpr has no ranges.
// - A variable is an SSA value, which may be a vector, such as the indices that
//   a gather has loaded. A special variable stands for the lane of a vector.
// - An Index is a plain value. An AffineExpr is uniqued in the MLIRContext,
//   which takes a lock, and which would never free the many indices that a
//   kernel tries out.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_INDEX_H
#define TREADLE_DIALECT_TREADLE_IR_INDEX_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/SmallVector.h"

#include <memory>
#include <optional>

namespace treadle {

struct IndexAtom;

/// A quasi-affine expression: a constant plus a sum of terms, each of which is
/// a constant multiple of an atom.
class Index {
public:
  struct Term {
    std::shared_ptr<const IndexAtom> atom;
    int64_t factor;
  };

  Index(int64_t constant = 0) : constant(constant) {}

  /// An integer, or a vector of them, that lies in [min, max]. `id` must be
  /// unique to the value: it identifies the atom and orders the terms.
  static Index variable(mlir::Value value, int64_t id, int64_t min,
                        int64_t max);
  /// The position within a vector of `lanes` elements.
  static Index lane(int64_t lanes);

  friend Index operator+(const Index &lhs, const Index &rhs);
  friend Index operator-(const Index &lhs, const Index &rhs) {
    return lhs + rhs * -1;
  }
  Index operator*(int64_t factor) const;
  /// Divides, rounding down. The divisor must be positive.
  Index floorDiv(int64_t divisor) const;
  /// The remainder, which lies in [0, divisor).
  Index mod(int64_t divisor) const;

  /// A total order on the expressions, not on their values.
  int compare(const Index &other) const;
  bool operator==(const Index &other) const { return compare(other) == 0; }
  bool operator<(const Index &other) const { return compare(other) < 0; }

  int64_t getMin() const;
  int64_t getMax() const;
  int64_t getConstantTerm() const { return constant; }
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  bool isConstant() const { return terms.empty(); }

  /// The number of atoms, with those in every dividend.
  int64_t countAtoms() const;

  /// The sum of the terms that `keep` accepts, without the constant.
  Index filter(llvm::function_ref<bool(const Term &)> keep) const;
  /// Whether `test` accepts a variable or lane that this index is made from.
  bool anyLeaf(llvm::function_ref<bool(const IndexAtom &)> test) const;
  /// Whether it can differ between the lanes of a vector.
  bool isVarying() const;
  /// The step from each lane to the next, if that is constant.
  std::optional<int64_t> getLaneStride() const;

  /// The value in one lane, if the index depends on nothing but the lane.
  std::optional<int64_t> getValueInLane(int64_t lane) const;

  explicit Index(Term term) : terms{std::move(term)} {}

private:
  std::pair<Index, Index> divide(int64_t divisor) const;

  int64_t constant = 0;
  llvm::SmallVector<Term, 2> terms;
};

/// A variable, the lane, or the quotient or remainder of an index by a
/// constant.
struct IndexAtom {
  enum class Kind : uint8_t { Variable, Quotient, Remainder, Lane };

  int compare(const IndexAtom &other) const;
  bool isVarying() const;

  Kind kind;
  int64_t min;
  int64_t max;
  /// A variable's id, the divisor, or the number of lanes.
  int64_t number;
  /// The SSA value of a variable.
  mlir::Value value;
  /// The dividend of a quotient or a remainder. It is never negative.
  Index dividend;
};

using Indices = llvm::SmallVector<Index, 4>;

/// The row-major position of `index` in `shape`.
Index linearize(llvm::ArrayRef<Index> index, llvm::ArrayRef<int64_t> shape);
/// The index at a row-major position of `shape`, which must not be empty.
Indices delinearize(const Index &position, llvm::ArrayRef<int64_t> shape);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_INDEX_H
