//===- Combiners.h - Ops that combine elements in any order ---------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_COMBINERS_H
#define TREADLE_DIALECT_TREADLE_IR_COMBINERS_H

#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

namespace treadle {

/// What a region of one op does, if devices can do the same between them.
std::optional<Combiner> findCombiner(mlir::Region &body);

/// The element that leaves any other unchanged, as a scalar of signless type.
/// `element` is neither complex nor small.
mlir::TypedAttr getIdentity(Combiner combiner, mlir::Type element);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_COMBINERS_H
