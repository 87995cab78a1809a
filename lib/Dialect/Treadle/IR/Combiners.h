//===- Combiners.h - Ops that combine elements in any order ---------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_COMBINERS_H
#define TREADLE_DIALECT_TREADLE_IR_COMBINERS_H

#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

namespace treadle {

/// A reduction of at most this many elements is unrolled inside an ordinary
/// loop, and gets no kernel of its own. Fusion, the choice of a contraction's
/// form and the emitter all follow it. It covers a 3 x 3 window.
inline constexpr int64_t kMaxUnrolledReduction = 9;

/// If a region only applies one `add`, `mul`, `max`, `min`, `and`, `or` or
/// `xor` to its two arguments, in either order, returns that op. Otherwise
/// returns null.
mlir::Operation *getCombiner(mlir::Region &body);
/// The identity element of such an op, as a scalar of signless type. It is null
/// for any other op.
mlir::TypedAttr getIdentity(mlir::Operation *combiner);

/// The kind of such a region, if a collective can combine elements in that way.
std::optional<Combiner> findCombiner(mlir::Region &body);

/// The identity element, as a scalar of signless type. `element` must be
/// neither complex nor small.
mlir::TypedAttr getIdentity(Combiner combiner, mlir::Type element);

/// Whether a body does arithmetic on floats, so that its error grows with the
/// number of elements that it combines. One that only selects is exact.
bool hasRoundingError(mlir::Region &body);

/// Whether products of `operand` elements can be summed as `result` elements.
bool canAccumulate(mlir::Type operand, mlir::Type result);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_COMBINERS_H
