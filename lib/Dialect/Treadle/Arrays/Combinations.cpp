//===- Combinations.cpp - Reductions, scatters, products and loops --------===//

#include "Dialect/Treadle/Arrays/Combinations.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/Constraints.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle {

BinaryFunction getFunction(Combiner combiner) {
  switch (combiner) {
  case Combiner::Add:
    return apply<AddOp>;
  case Combiner::Mul:
    return apply<MulOp>;
  case Combiner::Min:
    return apply<MinOp>;
  case Combiner::Max:
    return apply<MaxOp>;
  case Combiner::And:
    return apply<AndOp>;
  case Combiner::Or:
    return apply<OrOp>;
  case Combiner::Xor:
    return apply<XorOp>;
  }
  llvm_unreachable("unknown combiner");
}

Array overwrite(const ArrayOrNumber &old, const ArrayOrNumber &update) {
  return align(old, update).second;
}

double getInitialValue(ArrayBuilder &b, Combiner combiner) {
  TypedAttr identity = getIdentity(combiner, b.getBuilder().getF64Type());
  return combiner == Combiner::Add
             ? 0
             : cast<FloatAttr>(identity).getValueAsDouble();
}

void fill(ArrayBuilder &b, Region &region, TypeRange arguments,
          function_ref<Arrays(ArrayRef<Array>)> body) {
  b.fill(region, arguments, [&](ValueRange values) {
    return llvm::to_vector_of<Value>(body(llvm::map_to_vector(
        values, [&](Value value) { return Array(b, value); })));
  });
}

void fill(ArrayBuilder &b, Region &region, Type element,
          BinaryFunction combine) {
  Type scalar = getRankZeroType(element);
  fill(b, region, {scalar, scalar},
       [&](ArrayRef<Array> pair) { return Arrays{combine(pair[0], pair[1])}; });
}

/// Widens `x` if rounding each step in its own type would cost accuracy.
static Array widenFor(Combiner combiner, Array x) {
  return combiner == Combiner::Add || combiner == Combiner::Mul ? widen(x) : x;
}

Array buildReduce(Array x, Sizes dimensions, Combiner combiner) {
  ArrayBuilder &b = x.builder();
  Integers shape = without(x.shape(), dimensions);
  Value init = scalarLike(x, getInitialValue(b, combiner));
  auto op = b.make<ReduceOp>(x.type().clone(shape), Value(x), init, dimensions);
  fill(b, op.getBody(), x.element(), getFunction(combiner));
  return b.verify(op)[0];
}

Array reduce(Array x, Sizes axes, Combiner combiner, bool keepAxes) {
  Integers listed =
      llvm::map_to_vector(axes, [&](int64_t axis) { return x.axis(axis); });
  Integers reduced, keptShape(x.shape());
  for (int64_t axis : range(x.rank()))
    if (llvm::is_contained(listed, axis)) {
      reduced.push_back(axis);
      keptShape[axis] = 1;
    }
  if (reduced.empty())
    return x;
  Array result = convert(buildReduce(widenFor(combiner, x), reduced, combiner),
                         x.element());
  return keepAxes ? reshape(result, keptShape) : result;
}

Array sum(Array x, Sizes axes, bool keepAxes) {
  return reduce(x, axes, Combiner::Add, keepAxes);
}

Array mean(Array x, Sizes axes, bool keepAxes) {
  Type wide = x.element().isUnsignedInteger()
                  ? x.builder().getBuilder().getIntegerType(64, false)
                  : x.builder().getBuilder().getI64Type();
  Array total = sum(x.element().isInteger() ? convert(x, wide) : widen(x), axes,
                    keepAxes);
  int64_t count = x.count() / std::max<int64_t>(total.count(), 1);
  if (count == 0 && x.element().isInteger())
    count = 1;
  return convert(total / count, x.element());
}

Array scan(Array x, int64_t axis, Combiner combiner, bool reverse) {
  ArrayBuilder &b = x.builder();
  Array input = widenFor(combiner, x);
  Value init = scalarLike(input, getInitialValue(b, combiner));
  auto op = b.make<ScanOp>(Type(input.type()), Value(input), init, x.axis(axis),
                           reverse);
  fill(b, op.getBody(), input.element(), getFunction(combiner));
  return convert(b.verify(op)[0], x.element());
}

