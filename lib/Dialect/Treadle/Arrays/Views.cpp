//===- Views.cpp - Functions that move elements ---------------------------===//

#include "Dialect/Treadle/Arrays/Views.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Constraints.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle {

Array reshape(Array x, Sizes shape) {
  Integers sizes(shape);
  if (int64_t *unknown = llvm::find(sizes, -1); unknown != sizes.end()) {
    *unknown = 1;
    // If the new shape has a 0, the size is inferred from the nonzero sizes.
    auto count = [&](Sizes list) {
      return llvm::is_contained(sizes, 0)
                 ? product(llvm::filter_to_vector(
                       list, [](int64_t size) { return size != 0; }))
                 : product(list);
    };
    *unknown = count(x.shape()) / count(sizes);
  }
  if (x.shape() == Sizes(sizes))
    return x;
  if (product(sizes) != x.count())
    x.builder().fail("cannot reshape " + toString(x.shape()) + " to " +
                     toString(shape));
  return x.builder().build<ReshapeOp>(sizes, x.element(), x);
}

Array expandDims(Array x, int64_t axis) {
  if (axis < -x.rank() - 1 || axis > x.rank())
    return x.builder().fail("cannot add axis " + Twine(axis) +
                            " to a tensor of shape " + toString(x.shape()));
  Integers shape(x.shape());
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, shape);
}

Array dropAxis(Array x, int64_t axis) {
  Integers shape(x.shape());
  if (x.builder().require(x.size(axis) == 1, "expected axis " + Twine(axis) +
                                                 " to have size 1, but got " +
                                                 Twine(x.size(axis))))
    shape.erase(shape.begin() + x.axis(axis));
  return reshape(x, shape);
}

Array broadcastAlong(Array x, Sizes shape, Sizes axes) {
  if (x.rank() == 0 && shape.empty() && axes.empty())
    return x;
  return x.builder().build<BroadcastOp>(shape, x.element(), x, axes);
}

Array broadcastTo(Array x, Sizes shape) {
  if (x.shape() == shape)
    return x;
  if (Sizes(broadcastShapes(x.builder(), x.shape(), shape)) != shape)
    x.builder().fail("cannot broadcast " + toString(x.shape()) + " to " +
                     toString(shape));
  int64_t rank = shape.size();
  return broadcastAlong(x, shape, range(rank - x.rank(), rank));
}

Array transpose(Array x, Sizes permutation) {
  Integers axes, shape;
  for (int64_t axis : permutation) {
    axes.push_back(x.axis(axis));
    shape.push_back(x.size(axis));
  }
  if (axes == range(x.rank()))
    return x;
  return x.builder().build<TransposeOp>(shape, x.element(), x, axes);
}

