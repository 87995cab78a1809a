//===- Polyphase.cpp - Windows that skip the holes of a dilated input -----===//

#include "Dialect/Treadle/Transforms/Polyphase.h"

#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Constraints.h"

using namespace mlir;
using namespace treadle;

/// Whole periods of windows are computed, whatever the stride. So the result
/// must have a period of them, and a stride may not discard most.
int64_t WindowAxis::getPeriod() const {
  constexpr int64_t kMaxStride = 2;
  bool isWorthIt = dilation == 1 && stride <= kMaxStride &&
                   2 * stride <= inputDilation &&
                   inputDilation <= resultSize * stride;
  return isWorthIt ? inputDilation : 1;
}

Integers PhaseClass::getResultShape() const {
  Integers shape;
  for (auto [count, phases] : llvm::zip(positions, numPhases))
    shape.append({count, phases});
  return shape;
}

/// The stride of the windows that are read. Where there are several phases, all
/// windows are computed, and the stride is applied to their results.
static int64_t getReadStride(const WindowAxis &axis) {
  return axis.getPeriod() == 1 ? axis.stride : 1;
}

/// The number of elements that `count` windows of `taps` cover.
static int64_t getReach(const WindowAxis &axis, int64_t count, int64_t taps) {
  return (count - 1) * getReadStride(axis) + getSpan(taps, axis.dilation);
}

/// The number of interleaved results from the first wanted one to the last.
static int64_t countInterleaved(const WindowAxis &axis) {
  return getSpan(axis.resultSize, axis.stride / getReadStride(axis));
}

Polyphase::Polyphase(Array input, Array padding, int64_t firstDim,
                     ArrayRef<WindowAxis> axes)
    : firstDim(firstDim), axes(axes), padded(input) {
  Integers low(input.rank(), 0), high = low, interior = low;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    int64_t period = axis.getPeriod();
    int64_t first = llvm::divideCeilSigned(-axis.low, period);
    offsets.push_back(-axis.low - (first - 1) * period - 1);
    all.positions.push_back(llvm::divideCeilSigned(
        offsets.back() + countInterleaved(axis), period));
    all.firstPhase.push_back(0);
    all.numPhases.push_back(period);
    all.taps.push_back(llvm::divideCeilSigned(axis.taps, period));

    size_t dim = firstDim + number;
    int64_t step = axis.inputDilation / period;
    low[dim] = -first;
    high[dim] = getReach(axis, all.positions.back(), all.taps.back()) + first -
                getSpan(axis.inputSize, step);
    interior[dim] = step - 1;
  }
  padded = pad(input, padding, low, high, interior);
}

Array Polyphase::getWindows(const PhaseClass &phases) const {
  Integers reach(padded.shape()), dims, strides, dilations;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    dims.push_back(firstDim + static_cast<int64_t>(number));
    reach[dims.back()] =
        getReach(axis, phases.positions[number], phases.taps[number]);
    strides.push_back(getReadStride(axis));
    dilations.push_back(axis.dilation);
  }
  ArrayBuilder &b = padded.builder();
  return {b, b.make<WindowsOp>(slice(padded, Integers(reach.size(), 0), reach),
                               dims, phases.taps, strides, dilations)};
}

Array Polyphase::buildFrom(
    size_t axis, PhaseClass phases,
    function_ref<Array(const PhaseClass &)> build) const {
  if (axis == axes.size())
    return build(phases);
  int64_t period = axes[axis].getPeriod(), longer = axes[axis].taps % period;
  Arrays pieces;
  for (auto [begin, end] : {std::pair(longer, period), {0, longer}}) {
    if (begin == end)
      continue;
    phases.firstPhase[axis] = begin;
    phases.numPhases[axis] = end - begin;
    phases.taps[axis] = axes[axis].taps / period + (begin < longer ? 1 : 0);
    pieces.push_back(buildFrom(axis + 1, phases, build));
  }
  return concatenate(pieces, firstDim + 2 * static_cast<int64_t>(axis) + 1);
}

Array Polyphase::interleave(Array byPhase) const {
  Integers merged(byPhase.shape().take_front(firstDim));
  for (auto [count, phases] : llvm::zip(all.positions, all.numPhases))
    merged.push_back(count * phases);
  llvm::append_range(merged,
                     byPhase.shape().drop_front(firstDim + 2 * axes.size()));
  Integers starts(merged.size(), 0), limits = merged, strides(merged.size(), 1);
  for (auto [number, axis] : llvm::enumerate(axes)) {
    size_t dim = firstDim + number;
    starts[dim] = offsets[number];
    limits[dim] = offsets[number] + countInterleaved(axis);
    strides[dim] = axis.stride / getReadStride(axis);
  }
  return slice(reshape(byPhase, merged), starts, limits, strides);
}

Array Polyphase::build(function_ref<Array(const PhaseClass &)> build) const {
  return interleave(buildFrom(0, all, build));
}
