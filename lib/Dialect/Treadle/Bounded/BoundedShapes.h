//===- BoundedShapes.h - Dynamic sizes in tensors of static shapes --------===//
//
// The dialect has only static shapes. A dynamic dimension has the size of its
// bound, and the elements past its true extent are padding, which may hold
// anything. A front end builds each op as if there were no padding, and then
// has this class adapt it:
//
//   %sum = reduce(%x)    becomes    %sum = reduce(select(iota < %n, %x, 0))
//
// The outcome is an ordinary program, which is right on every target. A later
// analysis finds the masks again, so that kernels can skip the padding.
//
// This is not a pass, because a front end needs the extents while it builds:
// they give the bounds of what it builds next.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_BOUNDED_BOUNDEDSHAPES_H
#define TREADLE_DIALECT_TREADLE_BOUNDED_BOUNDEDSHAPES_H

#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Bounded/ExtentReader.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Tracks the extents of the tensors of one function. Its methods fail the
/// builder of their arrays on what they do not support. Every op that it has
/// seen must outlive it.
class BoundedShapes {
public:
  explicit BoundedShapes(ExtentReader::FindConstant findConstant)
      : reader(algebra, std::move(findConstant)) {}

  ExtentAlgebra algebra;
  ExtentReader reader;

  // BoundedShapes.cpp

  bool isDynamic(mlir::Value tensor) const { return known.contains(tensor); }
  bool isAnyDynamic() const { return !known.empty(); }
  Extents getExtents(mlir::Value tensor);
  /// The greatest value of each extent.
  Integers getBounds(llvm::ArrayRef<Extent> extents);
  /// Returns the same elements as a tensor of these extents, whose static shape
  /// is their bounds. What `x` does not have is unspecified.
  Array withExtents(Array x, llvm::ArrayRef<Extent> extents);
  /// Makes the run fail unless the condition holds, and fails the builder if it
  /// never does. In the message, "{0}" stands for the first of `values`.
  void require(ArrayBuilder &b, const Extent &condition,
               const llvm::Twine &message, llvm::ArrayRef<Extent> values = {});
  /// Requires that, and returns the one with the lower bound.
  Extent requireEqual(
      ArrayBuilder &b, const Extent &lhs, const Extent &rhs,
      const llvm::Twine &message = "expected equal sizes, but got {0} and {1}",
      llvm::ArrayRef<Extent> values = {});
  /// Requires that it lies in [0, most], and returns it with that range.
  Extent requireSize(ArrayBuilder &b, const Extent &size, const Extent &most);
  /// Makes a valid op right for the extents of its operands, and returns its
  /// results or what replaces them.
  Values adapt(ArrayBuilder &b, mlir::Operation *op);

  /// Adapts the ops from after `mark` to the end of the builder's block, or all
  /// of them without a mark. That may replace some of `results`.
  void adaptAfter(ArrayBuilder &b, mlir::Operation *mark,
                  llvm::MutableArrayRef<mlir::Value> results);

  /// Gives some dimensions of `tensors` one extent, and so one bound. If one of
  /// them does not exist, that is left for a verifier to report.
  struct Dimension {
    size_t tensor;
    int64_t dim;
  };
  void equate(ArrayBuilder &b, llvm::MutableArrayRef<mlir::Value> tensors,
              llvm::ArrayRef<Dimension> dimensions);
  /// Equates all dimensions but one, among the tensors that are not scalars.
  void equateShapes(ArrayBuilder &b, llvm::MutableArrayRef<mlir::Value> tensors,
                    int64_t except = -1);

  // Views.cpp

  /// Broadcasts the tensors to one shape by NumPy's rule, and returns that.
  Extents broadcastTogether(ArrayBuilder &b,
                            llvm::MutableArrayRef<mlir::Value> tensors);

  Array reshape(Array x, llvm::ArrayRef<Extent> to);
  /// A dimension of size 1 is repeated, even if only a run shows its size.
  Array broadcast(Array x, llvm::ArrayRef<Extent> to, Sizes dimensions);
  /// A start that is not a constant is clamped, so that the slice fits.
  Array slice(Array x, llvm::ArrayRef<Extent> starts,
              llvm::ArrayRef<Extent> counts, Sizes strides);
  Array pad(Array x, Array value, llvm::ArrayRef<Extent> low,
            llvm::ArrayRef<Extent> high, llvm::ArrayRef<Extent> interior);

  // Indexed.cpp

  /// Like `adapt`, for a gather whose slice sizes are the bounds of these.
  Array adapt(ArrayBuilder &b, GatherOp op, llvm::ArrayRef<Extent> sliceSizes);

  // ControlFlow.cpp

