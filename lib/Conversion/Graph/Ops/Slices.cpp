//===- Slices.cpp - Cutting, joining and padding --------------------------===//

#include "Conversion/Graph/GraphLowering.h"
#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Transforms/OperandProducers.h"

using namespace mlir;

namespace treadle::graph {

SmallVector<SubscriptPart> readSubscript(Node &n, Sizes input) {
  Integers strides = n.integers(3);
  int64_t count = strides.size();
  if (!n.require(count <= 64, "expected at most 64 subscripts") ||
      !requireShape(n[1], count, "the begins") ||
      !requireShape(n[2], count, "the ends"))
    return {};
  auto has = [&](StringRef mask, int64_t entry) {
    return (n.get<int64_t>(mask, 0) >> entry & 1) != 0;
  };
  auto isNew = [&](int64_t entry) {
    return has("new_axis_mask", entry) && !has("ellipsis_mask", entry);
  };
  SmallVector<SubscriptPart> parts;
  int64_t axesLeft = input.size();
  auto addWholeAxes = [&](int64_t toLeave) {
    for (; axesLeft > toLeave; --axesLeft)
      parts.emplace_back();
  };
  for (int64_t entry = 0; entry < count && !n.hasFailed(); ++entry) {
    auto unless = [&](StringRef mask) {
      return has(mask, entry) ? std::nullopt : std::optional(entry);
    };
    if (has("ellipsis_mask", entry))
      addWholeAxes(count - entry - 1 -
                   llvm::count_if(range(entry + 1, count), isNew));
    else if (isNew(entry))
      parts.push_back({SubscriptPart::NewAxis});
    else if (n.require(axesLeft-- > 0, "too many subscripts for the shape " +
                                           toString(input)) &&
             n.require(strides[entry] != 0, "a stride is 0"))
      parts.push_back(has("shrink_axis_mask", entry)
                          ? SubscriptPart{SubscriptPart::Index, entry}
                          : SubscriptPart{SubscriptPart::Range,
                                          unless("begin_mask"),
                                          unless("end_mask"), strides[entry]});
  }
  addWholeAxes(0);
  return parts;
}

/// The scalar that became an entry of a vector, if that was stacked.
static Value findStacked(Value vector, int64_t entry) {
  auto stacking = vector.getDefiningOp<ConcatenateOp>();
  if (!stacking ||
      std::cmp_not_equal(stacking->getNumOperands(), getNumElements(vector)))
    return {};
  auto view = stacking->getOperand(entry).getDefiningOp<ReshapeOp>();
  return view && getShape(view.getInput()).empty() ? view.getInput() : Value();
}

namespace {

/// A Python subscript, with one range for each axis of the input.
class Subscript {
public:
  Subscript(Node &n, Sizes input) : n(n), input(input) {
    for (auto [kind, begin, end, stride] : readSubscript(n, input)) {
      if (kind == SubscriptPart::NewAxis)
        shape.push_back(1);
      else if (kind == SubscriptPart::Index)
        addIndex(*begin);
      else if (!begin || !end || stride != 1 || !addWindow(*begin))
        addRange(getEntry(1, begin), getEntry(2, end), stride);
    }
  }

  Array read(Array x) {
    x = slice(x, starts, getLimits(), steps);
    if (!indices.empty())
      x = dynamicSlice(x, getDynamicStarts(), getPickedShape());
    return reshape(reverse(x, reversed), shape);
  }

  /// A tensor of the input's shape that has `x` where `read` reads.
  Array spread(Array x) {
    x = reverse(reshape(x, getPickedShape()), reversed);
    if (!indices.empty())
      x = dynamicUpdate(full(n, sizes, x.element(), 0), x, getDynamicStarts());
    Integers high, gaps;
    for (auto [size, limit, step] : llvm::zip(input, getLimits(), steps)) {
      high.push_back(size - limit);
      gaps.push_back(step - 1);
    }
    return pad(x, 0, starts, high, gaps);
  }

  Integers shape;

private:
  std::optional<int64_t> getEntry(size_t list, std::optional<int64_t> entry) {
    if (!entry)
      return std::nullopt;
    Integers value = n.integers(pick(n[list], 0, *entry));
    return n.hasFailed() ? 0 : value[0];
  }

  void add(int64_t start, int64_t size, int64_t step) {
    starts.push_back(size == 0 ? 0 : start);
    sizes.push_back(size);
    steps.push_back(size > 1 ? step : 1);
  }

  /// A single index need not be a constant, since its value does not change the
  /// result's shape.
  void addIndex(int64_t entry) {
    int64_t size = input[starts.size()];
    Array index = pick(n[1], 0, entry);
    std::optional<int64_t> known = n.tryInteger(index);
    if (!known) {
      indices.push_back(
          {starts.size(), select(index < 0, index + size, index), 1});
      return add(0, size, 1);
    }
    n.require(*known >= -size && *known < size,
              "index " + Twine(*known) + " is out of range for size " +
                  Twine(size));
    add(*known < 0 ? *known + size : *known, 1, 1);
  }

