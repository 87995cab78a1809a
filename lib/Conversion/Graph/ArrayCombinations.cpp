//===- ArrayCombinations.cpp - Ops that combine elements ------------------===//

#include "Conversion/Graph/Arrays.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace treadle::graph {

Array combine(Combiner combiner, Array lhs, Array rhs) {
  switch (combiner) {
  case Combiner::Add:
    return lhs + rhs;
  case Combiner::Sub:
    return lhs - rhs;
  case Combiner::Mul:
    return lhs * rhs;
  case Combiner::Div:
    return lhs / rhs;
  case Combiner::Max:
    return max(lhs, rhs);
  case Combiner::Min:
    return min(lhs, rhs);
  case Combiner::Replace:
    return rhs;
  }
  llvm_unreachable("unknown combiner");
}

double getIdentity(Combiner combiner) {
  return combiner == Combiner::Max   ? -INFINITY
         : combiner == Combiner::Min ? INFINITY
                                     : combiner == Combiner::Mul;
}

void fill(Node &n, Region &region, TypeRange arguments, Body body) {
  OpBuilder &builder = n.getBuilder();
  OpBuilder::InsertionGuard guard(builder);
  Block *block =
      builder.createBlock(&region, {}, arguments,
                          SmallVector<Location>(arguments.size(), n.getLoc()));
  Arrays results = body(llvm::map_to_vector(
      block->getArguments(), [&](Value value) { return Array(n, value); }));
  YieldOp::create(builder, n.getLoc(), llvm::to_vector_of<Value>(results));
}

void fill(Node &n, Region &region, Type element, Combiner combiner) {
  Type scalar = getRankZeroType(element);
  fill(n, region, {scalar, scalar}, [&](ArrayRef<Array> pair) {
    return Arrays{combine(combiner, pair[0], pair[1])};
  });
}

/// Whether rounding each step would cost accuracy.
static bool rounds(Combiner combiner) {
  return combiner == Combiner::Add || combiner == Combiner::Mul;
}

Array reduce(Array x, Sizes axes, Combiner combiner, bool keepAxes) {
  Node &n = x.node();
  Integers listed =
      llvm::map_to_vector(axes, [&](int64_t axis) { return x.axis(axis); });
  Integers reduced, shape, keptShape;
  for (auto [axis, size] : llvm::enumerate(x.shape())) {
    bool isReduced = llvm::is_contained(listed, int64_t(axis));
    (isReduced ? reduced : shape).push_back(isReduced ? axis : size);
    keptShape.push_back(isReduced ? 1 : size);
  }
  if (reduced.empty())
    return x;
  Array input = rounds(combiner) ? widen(x) : x;
  Value init = scalarLike(input, getIdentity(combiner));
  auto op =
      ReduceOp::create(n.getBuilder(), n.getLoc(), input.type().clone(shape),
                       Value(input), init, reduced);
  fill(n, op.getBody(), input.element(), combiner);
  Array result = convert(n.verify(op)[0], x.element());
  return keepAxes ? reshape(result, keptShape) : result;
}

Array sum(Array x, Sizes axes, bool keepAxes) {
  return reduce(x, axes, Combiner::Add, keepAxes);
}

Array mean(Array x, Sizes axes, bool keepAxes) {
  Type wide = x.element().isUnsignedInteger()
                  ? x.node().getBuilder().getIntegerType(64, false)
                  : x.node().getBuilder().getI64Type();
  Array total = sum(x.element().isInteger() ? convert(x, wide) : widen(x), axes,
                    keepAxes);
  int64_t count = x.count() / std::max<int64_t>(total.count(), 1);
  if (count == 0 && x.element().isInteger())
    count = 1;
  return convert(total / count, x.element());
}

Array scan(Array x, int64_t axis, Combiner combiner, bool reverse) {
  Node &n = x.node();
  Array input = rounds(combiner) ? widen(x) : x;
  Value init = scalarLike(input, getIdentity(combiner));
  auto op = ScanOp::create(n.getBuilder(), n.getLoc(), Type(input.type()),
                           Value(input), init, x.axis(axis), reverse);
  fill(n, op.getBody(), input.element(), combiner);
  return convert(n.verify(op)[0], x.element());
}

Array replaceNaN(Array x, double value) {
  return x.isFloat() ? select(notEqual(x, x), value, x) : x;
}

