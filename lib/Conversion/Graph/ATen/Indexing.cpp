//===- Indexing.cpp - Gathers and scatters --------------------------------===//

#include "Conversion/Graph/ATen/Families.h"

using namespace mlir;

namespace treadle::graph::aten {

static Array toIndices(Array x) {
  Node &n = Node::of(x);
  // PyTorch reads these as masks, whose number of elements depends on data.
  n.require(x.element().isInteger() && x.width() > 8,
            "does not support indices of type " + toString(x.element()));
  return convert(x, n.getBuilder().getI64Type());
}

Array checkIndices(Call &call, Array indices, const Extent &size, bool wraps) {
  indices = toIndices(indices);
  Array limit = call.build(size, indices.element());
  if (wraps) {
    Array wrapped = indices + limit;
    indices = select(indices < 0, wrapped, indices);
  }
  Array isBelow = indices < limit;
  std::optional<int64_t> known = size.getConstant();
  checkAll(isBelow & (indices >= 0),
           "index out of range" +
               (known ? " for a size of " + std::to_string(*known) : ""));
  return indices;
}

Array gatherAlong(Array x, int64_t axis, Array indices) {
  x = moveAxis(x, axis, -1);
  return moveAxis(gather(x, moveAxis(indices, axis, -1), -1, x.rank() - 1), -1,
                  axis);
}

Array scatterAlong(Array x, int64_t axis, Array indices, Array updates,
                   BinaryFunction combine) {
  ArrayBuilder &b = x.builder();
  if (updates.count() == 0 || b.hasFailed())
    return x;
  Integers others = without(range(x.rank()), axis);
  auto op = b.make<ScatterOp>(Type(x.type()), Value(x), Value(updates), indices,
                              Sizes(), Sizes(axis), others, others, Sizes(axis),
                              /*index_vector_dim=*/x.rank());
  fill(b, op.getBody(), x.element(), combine);
  return b.verify(op)[0];
}

/// Keeps the first elements along each axis but one, as many as `extents` has.
static Array crop(Call &call, Array x, ArrayRef<Extent> extents,
                  int64_t except = -1) {
  Extents own = call.getExtents(x);
  if (call.node.require(own.size() == extents.size(), "expected one rank"))
    for (int64_t axis : range(x.rank()))
      if (axis != except && own[axis] != extents[axis])
        x = call.slice(x, axis, 0, extents[axis]);
  return x;
}

//===----------------------------------------------------------------------===//
// An index along one axis
//===----------------------------------------------------------------------===//

static Outputs lowerGather(Call &call) {
  call.ignore("sparse_grad");
  Array x = atLeastVector(call.tensor("self"));
  int64_t axis = x.axis(call.integer("dim"));
  Array indices = checkIndices(call, atLeastVector(call.tensor("index")),
                               call.getExtents(x)[axis]);
  return call.asResult(gatherAlong(
      crop(call, x, call.getExtents(indices), axis), axis, indices));
}

static Outputs lowerIndexSelect(Call &call) {
  Array x = atLeastVector(call.tensor("self"));
  int64_t axis = x.axis(call.integer("dim"));
  Array indices =
      checkIndices(call, call.tensor("index"), call.getExtents(x)[axis]);
  return call.asResult(gather(x, indices, axis));
}

using Scatter = function_ref<Array(Array x, Array updates, BinaryFunction)>;

/// Follows the arguments `reduce` and `include_self`. Without them, the op adds
/// if its name says so, and otherwise overwrites.
static Array applyUpdates(Call &call, Array x, Array updates, Scatter scatter) {
  enum : uint8_t { kSum, kAdd, kMean, kProd, kMultiply, kMax, kMin };
  if (!call.has("reduce") && !call.getOverload().contains("_add."))
    return scatter(x, updates, overwrite);
  size_t kind = call.has("reduce")
                    ? call.choose("reduce", {"sum", "add", "mean", "prod",
                                             "multiply", "amax", "amin"})
                    : kSum;
  Combiner combiner = kind <= kMean       ? Combiner::Add
                      : kind <= kMultiply ? Combiner::Mul
                      : kind == kMax      ? Combiner::Max
                                          : Combiner::Min;
  x = widen(x);
  updates = widen(updates);
  auto filled = [&](Array model, double value) {
    return call.expand(scalarLike(model, value), call.getExtents(model));
  };
  bool includesSelf = !call.has("include_self") || call.flag("include_self");
  if (!includesSelf)
    x = scatter(x, filled(updates, getInitialValue(call.node, combiner)),
                overwrite);
  Array total = scatter(x, updates, getFunction(combiner));
  if (kind != kMean)
    return total;
  Array counts = filled(x, includesSelf);
  counts = max(scatter(counts, filled(updates, 1), apply<AddOp>), 1);
  // The mean of integers is rounded down.
  if (x.element().isInteger()) {
    Array lowered = total - counts + 1;
    total = select(total < 0, lowered, total);
  }
  return total / counts;
}

static Outputs lowerScatter(Call &call) {
  Array x = atLeastVector(call.tensor("self"));
  Array indices = atLeastVector(call.tensor("index"));
  int64_t axis = x.axis(call.integer("dim"));
  if (indices.count() == 0) {
    call.ignore("src value reduce include_self");
    return call.tensor("self");
  }
  Extents whole = call.getExtents(x), own = call.getExtents(indices);
  if (!call.node.require(whole.size() == own.size(), "expected one rank"))
    return {};
  indices = checkIndices(call, indices, whole[axis]);
  Array updates =
      call.has("src")
          ? crop(call, atLeastVector(call.operand("src", x.element())), own)
          : call.expand(call.operand("value", x.element()), own);
  // Where the indices are smaller than `x`, they are filled with -1, which
  // updates nothing.
  Extents low(x.rank()), high(x.rank());
  for (int64_t other : without(range(x.rank()), axis))
    high[other] = whole[other] - own[other];
  auto grow = [&](Array part) {
    return high == low ? part : call.pad(part, scalarLike(part, -1), low, high);
  };
  indices = grow(indices);
  return call.asResult(applyUpdates(
      call, x, grow(updates), [&](Array into, Array from, BinaryFunction f) {
        return scatterAlong(into, axis, indices, from, f);
      }));
}

/// Each index updates a whole slice.
static Outputs lowerSliceUpdate(Call &call) {
  Array x = atLeastVector(call.tensor("self"));
  int64_t axis = x.axis(call.integer("dim"));
  Array indices = checkIndices(call, atLeastVector(call.tensor("index")),
                               call.getExtents(x)[axis]);
  Array updates = atLeastVector(call.operand("source", x.element()));
  if (call.has("alpha"))
    updates = scaleBy(call, widen(updates), "alpha");
  x = moveAxis(x, axis, 0);
  x = applyUpdates(call, x, moveAxis(updates, axis, 0),
                   [&](Array into, Array from, BinaryFunction f) {
                     return scatterNd(into, expandDims(indices, 1), from, f);
                   });
  return call.asResult(moveAxis(x, 0, axis));
}

static Outputs lowerEmbedding(Call &call) {
  call.ignore("padding_idx scale_grad_by_freq sparse");
  Array table = call.tensor("weight");
  if (table.size(0); call.node.hasFailed())
    return {};
  return gather(table, checkIndices(call, call.tensor("indices"),
                                    call.getExtents(table)[0]));
}

static Outputs lowerEmbeddingGradient(Call &call) {
  Array gradient = readWide(call, "grad_output");
  Array indices = expandDims(toIndices(call.tensor("indices")), -1);
  Extent rows = call.extent("num_weights");
  if (call.flag("scale_grad_by_freq")) {
    Array ones = call.expand(scalarLike(gradient, 1), call.getExtents(indices));
    Array counts = scatterNd(call.zeros({rows, 1}, gradient.element()), indices,
                             ones, apply<AddOp>);
    gradient = gradient / gatherNd(counts, indices);
  }
  Array isPadding = indices == call.operand("padding_idx", indices.element());
  indices = select(isPadding, -1, indices);
  return scatterNd(call.zeros(call.getResultExtents(), gradient.element()),
                   indices, gradient, apply<AddOp>);
}

//===----------------------------------------------------------------------===//
// NumPy's advanced indexing
//===----------------------------------------------------------------------===//

namespace {
struct Subscript {
  /// The ops whose names say that they are unsafe do not check the indices.
  Subscript(Call &call, Array x);

