//===- Patterns.h - What the canonicalization patterns share --------------===//
//
// No pattern changes a result, not even a NaN, an infinity or the sign of a
// zero.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_CANONICALIZE_PATTERNS_H
#define TREADLE_DIALECT_TREADLE_IR_CANONICALIZE_PATTERNS_H

#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"

#include "mlir/IR/PatternMatch.h"

namespace treadle {

/// Patterns replace an op and look through the producers of its operands. This
/// fails if that could lose a sharding annotation.
inline mlir::LogicalResult matchUnannotated(mlir::Operation *op,
                                            mlir::PatternRewriter &rewriter) {
  auto isAnnotated = [](mlir::Value operand) {
    return operand.getDefiningOp() && hasSharding(operand.getDefiningOp());
  };
  if (hasSharding(op) || llvm::any_of(op->getOperands(), isAnnotated))
    return rewriter.notifyMatchFailure(op, "it or a producer has a sharding");
  return mlir::success();
}

/// A pattern that calls a function on the ops that `matchUnannotated` accepts.
template <typename Op>
class UnannotatedPattern : public mlir::OpRewritePattern<Op> {
public:
  using Rewrite = mlir::LogicalResult (*)(Op, mlir::PatternRewriter &);

  UnannotatedPattern(mlir::MLIRContext *context, Rewrite rewrite)
      : mlir::OpRewritePattern<Op>(context), rewrite(rewrite) {}

  mlir::LogicalResult
  matchAndRewrite(Op op, mlir::PatternRewriter &rewriter) const override {
    return failed(matchUnannotated(op, rewriter)) ? mlir::failure()
                                                  : rewrite(op, rewriter);
  }

private:
  Rewrite rewrite;
};

/// Defines an op's canonicalization patterns as functions, tried in this order.
#define TREADLE_CANONICALIZE(OP, ...)                                          \
  void OP::getCanonicalizationPatterns(mlir::RewritePatternSet &patterns,      \
                                       mlir::MLIRContext *context) {           \
    UnannotatedPattern<OP>::Rewrite rewrites[] = {__VA_ARGS__};                \
    for (auto rewrite : rewrites)                                              \
      patterns.add<UnannotatedPattern<OP>>(context, rewrite);                  \
  }

/// Replaces an op, and returns success for the pattern to return.
inline mlir::LogicalResult replace(mlir::PatternRewriter &rewriter,
                                   mlir::Operation *op,
                                   mlir::ValueRange values) {
  rewriter.replaceOp(op, values);
  return mlir::success();
}

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_CANONICALIZE_PATTERNS_H