Array argReduce(Array x, int64_t axis, Combiner combiner, Type index) {
  Node &n = x.node();
  if (!n.require(x.size(axis) > 0, "the axis to reduce is empty") ||
      !n.require(index.isInteger(), "expected an integer type for the result"))
    return x;
  axis = x.axis(axis);
  Integers shape =
      join(x.shape().take_front(axis), x.shape().drop_front(axis + 1));
  x = replaceNaN(x, getIdentity(combiner));
  Array positions =
      iota(n, x.shape(), axis, llvm::isInt<32>(x.size(axis)) ? Type() : index);
  SmallVector<Value> inits = {scalarLike(x, getIdentity(combiner)),
                              scalarLike(positions, 0)};
  auto op = ReduceOp::create(
      n.getBuilder(), n.getLoc(),
      TypeRange{x.type().clone(shape), positions.type().clone(shape)},
      SmallVector<Value>{x, positions}, inits, Sizes(axis));
  Type value = inits[0].getType(), at = inits[1].getType();
  fill(n, op.getBody(), {value, at, value, at}, [&](ArrayRef<Array> v) {
    Array better = combiner == Combiner::Max ? v[2] > v[0] : v[2] < v[0];
    return Arrays{select(better, v[2], v[0]), select(better, v[3], v[1])};
  });
  return convert(n.verify(op)[1], index);
}

std::pair<Array, Array> sortLast(Array x, int64_t count, bool descending) {
  Node &n = x.node();
  if (!n.require(count >= 0 && count <= x.size(-1),
                 "expected a count of at most " + Twine(x.size(-1)) +
                     ", but got " + Twine(count)))
    return {x, x};
  Integers shape = join(x.shape().drop_back(), count);
  Array positions = iota(n, x.shape(), -1);
  auto op = SortOp::create(
      n.getBuilder(), n.getLoc(),
      TypeRange{x.type().clone(shape), positions.type().clone(shape)},
      SmallVector<Value>{x, positions}, x.rank() - 1);
  Type value = getRankZeroType(x.type()),
       at = getRankZeroType(positions.type());
  fill(n, op.getComparator(), {value, value, at, at}, [&](ArrayRef<Array> v) {
    Array high = v[!descending], low = v[descending];
    Array before = high > low;
    // NaN is the greatest, which keeps the order a strict weak one.
    if (x.isFloat())
      before = before | (notEqual(high, high) & equal(low, low));
    return Arrays{before};
  });
  Arrays sorted = n.verify(op);
  return {sorted[0], sorted[1]};
}

std::optional<Array> applyIndexPolicy(Array x, Array indices) {
  enum : uint8_t { kUnset, kDefault, kError, kIgnore };
  Node &n = x.node();
  size_t policy =
      n.find("bad_indices_policy")
          ? n.choose("bad_indices_policy", {"", "DEFAULT", "ERROR", "IGNORE"})
          : kUnset;
  if (policy < kError || indices.size(-1) > x.rank() || n.hasFailed())
    return std::nullopt;
  Type wide = n.getBuilder().getI64Type();
  indices = convert(indices, wide);
  Array limits = constant(n, x.shape().take_front(indices.size(-1)), wide);
  Array fits = reduce((indices >= 0) & (indices < limits), -1, Combiner::Min);
  if (policy == kIgnore)
    return fits;
  check(reduce(fits, range(fits.rank()), Combiner::Min),
        "an index is out of range for the shape " + toString(x.shape()));
  return std::nullopt;
}

Array scatterNd(Array x, Array indices, Array updates, Combiner combiner) {
  Node &n = x.node();
  if (indices.rank() == 1 && updates.rank() == x.rank())
    indices = expandDims(indices, -1);
  applyIndexPolicy(x, indices);
  int64_t depth = indices.size(-1), batchRank = indices.rank() - 1;
  if (!n.require(depth <= x.rank(), "expected indices of at most " +
                                        Twine(x.rank()) + " entries, but got " +
                                        Twine(depth)) ||
      updates.count() == 0 ||
      !requireShape(
          updates,
          join(indices.shape().drop_back(), x.shape().drop_front(depth)),
          "the updates") ||
      x.count() == 0)
    return x;
  auto op = ScatterOp::create(n.getBuilder(), n.getLoc(), Type(x.type()),
                              Value(x), Value(updates), indices,
                              range(batchRank, updates.rank()), range(depth),
                              Sizes(), Sizes(), range(depth), batchRank);
  fill(n, op.getBody(), x.element(), combiner);
  return n.verify(op)[0];
}

Array scatter(Array x, Array indices, Array updates, Combiner combiner) {
  if (x.size(0); x.node().hasFailed())
    return x;
  Sizes item = x.shape().drop_front();
  if (updates.rank() == 0)
    updates = broadcastTo(updates, join(indices.shape(), item));
  requireShape(updates, join(indices.shape(), item), "the updates");
  return scatterNd(x, reshape(indices, {indices.count(), 1}),
                   reshape(updates, join(indices.count(), item)), combiner);
}