  /// Nor need `i` be one in `i : i + length`, if that always lies within the
  /// axis, as a random crop does. Returns whether the range is of that kind.
  bool addWindow(int64_t entry) {
    Value begin = findStacked(n[1], entry), end = findStacked(n[2], entry);
    auto addition = end ? end.getDefiningOp<AddOp>() : nullptr;
    if (!begin || !addition || addition.getLhs() != begin ||
        !n[1].element().isInteger(32) || n.tryInteger({n, begin}))
      return false;
    int64_t size = input[starts.size()];
    std::optional<int64_t> length = n.tryInteger({n, addition.getRhs()});
    if (!length || *length < 0 ||
        !findIntegerRange(begin).isWithin(0, size - *length))
      return false;
    indices.push_back({starts.size(), {n, begin}, *length});
    shape.push_back(*length);
    add(0, size, 1);
    return true;
  }

  void addRange(std::optional<int64_t> begin, std::optional<int64_t> end,
                int64_t stride) {
    int64_t size = input[starts.size()];
    bool isForward = stride > 0;
    int64_t low = isForward ? 0 : -1, high = isForward ? size : size - 1;
    auto place = [&](std::optional<int64_t> at, bool isLow) {
      return at ? std::clamp(*at < 0 ? *at + size : *at, low, high)
                : (isLow ? low : high);
    };
    int64_t first = place(begin, isForward), last = place(end, !isForward);
    int64_t span = isForward ? last - first : first - last;
    int64_t step = times(stride, isForward ? 1 : -1);
    shape.push_back(span <= 0 ? 0 : (span - 1) / step + 1);
    if (!isForward)
      reversed.push_back(starts.size());
    add(isForward ? first : first - (shape.back() - 1) * step, shape.back(),
        step);
  }

  Integers getLimits() const {
    Integers limits;
    for (auto [start, size, step] : llvm::zip(starts, sizes, steps))
      limits.push_back(size == 0 ? 0 : start + (size - 1) * step + 1);
    return limits;
  }

  Integers getPickedShape() const {
    Integers picked = sizes;
    for (const auto &[axis, start, length] : indices)
      picked[axis] = length;
    return picked;
  }

  Arrays getDynamicStarts() const {
    Arrays all(input.size(), scalarLike(indices[0].start, 0));
    for (const auto &[axis, start, length] : indices)
      all[axis] = start;
    return all;
  }

  Node &n;
  Integers input, starts, sizes, steps, reversed;
  /// An axis whose start is known only at run time. The static ranges keep such
  /// an axis whole.
  struct Moving {
    size_t axis;
    Array start;
    int64_t length;
  };
  SmallVector<Moving> indices;
};

} // namespace

static Outputs lowerStridedSliceGrad(Node &n) {
  Integers shape = n.integers(0);
  n.getTensorType(shape, n[4].element());
  if (n.hasFailed())
    return {};
  Subscript subscript(n, shape);
  requireShape(n[4], subscript.shape, "the gradient");
  return subscript.spread(n[4]);
}

Array assignSubscript(Array x) {
  Node &n = Node::of(x);
  Subscript subscript(n, x.shape());
  Array isNew =
      subscript.spread(full(n, subscript.shape, n.getBuilder().getI1Type(), 1));
  return select(isNew, subscript.spread(broadcastTo(n[4], subscript.shape)), x);
}

static Outputs lowerSlice(Node &n) {
  Array x = n[0];
  Integers sizes = n.integers(2, x.rank());
  if (!llvm::is_contained(sizes, -1) && x.rank() > 0 &&
      !n.getGraph().evaluator.isCheapConstant(n[1])) {
    requireShape(n[1], x.rank(), "the begins");
    return dynamicSlice(
        x,
        llvm::map_to_vector(range(x.rank()),
                            [&](int64_t axis) { return pick(n[1], 0, axis); }),
        sizes);
  }
  Integers starts = n.integers(1, x.rank()), limits;
  for (auto [start, size, whole] : llvm::zip(starts, sizes, x.shape()))
    limits.push_back(size == -1 ? whole : plus(start, size));
  return slice(x, starts, limits);
}

Arrays splitAxis(Array x, int64_t axis, Sizes sizes) {
  Arrays parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    parts.push_back(sliceAxis(x, axis, start, plus(start, size)));
    start = plus(start, size);
  }
  x.builder().require(start == x.size(axis), "cannot split an axis of size " +
                                                 Twine(x.size(axis)) +
                                                 " into " + toString(sizes));
  return parts;
}

/// A size of -1 takes what the others leave.
static Outputs split(Array x, int64_t axis, Integers sizes) {
  int64_t total = llvm::accumulate(sizes, int64_t{0}, plus);
  if (int64_t *rest = llvm::find(sizes, -1); rest != sizes.end())
    *rest += x.size(axis) - total;
  return splitAxis(x, axis, sizes);
}

