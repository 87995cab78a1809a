//===- ArithmeticPatterns.cpp - Cheaper arithmetic, and empty tensors -----===//

#include "Dialect/Treadle/IR/Canonicalize/Patterns.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// x / c -> x * (1 / c), if 1 / c is exact, as it is for a power of two.
static LogicalResult multiplyByInverse(DivOp op, PatternRewriter &rewriter) {
  APFloat divisor(0.0), inverse(0.0);
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&divisor)) ||
      !divisor.getExactInverse(&inverse))
    return rewriter.notifyMatchFailure(op, "the divisor has no exact inverse");
  TensorBuilder b(rewriter, op.getLoc());
  Value factor =
      b.make<ConstantOp>(DenseElementsAttr::get(op.getType(), inverse));
  rewriter.replaceOp(op, b.make<MulOp>(op.getLhs(), factor));
  return success();
}

/// pow(x, 2) -> x * x
static LogicalResult square(PowOp op, PatternRewriter &rewriter) {
  APFloat real(0.0);
  APInt integer;
  if (!(matchPattern(op.getRhs(), m_ConstantFloat(&real)) &&
        real.isExactlyValue(2)) &&
      !(matchPattern(op.getRhs(), m_ConstantInt(&integer)) && integer == 2))
    return rewriter.notifyMatchFailure(op, "the exponent is not 2");
  rewriter.replaceOpWithNewOp<MulOp>(op, op.getLhs(), op.getLhs());
  return success();
}

/// f(broadcast(x), broadcast(y)) -> broadcast(f(x, y))
static LogicalResult computeBeforeBroadcast(Operation *op,
                                            PatternRewriter &rewriter) {
  // Splats and broadcast scalars can be given any shape. All other operands
  // must be broadcast in the same way as `model`.
  BroadcastOp model;
  for (Value operand : op->getOperands()) {
    SplatElementsAttr splat;
    auto broadcast = operand.getDefiningOp<BroadcastOp>();
    if (!broadcast && !matchPattern(operand, m_Constant(&splat)))
      return rewriter.notifyMatchFailure(op,
                                         "an operand is no broadcast or splat");
    if (!broadcast)
      continue;
    if (!model || model.getDimensions().empty())
      model = broadcast;
    else if (!broadcast.getDimensions().empty() &&
             (broadcast.getDimensions() != model.getDimensions() ||
              getShape(broadcast.getInput()) != getShape(model.getInput())))
      return rewriter.notifyMatchFailure(op, "the broadcasts differ");
  }
  if (!model || getNumElements(model) <= getNumElements(model.getInput()))
    return rewriter.notifyMatchFailure(op, "no operand is made larger");

  TensorBuilder b(rewriter, op->getLoc());
  ArrayRef<int64_t> shape = getShape(model.getInput());
  auto shrink = [&](Value operand) -> Value {
    SplatElementsAttr splat;
    if (matchPattern(operand, m_Constant(&splat)))
      return b.make<ConstantOp>(splat.resizeSplat(getTypeLike(operand, shape)));
    Value input = operand.getDefiningOp<BroadcastOp>().getInput();
    return getShape(input).empty() ? b.broadcast(input, shape) : input;
  };
  SmallVector<Value> operands = llvm::map_to_vector(op->getOperands(), shrink);
  Operation *small = op->clone();
  small->setOperands(operands);
  small->getResult(0).setType(getTypeLike(op->getResult(0), shape));
  rewriter.insert(small);
  return replace(
      rewriter, op,
      b.broadcast(small->getResult(0), getShape(model), model.getDimensions()));
}

//===----------------------------------------------------------------------===//
// Empty tensors
//===----------------------------------------------------------------------===//

static bool isEmpty(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && llvm::is_contained(type.getShape(), 0) && isTensorType(type);
}

static LogicalResult replaceEmptyResults(Operation *op,
                                         PatternRewriter &rewriter) {
  bool changed = false;
  for (Value result : op->getResults()) {
    if (!isEmpty(result) || result.use_empty() || isa<ConstantOp>(op))
      continue;
    TensorBuilder b(rewriter, op->getLoc());
    rewriter.replaceAllUsesWith(result, b.zeros(result.getType()));
    changed = true;
  }
  if (changed && isOpTriviallyDead(op))
    rewriter.eraseOp(op);
  return success(changed);
}

/// A slice may have size 0 in a collapsed dimension, although the result is not
/// empty. There is then no element to read, and the result is defined as zero.
static LogicalResult gatherNothing(GatherOp op, PatternRewriter &rewriter) {
  if (!llvm::is_contained(op.getSliceSizes(), 0))
    return rewriter.notifyMatchFailure(op, "the slices are not empty");
  TensorBuilder b(rewriter, op.getLoc());
  return replace(rewriter, op, b.zeros(op.getType()));
}

static LogicalResult reduceNothing(ReduceOp op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getInputs()[0]))
    return rewriter.notifyMatchFailure(op, "the input is not empty");
  TensorBuilder b(rewriter, op.getLoc());
  return replace(rewriter, op,
                 llvm::map_to_vector(op.getInits(), [&](Value init) {
                   return b.broadcast(init, getShape(op.getResult(0)));
                 }));
}

static LogicalResult padNothing(PadOp op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getInput()))
    return rewriter.notifyMatchFailure(op, "the input is not empty");
  TensorBuilder b(rewriter, op.getLoc());
  return replace(rewriter, op, b.broadcast(op.getValue(), getShape(op)));
}

static LogicalResult scatterNothing(ScatterOp op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getUpdates()[0]))
    return rewriter.notifyMatchFailure(op, "the updates are not empty");
  return replace(rewriter, op, op.getInputs());
}

namespace {
/// The rewrites that are not tied to one kind of op.
struct AnyOpPattern : RewritePattern {
  explicit AnyOpPattern(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/2, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    // The patterns of a dialect are tried on the ops of every other, too.
    if ((!isa_and_present<TreadleDialect>(op->getDialect()) &&
         !isa<IndexingOpInterface>(op)) ||
        failed(matchUnannotated(op, rewriter)))
      return failure();
    if (succeeded(replaceEmptyResults(op, rewriter)))
      return success();
    return isa<ElementwiseOpInterface>(op)
               ? computeBeforeBroadcast(op, rewriter)
               : failure();
  }
};
} // namespace

void TreadleDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  patterns.add<AnyOpPattern>(getContext());
}

TREADLE_CANONICALIZE(DivOp, multiplyByInverse)
TREADLE_CANONICALIZE(GatherOp, gatherNothing)
TREADLE_CANONICALIZE(PadOp, padNothing)
TREADLE_CANONICALIZE(PowOp, square)
TREADLE_CANONICALIZE(ReduceOp, reduceNothing)
TREADLE_CANONICALIZE(ScatterOp, scatterNothing)

} // namespace treadle
