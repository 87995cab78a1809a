//===- IndexArithmetic.cpp - Turn symbolic indices into code --------------===//

#include "Codegen/LoopBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

Index LoopBuilder::variable(Value value, int64_t min, int64_t max) {
  variableDepths.push_back(getInnermostDepth());
  return Index::variable(value, static_cast<int64_t>(variableDepths.size()) - 1,
                         min, max);
}

Index LoopBuilder::makeUnknown(int64_t extent) {
  return variable(zero(builder.getI64Type()), 0, extent - 1);
}

Index LoopBuilder::makeOpaque(const Index &index) {
  unsigned depth = getVariableDepth(index);
  if (!scopes[depth].opaqueIndices.contains(index))
    hoist(depth, [&] {
      Index opaque =
          variable(materializeNarrow(index), index.getMin(), index.getMax());
      scopes[depth].opaqueIndices[index] = opaque;
    });
  return scopes[depth].opaqueIndices[index];
}

unsigned LoopBuilder::getVariableDepth(const Index &index) const {
  unsigned depth = 0;
  index.anyLeaf([&](const IndexAtom &atom) {
    if (atom.kind == IndexAtom::Kind::Variable)
      depth = std::max(depth, variableDepths[atom.number]);
    return false;
  });
  return depth;
}

unsigned LoopBuilder::getDepth(const Index &index) const {
  return std::max(getVariableDepth(index),
                  index.isVarying() ? scopes.back().laneDepth : 0);
}

Index LoopBuilder::min(const Index &lhs, const Index &rhs) {
  Index difference = lhs - rhs;
  if (difference.getMax() <= 0)
    return lhs;
  if (difference.getMin() >= 0)
    return rhs;
  Index least;
  hoist(std::max(getDepth(lhs), getDepth(rhs)), [&] {
    Elements operands = {materialize(lhs), materialize(rhs)};
    unify(operands);
    least = variable(create<arith::MinSIOp>(operands[0], operands[1]),
                     std::min(lhs.getMin(), rhs.getMin()),
                     std::min(lhs.getMax(), rhs.getMax()));
  });
  return least;
}

Index LoopBuilder::multiply(const Index &lhs, const Index &rhs) {
  if (lhs.isConstant() || rhs.isConstant())
    return lhs.isConstant() ? rhs * lhs.getConstantTerm()
                            : lhs * rhs.getConstantTerm();
  Index product;
  hoist(std::max(getDepth(lhs), getDepth(rhs)), [&] {
    Elements operands = {materialize(lhs), materialize(rhs)};
    product =
        variable(create<arith::MulIOp>(operands[0], operands[1]),
                 lhs.getMin() * rhs.getMin(), lhs.getMax() * rhs.getMax());
  });
  return product;
}

Index LoopBuilder::divide(const Index &lhs, const Index &rhs) {
  if (rhs.isConstant())
    return lhs.floorDiv(rhs.getConstantTerm());
  if (lhs.getMax() < rhs.getMin())
    return 0;
  Index quotient;
  hoist(std::max(getDepth(lhs), getDepth(rhs)), [&] {
    // A division of 64 bits takes several times as long.
    unsigned bits =
        llvm::isInt<32>(std::max(lhs.getMax(), rhs.getMax())) ? 32 : 64;
    Elements operands = {resize(materialize(lhs), bits),
                         resize(materialize(rhs), bits)};
    quotient =
        variable(resize(create<arith::DivUIOp>(operands[0], operands[1]), 64),
                 0, lhs.getMax() / rhs.getMin());
  });
  return quotient;
}

Index LoopBuilder::narrow(const Index &index, int64_t min, int64_t max) {
  if (min == max)
    return min;
  if (index.getMin() >= min && index.getMax() <= max)
    return index;
  Index narrowed;
  hoist(getDepth(index),
        [&] { narrowed = variable(materialize(index), min, max); });
  return narrowed;
}

Value LoopBuilder::resize(Value integer, unsigned bits) {
  unsigned current = getElementTypeOrSelf(integer).getIntOrFloatBitWidth();
  if (current == bits)
    return integer;
  Type type = getLaneType(builder.getIntegerType(bits), getNumLanes(integer));
  if (current < bits)
    return create<arith::ExtSIOp>(type, integer);
  return create<arith::TruncIOp>(type, integer);
}

Value LoopBuilder::materializeAtom(const IndexAtom &atom) {
  if (atom.kind == IndexAtom::Kind::Variable)
    return atom.value;
  if (atom.kind == IndexAtom::Kind::Lane)
    return create<arith::ConstantOp>(builder.getI32VectorAttr(
        llvm::to_vector(llvm::seq(static_cast<int32_t>(atom.number)))));
  Value dividend = materializeNarrow(atom.dividend);
  Value divisor = constant(dividend.getType(), atom.number);
  if (atom.kind == IndexAtom::Kind::Quotient)
    return create<arith::DivUIOp>(dividend, divisor);
  return create<arith::RemUIOp>(dividend, divisor);
}

Value LoopBuilder::materializeSum(const Index &index) {
  if (index.isConstant())
    return constant(builder.getI64Type(), index.getConstantTerm());
  bool isNarrow = (narrowsScalars || index.isVarying()) &&
                  llvm::isInt<32>(index.getMin()) &&
                  llvm::isInt<32>(index.getMax());
  unsigned bits = isNarrow ? 32 : 64;
  auto part = [&](const Index &term) {
    return resize(materializeNarrow(term), bits);
  };

  const Index::Term &only = index.getTerms().front();
  if (index == Index(only)) {
    if (only.factor == 1)
      return resize(materializeAtom(*only.atom), bits);
    Value atom = part(Index({only.atom, 1}));
    return create<arith::MulIOp>(atom, constant(atom.getType(), only.factor));
  }

  // Split off the part that changes most often, and add it last, so that the
  // rest can be reused or hoisted. That part is the lanes if there are any,
  // else the constant, which an addressing mode absorbs, else the term of the
  // innermost loop.
  Index last = index.filter(
      [](const Index::Term &term) { return term.atom->isVarying(); });
  if (last.isConstant())
    last = index.getConstantTerm();
  if (last == 0 || last == index)
    last = Index(*llvm::max_element(
        index.getTerms(), [&](const Index::Term &lhs, const Index::Term &rhs) {
          return getVariableDepth(Index(lhs)) < getVariableDepth(Index(rhs));
        }));
  Elements operands = {part(index - last), part(last)};
  unify(operands);
  return create<arith::AddIOp>(operands[0], operands[1]);
}

Value LoopBuilder::materializeNarrow(const Index &index) {
  unsigned depth = getVariableDepth(index);
  if (auto known = scopes[depth].indices.find(index);
      known != scopes[depth].indices.end())
    return known->second;
  Value value;
  hoist(depth, [&] { value = materializeSum(index); });
  return scopes[depth].indices[index] = value;
}

Value LoopBuilder::materialize(const Index &index) {
  return resize(materializeNarrow(index), 64);
}
