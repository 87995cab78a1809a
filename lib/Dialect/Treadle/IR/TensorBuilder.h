//===- TensorBuilder.h - Short ways to build common ops -------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_TENSORBUILDER_H
#define TREADLE_DIALECT_TREADLE_IR_TENSORBUILDER_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Builds ops at one location. An op that would change nothing is not built.
class TensorBuilder {
public:
  using List = llvm::ArrayRef<int64_t>;
  using Values = llvm::SmallVector<mlir::Value>;

  TensorBuilder(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}

  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(builder, loc, std::forward<Args>(args)...);
  }

  mlir::Value zeros(mlir::Type type);
  /// A splat of an integer type. The value wraps.
  mlir::Value integers(mlir::Type type, int64_t value);
  mlir::Value broadcast(mlir::Value input, List shape, List dimensions = {});
  mlir::Value reshape(mlir::Value input, List shape);
  mlir::Value transpose(mlir::Value input, List permutation);
  /// A transpose that is a kernel of its own, so its readers cannot undo it.
  mlir::Value storeTransposed(mlir::Value input, List permutation);
  /// The elements [start, limit) along one dimension.
  mlir::Value slice(mlir::Value input, int64_t dimension, int64_t start,
                    int64_t limit);
  mlir::Value convert(mlir::Value input, mlir::Type element);
  mlir::Value bitcast(mlir::Value input, mlir::Type element);
  mlir::Value sumAlong(mlir::Value input, List dimensions);

  /// Gives an empty region a block, which yields what `build` returns.
  void fill(mlir::Region &region, mlir::TypeRange arguments,
            llvm::function_ref<Values(mlir::ValueRange)> build);

protected:
  mlir::OpBuilder &builder;
  mlir::Location loc;
};

/// The type of `tensor` with another shape, or with other elements.
mlir::RankedTensorType getTypeLike(mlir::Value tensor,
                                   llvm::ArrayRef<int64_t> shape);
mlir::RankedTensorType getTypeLike(mlir::Value tensor, mlir::Type element);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_TENSORBUILDER_H
