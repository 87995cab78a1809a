//===- Views.cpp - Moves elements between dynamic dimensions --------------===//
//
// Where the padding of the operand would not end up as that of the result, the
// op becomes a gather along the dimension, which fuses as any view does.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Views.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "Dialect/Treadle/IR/Constraints.h"

#include <numeric>

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

namespace {
/// Adjacent dimensions of one side of a reshape.
struct DimensionGroup {
  /// Whether all padding comes after all elements.
  bool isDense() const {
    return countOuter() == 0 ||
           llvm::all_of(extents.take_front(countOuter() - 1),
                        [](const Extent &extent) { return extent == 1; });
  }
  /// The dimensions up to the last dynamic one.
  size_t countOuter() const {
    size_t count = extents.size();
    while (count > 0 && extents[count - 1].isConstant())
      --count;
    return count;
  }
  /// The elements that stay together, whatever the extents are.
  int64_t getRun() const { return product(bounds.drop_front(countOuter())); }

  ArrayRef<Extent> extents;
  Sizes bounds;
};
} // namespace

/// Cuts both shapes into the most groups that have equal products.
static SmallVector<std::pair<DimensionGroup, DimensionGroup>>
pairGroups(DimensionGroup from, DimensionGroup to) {
  SmallVector<std::pair<DimensionGroup, DimensionGroup>> pairs;
  auto cut = [](DimensionGroup &rest, size_t count) {
    DimensionGroup front{rest.extents.take_front(count),
                         rest.bounds.take_front(count)};
    rest = {rest.extents.drop_front(count), rest.bounds.drop_front(count)};
    return front;
  };
  for (size_t i = 1; i < from.extents.size(); ++i) {
    Extent count = multiplyAll(from.extents.take_front(i));
    for (size_t j = 1; j < to.extents.size(); ++j) {
      if (count == 0 || multiplyAll(to.extents.take_front(j)) != count)
        continue;
      pairs.emplace_back(cut(from, i), cut(to, j));
      i = 0;
      break;
    }
  }
  pairs.emplace_back(from, to);
  return pairs;
}

Array BoundedShapes::reshape(Array x, ArrayRef<Extent> to) {
  ArrayBuilder &b = x.builder();
  Extents from = getExtents(x);
  Extent before = multiplyAll(from), after = multiplyAll(to);
  require(b, algebra.isEqual(before, after),
          "expected a result of {0} elements, but got {1}", {before, after});
  x = withExtents(x, from);
  Integers fromBounds(x.shape()), toBounds = getBounds(to);
  if (x.count() == 0 || product(toBounds) == 0)
    return withExtents(full(b, toBounds, x.element(), 0), to);

  // The groups are reshaped from the last to the first.
  auto pairs = pairGroups({from, fromBounds}, {to, toBounds});
  if (llvm::any_of(pairs, [](auto &pair) {
        return !pair.first.isDense() || !pair.second.isDense();
      }))
    x = hidePadding(x, range(x.rank()));
  Integers outer = fromBounds, done;
  for (auto [source, target] : llvm::reverse(pairs)) {
    if (b.hasFailed())
      return x;
    outer.pop_back_n(source.bounds.size());
    int64_t dim = outer.size();
    if (source.isDense() && target.isDense()) {
      if (product(source.bounds) != product(target.bounds))
        x = resize(
            treadle::reshape(x, join(outer, product(source.bounds), done)),
            join(outer, product(target.bounds), done));
    } else {
      // Each run of the target finds its number among the true elements, and
      // from that its place among the padded ones of the source.
      int64_t run = std::gcd(source.getRun(), target.getRun());
      Integers shape = join(target.bounds.take_front(target.countOuter()),
                            target.getRun() / run);
      Array number = getPositions(b, shape, 0);
      if (!llvm::isInt<30>(product(source.bounds)))
        number = convert(number, b.getBuilder().getI64Type());
      for (size_t i : llvm::seq<size_t>(1, shape.size()))
        number =
            number * buildLike(number, i + 1 < shape.size() ? target.extents[i]
                                                            : shape[i]) +
            iota(b, shape, i, number.element());
      Array place = number;
      if (!source.isDense()) {
        int64_t stride = source.getRun() / run;
        place = number % stride;
        number = number / stride;
        for (size_t i = source.countOuter() - 1; i > 0; --i) {
          Array size = buildLike(number, algebra.max(source.extents[i], 1));
          place = place + number % size * stride;
          number = number / size;
          stride *= source.bounds[i];
        }
        place = place + number * stride;
      }
      x = gather(treadle::reshape(
                     x, join(outer, {product(source.bounds) / run, run}, done)),
                 place, dim);
    }
    done = join(target.bounds, done);
  }
  return withExtents(treadle::reshape(x, toBounds), to);
}

