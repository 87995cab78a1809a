//===- MultiplyBytes.cpp - Leave quantised products their bytes -----------===//
//
// Unsigned by signed bytes take half the instructions of 16-bit integers. But
// bytes less a zero point need 9 bits, and both operands may have one sign. So
// each operand is written as bytes less an offset that is the same all along K,
// and the offsets are taken out of the product:
//
//   (a - p) (b - q)  becomes  a b - p sum(b) - q (sum(a) - K p)
//
// Adding 128 to signed bytes and to their offset makes them unsigned, and the
// reverse. Integers wrap, so the two forms are equal for all values.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/OperandProducers.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_MULTIPLYBYTESPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Looks through the conversions of integers that keep each value.
static Value skipWidening(Value value) {
  while (auto convert = value.getDefiningOp<ConvertOp>()) {
    Value input = convert.getInput();
    if (!getElementTypeOrSelf(value).isSignlessInteger() ||
        !getElementTypeOrSelf(input).isInteger() ||
        getElementBytes(input.getType()) >= getElementBytes(value.getType()))
      break;
    value = input;
  }
  return value;
}

namespace {

/// An operand of a contraction, as `(bytes + shift) - (zeroPoint + shift)`.
class ByteOperand {
public:
  ByteOperand(ContractOp op, unsigned side);

  bool isUnsigned() const { return range.fitsUnsignedByte(); }
  bool isSigned() const { return range.fitsSigned(8); }
  bool hasOffset() const { return zeroPoint || shift != 0; }
  int64_t getSize() const { return getNumElements(bytes); }
  void changeSign() { shift = isSigned() ? -INT8_MIN : INT8_MIN; }

  /// The shifted bytes, with the element type of the contraction's result.
  Value buildBytes(TensorBuilder &b);
  /// These have the type of the contraction's result.
  Array buildOffset(TensorBuilder &b);
  Array buildSums(TensorBuilder &b);

private:
  bool isZeroPoint(Value subtracted);
  /// The factors along which a broadcast varies.
  Integers getVaryingFactors(BroadcastOp spread);
  Value spreadOverResult(TensorBuilder &b, Value value, IntegersRef own);

  ContractOp op;
  ContractionFactors factors;
  Value operand, bytes, zeroPoint;
  Integers ownFactors;
  IntegerRange range{};
  int64_t shift = 0;
};

} // namespace

ByteOperand::ByteOperand(ContractOp op, unsigned side)
    : op(op), factors(op), operand(op->getOperand(side)),
      bytes(skipWidening(operand)),
      ownFactors(side == 0 ? op.getLhsFactors() : op.getRhsFactors()),
      range(findIntegerRange(bytes)) {
  auto difference = bytes.getDefiningOp<SubOp>();
  if (isSigned() || isUnsigned() || !difference ||
      !isZeroPoint(difference->getOperand(1)))
    return;
  IntegerRange left = findIntegerRange(difference->getOperand(0)),
               right = findIntegerRange(difference->getOperand(1));
  // A difference that wraps before it is widened has another value.
  Type element = getElementTypeOrSelf(bytes);
  if (!element.isSignlessInteger(32) &&
      !(element.isSignlessInteger() &&
        IntegerRange{left.min - right.max, left.max - right.min}.fitsSigned(
            element.getIntOrFloatBitWidth())))
    return;
  bytes = skipWidening(difference->getOperand(0));
  zeroPoint = difference->getOperand(1);
  range = left;
}

Integers ByteOperand::getVaryingFactors(BroadcastOp spread) {
  Integers varying;
  for (auto [dimension, size] :
       llvm::zip(spread.getDimensions(), getShape(spread.getInput())))
    if (size != 1)
      varying.push_back(ownFactors[dimension]);
  return varying;
}

bool ByteOperand::isZeroPoint(Value subtracted) {
  if (IntegerRange own = findIntegerRange(subtracted); own.min == own.max)
    return true;
  auto spread = subtracted.getDefiningOp<BroadcastOp>();
  return spread && llvm::none_of(getVaryingFactors(spread), [&](int64_t one) {
           return llvm::is_contained(factors.k, one);
         });
}

Value ByteOperand::spreadOverResult(TensorBuilder &b, Value value,
                                    IntegersRef own) {
  value = b.convert(b.reshape(value, factors.getShape(own)),
                    op.getType().getElementType());
  return b.broadcast(value, getShape(op),
                     findPositions(op.getResultFactors(), own));
}

