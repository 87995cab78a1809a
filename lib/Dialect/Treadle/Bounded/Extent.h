//===- Extent.h - Sizes that are known only at run time -------------------===//
//
// An extent is a polynomial with integer coefficients. Its variables, the
// atoms, are elements of tensors, or functions of other extents that are not
// polynomials themselves. The form is canonical, so `s - k + k` is `s`, and
// both sides of a reshape have the same product. Each atom has a range, from
// which a tensor gets its bound.
//
// mlir::AffineExpr does not serve, as it has neither ranges nor a canonical
// form for products of symbols.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_BOUNDED_EXTENT_H
#define TREADLE_DIALECT_TREADLE_BOUNDED_EXTENT_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include <map>
#include <optional>
#include <set>
#include <vector>

namespace treadle {

/// Arithmetic on it wraps at 64 bits, as the code that computes it does.
class Extent {
public:
  /// The numbers of the atoms in one product, in order.
  using Monomial = std::vector<int>;

  Extent(int64_t constant = 0) { add({}, constant); }
  static Extent ofAtom(int atom);

  friend Extent operator+(const Extent &lhs, const Extent &rhs);
  friend Extent operator*(const Extent &lhs, const Extent &rhs);
  friend Extent operator-(const Extent &lhs, const Extent &rhs) {
    return lhs + rhs * -1;
  }
  /// These compare the expressions, and not their values.
  bool operator==(const Extent &) const = default;
  bool operator<(const Extent &other) const { return terms < other.terms; }

  std::optional<int64_t> getConstant() const;
  bool isConstant() const { return getConstant().has_value(); }
  /// Returns the atom, if the extent is nothing else.
  std::optional<int> getAtom() const;
  const std::map<Monomial, int64_t> &getTerms() const { return terms; }
  void add(const Monomial &monomial, int64_t coefficient);

private:
  std::map<Monomial, int64_t> terms;
};

using Extents = llvm::SmallVector<Extent, 4>;

Extent multiplyAll(llvm::ArrayRef<Extent> factors);

/// Owns the atoms of some extents. A condition is an extent that is 0 or 1.
class ExtentAlgebra {
public:
  struct Range {
    int64_t min, max;
  };

  /// The element at a row-major position of a tensor of integers, which the
  /// caller promises to lie in `range`.
  Extent getElement(mlir::Value tensor, int64_t position, Range range);
  /// These two round toward zero. The divisor must be positive.
  Extent divide(const Extent &lhs, const Extent &rhs);
  Extent remainder(const Extent &lhs, const Extent &rhs);
  Extent floorDiv(const Extent &lhs, int64_t divisor);
  Extent ceilDiv(const Extent &lhs, int64_t divisor) {
    return floorDiv(lhs + (divisor - 1), divisor);
  }
  Extent min(const Extent &lhs, const Extent &rhs);
  Extent max(const Extent &lhs, const Extent &rhs);
  Extent isLess(const Extent &lhs, const Extent &rhs);
  Extent isAtMost(const Extent &lhs, const Extent &rhs) {
    return 1 - isLess(rhs, lhs);
  }
  Extent isEqual(const Extent &lhs, const Extent &rhs);
  /// The size that two sizes broadcast to. If they do not, it is either.
  Extent broadcast(const Extent &lhs, const Extent &rhs);

  /// The range is exact if the elements that the extent depends on have few
  /// values between them, and otherwise may be too wide.
  Range getRange(const Extent &extent);
  int64_t getMin(const Extent &extent) { return getRange(extent).min; }
  int64_t getMax(const Extent &extent) { return getRange(extent).max; }
  /// Whether `lhs <= rhs` is known to hold in every run.
  bool neverExceeds(const Extent &lhs, const Extent &rhs) {
    return getMax(lhs - rhs) <= 0;
  }

  /// These two record what holds in every run that does not fail.
  void assume(const Extent &condition);
  void assumeEqual(const Extent &lhs, const Extent &rhs);
  /// Applies all that has been assumed since `extent` was made.
  Extent simplify(const Extent &extent);

  /// Whether `test` accepts every tensor that the extent is computed from.
  bool allSources(const Extent &extent,
                  llvm::function_ref<bool(mlir::Value)> test) const;
  /// Builds the extent as an i64 scalar.
  Array build(ArrayBuilder &b, const Extent &extent);

private:
  enum class Kind : uint8_t {
    Element,
    Div,
    Rem,
    FloorDiv,
    Min,
    Max,
    Negative,
    Broadcast
  };
  struct Atom {
    Kind kind;
    Range range;
    Extent lhs, rhs;
    mlir::Value tensor;
    int64_t position = 0;
    /// Whether ranges treat it as an unknown of its own, as it depends on too
    /// many values to try them all.
    bool isOpaque = true;
    /// What an element has been assumed to equal. It has only earlier atoms.
    std::optional<Extent> replacement = {};
  };
  /// The value of each atom in one run.
  using Assignment = std::vector<int64_t>;

  Extent getAtom(Kind kind, const Extent &lhs, const Extent &rhs, Range range);
  /// Like `getAtom`, for a kind that gives one of its operands.
  Extent choose(Kind kind, const Extent &lhs, const Extent &rhs, Range range);
  /// What nested atoms of that kind choose between.
  std::set<Extent> findChoices(Kind kind, const Extent &extent) const;
  /// All atoms that the extent depends on. Each comes after those that it uses.
  std::set<int> findAtoms(const Extent &extent,
                          bool stopsAtOpaque = false) const;
  llvm::SmallVector<int> findOpaque(const std::set<int> &used) const;
  uint64_t countValues(llvm::ArrayRef<int> inputs) const;
  int64_t evaluate(const Extent &extent, const std::set<int> &used,
                   Assignment &values) const;
  bool hasIndependentFactors(const Extent &extent) const;
  Range estimateRange(const Extent &extent) const;
  std::optional<Range> enumerateRange(const Extent &extent) const;

  std::vector<Atom> atoms;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, int> elements;
  std::map<std::tuple<Kind, Extent, Extent>, int> functions;
  std::map<Extent, Range> ranges;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_BOUNDED_EXTENT_H