/// A static reshape does not say what becomes of an extent, unless it keeps
/// that dimension as it is.
Values BoundedShapes::adaptOp(ArrayBuilder &b, ReshapeOp op) {
  followRule(b, op);
  auto countDynamic = [&](Value tensor) {
    return llvm::count_if(getExtents(tensor), std::not_fn(&Extent::isConstant));
  };
  b.require(countDynamic(op) == countDynamic(op.getInput()),
            "does not support these dynamic sizes");
  return {op};
}

//===----------------------------------------------------------------------===//
// Broadcasts and slices
//===----------------------------------------------------------------------===//

Array BoundedShapes::broadcast(Array x, ArrayRef<Extent> to, Sizes dimensions) {
  ArrayBuilder &b = x.builder();
  Extents from = getExtents(x), result(to);
  for (auto [dim, extent, target] : llvm::enumerate(from, dimensions)) {
    if (extent == 1 || extent == to[target])
      continue;
    if (algebra.getMin(extent) > 1) {
      result[target] = requireEqual(b, extent, to[target]);
    } else {
      require(b,
              algebra.max(algebra.isEqual(extent, 1),
                          algebra.isEqual(extent, to[target])),
              "cannot broadcast a size of {0} to {1}", {extent, to[target]});
      Array positions = getPositions(b, algebra.getMax(to[target]), 0);
      x = take(x, dim, min(positions, buildLike(positions, extent - 1)));
    }
    extent = result[target];
    x = withExtents(x, from);
  }
  return withExtents(
      broadcastAlong(withExtents(x, from), getBounds(result), dimensions),
      result);
}

Extents BoundedShapes::broadcastTogether(ArrayBuilder &b,
                                         MutableArrayRef<Value> tensors) {
  int64_t rank = 0;
  for (Value tensor : tensors)
    rank = std::max(rank, std::ssize(getShape(tensor)));
  Extents shape(rank, 1);
  for (Value tensor : tensors) {
    Extents own = getExtents(tensor);
    for (auto [size, extent] :
         llvm::zip(llvm::reverse(shape), llvm::reverse(own)))
      size = algebra.broadcast(size, extent);
  }
  for (Value &tensor : tensors)
    tensor = broadcast({b, tensor}, shape,
                       range(rank - std::ssize(getShape(tensor)), rank));
  equateShapes(b, tensors);
  return getExtents(tensors.front());
}

Array BoundedShapes::slice(Array x, ArrayRef<Extent> starts,
                           ArrayRef<Extent> counts, Sizes strides) {
  ArrayBuilder &b = x.builder();
  Extents extents = getExtents(x);
  for (auto [dim, start, count, stride] :
       llvm::enumerate(starts, counts, strides)) {
    std::optional<int64_t> first = start.getConstant();
    Extent last = extents[dim] - ((count - 1) * stride + 1);
    require(b,
            algebra.isAtMost(0, count) * (first >= 0 || !first) *
                algebra.isAtMost(first.value_or(0), last),
            "cannot slice {0} elements from {1} out of {2}",
            {count, start, extents[dim]});
    if (b.hasFailed())
      return x;
    int64_t size = x.size(dim);
    extents[dim] = algebra.min(algebra.max(algebra.simplify(count), 0),
                               llvm::divideCeilSigned(size, stride));
    Integers shape(x.shape());
    shape[dim] = algebra.getMax(extents[dim]);
    if (first) {
      Integers firsts(x.rank()), steps(x.rank(), 1);
      firsts[dim] = std::min(*first, size);
      steps[dim] = stride;
      x = treadle::slice(x, firsts, x.shape(), steps);
    } else {
      Array offset = clamp(algebra.build(b, start), 0, algebra.build(b, last));
      if (extents[dim].isConstant() && stride == 1) {
        Arrays offsets(dim, scalarLike(offset, 0));
        offsets.push_back(offset);
        x = dynamicSlice(hidePadding(x, dim), offsets, shape);
      } else {
        x = take(x, dim,
                 iota(b, shape[dim], 0, offset.element()) * stride + offset);
      }
    }
    x = withExtents(x, extents);
  }
  return x;
}

