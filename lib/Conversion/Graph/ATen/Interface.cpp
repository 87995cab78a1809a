//===- Interface.cpp - Ties PyTorch's symbols to the arguments ------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/GraphLowering.h"

using namespace mlir;

namespace treadle::graph::aten {

/// Gives a vector of one size of each input, along the axis in `axes`.
static Outputs lowerSymbols(Node &n) {
  BoundedShapes *shapes = n.getGraph().getBoundedShapes();
  auto axes = n.get<Integers>("axes");
  if (!n.require(shapes && !axes.empty() && axes.size() == n.getNumInputs(),
                 "expected an axis for each input, and a range of sizes"))
    return {};
  Arrays sizes;
  for (auto [x, given] : llvm::zip(n.inputs(), axes))
    if (int64_t axis = x.axis(given); !n.hasFailed())
      sizes.push_back(shapes->algebra.build(n, shapes->getExtents(x)[axis]));
  return n.hasFailed() ? Outputs() : stack(sizes, 0);
}

/// Each dynamic size of an argument is an unknown of its own, until this op has
/// checked that it is what the symbols say.
static Outputs lowerArgument(Call &call) {
  Array x = call.tensor("self");
  BoundedShapes *shapes = call.getBoundedShapes();
  Extents expected = call.getResultExtents();
  if (!shapes)
    return x;
  return call.bounded(x, [&](Array argument) {
    for (auto [own, size] : llvm::zip(shapes->getExtents(argument), expected))
      shapes->requireEqual(call.node, own, size);
    return argument;
  });
}

void addInterfaceOps(OpRegistry &ops) {
  // Their names have no overload, so they cannot be those of PyTorch's ops.
  ops.add("aten._symbols", OpRegistry::kVariadic, lowerSymbols);
  add(ops, "_argument", lowerArgument);
}

} // namespace treadle::graph::aten
