//===- Families.h - The lowerings of PyTorch's ops ------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ATEN_FAMILIES_H
#define TREADLE_CONVERSION_GRAPH_ATEN_FAMILIES_H

#include "Conversion/Graph/ATen/Call.h"

namespace treadle::graph::aten {

constexpr llvm::StringLiteral kPrefix = "aten.";

/// Adds every family.
void addOps(OpRegistry &ops);

void addInterfaceOps(OpRegistry &ops);

/// Converts as `Tensor.to` does.
Array castTo(Array x, Type element);

} // namespace treadle::graph::aten

#endif // TREADLE_CONVERSION_GRAPH_ATEN_FAMILIES_H
