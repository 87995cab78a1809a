//===- Families.h - The built-in lowerings --------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_OPS_FAMILIES_H
#define TREADLE_CONVERSION_GRAPH_OPS_FAMILIES_H

#include "Conversion/Graph/Arrays.h"
#include "Dialect/Treadle/Expansions/LinearAlgebra.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

namespace treadle::graph {

constexpr int kVariadic = OpRegistry::kVariadic;

void addActivationOps(OpRegistry &ops);
void addControlFlowOps(OpRegistry &ops);
void addConvolutionOps(OpRegistry &ops);
void addDataDependentOps(OpRegistry &ops);
void addElementwiseOps(OpRegistry &ops);
void addFunctionOps(OpRegistry &ops);
void addImageOps(OpRegistry &ops);
void addIndexingOps(OpRegistry &ops);
void addLayerOps(OpRegistry &ops);
void addListOps(OpRegistry &ops);
void addMatrixOps(OpRegistry &ops);
void addOptimizerOps(OpRegistry &ops);
void addPoolingOps(OpRegistry &ops);
void addProductOps(OpRegistry &ops);
void addRandomOps(OpRegistry &ops);
void addReductionOps(OpRegistry &ops);
void addSamplingOps(OpRegistry &ops);
void addShapeOps(OpRegistry &ops);
void addSliceOps(OpRegistry &ops);
void addStructureOps(OpRegistry &ops);
void addVariableOps(OpRegistry &ops);
void addWarpOps(OpRegistry &ops);
void addXlaOps(OpRegistry &ops);

/// With `checksType`, the attribute `dtype` is the variable's type.
Array readVariable(Node &n, size_t input = 0, bool checksType = true);
/// These two assign a variable, and return no outputs. An update must keep its
/// shape.
Outputs writeVariable(Node &n, Array contents, size_t input = 0);
Outputs updateVariable(Node &n, Array contents, size_t input = 0);

/// The inverse of the standard normal distribution function.
Array getNormalQuantile(Array probability);
/// The regularised incomplete gamma function, or else its complement.
Array incompleteGamma(Array shape, Array limit, bool isUpper);

/// The quotient that is rounded down, and its remainder.
Array floorDiv(Array x, Array y);
Array floorMod(Array x, Array y);

/// These work on the last two axes. The offset is the column minus the row.
Array getDiagonal(Array x, int64_t offset = 0);
Array setDiagonal(Array x, Array diagonal, int64_t offset = 0);
/// Solves with a triangle. The leading axes broadcast.
Array solveTriangle(Array a, Array b, const Triangle &triangle);

/// AddN and ZerosLike, for lists.
Outputs addLists(Node &n);
Outputs makeZerosLikeList(Node &n);

/// One part of a Python subscript. All but a new axis take an axis of the
/// input.
struct SubscriptPart {
  enum Kind : uint8_t { Range, Index, NewAxis };
  Kind kind = Range;
  /// Positions in the node's inputs 1 and 2. An index has only a `begin`.
  std::optional<int64_t> begin = {}, end = {};
  int64_t stride = 1;
};
/// Reads the subscript whose begins, ends and strides are inputs 1 to 3. The
/// parts cover every axis of `input`, unless the node fails.
llvm::SmallVector<SubscriptPart> readSubscript(Node &n, Sizes input);

/// Returns `x` with the node's input 4 assigned to the strided slice that
/// inputs 1 to 3 describe.
Array assignSubscript(Array x);

/// Reads an attribute that says how many outputs the node has.
int64_t getOutputCount(Node &n, llvm::StringRef attribute);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_OPS_FAMILIES_H
