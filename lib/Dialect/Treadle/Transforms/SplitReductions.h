//===- SplitReductions.h - Do long reductions in two steps ----------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_SPLITREDUCTIONS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_SPLITREDUCTIONS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Split-K: blocks of the summed factors become a batch, whose results are then
/// added. Any remainder becomes a contraction of its own. To avoid one, as few
/// as half of `blocks` may be used. Returns whether the op was replaced.
bool splitContraction(ContractOp op, int64_t blocks);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_SPLITREDUCTIONS_H
