//===- Indexing.cpp - Gathers, scatters and segments ----------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Transforms/OperandProducers.h"

using namespace mlir;

namespace treadle::graph {

/// Returns one more than the greatest index. The indices must be known at
/// compile time.
static int64_t getBound(Array indices) {
  Integers greatest = Node::of(indices).integers(
      reduce(indices, range(indices.rank()), Combiner::Max));
  return greatest.empty() ? 0 : std::max<int64_t>(plus(greatest[0], 1), 0);
}

/// Each segment starts from `initial`, and ids that are out of range are
/// dropped.
static Array reduceSegments(Array x, Array ids, int64_t count,
                            Combiner combiner, double initial) {
  Node &n = Node::of(x);
  if (!n.require(ids.rank() <= x.rank(), "the ids have too many axes"))
    return x;
  Integers shape = join(count, x.shape().drop_front(ids.rank()));
  return scatter(full(n, shape, x.element(), initial), ids, x,
                 getFunction(combiner));
}

/// Like `reduceSegments`, but the segments start from the combiner's initial
/// value, and an empty one gives `empty`.
static Array reduceSortedSegments(Array x, Array ids, int64_t count,
                                  Combiner combiner, double empty) {
  Node &n = Node::of(x);
  Array result =
      reduceSegments(x, ids, count, combiner, getInitialValue(n, combiner));
  if (empty == getInitialValue(n, combiner))
    return result;
  Type boolean = n.getBuilder().getI1Type();
  Array isUsed = scatter(full(n, count, boolean, 0), ids,
                         full(n, {}, boolean, 1), overwrite);
  return select(broadcastAlong(isUsed, result.shape(), 0), result, empty);
}

/// Sums each segment, and divides by a power of its length. Narrow floats are
/// widened first, as their sum could overflow.
static Array averageSegments(Array x, Array ids, int64_t count, double power) {
  if (power == 0)
    return reduceSegments(x, ids, count, Combiner::Add, 0);
  Array sums = reduceSegments(widen(x), ids, count, Combiner::Add, 0);
  Type counter = x.builder().getBuilder().getI64Type();
  Array lengths =
      convert(max(reduceSegments(full(x.builder(), ids.shape(), counter, 1),
                                 ids, count, Combiner::Add, 0),
                  1),
              sums.element());
  return convert(sums / broadcastAlong(power == 1 ? lengths : sqrt(lengths),
                                       sums.shape(), 0),
                 x.element());
}

/// Replaces an infinite `limit` by the largest finite value of that sign.
static double getFiniteLimit(Type element, double limit) {
  auto real = dyn_cast<FloatType>(element);
  if (!real || std::isfinite(limit))
    return limit;
  return APFloat::getLargest(real.getFloatSemantics(), limit < 0)
      .convertToDouble();
}

static void addSegmentOps(OpRegistry &ops) {
  for (auto [name, combiner] : {std::pair{"Sum", Combiner::Add},
                                {"Prod", Combiner::Mul},
                                {"Max", Combiner::Max},
                                {"Min", Combiner::Min}}) {
    auto getLimit = [combiner](Node &n) {
      return getFiniteLimit(n[0].element(), getInitialValue(n, combiner));
    };
    ops.add(std::string("UnsortedSegment") + name, 3, [=](Node &n) {
      return reduceSegments(n[0], n[1], n.integer(2), combiner, getLimit(n));
    });
    ops.add(std::string("Segment") + name + "V2", 3, [=](Node &n) {
      return reduceSortedSegments(n[0], n[1], n.integer(2), combiner,
                                  getLimit(n));
    });
    ops.add(std::string("Segment") + name, 2, [combiner](Node &n) {
      return reduceSortedSegments(n[0], n.ofRank(1, 1), getBound(n[1]),
                                  combiner, combiner == Combiner::Mul);
    });
  }
  ops.add("SegmentMean", 2, [](Node &n) {
    return averageSegments(n[0], n.ofRank(1, 1), getBound(n[1]), 1);
  });
  for (auto [name, power] : {std::pair{"SparseSegmentSum", 0.0},
                             {"SparseSegmentMean", 1.0},
                             {"SparseSegmentSqrtN", 0.5}}) {
    ops.add(name, 3, [power](Node &n) {
      return averageSegments(gather(n[0], n[1]), n[2], getBound(n[2]), power);
    });
    ops.add(name + std::string("WithNumSegments"), 4, [power](Node &n) {
      return averageSegments(gather(n[0], n[1]), n[2], n.integer(3), power);
    });
  }
}

static Outputs lowerDynamicStitch(Node &n) {
  size_t pairs = n.getNumInputs() / 2;
  if (!n.require(pairs > 0 && n.getNumInputs() % 2 == 0 &&
                     n[0].rank() <= n[pairs].rank(),
                 "expected lists of indices and of data for them"))
    return {};
  int64_t count = 0;
  for (size_t pair = 0; pair < pairs; ++pair)
    count = std::max(count, getBound(n[pair]));
  Array result = full(n, join(count, n[pairs].shape().drop_front(n[0].rank())),
                      n[pairs].element(), 0);
  for (size_t pair = 0; pair < pairs; ++pair)
    result = scatter(result, n[pair], n[pairs + pair], overwrite);
  return result;
}

static Outputs lowerReverseSequence(Node &n) {
  Array x = n[0];
  int64_t batch = x.axis(n.get<int64_t>("batch_dim", 0));
  int64_t sequence = x.axis(n.get<int64_t>("seq_dim"));
  if (!n.require(batch != sequence, "expected two different axes") ||
      !requireShape(n[1], x.size(batch), "the lengths"))
    return {};
  int64_t moved = sequence + (sequence < batch);
  x = moveAxis(x, batch, 0);
  Array lengths = expandDims(n[1], 1);
  Array at = iota(n, {x.size(0), x.size(moved)}, 1, lengths.element());
  Array sources = select(at < lengths, lengths - 1 - at, at);
  return moveAxis(gather(x, sources, moved, 1), 0, batch);
}

/// TensorFlow takes the greater of a least length and the greatest value plus
/// one. That needs no data if the values have been clipped to the length.
static int64_t readBinCount(Node &n) {
  if (n[1].count() == 1 && n[1].element().isInteger(32))
    if (auto [least, most] = findIntegerRange(n[1]); least == most)
      return least;
  return n.integer(1);
}

/// Gives a row of counts for each row of values.
static Outputs lowerBincount(Node &n) {
  Array values = n[0], weights = n[2];
  int64_t bins = readBinCount(n);
  bool isBinary = n.get("binary_output", false);
  if (weights.count() == 0 || isBinary)
    weights = full(n, values.shape(), weights.element(), 1);
  BinaryFunction combine = isBinary ? overwrite : getFunction(Combiner::Add);
  if (n.getOpType() == "Bincount" || values.rank() != 2)
    return scatter(full(n, bins, weights.element(), 0), values, weights,
                   combine);
  return scatterNd(
      full(n, {values.size(0), bins}, weights.element(), 0),
      stack({iota(n, values.shape(), 0, values.element()), values}, -1),
      weights, combine);
}

static Outputs lowerHistogram(Node &n) {
  Type real = n.getBuilder().getF64Type(), index = n.getBuilder().getI32Type();
  int64_t bins = n.integer(2);
  Array low = pick(n[1], 0, 0);
  Array width = convert(pick(n[1], 0, 1) - low, real) / bins;
  Array bin = min(convert(max(n[0], low) - low, real) / width, bins - 1);
  Array counts = full(n, bins, n.get<Type>("dtype", index), 0);
  return scatter(counts, convert(bin, index), scalarLike(counts, 1),
                 apply<AddOp>);
}

/// NaN is ordered after every number.
static Array goesAfter(Array value, Array bound) {
  return (bound <= value) | isNaN(value);
}

/// The number of elements of each sorted row that go before each value.
static Array countBefore(Node &n, bool countsEqual) {
  Array sorted = expandDims(n.ofRank(0, 2), 1);
  Array values = expandDims(n.ofRank(1, 2), 2);
  return sum(convert(countsEqual ? goesAfter(values, sorted) : sorted < values,
                     n.get<Type>("out_type", n.getBuilder().getI32Type())),
             2);
}

static Outputs lowerBucketize(Node &n) {
  auto boundaries = dyn_cast_if_present<ArrayAttr>(n.find("boundaries"));
  if (!boundaries || !llvm::all_of(boundaries, llvm::IsaPred<FloatAttr>))
    return n.fail("expected attribute 'boundaries' to be a list of floats");
  // The boundaries are f32, and so is an integer that is compared with one.
  Type real =
      n[0].element().isF64() ? n[0].element() : n.getBuilder().getF32Type();
  Array edges = constant(n,
                         llvm::map_to_vector(boundaries.getAsRange<FloatAttr>(),
                                             [](FloatAttr edge) {
                                               return edge.getValueAsDouble();
                                             }),
                         real);
  return sum(convert(goesAfter(expandDims(convert(n[0], real), -1), edges),
                     n.getBuilder().getI32Type()),
             -1);
}

static Outputs lowerSparseToDense(Node &n) {
  Array indices = n[0].rank() < 2 ? reshape(n[0], {-1, 1}) : n[0];
  return scatterNd(broadcastTo(n[3], n.integers(1)), indices,
                   broadcastTo(n[2], indices.size(0)), overwrite);
}

/// Inputs 0 to 2 are the indices, the values and the shape of a sparse matrix.
static Outputs lowerSparseProduct(Node &n) {
  int64_t rowAxis = n.get("adjoint_a", false);
  Integers shape = n.integers(2, 2);
  Array values = n.ofRank(1, 1), dense = n.ofRank(3, 2);
  if (n.get("adjoint_b", false))
    dense = conj(transpose(dense, {1, 0}));
  requireShape(n[0], {values.count(), 2}, "the indices");
  requireShape(dense, {shape[1 - rowAxis], dense.size(1)}, "the dense matrix");
  Array terms = gather(dense, pick(n[0], 1, 1 - rowAxis)) *
                expandDims(rowAxis == 0 ? values : conj(values), 1);
  return reduceSegments(terms, pick(n[0], 1, rowAxis), shape[rowAxis],
                        Combiner::Add, 0);
}

void addIndexingOps(OpRegistry &ops) {
  ops.beginFamily("Gathers, scatters and segments");
  ops.add("Gather", 2, [](Node &n) { return gather(n[0], n[1]); });
  ops.add("GatherV2", 3, [](Node &n) {
    auto batchRank = n.get<int64_t>("batch_dims", 0);
    return gather(n[0], n[1], n.integer(2),
                  batchRank < 0 ? batchRank + n[1].rank() : batchRank);
  });
  ops.add("GatherNd", 2, [](Node &n) { return gatherNdByPolicy(n[0], n[1]); });
  ops.add("ScatterNd", 3, [](Node &n) {
    return scatterNdByPolicy(full(n, n.integers(2), n[1].element(), 0), n[0],
                             n[1], apply<AddOp>);
  });
  for (auto [name, combine] :
       {std::pair<const char *, BinaryFunction>{"Add", apply<AddOp>},
        {"Sub", apply<SubOp>},
        {"Max", apply<MaxOp>},
        {"Min", apply<MinOp>},
        {"Update", overwrite}})
    ops.add(std::string("TensorScatter") + name, 3, [combine](Node &n) {
      return scatterNdByPolicy(n[0], n[1], n[2], combine);
    });
  ops.add("SparseTensorDenseAdd", 4, [](Node &n) {
    return scatterNd(n[3], n.ofRank(0, 2), n[1], apply<AddOp>);
  });
  ops.add("SparseTensorDenseMatMul", 4, lowerSparseProduct);
  ops.add("SparseToDense", 4, lowerSparseToDense);
  ops.add("InvertPermutation", 1, [](Node &n) {
    Array x = n.ofRank(0, 1);
    return scatter(x, x, iota(n, x.shape(), 0, x.element()), overwrite);
  });
  ops.add("DynamicStitch ParallelDynamicStitch", kVariadic, lowerDynamicStitch);
  ops.add("ReverseSequence", 2, lowerReverseSequence);
  ops.add("Bincount DenseBincount", 3, lowerBincount);
  ops.add("HistogramFixedWidth", 3, lowerHistogram);
  ops.add("LowerBound", 2, [](Node &n) { return countBefore(n, false); });
  ops.add("UpperBound", 2, [](Node &n) { return countBefore(n, true); });
  ops.add("Bucketize", 1, lowerBucketize);
  addSegmentOps(ops);
}

} // namespace treadle::graph
