//===- Products.cpp - Matrix products and einsums -------------------------===//

#include "Conversion/Graph/Einsum.h"
#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

static Outputs lowerBatchMatMul(Node &n) {
  auto element = n.get<Type>("Tout", n[0].element());
  bool adjoins[] = {n.get("adj_x", false), n.get("adj_y", false)};
  auto get = [&](size_t input) {
    return convert(adjoins[input] ? conj(n[input]) : n[input], element);
  };
  return matmul(get(0), get(1), adjoins[0], adjoins[1]);
}

static Outputs lowerCross(Node &n) {
  n.require(n[0].size(-1) == 3, "expected vectors of 3 elements");
  requireShape(n[1], n[0].shape(), "input 1");
  auto component = [&](int i, int j) {
    return pick(n[0], -1, i) * pick(n[1], -1, j) -
           pick(n[0], -1, j) * pick(n[1], -1, i);
  };
  return stack({component(1, 2), component(2, 0), component(0, 1)}, -1);
}

void addProductOps(OpRegistry &ops) {
  ops.beginFamily("Products");
  ops.add("MatMul", 2, [](Node &n) {
    return matmul(n.ofRank(0, 2), n.ofRank(1, 2), n.get("transpose_a", false),
                  n.get("transpose_b", false));
  });
  ops.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", 2, lowerBatchMatMul);
  ops.add("Einsum", kVariadic, [](Node &n) {
    return einsum(n.get<StringRef>("equation"), n.inputs());
  });
  ops.add("Cross", 2, lowerCross);
}

} // namespace treadle::graph
