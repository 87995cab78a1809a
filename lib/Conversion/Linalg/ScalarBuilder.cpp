//===- ScalarBuilder.cpp - Elements as scalars, in arith and scf ----------===//

#include "Conversion/Linalg/ScalarBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace treadle;

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

Index ScalarBuilder::variable(Value value, int64_t min, int64_t max) {
  // Index::variable would turn a loop of one iteration into a constant, but an
  // indexing map must name every loop.
  IndexAtom atom{
      IndexAtom::Kind::Variable, min, max, numVariables++, value, {}};
  return Index({std::make_shared<IndexAtom>(std::move(atom)), 1});
}

Value ScalarBuilder::getValue(const Index &index) {
  Value sum;
  if (index.isConstant() || index.getConstantTerm() != 0)
    sum = make<arith::ConstantIndexOp>(index.getConstantTerm());
  for (const auto &[atom, factor] : index.getTerms()) {
    Value term = atom->value;
    if (atom->kind != IndexAtom::Kind::Variable) {
      Value dividend = getValue(atom->dividend);
      Value divisor = getValue(atom->number);
      if (atom->kind == IndexAtom::Kind::Quotient)
        term = make<arith::DivUIOp>(dividend, divisor);
      else
        term = make<arith::RemUIOp>(dividend, divisor);
    }
    if (factor != 1)
      term = make<arith::MulIOp>(term, getValue(factor));
    sum = sum ? make<arith::AddIOp>(sum, term).getResult() : term;
  }
  return sum;
}

Elements ScalarBuilder::getValues(ArrayRef<Index> index) {
  return llvm::map_to_vector(
      index, [&](const Index &coordinate) { return getValue(coordinate); });
}

Value ScalarBuilder::materialize(const Index &index) {
  return make<arith::IndexCastOp>(builder.getI64Type(), getValue(index));
}

