//===- DataDependent.cpp - Shapes that depend on values -------------------===//
//
// The inputs that decide the shape are compile-time constants, from which the
// positions to keep are worked out here. BoundedNodes.cpp has the forms that
// need no such constant.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/Ops/Families.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <map>
#include <queue>
#include <set>

using namespace mlir;

namespace treadle::graph {

static Type getIndexType(Node &n) {
  return n.get<Type>("out_idx", n.getBuilder().getI32Type());
}

static Array take(Array x, Sizes positions) {
  Node &n = Node::of(x);
  return gather(x, constant(n, positions, n.getBuilder().getI64Type()));
}

/// Returns a key for each element, so that equal elements have equal keys. A
/// NaN has none, as it equals nothing.
static SmallVector<std::optional<int64_t>> getKeys(Array x) {
  if (!x.isFloat())
    return llvm::to_vector_of<std::optional<int64_t>>(Node::of(x).integers(x));
  return llvm::map_to_vector(Node::of(x).reals(x), [](double value) {
    return std::isnan(value)
               ? std::nullopt
               : std::optional(llvm::bit_cast<int64_t>(value + 0.0));
  });
}

static Outputs lowerWhere(Node &n) {
  Array x = n[0];
  Integers strides = computeStrides(x.shape()), coordinates;
  int64_t count = 0;
  for (auto [position, value] : llvm::enumerate(n.reals(x))) {
    if (value == 0)
      continue;
    ++count;
    for (auto [stride, size] : llvm::zip(strides, x.shape()))
      coordinates.push_back(position / stride % size);
  }
  return reshape(constant(n, coordinates, n.getBuilder().getI64Type()),
                 {count, x.rank()});
}

static Outputs lowerUnique(Node &n) {
  Array x = n.ofRank(0, 1);
  std::map<int64_t, int64_t> groups;
  Integers firsts, members, counts;
  for (auto [position, key] : llvm::enumerate(getKeys(x))) {
    int64_t fresh = firsts.size();
    members.push_back(key ? groups.try_emplace(*key, fresh).first->second
                          : fresh);
    if (members.back() == fresh) {
      firsts.push_back(position);
      counts.push_back(0);
    }
    ++counts[members.back()];
  }
  Outputs outputs = {take(x, firsts), constant(n, members, getIndexType(n))};
  if (n.getOpType() == "UniqueWithCounts")
    outputs.push_back(constant(n, counts, getIndexType(n)));
  return outputs;
}

static Outputs lowerListDiff(Node &n) {
  auto others = getKeys(n.ofRank(1, 1));
  std::set excluded(others.begin(), others.end());
  Integers kept;
  for (auto [position, key] : llvm::enumerate(getKeys(n.ofRank(0, 1))))
    if (!key || !excluded.contains(key))
      kept.push_back(position);
  return {take(n[0], kept), constant(n, kept, getIndexType(n))};
}

static Outputs lowerDynamicPartition(Node &n) {
  Array ids = n[1], x = n.ofLeastRank(0, ids.rank());
  SmallVector<Integers> parts(getOutputCount(n, "num_partitions"));
  requireShape(ids, x.shape().take_front(ids.rank()), "the partitions");
  for (auto [position, part] : llvm::enumerate(n.integers(ids)))
    if (n.require(part >= 0 && std::cmp_less(part, parts.size()),
                  "there is no partition " + Twine(part)))
      parts[part].push_back(position);
  Array rows = reshape(x, join(ids.count(), x.shape().drop_front(ids.rank())));
  return llvm::map_to_vector(
      parts, [&](const Integers &part) { return take(rows, part); });
}

static Outputs lowerRaggedRange(Node &n) {
  Integers shape = broadcastShapes(n, n[0].shape(), n[1].shape());
  shape = broadcastShapes(n, broadcastShapes(n, shape, n[2].shape()), 1);
  n.require(shape.size() == 1, "expected scalars or vectors");
  auto spread = [&](size_t input) { return broadcastTo(n[input], shape); };
  Integers splits = {0}, rows, steps;
  for (auto [row, start, limit, delta] :
       llvm::zip(llvm::seq(shape[0]), n.reals(spread(0)), n.reals(spread(1)),
                 n.reals(spread(2)))) {
    double count = std::max(std::ceil((limit - start) / delta), 0.0);
    if (!n.require(count + rows.size() < 1 << 24, "the ranges are too long"))
      return {};
    rows.append(count, row);
    steps.append(range(count));
    splits.push_back(rows.size());
  }
  return {
      constant(n, splits, n.get<Type>("Tsplits", n.getBuilder().getI64Type())),
      take(spread(0), rows) +
          take(spread(2), rows) * constant(n, steps, n[0].element())};
}

/// Intersection over union, of boxes given by any two opposite corners.
static float getOverlap(ArrayRef<double> first, ArrayRef<double> second) {
  float areas[] = {1, 1}, shared = 1;
  for (int axis : {0, 1}) {
    auto [low1, high1] =
        std::minmax<float>({float(first[axis]), float(first[axis + 2])});
    auto [low2, high2] =
        std::minmax<float>({float(second[axis]), float(second[axis + 2])});
    areas[0] *= high1 - low1;
    areas[1] *= high2 - low2;
    shared *= std::max(std::min(high1, high2) - std::max(low1, low2), 0.0f);
  }
  return areas[0] <= 0 || areas[1] <= 0
             ? 0
             : shared / (areas[0] + areas[1] - shared);
}

/// Each version of the op has more inputs than the one before. With a `sigma`,
/// an overlap lowers a box's score and does not remove the box (Bodla et al.,
/// "Soft-NMS").
static Outputs lowerNonMaxSuppression(Node &n) {
  size_t inputs = n.getNumInputs();
  requireShape(n[0], {n.ofRank(1, 1).count(), 4}, "the boxes");
  SmallVector<double> boxes = n.reals(n[0]), scores = n.reals(n[1]);
  int64_t most = n.integer(2);
  float mostOverlap = inputs > 3 ? n.real(3) : n.get("iou_threshold", 0.5f);
  float leastScore = inputs > 4 ? n.real(4) : -INFINITY;
  float sigma = inputs > 5 ? n.real(5) : 0;
  if (!n.require(most >= 0, "expected a count that is not negative"))
    return {};

  // A candidate is its score, its negated index, and the number of chosen boxes
  // that it has been compared with.
  std::priority_queue<std::tuple<float, int64_t, size_t>> candidates;
  for (auto [box, score] : llvm::enumerate(scores))
    if (score > leastScore)
      candidates.emplace(score, -int64_t(box), 0);
  Integers chosen;
  SmallVector<double> chosenScores;
  while (std::cmp_less(chosen.size(), most) && !candidates.empty()) {
    auto [before, negated, compared] = candidates.top();
    candidates.pop();
    float score = before;
    for (int64_t other : llvm::reverse(ArrayRef(chosen).drop_front(compared))) {
      float overlap = getOverlap(ArrayRef(boxes).slice(-negated * 4, 4),
                                 ArrayRef(boxes).slice(other * 4, 4));
      if (sigma > 0)
        score *= std::exp(-0.5f / sigma * overlap * overlap);
      else if (overlap > mostOverlap)
        score = NAN;
    }
    if (score == before) {
      chosen.push_back(-negated);
      chosenScores.push_back(score);
    } else if (score > leastScore) {
      candidates.emplace(score, negated, chosen.size());
    }
  }

  Type index = n.getBuilder().getI32Type();
  int64_t padding =
      n.get("pad_to_max_output_size", false) ? most - chosen.size() : 0;
  Outputs outputs = padAxis(constant(n, chosen, index), 0, 0, 0, padding);
  if (inputs > 5)
    outputs.push_back(
        padAxis(constant(n, chosenScores, n[1].element()), 0, 0, 0, padding));
  if (inputs > 5 || n.getOpType().ends_with("4"))
    outputs.push_back(full(n, {}, index, chosen.size()));
  return outputs;
}

void addDataDependentOps(OpRegistry &ops) {
  ops.beginFamily("Shapes that depend on values");
  ops.add("Where", 1, lowerWhere);
  ops.add("Unique", 1, lowerUnique, "y idx");
  ops.add("UniqueWithCounts", 1, lowerUnique, "y idx count");
  ops.add("ListDiff", 2, lowerListDiff, "out idx");
  ops.add("DynamicPartition", 2, lowerDynamicPartition);
  ops.add("RaggedRange", 3, lowerRaggedRange,
          "rt_nested_splits rt_dense_values");
  ops.add("NonMaxSuppression", 3, lowerNonMaxSuppression);
  ops.add("NonMaxSuppressionV2", 4, lowerNonMaxSuppression);
  ops.add("NonMaxSuppressionV3", 5, lowerNonMaxSuppression);
  ops.add("NonMaxSuppressionV4", 5, lowerNonMaxSuppression,
          "selected_indices valid_outputs");
  ops.add("NonMaxSuppressionV5", 6, lowerNonMaxSuppression,
          "selected_indices selected_scores valid_outputs");
}

} // namespace treadle::graph
