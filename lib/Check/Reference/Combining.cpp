//===- Combining.cpp - Ops whose bodies combine elements ------------------===//
//
// A kernel may add in any order. Whichever it takes, its result is the exact
// sum of terms that are each off by a small fraction. So each term is widened
// by the documented bound, and the intervals are then combined in f64.
//
//===----------------------------------------------------------------------===//

#include "Check/Reference/TensorOp.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

using namespace mlir;

namespace treadle::check {

/// The documented bound on a reduction or a scan, in roundoffs.
static constexpr int64_t kReductionRoundoffs = 128;
/// A longer row is reduced by halves, which keeps our own error small.
static constexpr int64_t kLongestChain = 32;

/// An element of each input of an op.
using Row = SmallVector<Interval, 2>;

ScalarBody TensorOp::makeBody(Region &region, bool isSum) {
  return {region, isSum, rounding, [&](Value value) {
            auto constant = value.getDefiningOp<ConstantOp>();
            return (constant ? makeConstant(constant.getValue(), rounding)
                             : get(value))[0];
          }};
}

class TensorOp::Combiner {
public:
  Combiner(TensorOp &op, Region &region)
      : body(op.makeBody(region, /*isSum=*/true)), rounding(op.rounding),
        isInexact(body.isInexact()),
        accumulatesWidely(isa<ScanOp>(region.getParentOp()) &&
                          llvm::hasNItems(region.front(), 2)),
        isFloatSum(isInexact && isa_and_present<AddOp>(getCombiner(region))) {}

  /// Reads a term of a sum that has `count` of them.
  Interval read(const RefTensor &input, int64_t at, int64_t count) {
    const Format &format = input.format;
    if (!isInexact || !format.isFloat)
      return input[at];
    return rounding.widen(
        input[at],
        static_cast<double>(count) *
            (accumulatesWidely ? format.wideRoundoff : format.roundoff));
  }
  Row read(const RefTensors &inputs, int64_t at, int64_t count) {
    Row row;
    for (const RefTensor &input : inputs)
      row.push_back(read(input, at, count));
    return row;
  }
  /// Combines `row` with the element that `next` gives for each input.
  template <typename Next>
  void combine(Row &row, Next next, bool isReversed = false) {
    size_t count = row.size();
    for (size_t i = 0; i < count; ++i) {
      body.getArgument(isReversed ? count + i : i) = row[i];
      body.getArgument(isReversed ? i : count + i) = next(i);
    }
    body.run();
    for (size_t i = 0; i < count; ++i)
      row[i] = body.getResult(i);
  }
  Row reduce(const RefTensors &inputs, int64_t begin, int64_t end,
             int64_t count) {
    if (end - begin > kLongestChain) {
      Row row = reduce(inputs, begin, (begin + end) / 2, count);
      Row rest = reduce(inputs, (begin + end) / 2, end, count);
      combine(row, [&](size_t i) { return rest[i]; });
      return row;
    }
    if (isFloatSum)
      return {add(inputs[0], begin, end, count)};
    Row row = read(inputs, begin, count);
    while (++begin < end)
      combine(row, [&](size_t i) { return read(inputs[i], begin, count); });
    return row;
  }
  void write(RefTensors &results, int64_t at, const Row &row) {
    for (auto [result, value] : llvm::zip(results, row))
      result.set(at, isInexact && result.format.isFloat
                         ? rounding.round(result.format, asReal(value.low),
                                          asReal(value.high), 0)
                         : value);
  }

private:
  /// The commonest chain, without the body, which is several times as slow.
  Interval add(const RefTensor &terms, int64_t begin, int64_t end,
               int64_t count) {
    double low = -0.0, high = -0.0, magnitude = 0;
    for (int64_t at = begin; at < end; ++at) {
      double least = asReal(terms[at].low), most = asReal(terms[at].high);
      low += least;
      high += most;
      magnitude += std::max(std::abs(least), std::abs(most));
    }
    double error = static_cast<double>(count) * terms.format.roundoff +
                   static_cast<double>(end - begin) * 0x1p-53;
    double radius = std::isfinite(magnitude) ? error * magnitude : 0;
    if (std::isnan(low) != std::isnan(high))
      return terms.format.anything;
    return rounding.widen(low, high, radius);
  }

