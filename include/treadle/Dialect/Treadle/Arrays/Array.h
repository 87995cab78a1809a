//===- Array.h - A tensor value together with its builder -----------------===//
//
// Front ends and expansions describe a computation as NumPy code would, and get
// ops of the `treadle` dialect:
//
//   Array y = exp(x - reduce(x, -1, Combiner::Max, /*keepAxes=*/true));
//   return y / sum(y, -1, /*keepAxes=*/true);
//
// Operands broadcast as in NumPy, and a negative axis counts from the end. The
// functions are in lib/Dialect/Treadle/Arrays, and they check their arguments.
// A step that fails reports the builder's first error and returns a
// placeholder, so a formula needs no error handling. Its author stops early
// only to avoid using an unchecked number as an index or a divisor.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_ARRAYS_ARRAY_H
#define TREADLE_DIALECT_TREADLE_ARRAYS_ARRAY_H

#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/IR/Builders.h"

namespace treadle {

class ArrayBuilder;

using Sizes = llvm::ArrayRef<int64_t>;

/// An SSA value of a static tensor type. It holds no data. It points to the
/// builder that inserts the ops that use it, which must outlive it.
class Array {
public:
  Array(ArrayBuilder &builder, mlir::Value value)
      : owner(&builder), value(value) {}

  operator mlir::Value() const { return value; }
  ArrayBuilder &builder() const { return *owner; }

  mlir::RankedTensorType type() const {
    return llvm::cast<mlir::RankedTensorType>(value.getType());
  }
  mlir::Type element() const { return type().getElementType(); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(element()); }
  /// The bit width of an element, which must not be complex.
  unsigned width() const { return element().getIntOrFloatBitWidth(); }
  Sizes shape() const { return type().getShape(); }
  int64_t rank() const { return type().getRank(); }
  int64_t count() const { return type().getNumElements(); }
  /// Returns `axis` in [0, rank), where a negative one counts from the end.
  /// Fails the builder if there is no such axis.
  int64_t axis(int64_t axis) const;
  /// Returns the size along an axis, which is checked in the same way.
  int64_t size(int64_t axis) const;

private:
  ArrayBuilder *owner;
  mlir::Value value;
};

using Arrays = llvm::SmallVector<Array>;

/// Builds ops at one location, and remembers whether a step has failed.
class ArrayBuilder {
public:
  /// A front end sets `verifies`, so that each op is verified as it is built.
  /// A pass does not: its operands are valid already.
  ArrayBuilder(mlir::OpBuilder &builder, mlir::Location loc,
               bool verifies = false)
      : builder(builder), loc(loc), verifies(verifies) {}

  mlir::OpBuilder &getBuilder() { return builder; }
  mlir::Location getLoc() const { return loc; }

  /// Returns the tensor type, or fails and returns a valid one of that rank.
  mlir::RankedTensorType getTensorType(Sizes shape, mlir::Type element);

  /// Builds and verifies an op that has one result and no region.
  template <typename Op, typename... Args>
  Array build(Sizes shape, mlir::Type element, Args &&...args) {
    mlir::RankedTensorType type = getTensorType(shape, element);
    if (hasFailed())
      return getPlaceholder(type);
    return verify(make<Op>(type, std::forward<Args>(args)...)).front();
  }
  /// Builds any op, and does not verify it.
  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(builder, loc, std::forward<Args>(args)...);
  }
  /// Gives an empty region a block, which yields what `build` returns.
  void fill(mlir::Region &region, mlir::TypeRange arguments,
            llvm::function_ref<Values(mlir::ValueRange)> build);
  /// Verifies an op whose regions are filled, and returns its results.
  Arrays verify(mlir::Operation *op);

  /// Reports an error, unless there has been one, and returns a placeholder.
  Array fail(const llvm::Twine &message);
  /// Fails unless `condition` holds. Returns whether no step has failed yet.
  bool require(bool condition, const llvm::Twine &message);
  bool hasFailed() const { return hasError; }
  /// Records an error that has been reported already.
  void setFailed() { hasError = true; }
  /// Returns a value that takes the place of a result after a failure.
  Array getPlaceholder(mlir::RankedTensorType type);

protected:
  mlir::OpBuilder &builder;
  mlir::Location loc;
  bool hasError = false;

private:
  bool verifies;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_ARRAYS_ARRAY_H