/// A slice of a whole dimension keeps its extent.
Values BoundedShapes::adaptOp(ArrayBuilder &b, SliceOp op) {
  Extents counts = getExtents(op.getInput());
  for (auto [count, before, after] :
       llvm::zip(counts, getShape(op.getInput()), getShape(op)))
    if (before != after)
      count = after;
  return {slice({b, op.getInput()},
                llvm::to_vector_of<Extent, 4>(op.getStarts()), counts,
                op.getStrides())};
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, ReverseOp op) {
  Array x(b, op.getInput());
  Extents extents = getExtents(x);
  for (int64_t dim : op.getDimensions()) {
    if (extents[dim] == x.size(dim)) {
      x = reverse(x, dim);
    } else {
      Array positions = getPositions(b, x.size(dim), 0);
      x = take(x, dim, buildLike(positions, extents[dim] - 1) - positions);
    }
    setExtents(x, extents);
  }
  return {x};
}

//===----------------------------------------------------------------------===//
// Pads and concatenations
//===----------------------------------------------------------------------===//

Array BoundedShapes::pad(Array x, Array value, ArrayRef<Extent> low,
                         ArrayRef<Extent> high, ArrayRef<Extent> interior) {
  ArrayBuilder &b = x.builder();
  Extents extents = getExtents(x);
  for (auto [dim, before, after, gap] : llvm::enumerate(low, high, interior)) {
    Extent own = extents[dim];
    Extent size = before + own + algebra.max(own - 1, 0) * gap + after;
    require(b, algebra.isAtMost(0, gap) * algebra.isAtMost(0, size),
            "cannot pad a size of {0} by {1}, {2} and {3}",
            {own, before, after, gap});
    extents[dim] = algebra.max(size, 0);
    int64_t bound = algebra.getMax(extents[dim]);
    if (!b.require(bound < kElementLimit, "pads to too many elements"))
      return x;
    std::optional<int64_t> start = before.getConstant(),
                           holes = gap.getConstant();
    if (start && holes) {
      if (algebra.getMax(after) > 0 || *holes != 0)
        x = mask(x, dim, value);
      Integers starts(x.rank()), ends(x.rank()), gaps(x.rank());
      starts[dim] = *start;
      gaps[dim] = *holes;
      ends[dim] = bound - plus(*start, getSpan(x.size(dim), plus(*holes, 1)));
      x = treadle::pad(x, value, starts, ends, gaps);
    } else {
      Array offset = iota(b, bound, 0, b.getBuilder().getI64Type()) -
                     algebra.build(b, before);
      Array step = algebra.build(b, algebra.max(gap, 0) + 1);
      Array source = offset / step;
      Array isInside = (offset >= 0) & (offset % step == 0) &
                       (source < algebra.build(b, own));
      x = take(x, dim, source);
      x = select(broadcastAlong(isInside, x.shape(), dim), x, value);
    }
    x = withExtents(x, extents);
  }
  return x;
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, PadOp op) {
  return {pad({b, op.getInput()}, {b, op.getValue()},
              llvm::to_vector_of<Extent, 4>(op.getLow()),
              llvm::to_vector_of<Extent, 4>(op.getHigh()),
              llvm::to_vector_of<Extent, 4>(op.getInterior()))};
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, ConcatenateOp op) {
  int64_t dim = op.getDimension();
  followRule(b, op, [&](unsigned, int64_t own) { return own == dim; });
  Extents extents = getExtents(op);
  auto getLength = [&](Value piece) { return getExtents(piece)[dim]; };
  extents[dim] = llvm::sum_of(llvm::map_range(op.getInputs(), getLength));
  if (llvm::none_of(op.getInputs().drop_back(),
                    [&](Value piece) { return isDynamic(piece, dim); })) {
    setExtents(op, extents);
    return {op};
  }

  // Each element steps over the padding of the pieces before its own.
  Array positions = getPositions(b, getShape(op)[dim], 0), places = positions;
  Extent end;
  Arrays pieces;
  for (Value piece : op.getInputs()) {
    if (!pieces.empty())
      places =
          places + select(positions >= buildLike(positions, end),
                          buildLike(positions, pieces.back().size(dim) -
                                                   getLength(pieces.back())),
                          0);
    pieces.push_back(hidePadding({b, piece}, dim));
    end = end + getLength(piece);
  }
  Array joined = gather(concatenate(pieces, dim), places, dim);
  setExtents(joined, extents);
  return {joined};
}

} // namespace treadle