Array replaceNaN(Array x, double value) {
  return x.isFloat() ? select(isNaN(x), value, x) : x;
}

Array argReduce(Array x, int64_t axis, Combiner combiner, Type index) {
  ArrayBuilder &b = x.builder();
  if (!b.require(x.size(axis) > 0, "the axis to reduce is empty") ||
      !b.require(index.isInteger(), "expected an integer type for the result"))
    return x;
  axis = x.axis(axis);
  Integers shape = without(x.shape(), axis);
  x = replaceNaN(x, getInitialValue(b, combiner));
  Array positions =
      iota(b, x.shape(), axis, llvm::isInt<32>(x.size(axis)) ? Type() : index);
  SmallVector<Value> inits = {scalarLike(x, getInitialValue(b, combiner)),
                              scalarLike(positions, 0)};
  auto op = b.make<ReduceOp>(
      TypeRange{x.type().clone(shape), positions.type().clone(shape)},
      SmallVector<Value>{x, positions}, inits, Sizes(axis));
  Type value = inits[0].getType(), at = inits[1].getType();
  fill(b, op.getBody(), {value, at, value, at}, [&](ArrayRef<Array> v) {
    Array better = combiner == Combiner::Max ? v[2] > v[0] : v[2] < v[0];
    return Arrays{select(better, v[2], v[0]), select(better, v[3], v[1])};
  });
  return convert(b.verify(op)[1], index);
}

std::pair<Array, Array> sortLast(Array x, int64_t count, bool descending) {
  ArrayBuilder &b = x.builder();
  if (!b.require(count >= 0 && count <= x.size(-1),
                 "expected a count of at most " + Twine(x.size(-1)) +
                     ", but got " + Twine(count)))
    return {x, x};
  Integers shape = join(x.shape().drop_back(), count);
  Array positions = iota(b, x.shape(), -1);
  auto op = b.make<SortOp>(
      TypeRange{x.type().clone(shape), positions.type().clone(shape)},
      SmallVector<Value>{x, positions}, x.rank() - 1);
  Type value = getRankZeroType(x.type()),
       at = getRankZeroType(positions.type());
  fill(b, op.getComparator(), {value, value, at, at}, [&](ArrayRef<Array> v) {
    Array high = v[!descending], low = v[descending];
    Array before = high > low;
    // NaN counts as the greatest value, so that the order is strict and weak.
    if (x.isFloat())
      before = before | (isNaN(high) & compare(low, low, Direction::EQ));
    return Arrays{before};
  });
  Arrays sorted = b.verify(op);
  return {sorted[0], sorted[1]};
}

Array scatterNd(Array x, Array indices, Array updates, BinaryFunction combine) {
  ArrayBuilder &b = x.builder();
  int64_t depth = indices.size(-1), batchRank = indices.rank() - 1;
  if (!b.require(depth <= x.rank(), "expected indices of at most " +
                                        Twine(x.rank()) + " entries, but got " +
                                        Twine(depth)) ||
      updates.count() == 0 ||
      !requireShape(
          updates,
          join(indices.shape().drop_back(), x.shape().drop_front(depth)),
          "the updates") ||
      x.count() == 0)
    return x;
  auto op = b.make<ScatterOp>(Type(x.type()), Value(x), Value(updates), indices,
                              range(batchRank, updates.rank()), range(depth),
                              Sizes(), Sizes(), range(depth), batchRank);
  fill(b, op.getBody(), x.element(), combine);
  return b.verify(op)[0];
}

Array scatter(Array x, Array indices, Array updates, BinaryFunction combine) {
  if (x.size(0); x.builder().hasFailed())
    return x;
  Sizes item = x.shape().drop_front();
  if (updates.rank() == 0)
    updates = broadcastTo(updates, join(indices.shape(), item));
  requireShape(updates, join(indices.shape(), item), "the updates");
  return scatterNd(x, reshape(indices, {indices.count(), 1}),
                   reshape(updates, join(indices.count(), item)), combine);
}

