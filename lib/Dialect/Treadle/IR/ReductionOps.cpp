//===- ReductionOps.cpp - Ops that combine elements -----------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Syntax.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ReductionOps.cpp.inc"

namespace treadle {

void TreadleDialect::addReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "treadle/Dialect/Treadle/IR/ReductionOps.cpp.inc"
      >();
}

LogicalResult ReduceOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                         Adaptor op,
                                         SmallVectorImpl<Type> &types) {
  types = withShape(op.getInputs(),
                    without(getShape(op.getInputs()[0]), op.getDimensions()));
  return success();
}

LogicalResult ReduceOp::verify() {
  return success(verifyReduction(*this, getInputs(), getInits()) &&
                 Constraint(*this, "reduce_c4")
                     .dimensions("dimensions", getDimensions(),
                                 getShape(getInputs()[0]).size()) &&
                 Constraint(*this, "reduce_c5").inferred());
}

LogicalResult PartialReduceOp::inferReturnTypes(MLIRContext *,
                                                std::optional<Location>,
                                                Adaptor op,
                                                SmallVectorImpl<Type> &types) {
  int64_t blocked = *llvm::min_element(op.getDimensions());
  SmallVector<int64_t> shape;
  for (auto [dimension, size] : llvm::enumerate(getShape(op.getInputs()[0]))) {
    if (int64_t(dimension) == blocked)
      shape.push_back(llvm::divideCeilSigned(size, op.getBlockSize()));
    else if (!llvm::is_contained(op.getDimensions(), int64_t(dimension)))
      shape.push_back(size);
  }
  types = withShape(op.getInputs(), shape);
  return success();
}

LogicalResult PartialReduceOp::verify() {
  if (!Constraint(*this, "partial_reduce_c1").oneShape("input", getInputs()) ||
      !Constraint(*this, "partial_reduce_c2")
           .combines("the body", getBody(), getInputs()))
    return failure();
  ArrayRef<int64_t> shape = getShape(getInputs()[0]);
  Constraint c3(*this, "partial_reduce_c3");
  return success(
      c3.within("the number of dimensions", std::ssize(getDimensions()), 1) &&
      c3.dimensions("dimensions", getDimensions(), shape.size()) &&
      llvm::all_of(getDimensions(),
                   [&](int64_t dimension) {
                     return c3.within("a reduced size", shape[dimension], 1);
                   }) &&
      Constraint(*this, "partial_reduce_c4")
          .within("block_size", getBlockSize(), 1,
                  shape[getBlockDimension()]) &&
      Constraint(*this, "partial_reduce_c5").inferred());
}

LogicalResult ScanOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                       Adaptor op,
                                       SmallVectorImpl<Type> &types) {
  llvm::append_range(types, op.getInputs().getTypes());
  return success();
}

LogicalResult ScanOp::verify() {
  return success(verifyReduction(*this, getInputs(), getInits()) &&
                 Constraint(*this, "scan_c1")
                     .dimensions("dimension", getDimension(),
                                 getShape(getInputs()[0]).size()) &&
                 Constraint(*this, "scan_c2").inferred());
}

LogicalResult SortOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                       Adaptor op,
                                       SmallVectorImpl<Type> &types) {
  llvm::append_range(types, op.getInputs().getTypes());
  return success();
}

/// Inference gives the longest results; `verify` knows which may be shorter.
bool SortOp::isCompatibleReturnTypes(TypeRange lhs, TypeRange rhs) {
  return lhs.size() == rhs.size();
}

LogicalResult SortOp::verify() {
  if (!Constraint(*this, "sort_c1").oneShape("input", getInputs()))
    return failure();
  SmallVector<int64_t> shape(getShape(getInputs()[0]));
  SmallVector<Type> pairs;
  for (Type scalar : withShape(getInputs(), {}))
    pairs.append(2, scalar);
  if (!Constraint(*this, "sort_c2")
           .dimensions("dimension", getDimension(), shape.size()) ||
      !Constraint(*this, "sort_c3")
           .region("the comparator", getComparator(), pairs,
                   getBoolType(pairs[0])))
    return failure();
  int64_t &length = shape[getDimension()];
  if (getNumResults() > 0 && getShape(getResult(0)).size() == shape.size())
    length = std::min(length, getShape(getResult(0))[getDimension()]);
  return success(Constraint(*this, "sort_c4")
                     .equal("the result types", getResultTypes(),
                            withShape(getInputs(), shape)));
}

LogicalResult ContractOp::verify() {
  Constraint c1(*this, "contract_c1");
  SmallVector<int64_t, kFactorLimit> sizes(kFactorLimit), uses(kFactorLimit);
  using Side = std::tuple<StringRef, ArrayRef<int64_t>, Value>;
  for (auto [name, factors, tensor] :
       {Side("lhs_factors", getLhsFactors(), getLhs()),
        Side("rhs_factors", getRhsFactors(), getRhs()),
        Side("result_factors", getResultFactors(), getResult())}) {
    if (!c1.entries(name, factors, getShape(tensor).size()) ||
        !c1.dimensions(name, factors, kFactorLimit))
      return failure();
    for (auto [factor, size] : llvm::zip(factors, getShape(tensor))) {
      if (uses[factor]++ && size != sizes[factor])
        return success(Constraint(*this, "contract_c3")
                           .fail("factor " + Twine(factor) + " to have size " +
                                     Twine(sizes[factor]),
                                 Twine(size)));
      sizes[factor] = size;
    }
  }
  if (auto *lone = llvm::find(uses, 1); lone != uses.end())
    return success(
        Constraint(*this, "contract_c2")
            .fail("factor " + Twine(lone - uses.begin()) + " in two lists",
                  "one"));
  return success(Constraint(*this, "contract_c4").accumulates());
}

} // namespace treadle
