//===- Einsum.h - Einstein's summation ------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_EINSUM_H
#define TREADLE_CONVERSION_GRAPH_EINSUM_H

#include "Conversion/Graph/Arrays.h"

namespace treadle::graph {

/// Takes an equation as NumPy does, and at least one operand. It multiplies
/// them from left to right.
Array einsum(llvm::StringRef equation, Arrays operands);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_EINSUM_H
