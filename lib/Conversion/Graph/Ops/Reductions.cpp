//===- Reductions.cpp - Reductions, scans and sorts -----------------------===//

#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

Array scan(Array x, int64_t axis, Combiner combiner, bool isReversed,
           bool isExclusive) {
  if (int64_t shift = isReversed ? -1 : 1; isExclusive && x.count() > 0)
    x = padAxis(x, getInitialValue(x.builder(), combiner), axis, shift, -shift);
  return scan(x, axis, combiner, isReversed);
}

static Outputs lowerScan(Node &n, Combiner combiner) {
  return scan(n[0], n.integer(1), combiner, n.get("reverse", false),
              n.get("exclusive", false));
}

/// Puts `value` at a node of each row's max-heap, and sifts it down. The last
/// column is -1, and stands for every missing child.
static Array sink(Array heap, Array node, Array value) {
  Array rows = iota(heap.builder(), value.shape(), 0);
  return repeat(scalarLike(value, llvm::Log2_64(heap.size(1)) + 1),
                {heap, broadcastTo(node, value.shape())},
                [&](Array, ArrayRef<Array> now) {
                  Array first = now[1] * 2 + 1;
                  Array left = gather(now[0], first, 1, 1);
                  Array right = gather(now[0], first + 1, 1, 1);
                  Array child = max(left, right);
                  return Arrays{scatterNd(now[0], stack({rows, now[1]}, 1),
                                          max(child, value), overwrite),
                                select(child > value,
                                       select(right > left, first + 1, first),
                                       now[1])};
                })[0];
}

/// Pops the top of each heap, and pushes `value`: the last element is sifted
/// down from the top, and `value` is sifted up from the last position.
static Array replaceTop(Array heap, Array value) {
  int64_t last = heap.size(1) - 2;
  heap = sink(padAxis(sliceAxis(heap, 1, 0, last), -1, 1, 0, 2),
              scalarLike(heap, 0), pick(heap, 1, last));
  Integers parents = range(heap.size(1));
  for (int64_t node = last; node > 0; node = parents[node])
    parents[node] = (node - 1) / 2;
  Array above =
      gather(heap, constant(heap.builder(), parents, heap.element()), 1);
  Array isTop = iota(heap.builder(), heap.shape(), 1) == 0;
  return max(heap, select(isTop, value, min(value, above)));
}

/// With `sorted=false`, TensorFlow returns its results in the order of a heap
/// that has the least of them on top. This reproduces that order: it builds the
/// heap from the first `count` + 1 elements, and then offers it each of the
/// rest.
static Array getHeapOrder(Array x, int64_t count) {
  int64_t length = x.size(-1);
  Array order = sortLast(reshape(x, {-1, length}), length, true).second;
  Array ranks = sortLast(order, length, false).second;
  Array heap = padAxis(sliceAxis(ranks, 1, 0, count + 1), -1, 1, 0, 1);
  int64_t parents = (count + 1) / 2;
  heap = repeat(scalarLike(ranks, parents), heap,
                [&](Array trip, ArrayRef<Array> now) {
                  Array node = parents - 1 - trip;
                  return Arrays{sink(now[0], node, gather(now[0], node, 1))};
                })[0];
  heap = sink(padAxis(sliceAxis(heap, 1, 0, count), -1, 1, 0, 1),
              scalarLike(ranks, 0), pick(heap, 1, count));
  heap = repeat(scalarLike(ranks, length - count - 1), heap,
                [&](Array trip, ArrayRef<Array> now) {
                  Array offered =
                      expandDims(gather(ranks, trip + (count + 1), 1), 1);
                  return Arrays{select(offered < sliceAxis(now[0], 1, 0, 1),
                                       replaceTop(now[0], offered), now[0])};
                })[0];
  return reshape(gather(order, sliceAxis(heap, 1, 0, count), 1, 1),
                 join(x.shape().drop_back(), count));
}

static Outputs lowerTopK(Node &n) {
  Array x = n[0];
  int64_t count = n.getNumInputs() > 1 ? n.integer(1) : n.get<int64_t>("k");
  auto [values, positions] = sortLast(x, count, /*descending=*/true);
  if (!n.get("sorted", true) && count > 1 && count < x.size(-1) &&
      x.count() > 0) {
    positions = getHeapOrder(x, count);
    values = gather(x, positions, -1, x.rank() - 1);
  }
  return {values,
          convert(positions, n.get<Type>("index_type", positions.element()))};
}

void addReductionOps(OpRegistry &ops) {
  ops.beginFamily("Reductions and sorts");
  for (auto [types, combiner] : {std::pair{"Sum", Combiner::Add},
                                 {"Prod", Combiner::Mul},
                                 {"Max Any", Combiner::Max},
                                 {"Min All", Combiner::Min}})
    ops.add(types, 2, [combiner](Node &n) {
      return reduce(n[0], n.integers(1), combiner, n.get("keep_dims", false));
    });
  ops.add("Mean", 2, [](Node &n) {
    return mean(n[0], n.integers(1), n.get("keep_dims", false));
  });
  ops.add("EuclideanNorm", 2, [](Node &n) {
    Array x = widen(n[0]);
    return convert(
        sqrt(sum(x * conj(x), n.integers(1), n.get("keep_dims", false))),
        n[0].element());
  });
  for (auto [type, combiner] :
       {std::pair{"ArgMax", Combiner::Max}, {"ArgMin", Combiner::Min}})
    ops.add(type, 2, [combiner](Node &n) {
      return argReduce(n[0], n.integer(1), combiner,
                       n.get<Type>("output_type", n.getBuilder().getI64Type()));
    });
  ops.add("Cumsum", 2, [](Node &n) { return lowerScan(n, Combiner::Add); });
  ops.add("Cumprod", 2, [](Node &n) { return lowerScan(n, Combiner::Mul); });
  ops.add("TopK", 1, lowerTopK, "values indices");
  ops.add("TopKV2", 2, lowerTopK, "values indices");
  ops.add("NthElement", 2, [](Node &n) {
    int64_t position = n.integer(1);
    return pick(
        sortLast(n[0], plus(position, 1), n.get("reverse", false)).first, -1,
        position);
  });
}

} // namespace treadle::graph