  ScalarBody body;
  Rounding &rounding;
  bool isInexact, accumulatesWidely, isFloatSum;
};

static RefTensors makeLike(const RefTensors &models, IntegersRef shape) {
  return llvm::map_to_vector<2>(models, [&](const RefTensor &model) {
    return RefTensor(model.format, shape);
  });
}

static RefTensors transposeAll(RefTensors tensors, IntegersRef order) {
  for (RefTensor &tensor : tensors)
    tensor = tensor.transpose(order);
  return tensors;
}

static Integers orderLast(size_t rank, IntegersRef dimensions) {
  return join(without(range(static_cast<int64_t>(rank)), dimensions),
              dimensions);
}

RefTensors TensorOp::reduce(Operation *op, RefTensors inputs, ValueRange inits,
                            IntegersRef dimensions) {
  Integers reduced(dimensions);
  llvm::sort(reduced);
  Integers shape = inputs[0].shape;
  RefTensors results = makeLike(inputs, without(shape, reduced));
  inputs = transposeAll(std::move(inputs), orderLast(shape.size(), reduced));
  RefTensors first = getAll(inits);
  int64_t length = product(lookUp(shape, reduced));
  int64_t count = std::min(length, kReductionRoundoffs);
  Combiner combiner(*this, op->getRegion(0));
  for (int64_t at = 0; at < results[0].size; ++at) {
    Row row = combiner.read(first, 0, count);
    if (length != 0) {
      Row rest = combiner.reduce(inputs, at * length, (at + 1) * length, count);
      if (first.empty())
        row = rest;
      else
        combiner.combine(row, [&](size_t i) { return rest[i]; });
    }
    combiner.write(results, at, row);
  }
  return results;
}

RefTensors TensorOp::reduceBlocks(PartialReduceOp op) {
  RefTensors inputs = getAll(op.getInputs());
  RefTensors results = makeLike(inputs, getShape(op.getResult(0)));
  int64_t dim = op.getBlockDimension(), size = op.getBlockSize();
  Integers box = inputs[0].shape, from = inputs[0].getStrides();
  Integers to = results[0].getStrides();
  for (int64_t block = 0; block < results[0].shape[dim]; ++block) {
    box[dim] = std::min(size, inputs[0].shape[dim] - block * size);
    RefTensors parts = llvm::map_to_vector<2>(inputs, [&](const RefTensor &t) {
      return t.view(box, from, block * size * from[dim]);
    });
    for (auto [result, part] :
         llvm::zip(results, reduce(op, parts, {}, op.getDimensions())))
      result.place(part, without(to, dim), block * to[dim]);
  }
  return results;
}

static Integers subtractOne(IntegersRef list) {
  return llvm::map_to_vector(list, [](int64_t entry) { return entry - 1; });
}

RefTensors TensorOp::reduceWindows(ReduceWindowOp op) {
  int64_t rank = std::ssize(op.getSizes());
  RefTensors inputs = getAll(op.getInputs());
  for (auto [input, init] : llvm::zip(inputs, op.getInits()))
    input = listWindows(input.pad(get(init)[0], op.getLow(), op.getHigh(),
                                  subtractOne(op.getInputDilations())),
                        range(rank), op.getSizes(), op.getStrides(),
                        op.getDilations());
  return reduce(op, std::move(inputs), op.getInits(), range(rank, 2 * rank));
}

RefTensors TensorOp::scan(ScanOp op) {
  Integers order =
      orderLast(getShape(op.getResult(0)).size(), op.getDimension());
  RefTensors inputs = transposeAll(getAll(op.getInputs()), order);
  RefTensors results = makeLike(inputs, inputs[0].shape);
  RefTensors inits = getAll(op.getInits());
  int64_t length = inputs[0].shape.back();
  int64_t count = std::min(length, kReductionRoundoffs);
  Combiner combiner(*this, op.getBody());
  for (int64_t start = 0; start < inputs[0].size; start += length) {
    Row row = combiner.read(inits, 0, count);
    for (int64_t step = 0; step < length; ++step) {
      int64_t at = start + (op.getReverse() ? length - 1 - step : step);
      combiner.combine(
          row, [&](size_t i) { return combiner.read(inputs[i], at, count); },
          op.getReverse());
      combiner.write(results, at, row);
    }
  }
  return transposeAll(results, invertPermutationVector(order));
}

/// A row has no certain order if a comparison is uncertain, or if the
/// comparator is not a strict weak order on it, as `<` is not with a NaN.
RefTensors TensorOp::sort(SortOp op) {
  IntegersRef shape = getShape(op.getResult(0));
  Integers order = orderLast(shape.size(), op.getDimension());
  RefTensors inputs = transposeAll(getAll(op.getInputs()), order);
  RefTensors results = makeLike(inputs, lookUp(shape, order));
  int64_t length = inputs[0].shape.back(), kept = shape[op.getDimension()];
  ScalarBody body = makeBody(op.getComparator(), /*isSum=*/false);
  bool isCertain = true;
  auto precedes = [&](int64_t lhs, int64_t rhs) {
    for (auto [i, input] : llvm::enumerate(inputs)) {
      body.getArgument(2 * i) = input[lhs];
      body.getArgument(2 * i + 1) = input[rhs];
    }
    body.run();
    isCertain &= body.getResult(0).isPoint();
    return body.getResult(0).low != 0;
  };
  std::vector<int64_t> positions(length);
  for (int64_t row = 0; row * kept < results[0].size; ++row) {
    std::iota(positions.begin(), positions.end(), row * length);
    isCertain = true;
    sortPositions(positions, precedes);
    int64_t first = positions.front(), last = positions.back();
    bool hasOrder = precedes(first, last);
    for (int64_t at : positions) {
      bool isTiedWithBoth = !precedes(first, at) && !precedes(at, last);
      if (precedes(at, at) || precedes(at, first) ||
          (hasOrder && isTiedWithBoth))
        isCertain = false;
    }
    bool isUnknown = !isCertain && rounding.mode == Rounding::Bounded;
    for (auto [result, input] : llvm::zip(results, inputs))
      for (int64_t at = 0; at < kept; ++at)
        result.set(row * kept + at,
                   isUnknown ? input.format.anything : input[positions[at]]);
  }
  return transposeAll(results, invertPermutationVector(order));
}

RefTensors TensorOp::combineInto(Region &region, RefTensors results,
                                 RefTensors updates, IntegersRef positions) {
  std::vector<int64_t> counts(results[0].size);
  for (int64_t position : positions)
    if (position >= 0)
      ++counts[position];
  Combiner combiner(*this, region);
  auto store = [&](int64_t at, const Row &row) {
    for (auto [result, value] : llvm::zip(results, row))
      result.set(at, value);
  };
  for (int64_t at = 0; at < results[0].size; ++at)
    if (counts[at] != 0)
      store(at, combiner.read(results, at, counts[at]));
  for (int64_t from = 0; int64_t to : positions) {
    if (to >= 0) {
      Row row = combiner.read(results, to, 0);
      combiner.combine(row, [&](size_t i) {
        return combiner.read(updates[i], from, counts[to]);
      });
      store(to, row);
    }
    ++from;
  }
  for (int64_t at = 0; at < results[0].size; ++at)
    if (counts[at] != 0)
      combiner.write(results, at, combiner.read(results, at, 0));
  return results;
}

RefTensors TensorOp::scatter(ScatterOp op) {
  RefTensors results = getAll(op.getInputs());
  IntegersRef shape = getShape(op.getUpdates()[0]);
  Integers box(results[0].shape.size(), 1);
  Integers lost = join(op.getInsertedDims(), op.getInputBatchingDims());
  for (auto [dim, inUpdate] :
       llvm::zip(without(range(std::ssize(box)), lost), op.getWindowDims()))
    box[dim] = shape[inUpdate];
  Slices slices(op, results[0], get(op.getIndices()), box);
  bool isCertain = !llvm::is_contained(slices.starts, Slices::kUncertain);
  for (RefTensor &result : results)
    result = isCertain ? result.clone()
                       : RefTensor::filled(result.format, result.shape,
                                           result.format.anything);
  if (!isCertain)
    return results;
  Integers positions;
  for (int64_t start : slices.starts)
    for (int64_t offset : slices.offsets)
      positions.push_back(start < 0 ? -1 : start + offset);
  return combineInto(op.getBody(), std::move(results),
                     transposeAll(getAll(op.getUpdates()),
                                  orderLast(shape.size(), op.getWindowDims())),
                     positions);
}

/// No kernel has this op, so its operands are always points.
RefTensor TensorOp::selectAndScatter(SelectAndScatterOp op) {
  RefTensor input = get(op.getInput());
  int64_t rank = std::ssize(input.shape), length = product(op.getSizes());
  RefTensor places(Format(IntegerType::get(op.getContext(), 64)), input.shape);
  for (int64_t at = 0; at < places.size; ++at)
    places.set(at, Interval(at));
  places = listWindows(
      places.pad(Interval(-1), op.getLow(), op.getHigh(), Integers(rank)),
      range(rank), op.getSizes(), op.getStrides(), Integers(rank, 1));
  ScalarBody select = makeBody(op.getSelect(), /*isSum=*/false);
  Integers chosen(places.size / length, -1);
  for (int64_t at = 0; at < places.size; ++at) {
    int64_t &best = chosen[at / length], next = places[at].low;
    if (best >= 0 && next >= 0) {
      select.getArgument(0) = input[best];
      select.getArgument(1) = input[next];
      select.run();
    }
    if (best < 0 || (next >= 0 && !select.getResult(0).low))
      best = next;
  }
  return combineInto(
      op.getScatter(),
      {RefTensor::filled(input.format, input.shape, get(op.getInit())[0])},
      {get(op.getSource())}, chosen)[0];
}

} // namespace treadle::check