/// Each call builds ops of its own, as weights are packed only for a single
/// user. They stay outside any loop that the operand is outside.
Value ByteOperand::buildBytes(TensorBuilder &b) {
  OpBuilder::InsertionGuard guard(b.getBuilder());
  b.getBuilder().setInsertionPointAfterValue(operand);
  Value own = bytes;
  if (auto constant = bytes.getDefiningOp<ConstantOp>())
    own = b.getBuilder().clone(*constant)->getResult(0);
  own = b.convert(own, op.getType().getElementType());
  return shift == 0 ? own
                    : b.make<AddOp>(own, b.integers(own.getType(), shift));
}

Array ByteOperand::buildOffset(TensorBuilder &b) {
  IntegerRange own = zeroPoint ? findIntegerRange(zeroPoint) : IntegerRange{};
  if (own.min == own.max)
    return {b, b.integers(op.getType(), own.min + shift)};
  auto spread = zeroPoint.getDefiningOp<BroadcastOp>();
  Array points(
      b, spreadOverResult(b, spread.getInput(), getVaryingFactors(spread)));
  return shift == 0 ? points : points + shift;
}

/// Unlike a reduction, a product with a row of ones reads the same packed
/// weights as the op itself.
Array ByteOperand::buildSums(TensorBuilder &b) {
  Integers row = join(factors.batch, factors.k);
  Integers kept =
      llvm::filter_to_vector(op.getResultFactors(), [&](int64_t factor) {
        return llvm::is_contained(ownFactors, factor);
      });
  Value ones = b.integers(getTypeLike(op, factors.getShape(row)), 1);
  Value sums = b.make<ContractOp>(getTypeLike(op, factors.getShape(kept)), ones,
                                  buildBytes(b), row, ownFactors, kept,
                                  op.getPrecisionAttr());
  return {b, spreadOverResult(b, sums, kept)};
}

/// Returns whether the op changed.
static bool takeOutOffsets(ContractOp op) {
  ContractionFactors factors(op);
  int64_t k = factors.getSize(factors.k);
  // Sums of windows would read each element many times.
  if (!op.getType().getElementType().isSignlessInteger(32) ||
      !getElementTypeOrSelf(op.getLhs()).isInteger() ||
      getElementBytes(op.getLhs().getType()) > 4 || getNumElements(op) == 0 ||
      llvm::any_of(op->getOperands(), isWindows) ||
      std::min({factors.getSize(factors.m), factors.getSize(factors.n), k}) <
          kMinCorrectedSide)
    return false;
  ByteOperand lhs(op, 0), rhs(op, 1);
  for (const ByteOperand *side : {&lhs, &rhs})
    if (!side->isSigned() && !side->isUnsigned())
      return false;
  if (!(lhs.isUnsigned() && rhs.isSigned()) &&
      !(lhs.isSigned() && rhs.isUnsigned()))
    (rhs.getSize() < lhs.getSize() ? rhs : lhs).changeSign();
  if (!lhs.hasOffset() && !rhs.hasOffset())
    return false;

  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  // The sums come first, so that the corrections can be an epilogue.
  Value correction;
  if (rhs.hasOffset()) {
    Array sums = lhs.buildSums(b);
    if (lhs.hasOffset())
      sums = sums - lhs.buildOffset(b) * k;
    correction = rhs.buildOffset(b) * sums;
  }
  if (lhs.hasOffset()) {
    Array sums = rhs.buildSums(b), own = lhs.buildOffset(b) * sums;
    correction = correction ? Array(b, correction) + own : own;
  }
  Value left = lhs.buildBytes(b), right = rhs.buildBytes(b);
  Value products = b.make<ContractOp>(
      op.getType(), left, right, op.getLhsFactors(), op.getRhsFactors(),
      op.getResultFactors(), op.getPrecisionAttr());
  op.replaceAllUsesWith(b.make<SubOp>(products, correction).getResult());
  op.erase();
  return true;
}

namespace {
struct MultiplyBytesPass : cpu::impl::MultiplyBytesPassBase<MultiplyBytesPass> {
  void runOnOperation() override {
    int64_t count = 0;
    getOperation().walk([&](ContractOp op) {
      count += !op->getParentOfType<FusionOp>() && takeOutOffsets(op) ? 1 : 0;
    });
    if (count == 0)
      return markAllAnalysesPreserved();
    numRewritten += count;
    // What is left of the old operands would count as users of the weights.
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (isa<ConstantOp, BroadcastOp, ConvertOp, SubOp>(op) &&
              op->use_empty())
            op->erase();
        });
  }
};
} // namespace
