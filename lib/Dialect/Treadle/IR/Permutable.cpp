//===- Permutable.cpp - Ops that work in any layout -----------------------===//

#include "treadle/Dialect/Treadle/IR/Permutable.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

#include "treadle/Dialect/Treadle/IR/Permutable.cpp.inc"

namespace treadle {

/// Serves an op whose every attribute has an entry for each dimension.
static void permuteAttributes(Operation *op, ArrayRef<int64_t> permutation) {
  for (StringAttr name : op->getName().getAttributeNames()) {
    ArrayRef<int64_t> entries = op->getAttrOfType<DenseI64ArrayAttr>(name);
    op->setAttr(name,
                DenseI64ArrayAttr::get(op->getContext(),
                                       applyPermutation(entries, permutation)));
  }
}

void PadOp::permuteDimensions(ArrayRef<int64_t> permutation) {
  permuteAttributes(*this, permutation);
}

void ReduceWindowOp::permuteDimensions(ArrayRef<int64_t> permutation) {
  permuteAttributes(*this, permutation);
}

void SelectAndScatterOp::permuteDimensions(ArrayRef<int64_t> permutation) {
  permuteAttributes(*this, permutation);
}

void SliceOp::permuteDimensions(ArrayRef<int64_t> permutation) {
  permuteAttributes(*this, permutation);
}

void ConcatenateOp::permuteDimensions(ArrayRef<int64_t> permutation) {
  setDimension(invertPermutationVector(permutation)[getDimension()]);
}

void ReverseOp::permuteDimensions(ArrayRef<int64_t> permutation) {
  setDimensions(findPositions(permutation, getDimensions()));
}

bool ReduceWindowOp::canMoveDimension(int64_t dimension) {
  return getSizes()[dimension] == 1;
}

bool SelectAndScatterOp::canMoveDimension(int64_t dimension) {
  return getSizes()[dimension] == 1;
}

} // namespace treadle
