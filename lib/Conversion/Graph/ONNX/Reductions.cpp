//===- Reductions.cpp - Reductions, scans and sorts -----------------------===//

#include "Conversion/Graph/ONNX/Families.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// `formula` keeps the axes that it reduces. It is computed in floats if it
/// `needsFloats`, and in at least f32.
static void addReduction(OpRegistry &ops, StringRef type,
                         std::function<Array(Array, Sizes)> formula,
                         bool needsFloats = false) {
  add(ops, type, {1, 2}, "axes keepdims noop_with_empty_axes",
      [=, formula = std::move(formula)](Node &n) {
        Array x = n[0];
        Integers axes = resolveAxes(
            n, findIntegers(n, 1, "axes").value_or(Integers()), x.rank());
        if (axes.empty() && !getFlag(n, "noop_with_empty_axes"))
          axes = range(x.rank());
        Array result = formula(needsFloats && !x.isFloat()
                                   ? convert(x, n.getBuilder().getF64Type())
                                   : widen(x),
                               axes);
        if (!getFlag(n, "keepdims", true))
          result = reshape(result, without(x.shape(), axes));
        return convert(result, x.element());
      });
}

static Array logSumExp(Array x, Sizes axes) {
  Array greatest = reduce(x, axes, Combiner::Max, true);
  greatest = select(isFinite(greatest), greatest, 0);
  return log(sum(exp(x - greatest), axes, true)) + greatest;
}

static Array lowerLogCumSumExp(Node &n) {
  Array x = widen(n[0]);
  int64_t axis = x.axis(n.get<int64_t>("axis", 0));
  return convert(logCumSumExp(x, axis), n[0].element());
}

static Array lowerArgReduction(Node &n, Combiner combiner) {
  Array x = n[0];
  int64_t axis = x.axis(n.get<int64_t>("axis", 0));
  Type index = n.getBuilder().getI64Type();
  Array position = getFlag(n, "select_last_index")
                       ? x.size(axis) - 1 -
                             argReduce(reverse(x, axis), axis, combiner, index)
                       : argReduce(x, axis, combiner, index);
  return getFlag(n, "keepdims", true) ? expandDims(position, axis) : position;
}

static Array lowerCumulative(Node &n, Combiner combiner) {
  return scan(n[0], n.integer(1), combiner, getFlag(n, "reverse"),
              getFlag(n, "exclusive"));
}

/// Without `sorted` any order is right, so the results are always sorted.
static Outputs lowerTopK(Node &n) {
  auto axis = n.get<int64_t>("axis", -1);
  auto [values, positions] = sortLast(
      moveAxis(n[0], axis, -1), has(n, 1) ? n.integer(1) : n.get<int64_t>("k"),
      getFlag(n, "largest", true));
  return {moveAxis(values, -1, axis),
          moveAxis(convert(positions, n.getBuilder().getI64Type()), -1, axis)};
}

void addReductionOps(OpRegistry &ops) {
  ops.beginFamily("Reductions and sorts");
  for (auto [type, combiner] : {std::pair{"ReduceSum", Combiner::Add},
                                {"ReduceProd", Combiner::Mul},
                                {"ReduceMax", Combiner::Max},
                                {"ReduceMin", Combiner::Min}})
    addReduction(ops, type, [combiner](Array x, Sizes axes) {
      return reduce(x, axes, combiner, true);
    });
  addReduction(ops, "ReduceMean",
               [](Array x, Sizes axes) { return mean(x, axes, true); });
  addReduction(ops, "ReduceL1",
               [](Array x, Sizes axes) { return sum(abs(x), axes, true); });
  addReduction(ops, "ReduceSumSquare",
               [](Array x, Sizes axes) { return sum(x * x, axes, true); });
  addReduction(
      ops, "ReduceL2",
      [](Array x, Sizes axes) { return sqrt(sum(x * x, axes, true)); }, true);
  addReduction(
      ops, "ReduceLogSum",
      [](Array x, Sizes axes) { return log(sum(x, axes, true)); }, true);
  addReduction(ops, "ReduceLogSumExp", logSumExp, true);
  add(ops, "ArgMax", 1, "axis keepdims select_last_index",
      [](Node &n) { return lowerArgReduction(n, Combiner::Max); });
  add(ops, "ArgMin", 1, "axis keepdims select_last_index",
      [](Node &n) { return lowerArgReduction(n, Combiner::Min); });
  add(ops, "CumSum", 2, "exclusive reverse",
      [](Node &n) { return lowerCumulative(n, Combiner::Add); });
  add(ops, "CumProd", 2, "exclusive reverse",
      [](Node &n) { return lowerCumulative(n, Combiner::Mul); });
  add(ops, "LogCumSumExp", 1, "axis", lowerLogCumSumExp);
  add(ops, "TopK", {1, 2}, "axis k largest sorted", lowerTopK);
}

} // namespace treadle::graph::onnx
