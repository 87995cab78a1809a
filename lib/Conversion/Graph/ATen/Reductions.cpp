//===- Reductions.cpp - Reductions, scans and sorts -----------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Layers.h"

using namespace mlir;

namespace treadle::graph::aten {

/// Reads `dim`, which is an axis or a list. No axes stand for all of them.
static Integers readReducedAxes(Call &call, Array x) {
  call.ignore("keepdim dtype");
  Integers axes;
  if (isa_and_present<IntegerAttr>(call.node.find("dim")))
    axes = {call.integer("dim")};
  else if (call.has("dim"))
    axes = call.integers("dim");
  return axes.empty() || x.rank() == 0 ? range(x.rank()) : axes;
}

static Lowering reducing(Combiner combiner) {
  return [=](Call &call) {
    Array x = call.operand("self", call.getElement());
    return call.asResult(reduce(x, readReducedAxes(call, x), combiner));
  };
}

/// For `any` and `all`, an empty list has no axes.
static Lowering reducingTruth(Combiner combiner) {
  return [=](Call &call) {
    Array x = call.operand("self", call.node.getBuilder().getI1Type());
    Integers axes = readReducedAxes(call, x);
    if (call.getOverload().ends_with(".dims") && call.has("dim") &&
        call.integers("dim").empty())
      return x;
    return call.asResult(reduce(x, axes, combiner));
  };
}

static Outputs lowerMean(Call &call) {
  Array x = call.operand("self", getComputeType(call.getElement()));
  Integers axes = readReducedAxes(call, x);
  Array total = sum(x, axes);
  return call.asResult(total / call.count(x, axes, x.element()));
}

static Outputs lowerVariance(Call &call) {
  Array x = readWide(call, "self");
  Integers axes = readReducedAxes(call, x);
  Array count = call.count(x, axes, getPartType(x.element()));
  Array total = sum(x, axes, /*keepAxes=*/true);
  Array centre = total / castTo(count, x.element()), offsets = x - centre;
  Array squares = sum(real(offsets * conj(offsets)), axes);
  Array freedom = call.has("correction")
                      ? count - call.operand("correction", count.element())
                      : count - 1;
  Outputs outputs = call.asResult(squares / max(freedom, 0));
  if (call.isUsed(1))
    outputs.push_back(call.asResult(centre, 1));
  return outputs;
}

/// The position of each element that is the extreme, or else `otherwise`. NaN
/// is more extreme than any number.
static Array markExtremes(Array x, Array extremes, int64_t axis,
                          double otherwise) {
  Builder &builder = x.builder().getBuilder();
  Array isExtreme = x == extremes;
  if (x.isFloat())
    isExtreme = isExtreme | isNaN(x);
  Type index = builder.getIntegerType(llvm::isInt<32>(x.size(axis)) ? 32 : 64);
  return select(isExtreme, iota(x.builder(), x.shape(), axis, index),
                otherwise);
}

/// Gives the extremes if the op has two results, and their first positions.
static Lowering findingExtremes(Combiner combiner) {
  return [=](Call &call) {
    call.ignore("keepdim");
    Array x = atLeastVector(call.tensor("self"));
    if (!call.has("dim"))
      x = call.reshape(x, multiplyAll(call.getExtents(x)));
    int64_t axis = x.axis(call.has("dim") ? call.integer("dim") : 0);
    Array extremes = reduce(x, axis, combiner, /*keepAxes=*/true);
    Outputs outputs;
    if (call.getNumResults() > 1)
      outputs.push_back(call.asResult(extremes));
    outputs.push_back(call.asResult(reduce(
        markExtremes(x, extremes, axis, kInfinity), axis, Combiner::Min)));
    return outputs;
  };
}

/// A running extreme comes with the last position that has it.
static Lowering scanning(Combiner combiner) {
  return [=](Call &call) {
    call.ignore("dtype");
    Array x = atLeastVector(call.operand("self", call.getElement()));
    int64_t axis = x.axis(call.integer("dim"));
    Array running = scan(x, axis, combiner);
    Outputs outputs = call.asResult(running);
    if (call.isUsed(1))
      outputs.push_back(call.asResult(
          scan(markExtremes(x, running, axis, 0), axis, Combiner::Max)));
    return outputs;
  };
}

/// The results are always stable and sorted, which is right whether or not that
/// was asked for.
static Outputs lowerSort(Call &call) {
  call.ignore("stable sorted");
  Array x = atLeastVector(call.tensor("self"));
  int64_t axis = x.axis(call.integer("dim"));
  bool isTopK = call.has("k");
  auto [values, positions] =
      sortLast(moveAxis(x, axis, -1), isTopK ? call.integer("k") : x.size(axis),
               call.flag(isTopK ? "largest" : "descending"));
  Outputs outputs;
  for (Array result : {values, positions})
    outputs.push_back(call.getShape().empty() ? reshape(result, {})
                                              : moveAxis(result, -1, axis));
  return outputs;
}

void addReductionOps(OpRegistry &ops) {
  ops.beginFamily("Reductions and sorts");
  add(ops, "sum.default sum.dim_IntList", reducing(Combiner::Add));
  add(ops, "prod.default prod.dim_int", reducing(Combiner::Mul));
  add(ops, "amax.default max.default", reducing(Combiner::Max));
  add(ops, "amin.default min.default", reducing(Combiner::Min));
  add(ops, "any.default any.dim any.dims", reducingTruth(Combiner::Max));
  add(ops, "all.default all.dim all.dims", reducingTruth(Combiner::Min));
  add(ops, "mean.default mean.dim", lowerMean);
  add(ops, "var.correction var_mean.correction", lowerVariance);
  add(ops, "argmax.default max.dim", findingExtremes(Combiner::Max));
  add(ops, "argmin.default min.dim", findingExtremes(Combiner::Min));
  add(ops, "cumsum.default", scanning(Combiner::Add));
  add(ops, "cumprod.default", scanning(Combiner::Mul));
  add(ops, "cummax.default", scanning(Combiner::Max));
  add(ops, "cummin.default", scanning(Combiner::Min));
  add(ops, "logcumsumexp.default", [](Call &call) {
    Array x = atLeastVector(readWide(call, "self"));
    return call.asResult(logCumSumExp(x, x.axis(call.integer("dim"))));
  });
  add(ops, "sort.default sort.stable topk.default", lowerSort);
}

} // namespace treadle::graph::aten
