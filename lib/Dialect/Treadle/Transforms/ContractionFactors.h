//===- ContractionFactors.h - A contraction as a batch of matmuls ---------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_CONTRACTIONFACTORS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_CONTRACTIONFACTORS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Groups the factors of a contraction by their role in a batch of matmuls,
/// each of an m x k by a k x n matrix.
struct ContractionFactors {
  using Group = llvm::SmallVector<int64_t>;

  explicit ContractionFactors(ContractOp op) {
    llvm::ArrayRef<int64_t> lhs = op.getLhsFactors(), rhs = op.getRhsFactors();
    for (auto [factor, size] : llvm::zip(lhs, treadle::getShape(op.getLhs())))
      sizes[factor] = size;
    for (auto [factor, size] : llvm::zip(rhs, treadle::getShape(op.getRhs())))
      sizes[factor] = size;
    for (int64_t factor : op.getResultFactors()) {
      if (!llvm::is_contained(rhs, factor))
        m.push_back(factor);
      else
        (llvm::is_contained(lhs, factor) ? batch : n).push_back(factor);
    }
    for (int64_t factor : rhs)
      if (!llvm::is_contained(op.getResultFactors(), factor))
        k.push_back(factor);
  }

  llvm::SmallVector<int64_t> getShape(llvm::ArrayRef<int64_t> group) const {
    return llvm::map_to_vector(
        group, [&](int64_t factor) { return sizes.at(factor); });
  }
  int64_t getSize(llvm::ArrayRef<int64_t> group) const {
    return llvm::product_of(getShape(group));
  }
  /// The number for a new factor, which is above all that are in use.
  int64_t getUnused() const {
    return *llvm::max_element(llvm::make_first_range(sizes)) + 1;
  }

  /// `k` is in the order of the right operand, and the others in that of the
  /// result.
  Group batch, m, n, k;
  llvm::SmallDenseMap<int64_t, int64_t, 16> sizes;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_CONTRACTIONFACTORS_H