  /// Makes the branches of an `if` or a `case` yield one type, and their
  /// extents where those differ. It replaces the op, which need not be valid.
  Values joinBranches(ArrayBuilder &b, mlir::Operation *op);
  /// Builds a loop, whose regions call `cond` and `body` on the state. A
  /// dimension can change its extent only if it has an entry in `bounds` that
  /// is not negative.
  using LoopRegion = llvm::function_ref<Values(mlir::ValueRange)>;
  Values buildLoop(ArrayBuilder &b, mlir::ValueRange inits,
                   llvm::ArrayRef<Integers> bounds, LoopRegion cond,
                   LoopRegion body);

  // Interface.cpp

  /// Takes the least shape of each argument of the function that `b` builds in,
  /// and returns the arguments with their extents.
  Values beginFunction(ArrayBuilder &b, mlir::ValueRange arguments,
                       llvm::ArrayRef<Integers> least);
  /// Gives the complete function the signature that Signature.h describes.
  mlir::LogicalResult finishFunction(mlir::func::FuncOp function);

private:
  /// Records the extents of a value that nothing has used yet.
  void setExtents(mlir::Value tensor, llvm::ArrayRef<Extent> extents);
  bool isDynamic(mlir::Value tensor, int64_t dim) {
    return !getExtents(tensor)[dim].isConstant();
  }
  /// These two build an index of the narrowest type that suits the dimension.
  static Array getPositions(ArrayBuilder &b, Sizes shape, int64_t dim);
  Array buildLike(Array positions, const Extent &extent);
  /// Replaces the padding along `dims` by a scalar, and keeps the extents.
  Array mask(Array x, Sizes dims, const ArrayOrNumber &value);
  /// Returns `x` with a mark that says that nothing reads its padding along
  /// `dims`, where the demand analysis could not see that.
  Array hidePadding(Array x, Sizes dims);
  /// Picks elements along one dimension. The result has no extents.
  Array take(Array x, int64_t dim, Array indices);
  static Array resize(Array x, Sizes shape);
  /// The number of places in `size` elements where a window of `span` fits.
  Extent countWindows(const Extent &size, const Extent &span, int64_t stride);
  /// The extent of two dimensions that an op pairs. One that is static, such as
  /// that of an iota in an expansion, was built for the other's bound.
  Extent agree(ArrayBuilder &b, const Extent &lhs, const Extent &rhs,
               int64_t bound) {
    return lhs == bound ? rhs : rhs == bound ? lhs : requireEqual(b, lhs, rhs);
  }
  bool recordEqualSizes(const Extent &lhs, const Extent &rhs);

  /// Gives the results the extents that the op's sharding rule passes on, and
  /// refuses any other dynamic dimension unless `handles` accepts it.
  void followRule(ArrayBuilder &b, mlir::Operation *op,
                  llvm::function_ref<bool(unsigned, int64_t)> handles = {});
  void adaptElementwise(ArrayBuilder &b, mlir::Operation *op);
  void adaptCall(ArrayBuilder &b, ExternalCallOp op);

  // These build before the op. They return its replacement, or its own results.
  Values adaptOp(ArrayBuilder &b, ReshapeOp op);
  Values adaptOp(ArrayBuilder &b, SliceOp op);
  Values adaptOp(ArrayBuilder &b, ReverseOp op);
  Values adaptOp(ArrayBuilder &b, PadOp op);
  Values adaptOp(ArrayBuilder &b, ConcatenateOp op);
  Values adaptOp(ArrayBuilder &b, DynamicSliceOp op);
  Values adaptOp(ArrayBuilder &b, DynamicUpdateSliceOp op);
  Values adaptOp(ArrayBuilder &b, GatherOp op);
  Values adaptOp(ArrayBuilder &b, ScatterOp op);
  Values adaptOp(ArrayBuilder &b, ReduceOp op);
  Values adaptOp(ArrayBuilder &b, ScanOp op);
  Values adaptOp(ArrayBuilder &b, SortOp op);
  Values adaptOp(ArrayBuilder &b, ContractOp op);
  Values adaptOp(ArrayBuilder &b, ConvolutionOp op);
  Values adaptOp(ArrayBuilder &b, ReduceWindowOp op);
  Values adaptOp(ArrayBuilder &b, SelectAndScatterOp op);

  llvm::DenseMap<mlir::Value, Extents> known;
  /// The conditions that have been checked, with the block of the check.
  std::set<std::pair<mlir::Block *, Extent>> checked;

  /// Stands for the argument with the sizes, until the function gets that.
  mlir::Value sizes;
  llvm::SmallVector<Integers> leastShapes;
  /// For each of those sizes, its extent, and the first one that it must equal.
  Extents argumentSizes;
  Integers equalSizes;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_BOUNDED_BOUNDEDSHAPES_H
