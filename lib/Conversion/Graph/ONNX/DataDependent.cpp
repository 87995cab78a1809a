//===- DataDependent.cpp - Shapes that depend on values -------------------===//
//
// The importer follows each of these ops by `_Trim` nodes. The op gives results
// of the greatest size that they could have, and then their true size. So the
// rest of the graph is compiled for that one number, and not for the data.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ONNX/Families.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle::graph::onnx {

static Array toIndices(Array x) {
  return convert(x, x.builder().getBuilder().getI64Type());
}

/// Returns the positions at which a vector is true, followed by zeros, and
/// their number.
static std::pair<Array, Array> findTrue(Array mask) {
  Array ones = toIndices(mask);
  Array targets = select(mask, scan(ones, 0, Combiner::Add) - 1, mask.count());
  return {scatter(fullLike(ones, 0), targets,
                  iota(mask.builder(), mask.shape(), 0, ones.element()),
                  overwrite),
          sum(ones, 0)};
}

/// Returns a row of coordinates for each axis.
static Array unravel(Array positions, Sizes shape) {
  ArrayBuilder &b = positions.builder();
  auto toColumn = [&](Sizes list) {
    return expandDims(max(constant(b, list, positions.element()), 1), 1);
  };
  return expandDims(positions, 0) / toColumn(computeStrides(shape)) %
         toColumn(shape);
}

/// The op's own outputs are those that the node lists.
static Outputs withCount(Node &n, Outputs outputs, Array count) {
  size_t listed = n.getSource().getOutputs().size();
  if (!n.require(listed >= 1 && listed <= outputs.size() + 1,
                 "expected at most " + Twine(outputs.size()) + " outputs"))
    return {};
  outputs.truncate(listed - 1);
  outputs.push_back(count);
  return outputs;
}

static Outputs lowerNonZero(Node &n) {
  auto [positions, count] = findTrue(reshape(n[0] != 0, n[0].count()));
  return withCount(n, unravel(positions, n[0].shape()), count);
}

static Outputs lowerCompress(Node &n) {
  Array x = n.find("axis") ? n[0] : reshape(n[0], n[0].count());
  auto axis = n.get<int64_t>("axis", 0);
  Array mask = n.ofRank(1, 1);
  auto [positions, count] =
      findTrue(sliceAxis(mask, 0, 0, std::min(mask.count(), x.size(axis))));
  return withCount(n, gather(x, positions, axis), count);
}

static Outputs lowerUnique(Node &n) {
  Array x = n.find("axis") ? n[0] : reshape(n[0], n[0].count());
  int64_t axis = x.axis(n.get<int64_t>("axis", 0)), size = x.size(axis);
  Array positions = iota(n, size, 0, n.getBuilder().getI64Type());
  if (size == 0 || n.hasFailed())
    return withCount(n, {x, positions, positions, positions},
                     scalarLike(positions, 0));
  Array rows = reshape(moveAxis(x, axis, 0), {size, x.count() / size});
  auto argsort = [&](Array keys) {
    return toIndices(sortLast(keys, size, /*descending=*/false).second);
  };
  // Stable sorts by each column, from the last, put the rows in order.
  Array order = positions;
  if (int64_t columns = rows.size(1))
    order =
        repeat(scalarLike(positions, columns), positions,
               [&](Array trip, ArrayRef<Array> now) {
                 Array keys = gather(rows, columns - 1 - trip, 1);
                 return Arrays{gather(now[0], argsort(gather(keys, now[0])))};
               })[0];
  rows = gather(rows, order);
  Array starts =
      toIndices(reduce(rows != gather(rows, positions - 1), 1, Combiner::Max) &
                (positions > 0));
  Array groups = scan(starts, 0, Combiner::Add), zeros = fullLike(order, 0);
  Array firsts = scatter(zeros + size, groups, order, apply<MinOp>);
  Array counts = scatter(zeros, groups, zeros + 1, apply<AddOp>);
  Array inverse = scatter(zeros, order, groups, overwrite);
  if (!getFlag(n, "sorted", true)) {
    Array byFirst = argsort(firsts);
    firsts = gather(firsts, byFirst);
    counts = gather(counts, byFirst);
    inverse = gather(argsort(byFirst), inverse);
  }
  return withCount(n, {gather(x, firsts, axis), firsts, inverse, counts},
                   sum(starts, 0) + 1);
}

