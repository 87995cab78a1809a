//===- Products.cpp - Matrix products and determinants --------------------===//

#include "Conversion/Graph/Einsum.h"
#include "Conversion/Graph/ONNX/Families.h"

using namespace mlir;

namespace treadle::graph::onnx {

Array multiplyAsNumPy(Array lhs, Array rhs) {
  Array result = matmul(lhs.rank() == 1 ? expandDims(lhs, 0) : lhs,
                        rhs.rank() == 1 ? expandDims(rhs, 1) : rhs);
  if (lhs.rank() == 1)
    result = dropAxis(result, -2);
  return rhs.rank() == 1 ? dropAxis(result, -1) : result;
}

static Array lowerGemm(Node &n) {
  Array a = widen(n[0]), b = widen(n.ofRank(1, 2));
  if (getFlag(n, "transA") && a.rank() > 1)
    a = moveAxis(a, -1, -2);
  auto scale = [&](Array x, float factor) {
    if (factor == 1)
      return widen(x);
    return x.isFloat()
               ? widen(x) * factor
               : convert(convert(x, n.getBuilder().getF64Type()) * factor,
                         x.element());
  };
  Array result =
      scale(multiplyAsNumPy(a, getFlag(n, "transB") ? transpose(b, {1, 0}) : b),
            n.get("alpha", 1.0f));
  if (float beta = n.get("beta", 1.0f); has(n, 2) && beta != 0)
    result = result + broadcastTo(scale(n[2], beta), result.shape());
  return convert(result, n[0].element());
}

static Array lowerDet(Node &n) {
  Array a = widen(n.ofLeastRank(0, 2));
  if (!requireInexact(a, /*allowsComplex=*/false) ||
      !n.require(a.size(-1) == a.size(-2), "expected square matrices"))
    return a;
  return convert(getDeterminant(a), n[0].element());
}

void addProductOps(OpRegistry &ops) {
  ops.beginFamily("Products");
  add(ops, "MatMul", 2, "",
      [](Node &n) { return multiplyAsNumPy(n[0], n[1]); });
  add(ops, "Gemm", {2, 3}, "alpha beta transA transB", lowerGemm);
  add(ops, "Einsum", {1, kMany}, "equation",
      [](Node &n) { return einsum(n.get<StringRef>("equation"), n.inputs()); });
  add(ops, "Det", 1, "", lowerDet);
}

} // namespace treadle::graph::onnx
