//===- Halo.cpp - Halo exchange -------------------------------------------===//
//
// A shard of a sliding-window op reads a few elements beyond its own shard of
// the operand: the halo. Collective permutes fetch those from the neighbours.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

#include "Dialect/Treadle/IR/Constraints.h"

using namespace mlir;

namespace treadle::sharding {
namespace {

struct Interval {
  int64_t begin = INT64_MAX, end = INT64_MIN;

  bool isEmpty() const { return begin >= end; }
  Interval shift(int64_t by) const { return {begin + by, end + by}; }
  Interval intersect(Interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  void include(Interval other) {
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
};

/// The part of the operand that each shard of the factor reads. Shard `i` reads
/// `length` elements, starting at `first + i * step`.
class Reads {
public:
  Reads(MeshBuilder &b, const CutWindow &cut);

  Value fromWhole(Value whole, Value position);
  Value fromShards(Value shard);
  Value getPosition() { return b.devices.getPosition(cut.mesh, cut.axes); }
  /// The number of the shard at the same distance from the other end.
  Value getMirroredPosition() {
    return b.affine(getPosition(), -1, numShards - 1);
  }

private:
  Interval getRead(int64_t position) const {
    return Interval{first, first + length}.shift(position * step);
  }
  /// The part of that interval which lies inside the operand, and is read by a
  /// step that is not padding.
  Interval getNeeded(int64_t position) const {
    return getRead(position).intersect({0, std::min(end, cut.size)});
  }
  Value collect(Value shard, Interval hull);
  Value mirror(Value shard);

  MeshBuilder &b;
  const CutWindow &cut;
  int64_t dimension, numShards, first, step, length, end;
};

} // namespace

Reads::Reads(MeshBuilder &b, const CutWindow &cut)
    : b(b), cut(cut), dimension(cut.window.of.dimension),
      numShards(countShards(cut.mesh, cut.axes)) {
  const ShardingRule::Window &window = cut.window;
  int64_t ownSteps = llvm::divideCeilSigned(cut.steps, numShards);
  first = -window.low;
  step = ownSteps * window.stride;
  length = (ownSteps - 1) * window.stride + window.span;
  end = first + (cut.steps - 1) * window.stride + window.span;
  // The padding has to be in front, so that reversing moves it to the end.
  if (window.isReversed)
    first -= (numShards * ownSteps - cut.steps) * window.stride;
}

Value Reads::fromWhole(Value whole, Value position) {
  int64_t low = std::max<int64_t>(-first, 0),
          high = std::max<int64_t>(getRead(numShards - 1).end - cut.size, 0);
  Value padded = b.pad(whole, dimension, low, high, cut.padding);
  return b.sliceAt(padded, dimension, b.affine(position, step, first + low),
                   length);
}

/// Fetches the elements in `hull`, which is relative to the start of each
/// partition's own shard.
Value Reads::collect(Value shard, Interval hull) {
  int64_t size = getShape(shard)[dimension];
  SmallVector<Value> pieces;
  for (int64_t away = llvm::divideFloorSigned(hull.begin, size);
       away * size < hull.end; ++away) {
    Interval part = hull.shift(-away * size).intersect({0, size});
    Value piece = b.slice(shard, dimension, part.begin, part.end);
    SmallVector<int64_t> pairs;
    for (int64_t position : llvm::seq(numShards))
      if (!getNeeded(position)
               .intersect(part.shift((position + away) * size))
               .isEmpty())
        pairs.append({position + away, position});
    if (away != 0)
      piece = b.make<PermuteOp>(piece,
                                b.devices.getPairs(cut.mesh, cut.axes, pairs));
    pieces.push_back(piece);
  }
  return pieces.size() == 1 ? pieces[0]
                            : b.make<ConcatenateOp>(pieces, dimension);
}

Value Reads::mirror(Value shard) {
  SmallVector<int64_t> pairs;
  for (int64_t position : llvm::seq(numShards))
    pairs.append({numShards - 1 - position, position});
  return b.make<PermuteOp>(shard,
                           b.devices.getPairs(cut.mesh, cut.axes, pairs));
}

Value Reads::fromShards(Value shard) {
  int64_t size = getShape(shard)[dimension];
  Interval needed, read;
  for (int64_t position : llvm::seq(numShards)) {
    if (getNeeded(position).isEmpty())
      continue;
    needed.include(getNeeded(position).shift(-position * size));
    read.include(getRead(position).shift(-position * size));
  }
  if (needed.isEmpty()) {
    SmallVector<int64_t> shape(getShape(shard));
    shape[dimension] = length;
    return b.broadcast(cut.padding, shape);
  }
  // One gather is then cheaper than a message from each of many neighbours.
  constexpr int64_t kWidestInShards = 3;
  if (needed.end - needed.begin > kWidestInShards * size) {
    Value whole = b.resize(b.allGather(shard, dimension, cut.mesh, cut.axes),
                           dimension, cut.size);
    return fromWhole(whole, cut.window.isReversed ? getMirroredPosition()
                                                  : getPosition());
  }

  Value fetched = b.pad(collect(shard, needed), dimension,
                        needed.begin - read.begin, read.end - needed.end);
  if (read.end - read.begin > length)
    fetched = b.sliceAt(
        fetched, dimension,
        b.affine(getPosition(), step - size, first - read.begin), length);
  if (cut.window.isReversed)
    return mirror(fetched);
  if (first >= 0 && end <= cut.size)
    return fetched;
  return b.mask(fetched, dimension, b.affine(getPosition(), step, first), 0,
                cut.size, cut.padding);
}

Value fetchWindow(MeshBuilder &b, Value shard, CutWindow cut) {
  int64_t gap = cut.window.dilation - 1;
  shard = b.pad(shard, cut.window.of.dimension, 0, cut.isOperandCut ? gap : 0,
                cut.padding, gap);
  cut.size = getSpan(cut.size, cut.window.dilation);
  Reads reads(b, cut);
  if (cut.isOperandCut)
    return reads.fromShards(shard);
  return reads.fromWhole(shard, cut.window.isReversed
                                    ? reads.getMirroredPosition()
                                    : reads.getPosition());
}

} // namespace treadle::sharding
