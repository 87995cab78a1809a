//===- StructuredOps.cpp - Ops that become linalg.generic -----------------===//

#include "Conversion/Linalg/Lowerings.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace treadle {
namespace {

/// Builds one linalg.generic. Each read that an indexing map can express
/// becomes one of its inputs.
class GenericBuilder : public ScalarBuilder {
public:
  GenericBuilder(OpBuilder &builder, Location loc, ArrayRef<int64_t> loops)
      : ScalarBuilder(builder, loc), loops(loops) {}

  /// The outputs have the dimensions `kept` of the loops, and the other loops
  /// are reductions. `step` gives the outputs' next elements.
  Lowered build(ValueRange outputs, ArrayRef<int64_t> kept,
                function_ref<Elements(ArrayRef<Index>, ValueRange)> step);

private:
  Value load(Value tensor, ArrayRef<Index> index) override;
  AffineExpr findExpression(const Index &coordinate, int64_t size);

  SmallVector<int64_t> loops;
  Region body;
  Lowered inputs;
  SmallVector<AffineMap> maps;
};

} // namespace

/// Null unless linalg accepts it for a dimension of this size.
AffineExpr GenericBuilder::findExpression(const Index &coordinate,
                                          int64_t size) {
  if (coordinate.getMin() < 0 || coordinate.getMax() >= size)
    return {};
  AffineExpr sum = builder.getAffineConstantExpr(coordinate.getConstantTerm());
  for (const auto &[atom, factor] : coordinate.getTerms()) {
    auto loop = atom->value ? atom->value.getDefiningOp<linalg::IndexOp>()
                            : linalg::IndexOp();
    if (!loop || factor < 0)
      return {};
    sum = sum + builder.getAffineDimExpr(loop.getDim()) * factor;
  }
  bool isPartOfDimension =
      isa<AffineDimExpr>(sum) && coordinate.getMax() + 1 != size;
  return isPartOfDimension ? AffineExpr() : sum;
}

Value GenericBuilder::load(Value tensor, ArrayRef<Index> index) {
  SmallVector<AffineExpr> expressions;
  for (auto [coordinate, size] : llvm::zip_equal(index, getShape(tensor)))
    if (!expressions.emplace_back(findExpression(coordinate, size)))
      return ScalarBuilder::load(tensor, index);
  maps.push_back(
      AffineMap::get(loops.size(), 0, expressions, builder.getContext()));
  inputs.push_back(tensor);
  return body.front().insertArgument(inputs.size() - 1,
                                     getScalarType(tensor.getType()), loc);
}

Lowered GenericBuilder::build(
    ValueRange outputs, ArrayRef<int64_t> kept,
    function_ref<Elements(ArrayRef<Index>, ValueRange)> step) {
  {
    OpBuilder::InsertionGuard guard(builder);
    Block *block = builder.createBlock(&body);
    Elements current;
    for (Value output : outputs)
      current.push_back(
          block->addArgument(getScalarType(output.getType()), loc));
    Indices index;
    for (auto [dim, size] : llvm::enumerate(loops))
      index.push_back(variable(make<linalg::IndexOp>(dim), 0, size - 1));
    make<linalg::YieldOp>(step(index, current));
    for (auto loop :
         llvm::make_early_inc_range(block->getOps<linalg::IndexOp>()))
      if (loop.use_empty())
        loop.erase();
  }
  maps.append(outputs.size(),
              builder.getMultiDimIdentityMap(loops.size())
                  .getSubMap(llvm::to_vector_of<unsigned>(kept)));
  SmallVector iterators(loops.size(), utils::IteratorType::reduction);
  for (int64_t dim : kept)
    iterators[dim] = utils::IteratorType::parallel;
  auto generic = make<linalg::GenericOp>(outputs.getTypes(), inputs, outputs,
                                         maps, iterators);
  generic.getRegion().takeBody(body);
  return generic.getResults();
}

static Value fill(ScalarBuilder &b, ArrayRef<int64_t> shape, Value element) {
  Value empty = b.make<tensor::EmptyOp>(shape, element.getType());
  return b.make<linalg::FillOp>(element, empty).getResult(0);
}

