//===- Families.h - The lowerings of PyTorch's ops ------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ATEN_FAMILIES_H
#define TREADLE_CONVERSION_GRAPH_ATEN_FAMILIES_H

#include "Conversion/Graph/ATen/Call.h"

namespace treadle::graph::aten {

constexpr llvm::StringLiteral kPrefix = "aten.";

/// Adds every family.
void addOps(OpRegistry &ops);

void addConvolutionOps(OpRegistry &ops);
void addElementwiseOps(OpRegistry &ops);
void addIndexingOps(OpRegistry &ops);
void addInterfaceOps(OpRegistry &ops);
void addLayerOps(OpRegistry &ops);
void addMatrixOps(OpRegistry &ops);
void addProductOps(OpRegistry &ops);
void addReductionOps(OpRegistry &ops);
void addResizingOps(OpRegistry &ops);
void addShapeOps(OpRegistry &ops);

/// Converts as `Tensor.to` does.
Array castTo(Array x, Type element);
/// The type in which PyTorch computes on such elements.
Type getComputeType(Type element);
/// Reads a tensor, and converts it to that type.
inline Array readWide(Call &call, llvm::StringRef name) {
  return widen(call.tensor(name));
}
/// Multiplies by a Scalar, unless that is known to be 1.
Array scaleBy(Call &call, Array x, llvm::StringRef name);
/// An op that takes an axis treats a scalar as a vector of one element.
inline Array atLeastVector(Array x) { return x.rank() > 0 ? x : reshape(x, 1); }
/// Makes the run fail unless every element is true.
void checkAll(Array conditions, const llvm::Twine &message);

//===----------------------------------------------------------------------===//
// Indexing.cpp
//===----------------------------------------------------------------------===//

/// Makes the run fail unless the indices are below `size`, and gives them as
/// i64. A negative one counts from the end if it `wraps`, and otherwise fails.
Array checkIndices(Call &call, Array indices, const Extent &size,
                   bool wraps = false);
/// These two take an index along `axis` for each element that they read or
/// update. The other axes of all the operands have the same sizes.
Array gatherAlong(Array x, int64_t axis, Array indices);
Array scatterAlong(Array x, int64_t axis, Array indices, Array updates,
                   BinaryFunction combine);

} // namespace treadle::graph::aten

#endif // TREADLE_CONVERSION_GRAPH_ATEN_FAMILIES_H
