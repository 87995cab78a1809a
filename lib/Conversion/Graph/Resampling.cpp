//===- Resampling.cpp - Resizing along one axis ---------------------------===//

#include "Conversion/Graph/Resampling.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle::graph {

TapTable::TapTable(int64_t from, int64_t to,
                   function_ref<Taps(int64_t)> getTaps)
    : from(from), to(to) {
  auto all = llvm::map_to_vector(range(to), getTaps);
  for (const Taps &taps : all)
    width = std::max(width, std::ssize(taps));
  for (int64_t tap = 0; tap < width; ++tap) {
    for (Taps &taps : all) {
      isRagged |= std::ssize(taps) < width;
      taps.resize(width, {taps.empty() ? 0 : taps[0].first, 0});
      positions.push_back(std::clamp<int64_t>(taps[tap].first, 0, from - 1));
      weights.push_back(taps[tap].second);
    }
  }
}

Array TapTable::getIndices(ArrayBuilder &b) const {
  return reshape(constant(b, positions, b.getBuilder().getI32Type()),
                 {width, to});
}

Array TapTable::weigh(Array terms, int64_t axis) const {
  Array factors = constant(terms.builder(), weights, terms.element());
  factors = broadcastAlong(reshape(factors, {width, to}), terms.shape(),
                           {axis, axis + 1});
  terms = terms * factors;
  // A tap that is only a filler must not turn an infinity into NaN.
  return isRagged ? select(factors == 0, 0, terms) : terms;
}

Array TapTable::apply(Array x, int64_t axis) const {
  if (width > 1 || llvm::any_of(weights, [](double one) { return one != 1; }))
    return sum(weigh(gather(x, getIndices(x.builder()), axis), axis), axis);
  // A broadcast needs no table, and fuses into whatever reads it.
  if (to % from == 0 && llvm::all_of(range(to), [&](int64_t at) {
        return positions[at] == at / (to / from);
      }))
    return repeatEach(x, axis, to / from);
  return gather(x, dropAxis(getIndices(x.builder()), 0), axis);
}

Array TapTable::applyTransposed(Array x, int64_t axis) const {
  ArrayBuilder &b = x.builder();
  x = moveAxis(x, axis, 0);
  Array zeros = full(b, join(from, without(x.shape(), 0)), x.element(), 0);
  Array terms = weigh(broadcastTo(x, join(width, x.shape())), 0);
  return moveAxis(scatter(zeros, getIndices(b), terms, treadle::apply<AddOp>),
                  0, axis);
}

Array repeatEach(Array x, int64_t axis, int64_t count) {
  axis = x.axis(axis);
  if (count == 1 || x.builder().hasFailed())
    return x;
  Integers spread(x.shape()), merged = spread;
  spread.insert(spread.begin() + axis + 1, count);
  merged[axis] = times(merged[axis], count);
  return reshape(
      broadcastAlong(x, spread, without(range(x.rank() + 1), axis + 1)),
      merged);
}

} // namespace treadle::graph
