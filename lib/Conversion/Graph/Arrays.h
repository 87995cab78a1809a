//===- Arrays.h - The array functions, for graph lowerings ----------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ARRAYS_H
#define TREADLE_CONVERSION_GRAPH_ARRAYS_H

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "treadle/Conversion/Graph/Node.h"

#include "llvm/Support/ScopedPrinter.h"

namespace treadle::graph {

using mlir::Type;
using treadle::toString;

inline std::string toString(Type type) { return llvm::to_string(type); }

/// Fails the node unless the elements are floats or, if allowed, complex.
bool requireInexact(Array x, bool allowsComplex = true);

/// Builds a check that fails the run with a message, unless a boolean scalar is
/// true.
void check(Array condition, const llvm::Twine &message);

/// These are `gatherNd` and `scatterNd`, but follow the node's attribute
/// `bad_indices_policy` for an index that is out of range.
Array gatherNdByPolicy(Array x, Array indices);
Array scatterNdByPolicy(Array x, Array indices, Array updates,
                        BinaryFunction combine);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_ARRAYS_H