Array moveAxis(Array x, int64_t from, int64_t to) {
  Integers order = range(x.rank());
  from = x.axis(from), to = x.axis(to);
  llvm::erase(order, from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Array reverse(Array x, Sizes axes) {
  if (axes.empty())
    return x;
  return x.builder().build<ReverseOp>(
      x.shape(), x.element(), x,
      llvm::map_to_vector(axes, [&](int64_t axis) { return x.axis(axis); }));
}

Array slice(Array x, Sizes starts, Sizes limits, Sizes strides) {
  Integers steps(strides), shape;
  steps.resize(starts.size(), 1);
  for (auto [start, limit, step, size] :
       llvm::zip(starts, limits, steps, x.shape())) {
    if (start < 0 || start > limit || limit > size || step < 1)
      x.builder().fail("cannot slice " + toString(x.shape()) + " from " +
                       toString(starts) + " to " + toString(limits));
    shape.push_back(x.builder().hasFailed() || start == limit
                        ? 0
                        : (limit - start - 1) / step + 1);
  }
  if (x.shape() == Sizes(shape))
    return x;
  return x.builder().build<SliceOp>(shape, x.element(), x, starts, limits,
                                    steps);
}

/// Returns `base` with its entry for an axis of `x` replaced.
static Integers withEntry(Array x, Integers base, int64_t axis, int64_t entry) {
  if (axis = x.axis(axis); axis < x.rank())
    base[axis] = entry;
  return base;
}

Array sliceAxis(Array x, int64_t axis, int64_t start, int64_t limit) {
  return slice(x, withEntry(x, Integers(x.rank()), axis, start),
               withEntry(x, Integers(x.shape()), axis, limit));
}

Array pick(Array x, int64_t axis, int64_t position) {
  return dropAxis(sliceAxis(x, axis, position, plus(position, 1)), axis);
}

Array pad(Array x, const ArrayOrNumber &value, Sizes low, Sizes high,
          Sizes interior) {
  Integers gaps(interior), shape;
  gaps.resize(x.rank());
  for (auto [size, before, after, gap] : llvm::zip(x.shape(), low, high, gaps))
    shape.push_back(plus(plus(before, after),
                         size + times(std::max<int64_t>(size - 1, 0), gap)));
  if (x.shape() == Sizes(shape) && Integers(low) == Integers(x.rank()) &&
      Integers(high) == Integers(x.rank()))
    return x;
  return x.builder().build<PadOp>(shape, x.element(), x,
                                  value.array ? *value.array
                                              : scalarLike(x, value.number),
                                  low, high, gaps);
}

Array padAxis(Array x, const ArrayOrNumber &value, int64_t axis, int64_t low,
              int64_t high) {
  return pad(x, value, withEntry(x, Integers(x.rank()), axis, low),
             withEntry(x, Integers(x.rank()), axis, high));
}

Array concatenate(ArrayRef<Array> pieces, int64_t axis) {
  Array first = pieces.front();
  int64_t length = 0;
  for (Array piece : pieces) {
    requireShape(
        piece,
        withEntry(first, Integers(first.shape()), axis, piece.size(axis)),
        "each piece");
    length = plus(length, piece.size(axis));
  }
  if (pieces.size() == 1)
    return first;
  return first.builder().build<ConcatenateOp>(
      withEntry(first, Integers(first.shape()), axis, length), first.element(),
      llvm::to_vector_of<Value>(pieces), first.axis(axis));
}

Array stack(ArrayRef<Array> pieces, int64_t axis) {
  return concatenate(
      llvm::map_to_vector(pieces,
                          [&](Array piece) { return expandDims(piece, axis); }),
      axis);
}

static SmallVector<Value> completeStarts(Array x, ArrayRef<Array> starts) {
  auto all = llvm::to_vector_of<Value>(starts);
  while (std::cmp_less(all.size(), x.rank()))
    all.push_back(scalarLike(starts.front(), 0));
  return all;
}

Array dynamicSlice(Array x, ArrayRef<Array> starts, Sizes sizes) {
  return x.builder().build<DynamicSliceOp>(sizes, x.element(), x,
                                           completeStarts(x, starts));
}

Array dynamicUpdate(Array x, Array update, ArrayRef<Array> starts) {
  return x.builder().build<DynamicUpdateSliceOp>(
      x.shape(), x.element(), x, update, completeStarts(x, starts));
}

Array gather(Array x, Array indices, int64_t axis, int64_t batchRank) {
  ArrayBuilder &b = x.builder();
  axis = x.axis(axis);
  if (!b.require(batchRank >= 0 && batchRank <= std::min(axis, indices.rank()),
                 "expected at most " + Twine(std::min(axis, indices.rank())) +
                     " batch dimensions, but got " + Twine(batchRank)))
    return x;
  Sizes picked = indices.shape().drop_front(batchRank);
  Integers shape =
      join(x.shape().take_front(axis), picked, x.shape().drop_front(axis + 1));
  // The op's verifier checks these too, but an empty result needs no op.
  b.require(isa<IntegerType>(indices.element()), "expected integer indices");
  b.require(x.shape().take_front(batchRank) ==
                indices.shape().take_front(batchRank),
            "expected the indices to have the input's batch sizes");
  if (product(shape) == 0)
    return full(b, shape, x.element(), 0);
  b.require(x.size(axis) > 0, "cannot gather from an axis of size 0");
  Integers sizes = withEntry(x, Integers(x.shape()), axis, 1);
  std::fill_n(sizes.begin(), batchRank, 1);
  return b.build<GatherOp>(
      shape, x.element(), x, indices,
      join(range(batchRank, axis), range(axis + picked.size(), shape.size())),
      Sizes(axis), range(batchRank), range(batchRank), Sizes(axis),
      indices.rank(), sizes);
}

Array gatherNd(Array x, Array indices) {
  ArrayBuilder &b = x.builder();
  int64_t depth = indices.size(-1), batchRank = indices.rank() - 1;
  if (!b.require(depth <= x.rank(), "expected indices of at most " +
                                        Twine(x.rank()) + " entries, but got " +
                                        Twine(depth)))
    return x;
  Sizes rest = x.shape().drop_front(depth);
  Integers shape = join(indices.shape().drop_back(), rest);
  if (product(shape) == 0)
    return full(b, shape, x.element(), 0);
  if (depth == 0)
    return broadcastTo(x, shape);
  return b.build<GatherOp>(shape, x.element(), x, indices,
                           range(batchRank, shape.size()), range(depth),
                           Sizes(), Sizes(), range(depth), batchRank,
                           join(Integers(depth, 1), rest));
}

} // namespace treadle
