//===- FusionNumbering.h - Find the fusions that are equal ----------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONNUMBERING_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONNUMBERING_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Numbers fusions, so that those with equivalent bodies have the same number.
class FusionNumbering {
public:
  /// A fusion unlike those before it gets the next number, from 0. It must then
  /// outlive this object.
  size_t get(FusionOp fusion);

private:
  llvm::SmallVector<FusionOp> distinct;
  llvm::DenseMap<llvm::hash_code, llvm::SmallVector<size_t, 1>> numbersByHash;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONNUMBERING_H