/// These ops are all that `treadle-expand-complex` leaves of complex numbers.
static Lowered buildAnyElements(ScalarBuilder &b, Operation *op,
                                ArrayRef<Index> index) {
  if (auto indexed = dyn_cast<IndexingOpInterface>(op))
    return indexed.buildElements(b, index);
  Lowered parts = b.readEach(op->getOperands(), index);
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (isa<RealOp>(op))
    return {b.make<complex::ReOp>(type, parts[0])};
  if (isa<ImagOp>(op))
    return {b.make<complex::ImOp>(type, parts[0])};
  return {b.make<complex::CreateOp>(type, parts[0], parts[1])};
}

Lowered lowerToGeneric(ScalarBuilder &b, Operation *op) {
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  Lowered outputs = llvm::map_to_vector(
      op->getResults(), [&](Value result) { return b.makeEmpty(result); });
  GenericBuilder generic(b.getOpBuilder(), op->getLoc(), shape);
  return generic.build(outputs, range(shape.size()),
                       [&](ArrayRef<Index> index, ValueRange) {
                         return buildAnyElements(generic, op, index);
                       });
}

Lowered lowerToLinalg(ScalarBuilder &b, ReduceOp op) {
  Lowered outputs = llvm::map_to_vector(op.getInits(), [&](Value init) {
    return fill(b, getShape(op.getResult(0)), b.read(init, {}));
  });
  ArrayRef<int64_t> shape = getShape(op.getInputs().front());
  if (llvm::is_contained(shape, 0))
    return outputs;
  Integers kept = without(range(shape.size()), op.getDimensions());
  GenericBuilder generic(b.getOpBuilder(), op.getLoc(), shape);
  return generic.build(
      outputs, kept, [&](ArrayRef<Index> index, ValueRange partial) {
        Lowered arguments(partial);
        arguments.append(generic.readEach(op.getInputs(), index));
        return generic.apply(op.getBody(), arguments);
      });
}

static Value readWidened(ScalarBuilder &b, Value tensor, ArrayRef<Index> index,
                         Type type) {
  Value element = b.read(tensor, index);
  if (element.getType() == type)
    return element;
  if (isa<FloatType>(type))
    return b.make<arith::ExtFOp>(type, element);
  if (getElementTypeOrSelf(tensor).isUnsignedInteger())
    return b.make<arith::ExtUIOp>(type, element);
  return b.make<arith::ExtSIOp>(type, element);
}

static Value sumProducts(ScalarBuilder &b, ContractOp op, Type type) {
  Value zeros = fill(b, getShape(op), b.zero(type));
  if (getNumElements(op.getLhs()) == 0)
    return zeros;
  SmallVector<int64_t> factors(op.getResultFactors()), loops(getShape(op));
  for (auto [factor, size] :
       llvm::zip_equal(op.getLhsFactors(), getShape(op.getLhs())))
    if (!llvm::is_contained(factors, factor)) {
      factors.push_back(factor);
      loops.push_back(size);
    }
  GenericBuilder generic(b.getOpBuilder(), op.getLoc(), loops);
  auto step = [&](ArrayRef<Index> index, ValueRange sum) -> Lowered {
    auto read = [&](Value operand, ArrayRef<int64_t> own) {
      Indices source;
      for (int64_t loop : findPositions(factors, own))
        source.push_back(index[loop]);
      return readWidened(generic, operand, source, type);
    };
    Value lhs = read(op.getLhs(), op.getLhsFactors());
    Value rhs = read(op.getRhs(), op.getRhsFactors());
    if (isa<FloatType>(type))
      return {b.make<arith::AddFOp>(sum[0], b.make<arith::MulFOp>(lhs, rhs))};
    return {b.make<arith::AddIOp>(sum[0], b.make<arith::MulIOp>(lhs, rhs))};
  };
  return generic.build(zeros, range(getShape(op).size()), step)[0];
}

Lowered lowerToLinalg(ScalarBuilder &b, ContractOp op) {
  Type type = getScalarType(op.getType());
  if (!type.isF16() && !type.isBF16())
    return {sumProducts(b, op, type)};
  Value sums = sumProducts(b, op, b.getOpBuilder().getF32Type());
  GenericBuilder generic(b.getOpBuilder(), op.getLoc(), getShape(op));
  return generic.build(
      b.makeEmpty(op), range(getShape(op).size()),
      [&](ArrayRef<Index> index, ValueRange) -> Lowered {
        return {b.make<arith::TruncFOp>(type, generic.read(sums, index))};
      });
}

} // namespace treadle
