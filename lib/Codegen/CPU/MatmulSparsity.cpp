//===- MatmulSparsity.cpp - Skip the products that a mask hides -----------===//
//
// Lanes past the end of a row are not masked out of these tests. Whatever they
// hold can only keep a product from being skipped.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/MatmulSparsity.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

/// The operand of a `select` through which alone the op's result is used.
static OpOperand *findMaskedOperand(ContractOp op) {
  for (Value value = op; value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    Operation *user = use.getOwner();
    if (isa<SelectOp>(user))
      return use.getOperandNumber() == 0 ? nullptr : &use;
    if (!isa<ElementwiseOpInterface, ReshapeOp>(user) ||
        user->getNumResults() != 1)
      break;
    value = user->getResult(0);
  }
  return nullptr;
}

/// Whether `test` holds anywhere in `rows` rows, in the vectors [begin, end) of
/// a row of `extent`.
static Value
findAny(MatmulOperands &matmul, const Index &rows, const Index &begin,
        const Index &end, int64_t extent,
        function_ref<Value(const Index &row, const Index &column)> test) {
  KernelBuilder &builder = matmul.builder;
  int64_t lanes = matmul.lanes;
  auto scanRow = [&](const Index &row, ValueRange before) {
    return builder.loop(
        begin, end, before, [&](const Index &vector, ValueRange found) {
          return builder.buildVector(
              vector, extent, lanes, [&](const Index &column) {
                // A lane that is masked off may hold poison.
                Value holds = builder.create<LLVM::FreezeOp>(
                    builder.splat(test(row, column), lanes));
                return Elements{
                    builder.create<arith::OrIOp>(found.front(), holds)};
              });
        });
  };
  Value none =
      builder.zero(getLaneType(builder.getOpBuilder().getI1Type(), lanes));
  return builder.create<vector::ReductionOp>(
      vector::CombiningKind::OR, builder.loop(0, rows, none, scanRow).front());
}

static Value negate(LoopBuilder &builder, Value flag) {
  return builder.create<arith::XOrIOp>(flag,
                                       builder.constant(flag.getType(), 1));
}

void cpu::whenAnyIsUsed(MatmulOperands &matmul, const MatmulPoint &corner,
                        function_ref<Index()> countRows, int64_t columns,
                        function_ref<void()> multiply) {
  const MatmulShape &shape = matmul.whole;
  OpOperand *masked = findMaskedOperand(matmul.op);
  if (!masked || std::min(shape.m, shape.n) < kMinMaskedSide ||
      shape.k < kMinMaskedProducts)
    return multiply();
  KernelBuilder &builder = matmul.builder;
  Value mask = masked->getOwner()->getOperand(0);
  auto isUsed = [&](const Index &row, const Index &column) {
    Value picksFirst = getNumElements(mask) == 1
                           ? builder.read(mask, Indices(getShape(mask).size()))
                           : builder.readAligned(
                                 mask,
                                 matmul.getResultIndex(
                                     {corner.batch, corner.m + row, column, 0}),
                                 getShape(matmul.op));
    return masked->getOperandNumber() == 1 ? picksFirst
                                           : negate(builder, picksFirst);
  };
  // One element mostly suffices to tell that a block is used.
  Value isCornerUsed = isUsed(0, corner.n);
  Elements isAnyUsed = builder.branch(
      isCornerUsed, [&] { return Elements{isCornerUsed}; },
      [&] {
        Index begin = corner.n.floorDiv(matmul.lanes);
        Index end = builder.min(begin + columns / matmul.lanes,
                                divideCeilSigned(shape.n, matmul.lanes));
        return Elements{
            findAny(matmul, countRows(), begin, end, shape.n, isUsed)};
      });
  builder.branch(
      isAnyUsed.front(),
      [&] {
        multiply();
        return Elements();
      },
      nullptr);
}

bool cpu::maySkipZeros(MatmulOperands &matmul) {
  const MatmulShape &shape = matmul.whole;
  return isa<FloatType>(matmul.accumulatorType) &&
         std::min(shape.m, matmul.factors.getSize(matmul.factors.k)) >=
             kMinMaskedSide &&
         shape.n >= kMinMaskedProducts &&
         shape.n <= matmul.factors.getSize(matmul.factors.k);
}

static Value isNotZero(LoopBuilder &builder, Value x) {
  return builder.create<arith::CmpFOp>(arith::CmpFPredicate::UNE, x,
                                       builder.zero(x.getType()));
}

Value cpu::isRhsFinite(MatmulOperands &matmul, const Index &batch) {
  KernelBuilder &builder = matmul.builder;
  int64_t n = matmul.whole.n;
  auto isNotFinite = [&](const Index &k, const Index &column) {
    Value x = matmul.read(builder, matmul.rhs, {batch, 0, column, k});
    return isNotZero(builder, builder.create<arith::SubFOp>(x, x));
  };
  return negate(builder,
                findAny(matmul, matmul.factors.getSize(matmul.factors.k), 0,
                        divideCeilSigned(n, matmul.lanes), n, isNotFinite));
}

Index cpu::findUsedK(MatmulOperands &matmul, const MatmulPoint &first,
                     const Index &rows, Value isFinite) {
  KernelBuilder &builder = matmul.builder;
  int64_t k = matmul.factors.getSize(matmul.factors.k);
  int64_t vectors = divideCeilSigned(k, matmul.lanes);
  auto isNonzero = [&](const Index &row, const Index &column) {
    return isNotZero(builder,
                     matmul.read(builder, matmul.lhs,
                                 {first.batch, first.m + row, 0, column}));
  };
  auto endsInZeros = [&](const Index &skipped) {
    Index last = (vectors - 1) - skipped;
    Value any = findAny(matmul, rows, last, last + 1, k, isNonzero);
    Value goesOn = builder.create<arith::AndIOp>(
        isFinite, builder.test({{skipped, 0, vectors - 1}}));
    return Value(builder.create<arith::AndIOp>(goesOn, negate(builder, any)));
  };
  Value skipped =
      builder
          .loopWhile(0, vectors - 1, builder.materialize(0), endsInZeros,
                     [&](const Index &before, ValueRange) {
                       return Elements{builder.materialize(before + 1)};
                     })
          .front();
  int64_t stepsPerVector = matmul.lanes / matmul.whole.getGroupSize();
  return builder.min((vectors - builder.variable(skipped, 0, vectors - 1)) *
                         stepsPerVector,
                     matmul.whole.k);
}