static Outputs lowerUnpack(Node &n) {
  int64_t axis = n.get<int64_t>("axis", 0), count = getOutputCount(n, "num");
  n.require(n[0].size(axis) == count, "expected an axis of size " +
                                          Twine(count) + ", but got " +
                                          Twine(n[0].size(axis)));
  return llvm::map_to_vector(range(count),
                             [&](int64_t at) { return pick(n[0], axis, at); });
}

int64_t getOutputCount(Node &n, StringRef attribute) {
  auto count = n.get<int64_t>(attribute);
  return n.require(count >= 0 && std::cmp_less(count, NodeOp::kOutputLimit),
                   "attribute '" + attribute + "' is out of range")
             ? count
             : 1;
}

/// The amounts before and after each axis, from input 1.
static std::pair<Integers, Integers> getPaddings(Node &n) {
  Integers amounts = n.integers(1, 2 * n[0].rank());
  for (int64_t amount : amounts)
    n.require(amount >= 0, "a padding is negative");
  return deinterleave(amounts);
}

static Outputs lowerPad(Node &n) {
  auto [low, high] = getPaddings(n);
  return pad(n[0], n.getNumInputs() > 2 ? ArrayOrNumber(reshape(n[2], {})) : 0,
             low, high);
}

static Outputs lowerMirrorPad(Node &n) {
  // Whether the element at the edge is left out of the reflection.
  int64_t skip = n.choose("mode", {"SYMMETRIC", "REFLECT"});
  auto [low, high] = getPaddings(n);
  Array x = n[0];
  for (auto [axis, before, after] : llvm::enumerate(low, high)) {
    if (n.hasFailed() || (before == 0 && after == 0))
      continue;
    auto mirror = [&](int64_t start, int64_t count) {
      return reverse(sliceAxis(x, axis, start, plus(start, count)), axis);
    };
    x = concatenate(
        {mirror(skip, before), x, mirror(x.size(axis) - skip - after, after)},
        axis);
  }
  return x;
}

static Outputs lowerMirrorPadGrad(Node &n) {
  int64_t skip = n.choose("mode", {"SYMMETRIC", "REFLECT"});
  auto [low, high] = getPaddings(n);
  Array x = n[0];
  for (auto [axis, before, after] : llvm::enumerate(low, high)) {
    if (n.hasFailed() || (before == 0 && after == 0))
      continue;
    int64_t end = x.size(axis) - after;
    Array middle = sliceAxis(x, axis, before, end);
    int64_t room = middle.size(axis) - skip;
    x = middle +
        padAxis(reverse(sliceAxis(x, axis, 0, before), axis), 0, axis, skip,
                room - before) +
        padAxis(reverse(sliceAxis(x, axis, end, x.size(axis)), axis), 0, axis,
                room - after, skip);
  }
  return x;
}

static Outputs lowerRoll(Node &n) {
  Array x = n[0];
  Integers axes = n.integers(2);
  for (auto [axis, shift] : llvm::zip(axes, n.integers(1, axes.size()))) {
    int64_t size = x.size(axis);
    int64_t cut = size == 0 ? 0 : size - llvm::mod(shift, size);
    x = concatenate({sliceAxis(x, axis, cut, size), sliceAxis(x, axis, 0, cut)},
                    axis);
  }
  return x;
}

void addSliceOps(OpRegistry &ops) {
  ops.beginFamily("Slices");
  ops.add("StridedSlice", 4,
          [](Node &n) { return Subscript(n, n[0].shape()).read(n[0]); });
  ops.add("StridedSliceGrad", 5, lowerStridedSliceGrad);
  ops.add("TensorStridedSliceUpdate", 5,
          [](Node &n) { return assignSubscript(n[0]); });
  ops.add("Slice", 3, lowerSlice);
  ops.add("Split", 2, [](Node &n) {
    int64_t axis = n.integer(0), count = getOutputCount(n, "num_split");
    return split(
        n[1], axis,
        Integers(count, n[1].size(axis) / std::max<int64_t>(count, 1)));
  });
  ops.add("SplitV", 3, [](Node &n) {
    return split(n[0], n.integer(2),
                 n.integers(1, getOutputCount(n, "num_split")));
  });
  ops.add("Unpack", 1, lowerUnpack);
  ops.add("Pack", kVariadic,
          [](Node &n) { return stack(n.inputs(), n.get<int64_t>("axis", 0)); });
  ops.add("Concat", kVariadic,
          [](Node &n) { return concatenate(n.inputs(1), n.integer(0)); });
  ops.add("ConcatV2", kVariadic, [](Node &n) {
    return concatenate(n.inputs(0, 1), n.integer(n.getNumInputs() - 1));
  });
  ops.add("ParallelConcat", kVariadic,
          [](Node &n) { return concatenate(n.inputs(), 0); });
  ops.add("Pad", 2, lowerPad);
  ops.add("PadV2", 3, lowerPad);
  ops.add("MirrorPad", 2, lowerMirrorPad);
  ops.add("MirrorPadGrad", 2, lowerMirrorPadGrad);
  ops.add("ReverseV2", 2, [](Node &n) { return reverse(n[0], n.integers(1)); });
  ops.add("Roll", 3, lowerRoll);
}

} // namespace treadle::graph