Array contract(Array lhs, Sizes lhsFactors, Array rhs, Sizes rhsFactors,
               Sizes resultFactors) {
  Node &n = lhs.node();
  std::pair<Array, Integers> sides[] = {{lhs, Integers(lhsFactors)},
                                        {rhs, Integers(rhsFactors)}};
  DenseMap<int64_t, int64_t> sizes;
  for (auto &[array, factors] : sides) {
    for (auto [factor, size] : llvm::zip(factors, array.shape())) {
      int64_t &shared = sizes.try_emplace(factor, size).first->second;
      if (shared != size && shared != 1 && size != 1)
        n.fail("cannot multiply the shapes " + toString(lhs.shape()) + " and " +
               toString(rhs.shape()));
      shared = shared == 1 ? size : shared;
    }
  }
  // What broadcasts is dropped, and then what only one side has is summed.
  auto dropIf = [&](int side, function_ref<bool(int64_t, int64_t)> test) {
    auto &[array, factors] = sides[side];
    Integers axes, kept;
    for (auto [axis, factor, size] : llvm::enumerate(factors, array.shape()))
      test(factor, size) ? axes.push_back(axis) : kept.push_back(factor);
    array = sum(array, axes);
    factors = kept;
  };
  if (n.require(std::cmp_equal(lhsFactors.size(), lhs.rank()) &&
                    std::cmp_equal(rhsFactors.size(), rhs.rank()),
                "the operands have the wrong ranks")) {
    for (auto &[array, factors] : sides)
      for (int64_t axis = array.rank() - 1; axis >= 0; --axis)
        if (array.size(axis) == 1 && sizes[factors[axis]] != 1) {
          array = dropAxis(array, axis);
          factors.erase(factors.begin() + axis);
          if (n.hasFailed())
            return lhs;
        }
    for (int side : {0, 1})
      dropIf(side, [&](int64_t factor, int64_t) {
        return !llvm::is_contained(sides[!side].second, factor) &&
               !llvm::is_contained(resultFactors, factor);
      });
  }
  return n.build<ContractOp>(
      llvm::map_to_vector(resultFactors,
                          [&](int64_t factor) { return sizes[factor]; }),
      lhs.element(), sides[0].first, sides[1].first, sides[0].second,
      sides[1].second, resultFactors);
}

Array matmul(Array lhs, Array rhs, bool transposeLhs, bool transposeRhs) {
  if (lhs.size(transposeLhs ? -2 : -1) != rhs.size(transposeRhs ? -1 : -2) ||
      lhs.rank() < 2 || rhs.rank() < 2)
    return lhs.node().fail("cannot multiply matrices of the shapes " +
                           toString(lhs.shape()) + " and " +
                           toString(rhs.shape()));
  int64_t row = std::max(lhs.rank(), rhs.rank()) - 2;
  int64_t column = row + 1, term = row + 2;
  auto getFactors = [&](Array x, int64_t first, int64_t second, bool swap) {
    return join(range(row + 2 - x.rank(), row), swap ? second : first,
                swap ? first : second);
  };
  return contract(lhs, getFactors(lhs, row, term, transposeLhs), rhs,
                  getFactors(rhs, term, column, transposeRhs), range(term));
}

Arrays repeat(Array count, ArrayRef<Array> state,
              function_ref<Arrays(Array, ArrayRef<Array>)> body) {
  Node &n = count.node();
  SmallVector<Value> inits = {scalarLike(count, 0)};
  llvm::append_range(inits, state);
  SmallVector<Type> types(ValueRange(inits).getTypes());
  auto loop = WhileOp::create(n.getBuilder(), n.getLoc(), types, inits);
  fill(n, loop.getCond(), types,
       [&](ArrayRef<Array> now) { return Arrays{now[0] < count}; });
  fill(n, loop.getBody(), types, [&](ArrayRef<Array> now) {
    Arrays next = body(now[0], now.drop_front());
    next.insert(next.begin(), now[0] + 1);
    return next;
  });
  return Arrays(ArrayRef(n.verify(loop)).drop_front());
}

void check(Array condition, const Twine &message) {
  Node &n = condition.node();
  if (!requireShape(condition, {}, "the condition") ||
      !n.require(condition.element().isInteger(1), "expected a boolean") ||
      n.tryInteger(condition) == 1)
    return;
  StringRef tag = cast<NameLoc>(n.getLoc()).getName();
  ExternalCallOp::create(n.getBuilder(), n.getLoc(), TypeRange(),
                         "treadle.check", Value(condition),
                         (message + "\n  in " + tag).str(),
                         /*aliases=*/{}, /*hasEffects=*/true);
}

} // namespace treadle::graph
