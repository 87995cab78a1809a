//===- Sizes.h - Arithmetic on shapes and lists of axes -------------------===//

#ifndef TREADLE_DIALECT_TREADLE_ARRAYS_SIZES_H
#define TREADLE_DIALECT_TREADLE_ARRAYS_SIZES_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include <utility>

namespace treadle {

/// Returns the integers in [0, count), or in [begin, end).
Integers range(int64_t count);
Integers range(int64_t begin, int64_t end);
/// Concatenates lists.
Integers join(Sizes first, Sizes second, Sizes third = {});
/// Returns the entries of `list` whose positions are not among `dropped`.
Integers without(Sizes list, Sizes dropped);
/// Returns the even and the odd entries, such as the low and high paddings.
std::pair<Integers, Integers> deinterleave(Sizes list);

/// These saturate far beyond any tensor's size, so that sizes from a file
/// cannot overflow before they are checked.
int64_t plus(int64_t lhs, int64_t rhs);
int64_t times(int64_t lhs, int64_t rhs);
int64_t product(Sizes sizes);

/// Fails unless the array has this shape. `what` names it in the message.
bool requireShape(Array array, Sizes shape, const llvm::Twine &what);
/// Returns the shape that both broadcast to by NumPy's rule, or fails.
Integers broadcastShapes(ArrayBuilder &b, Sizes lhs, Sizes rhs);

/// Returns the entries of `list` at `positions`, in that order.
Integers lookUp(Sizes list, Sizes positions);
/// Returns where each of `wanted` stands in `list`.
Integers findPositions(Sizes list, Sizes wanted);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_ARRAYS_SIZES_H
