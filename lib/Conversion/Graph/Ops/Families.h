//===- Families.h - The built-in lowerings --------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_OPS_FAMILIES_H
#define TREADLE_CONVERSION_GRAPH_OPS_FAMILIES_H

#include "Conversion/Graph/Arrays.h"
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
void addPoolingOps(OpRegistry &ops);
void addProductOps(OpRegistry &ops);
void addRandomOps(OpRegistry &ops);
void addReductionOps(OpRegistry &ops);
void addShapeOps(OpRegistry &ops);
void addSliceOps(OpRegistry &ops);
void addStructureOps(OpRegistry &ops);
void addVariableOps(OpRegistry &ops);

/// AddN and ZerosLike, for lists.
Outputs addLists(Node &n);
Outputs makeZerosLikeList(Node &n);

/// Returns `x` with the node's input 4 assigned to the strided slice that
/// inputs 1 to 3 describe.
Array assignSubscript(Array x);

/// Reads an attribute that says how many outputs the node has.
int64_t getOutputCount(Node &n, llvm::StringRef attribute);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_OPS_FAMILIES_H
