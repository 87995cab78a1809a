//===- ControlFlow.h - What branches and loops share ----------------------===//
//
// Regions may use values from above, so only what changes passes through the
// op: tensors, the two parts of a list, and the contents of variables.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_OPS_CONTROLFLOW_H
#define TREADLE_CONVERSION_GRAPH_OPS_CONTROLFLOW_H

#include "Conversion/Graph/Arrays.h"
#include "Conversion/Graph/GraphLowering.h"

namespace treadle::graph {

Outputs lowerIf(Node &n);
Outputs lowerCase(Node &n);
Outputs lowerWhile(Node &n);
/// A FakeParam is one branch's placeholder for a value that only another branch
/// computes.
Outputs lowerFakeParam(Node &n);

/// A scalar is true if it is not zero, and any other tensor if it has elements.
Array toCondition(Array x);
void yield(Node &n, mlir::Block &block, mlir::ValueRange values);
bool requireSameType(Node &n, mlir::Value first, mlir::Value second,
                     const llvm::Twine &what);
/// The result types of a branch or a loop are known only once its regions have
/// been lowered. So the regions are built inside a temporary op, and then moved
/// to the real one. After a failure they stay in the temporary op.
mlir::Operation *makeHolder(Node &n, size_t regions);
void moveRegions(mlir::Operation *holder, mlir::Operation *op);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_OPS_CONTROLFLOW_H