Index ScalarBuilder::readIndex(Value tensor, ArrayRef<Index> index, int64_t min,
                               int64_t max) {
  if (min >= max)
    return min;
  Value element = read(tensor, index), last = getValue(max);
  Type type = builder.getIndexType();
  if (getElementTypeOrSelf(tensor).isUnsignedInteger())
    element =
        make<arith::MinUIOp>(make<arith::IndexCastUIOp>(type, element), last);
  else
    element =
        make<arith::MinSIOp>(make<arith::IndexCastOp>(type, element), last);
  return variable(make<arith::MaxSIOp>(element, getValue(min)), min, max);
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Value ScalarBuilder::zero(Type scalar) {
  return make<arith::ConstantOp>(builder.getZeroAttr(scalar));
}

Value ScalarBuilder::makeEmpty(Value like) {
  return make<tensor::EmptyOp>(getShape(like), getScalarType(like.getType()));
}

Value ScalarBuilder::load(Value tensor, ArrayRef<Index> index) {
  Value element = make<tensor::ExtractOp>(tensor, getValues(index));
  element.setType(getScalarType(tensor.getType()));
  return element;
}

Value ScalarBuilder::read(Value tensor, ArrayRef<Index> index) {
  if (getNumElements(tensor) == 0)
    return zero(getScalarType(tensor.getType()));
  if (Value known = scalars.lookup(tensor))
    return known;
  if (!bodies.contains(tensor.getParentRegion()))
    return load(tensor, index);
  auto result = cast<OpResult>(tensor);
  return cast<IndexingOpInterface>(result.getOwner())
      .buildElements(*this, index)[result.getResultNumber()];
}

Elements ScalarBuilder::readEach(ValueRange tensors, ArrayRef<Index> index) {
  return llvm::map_to_vector(tensors,
                             [&](Value tensor) { return read(tensor, index); });
}

Elements ScalarBuilder::writeEach(ValueRange elements, ValueRange tensors,
                                  ArrayRef<Index> index) {
  Elements position = getValues(index), written;
  for (auto [element, tensor] : llvm::zip_equal(elements, tensors))
    written.push_back(make<tensor::InsertOp>(element, tensor, position));
  return written;
}

Elements ScalarBuilder::selectEach(Value condition, ValueRange onTrue,
                                   ValueRange onFalse) {
  Elements selected;
  for (auto [first, second] : llvm::zip_equal(onTrue, onFalse))
    selected.push_back(make<arith::SelectOp>(condition, first, second));
  return selected;
}

//===----------------------------------------------------------------------===//
// Branches and loops
//===----------------------------------------------------------------------===//

Elements ScalarBuilder::chooseEach(ArrayRef<Condition> conditions,
                                   function_ref<Elements()> inside,
                                   function_ref<Elements()> outside) {
  Value holds;
  for (const auto &[index, begin, end] : conditions) {
    if (begin >= end)
      return outside();
    if (begin <= index.getMin() && index.getMax() < end)
      continue;
    Value offset = getValue(index - begin);
    Value fits = make<arith::CmpIOp>(arith::CmpIPredicate::ult, offset,
                                     getValue(end - begin));
    holds = holds ? make<arith::AndIOp>(holds, fits).getResult() : fits;
  }
  if (!holds)
    return inside();
  return make<scf::IfOp>(
             holds,
             [&](OpBuilder &, Location) { make<scf::YieldOp>(inside()); },
             [&](OpBuilder &, Location) { make<scf::YieldOp>(outside()); })
      .getResults();
}

Value ScalarBuilder::choose(ArrayRef<Condition> conditions,
                            function_ref<Value()> inside,
                            function_ref<Value()> outside) {
  return chooseEach(
      conditions, [&] { return Elements{inside()}; },
      [&] { return Elements{outside()}; })[0];
}

Elements
ScalarBuilder::fold(ArrayRef<int64_t> shape, ValueRange initial,
                    function_ref<Elements(ArrayRef<Index>, ValueRange)> step) {
  if (llvm::is_contained(shape, 0))
    return initial;
  Elements starts(shape.size(), getValue(0)), steps(shape.size(), getValue(1));
  auto buildBody = [&](OpBuilder &, Location, ValueRange counters,
                       ValueRange state) {
    Indices index;
    for (auto [counter, size] : llvm::zip_equal(counters, shape))
      index.push_back(variable(counter, 0, size - 1));
    return step(index, state);
  };
  return scf::buildLoopNest(builder, loc, starts,
                            getValues(Indices(shape.begin(), shape.end())),
                            steps, initial, buildBody)
      .results;
}

//===----------------------------------------------------------------------===//
// Bodies
//===----------------------------------------------------------------------===//

static bool givesScalars(Operation *op) {
  return llvm::all_of(op->getResults(),
                      [](Value result) { return getShape(result).empty(); });
}

bool ScalarBuilder::canApply(Operation *op) {
  if (isa<IfOp, CaseOp, YieldOp>(op))
    return givesScalars(op);
  auto indexed = dyn_cast<IndexingOpInterface>(op);
  return indexed && llvm::is_contained({LoopKind::Loop, LoopKind::Reduction},
                                       indexed.getIndexing().kind);
}

/// No op has undefined behaviour, so all the branches are computed and one
/// result is selected.
Elements ScalarBuilder::applyBranches(Operation *op) {
  Value choice = read(op->getOperand(0), {});
  Elements chosen = apply(op->getRegions().back(), {});
  for (auto [number, branch] : llvm::enumerate(op->getRegions().drop_back())) {
    Value isTaken = choice;
    if (isa<CaseOp>(op))
      isTaken = make<arith::CmpIOp>(arith::CmpIPredicate::eq, choice,
                                    make<arith::ConstantIntOp>(number, 32));
    chosen = selectEach(isTaken, apply(branch, {}), chosen);
  }
  return chosen;
}

Elements ScalarBuilder::apply(Region &body, ValueRange arguments) {
  auto bind = [&](ValueRange tensors, ValueRange elements) {
    for (auto [tensor, element] : llvm::zip_equal(tensors, elements))
      scalars[tensor] = element;
  };
  bodies.insert(&body);
  bind(body.getArguments(), arguments);
  // An element of any larger tensor is built where it is read.
  for (Operation &op : body.front().without_terminator())
    if (isa<IfOp, CaseOp>(op))
      bind(op.getResults(), applyBranches(&op));
    else if (givesScalars(&op))
      bind(op.getResults(),
           cast<IndexingOpInterface>(op).buildElements(*this, {}));
  return readEach(body.front().getTerminator()->getOperands(), {});
}