/// Each trip takes the best box that is left, for every batch and class at
/// once, and drops those that overlap it.
static Outputs lowerNonMaxSuppression(Node &n) {
  Array scores = n.ofRank(1, 3), boxes = n[0];
  int64_t batches = scores.size(0), numBoxes = scores.size(2);
  int64_t most = std::clamp<int64_t>(has(n, 2) ? n.integer(2) : 0, 0, numBoxes);
  Type index = n.getBuilder().getI64Type();
  if (!requireShape(boxes, {batches, numBoxes, 4}, "the boxes") || most == 0 ||
      scores.count() == 0)
    return withCount(n, full(n, {0, 3}, index, 0), full(n, {}, index, 0));
  Array first = sliceAxis(boxes, 2, 0, 2), second = sliceAxis(boxes, 2, 2, 4);
  if (getFlag(n, "center_point_box"))
    std::tie(first, second) = std::pair(first - second / 2, first + second / 2);
  Array low = min(first, second), high = max(first, second);
  auto getArea = [](Array low, Array high) {
    return reduce(max(high - low, 0), -1, Combiner::Mul);
  };
  Array limit = has(n, 3) ? reshape(n[3], {}) : scalarLike(boxes, 0);
  Array isLeft = has(n, 4) ? scores > reshape(n[4], {}) : ~isNaN(scores);
  Array trips =
      min(reduce(sum(toIndices(isLeft), 2), {0, 1}, Combiner::Max), most);
  Array chosen = full(n, {batches, scores.size(1), most}, index, -1);
  // A box of the lowest score must still win over those that are gone.
  scores = max(scores, std::numeric_limits<float>::lowest());
  chosen =
      repeat(trips, {chosen, isLeft}, [&](Array trip, ArrayRef<Array> now) {
        Array best = argReduce(select(now[1], scores, -kInfinity), 2,
                               Combiner::Max, index);
        Array bestLow = expandDims(gather(low, best, 1, 1), 2),
              bestHigh = expandDims(gather(high, best, 1, 1), 2);
        Array shared = getArea(max(bestLow, expandDims(low, 1)),
                               min(bestHigh, expandDims(high, 1)));
        Array both =
            getArea(bestLow, bestHigh) + expandDims(getArea(low, high), 1);
        best = expandDims(best, 2);
        Array entry = select(reduce(now[1], 2, Combiner::Max, true), best, -1);
        Array zero = scalarLike(trip, 0);
        return Arrays{dynamicUpdate(now[0], entry, {zero, zero, trip}),
                      now[1] & ~(shared / (both - shared) > limit) &
                          (iota(n, numBoxes, 0, index) != best)};
      })[0];
  Array flat = reshape(chosen, chosen.count());
  auto [positions, count] = findTrue(flat >= 0);
  Array places = unravel(positions, chosen.shape());
  return withCount(
      n,
      stack({pick(places, 0, 0), pick(places, 0, 1), gather(flat, positions)},
            1),
      count);
}

void addDataDependentOps(OpRegistry &ops) {
  ops.beginFamily("Shapes that depend on values");
  add(ops, "NonZero", 1, "", lowerNonZero);
  add(ops, "Compress", 2, "axis", lowerCompress);
  add(ops, "Unique", 1, "axis sorted", lowerUnique);
  add(ops, "NonMaxSuppression", {2, 5}, "center_point_box",
      lowerNonMaxSuppression);
  add(ops, "_Trim", 2, "axis", [](Node &n) {
    return sliceAxis(n[0], n.get<int64_t>("axis", 0), 0, n.integer(1));
  });
}

} // namespace treadle::graph::onnx