  /// An index vector for each slice, along a last axis.
  Array getVectors() const { return stack(indices, -1); }
  /// The order of the axes of `x` that has the indexed ones first.
  Integers getOrder(Array x) const {
    return join(axes, without(range(x.rank()), axes));
  }
  /// From the slices, with the axes of the indices first, to the op's result.
  /// Those axes take the place of the indexed ones if these are adjacent.
  Integers getResultOrder(int64_t rank) const {
    int64_t own = indices[0].rank();
    bool areAdjacent = axes.back() - axes[0] + 1 == std::ssize(axes);
    int64_t end = own + (areAdjacent ? axes[0] : 0);
    return join(range(own, end), range(own), range(end, rank));
  }

  Integers axes;
  /// They have one shape.
  Arrays indices;
};
} // namespace

Subscript::Subscript(Call &call, Array x) {
  Extents extents = call.getExtents(x);
  Integers shape;
  for (auto [axis, given] : llvm::enumerate(call.optionalTensors("indices"))) {
    if (!given ||
        !call.node.require(axis < extents.size(), "there are too many indices"))
      continue;
    Array index = toIndices(*given);
    if (call.getOverload().starts_with("_unsafe")) {
      Array wrapped = index + call.build(extents[axis], index.element());
      index = select(index < 0, wrapped, index);
    } else {
      index = checkIndices(call, index, extents[axis], /*wraps=*/true);
    }
    axes.push_back(axis);
    indices.push_back(index);
    shape = broadcastShapes(call.node, shape, index.shape());
  }
  call.node.require(!axes.empty(), "expected an index");
  for (Array &index : indices)
    index = broadcastTo(index, shape);
}

static Outputs lowerIndex(Call &call) {
  Array x = call.tensor("self");
  Subscript subscript(call, x);
  if (call.node.hasFailed())
    return {};
  if (subscript.axes.size() == 1)
    return gather(x, subscript.indices[0], subscript.axes[0]);
  x = transpose(x, subscript.getOrder(x));
  x = gatherNd(x, subscript.getVectors());
  return transpose(x, subscript.getResultOrder(x.rank()));
}

static Outputs lowerIndexPut(Call &call) {
  Array x = call.tensor("self");
  Subscript subscript(call, x);
  if (call.node.hasFailed())
    return {};
  bool accumulates = call.flag("accumulate");
  Integers order = subscript.getOrder(x);
  Array values = call.operand("values", x.element());
  Array vectors = subscript.getVectors();
  x = transpose(accumulates ? widen(x) : x, order);

  Extents slices = call.getExtents(vectors), stated;
  slices.pop_back();
  llvm::append_range(
      slices, llvm::drop_begin(call.getExtents(x), subscript.axes.size()));
  int64_t rank = std::ssize(slices);
  Integers toStated = subscript.getResultOrder(rank);
  for (int64_t axis : toStated)
    stated.push_back(slices[axis]);
  while (values.rank() > rank && !call.node.hasFailed())
    values = dropAxis(values, 0);
  values = transpose(call.expand(convert(values, x.element()), stated),
                     findPositions(toStated, range(rank)));
  x = scatterNd(x, vectors, values,
                accumulates ? getFunction(Combiner::Add) : overwrite);
  return transpose(x, findPositions(order, range(x.rank())));
}

/// `x[mask] = value` needs no count of the mask if all its places get one
/// value.
static Outputs lowerIndexOrMaskPut(Call &call) {
  SmallVector<std::optional<Array>> indices = call.optionalTensors("indices");
  auto given =
      llvm::filter_to_vector(range(std::ssize(indices)), [&](int64_t axis) {
        return indices[axis].has_value();
      });
  if (given.size() != 1 || !indices[given[0]]->element().isInteger(1))
    return lowerIndexPut(call);
  Array x = call.tensor("self"), mask = *indices[given[0]];
  Array value = call.operand("values", x.element());
  int64_t end = given[0] + mask.rank();
  while (value.rank() > 0 && value.size(0) == 1)
    value = dropAxis(value, 0);
  if (!call.node.require(value.rank() <= x.rank() - end,
                         "does not support a value for each element of a mask"))
    return {};
  mask = broadcastAlong(mask, x.shape(), range(given[0], end));
  return select(mask, call.flag("accumulate") ? x + value : value, x);
}

void addIndexingOps(OpRegistry &ops) {
  ops.beginFamily("Gathers and scatters");
  add(ops, "gather.default", lowerGather);
  add(ops, "index_select.default", lowerIndexSelect);
  add(ops,
      "scatter.src scatter.value scatter.reduce scatter.value_reduce "
      "scatter_add.default scatter_reduce.two",
      lowerScatter);
  add(ops, "index_add.default index_copy.default index_reduce.default",
      lowerSliceUpdate);
  add(ops, "embedding.default", lowerEmbedding);
  add(ops, "embedding_dense_backward.default", lowerEmbeddingGradient);
  add(ops, "index.Tensor _unsafe_index.Tensor", lowerIndex);
  add(ops, "index_put.default _unsafe_index_put.default", lowerIndexOrMaskPut);
}

} // namespace treadle::graph::aten
