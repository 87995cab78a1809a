//===- Registry.cpp - What the lowerings of PyTorch's ops share -----------===//

#include "Conversion/Graph/ATen/Families.h"

using namespace mlir;

namespace treadle::graph::aten {

void addOps(OpRegistry &ops) {
  for (auto addFamily : {addInterfaceOps})
    addFamily(ops);
}

Array castTo(Array x, Type element) {
  if (x.element() == element)
    return x;
  if (element.isInteger(1))
    return x != 0;
  return convert(isComplex(element) ? x : treadle::real(x), element);
}

} // namespace treadle::graph::aten
