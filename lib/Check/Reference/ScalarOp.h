//===- ScalarOp.h - Elementwise ops on intervals --------------------------===//

#ifndef TREADLE_CHECK_REFERENCE_SCALAROP_H
#define TREADLE_CHECK_REFERENCE_SCALAROP_H

#include "Check/Reference/RefTensor.h"

#include "mlir/IR/Operation.h"

namespace treadle::check {

/// One of the dialect's elementwise ops.
class ScalarOp {
public:
  /// In a sum, a result is not rounded to its type.
  explicit ScalarOp(mlir::Operation *op, bool isInSum = false);

  Interval apply(const Interval *operands, Rounding &rounding) const;
  RefTensor apply(llvm::ArrayRef<RefTensor> operands, Rounding &rounding) const;
  /// Whether it rounds a float.
  bool isInexact() const { return error >= 0; }

  /// `in` is that of the last operand.
  Format in, out;
  unsigned arity;

  using Function = Word (*)(const ScalarOp &, Word, Word, Word);

private:
  enum class Kind : uint8_t {
    /// It is monotonic in each operand, on each side of zero.
    Monotonic,
    Select,
    Equality,
    /// The sine or the cosine.
    Wave,
    Power,
    /// It has a result only for points.
    Irregular
  };

  void defineOnFloats(mlir::Operation *op);
  void defineOnIntegers(mlir::Operation *op);
  void defineCompare(mlir::Operation *op);
  void defineConvert();
  Interval applyToEnds(const Interval *operands) const;

  Function function = nullptr;
  Kind kind = Kind::Monotonic;
  /// The relative error before the rounding, or -1 if there is no rounding.
  double error = -1;
  /// Its result jumps, so an unrounded operand is rounded first.
  bool isStepped = false;
  /// It sees the bits of a NaN, which are not specified.
  bool readsBits = false;
  bool isInSum;
  /// A comparison holds if this has the bit of its operands' relation.
  unsigned relations = 0;
};

/// The region of a reduction, a scatter or a sort.
class ScalarBody {
public:
  /// `lookUp` gives the scalars that are not computed from the arguments.
  ScalarBody(mlir::Region &region, bool isSum, Rounding &rounding,
             llvm::function_ref<Interval(mlir::Value)> lookUp);

  Interval &getArgument(size_t number) { return slots[number]; }
  void run();
  Interval getResult(size_t number) const { return slots[results[number]]; }
  /// Whether the order of the elements can change a result.
  bool isInexact() const;

private:
  struct Step {
    ScalarOp op;
    std::array<unsigned, 3> operands;
    unsigned result;
  };

  Rounding &rounding;
  std::vector<Interval> slots;
  std::vector<Step> steps;
  std::vector<unsigned> results;
};

} // namespace treadle::check

#endif // TREADLE_CHECK_REFERENCE_SCALAROP_H
