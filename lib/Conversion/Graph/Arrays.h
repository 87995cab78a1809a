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

/// Cuts an axis into parts, whose sizes must add up to its own.
Arrays splitAxis(Array x, int64_t axis, Sizes sizes);
/// As `scan`, but an exclusive one leaves each element out of its own result.
Array scan(Array x, int64_t axis, Combiner combiner, bool isReversed,
           bool isExclusive);
/// Adds to each element up to `before` and `after` of its neighbours along an
/// axis, which must not be negative.
Array sumNeighbours(Array x, int64_t axis, int64_t before, int64_t after);
/// The last two axes must be square.
Array getDeterminant(Array a);

/// These are `gatherNd` and `scatterNd`, but follow the node's attribute
/// `bad_indices_policy` for an index that is out of range.
Array gatherNdByPolicy(Array x, Array indices);
Array scatterNdByPolicy(Array x, Array indices, Array updates,
                        BinaryFunction combine);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_ARRAYS_H