Array contract(Array lhs, Sizes lhsFactors, Array rhs, Sizes rhsFactors,
               Sizes resultFactors) {
  ArrayBuilder &b = lhs.builder();
  std::pair<Array, Integers> sides[] = {{lhs, Integers(lhsFactors)},
                                        {rhs, Integers(rhsFactors)}};
  DenseMap<int64_t, int64_t> sizes;
  for (auto &[array, factors] : sides) {
    for (auto [factor, size] : llvm::zip(factors, array.shape())) {
      int64_t &shared = sizes.try_emplace(factor, size).first->second;
      if (shared != size && shared != 1 && size != 1)
        b.fail("cannot multiply the shapes " + toString(lhs.shape()) + " and " +
               toString(rhs.shape()));
      shared = shared == 1 ? size : shared;
    }
  }
  // First the axes that broadcast are dropped. Then a factor that occurs in
  // only one operand, and not in the result, is summed away.
  if (!b.require(std::cmp_equal(lhsFactors.size(), lhs.rank()) &&
                     std::cmp_equal(rhsFactors.size(), rhs.rank()),
                 "the operands have the wrong ranks"))
    return lhs;
  for (auto &[array, factors] : sides) {
    Integers axes;
    for (auto [axis, factor, size] : llvm::enumerate(factors, array.shape()))
      if (size != sizes[factor])
        axes.push_back(axis);
    array = reshape(array, without(array.shape(), axes));
    factors = without(factors, axes);
  }
  for (int side : {0, 1}) {
    auto &[array, factors] = sides[side];
    Integers axes;
    for (auto [axis, factor] : llvm::enumerate(factors))
      if (!llvm::is_contained(sides[!side].second, factor) &&
          !llvm::is_contained(resultFactors, factor))
        axes.push_back(axis);
    array = sum(array, axes);
    factors = without(factors, axes);
  }
  return b.build<ContractOp>(
      llvm::map_to_vector(resultFactors,
                          [&](int64_t factor) { return sizes[factor]; }),
      lhs.element(), sides[0].first, sides[1].first, sides[0].second,
      sides[1].second, resultFactors);
}

Array matmul(Array lhs, Array rhs, bool transposeLhs, bool transposeRhs) {
  if (lhs.size(transposeLhs ? -2 : -1) != rhs.size(transposeRhs ? -1 : -2) ||
      lhs.rank() < 2 || rhs.rank() < 2)
    return lhs.builder().fail("cannot multiply matrices of the shapes " +
                              toString(lhs.shape()) + " and " +
                              toString(rhs.shape()));
  int64_t row = std::max(lhs.rank(), rhs.rank()) - 2;
  int64_t column = row + 1, inner = row + 2;
  auto getFactors = [&](Array x, int64_t first, int64_t second, bool swap) {
    return join(range(row + 2 - x.rank(), row), swap ? second : first,
                swap ? first : second);
  };
  return contract(lhs, getFactors(lhs, row, inner, transposeLhs), rhs,
                  getFactors(rhs, inner, column, transposeRhs), range(inner));
}

Arrays repeat(Array count, ArrayRef<Array> state,
              function_ref<Arrays(Array, ArrayRef<Array>)> body) {
  ArrayBuilder &b = count.builder();
  SmallVector<Value> inits = {scalarLike(count, 0)};
  llvm::append_range(inits, state);
  SmallVector<Type> types(ValueRange(inits).getTypes());
  auto loop = b.make<WhileOp>(types, inits);
  fill(b, loop.getCond(), types,
       [&](ArrayRef<Array> now) { return Arrays{now[0] < count}; });
  fill(b, loop.getBody(), types, [&](ArrayRef<Array> now) {
    Arrays next = body(now[0], now.drop_front());
    next.insert(next.begin(), now[0] + 1);
    return next;
  });
  return Arrays(ArrayRef(b.verify(loop)).drop_front());
}

} // namespace treadle
