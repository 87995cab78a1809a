//===- Shards.cpp - Cuts an array into shards, and joins them -------------===//

#include "Runtime/Shards.h"

#include "Runtime/Collectives/Combine.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"

#include "absl/strings/str_cat.h"

#include <map>

using namespace treadle;

absl::StatusOr<Shards> Shards::read(const TreadleShardLayout &layout,
                                    std::vector<Shape> shards) {
  absl::Status malformed = absl::InvalidArgumentError(
      absl::StrCat("malformed executable: the shards of ", shards[0].toString(),
                   " do not make an array"));
  int64_t partitions = std::ssize(shards);
  if (layout.rank < 0 || !layout.shardOfPartition || layout.numPartials < 1 ||
      layout.numPartials > partitions ||
      (layout.rank > 0 && (!layout.dimensions || !layout.grid)) ||
      (layout.numPartials > 1 && !layout.partialOfPartition))
    return malformed;
  TREADLE_ASSIGN_OR_RETURN(
      Shape whole,
      Shape::array(shards[0].getElementType(),
                   absl::MakeSpan(layout.dimensions, layout.rank)));
  int64_t numShards = 1;
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < layout.rank; ++i) {
    if (layout.grid[i] < 1 || layout.grid[i] > partitions / numShards)
      return malformed;
    numShards *= layout.grid[i];
    sizes.push_back(layout.dimensions[i] / layout.grid[i] +
                    (layout.dimensions[i] % layout.grid[i] != 0));
  }

  Shards result(layout, std::move(shards), whole);
  for (int partition = 0; partition < partitions; ++partition) {
    const Shape &shard = result.shards[partition];
    int64_t number = layout.shardOfPartition[partition];
    if (number == -1)
      continue;
    int64_t partial = result.getPartial(partition);
    if (number < 0 || number >= numShards || partial < 0 ||
        partial >= layout.numPartials || shard.getDimensions() != sizes ||
        shard.getElementType() != whole.getElementType())
      return malformed;
    if (!shard.getLayout().empty()) {
      TREADLE_ASSIGN_OR_RETURN(result.whole,
                               whole.withLayout(shard.getLayout()));
    }
  }
  if (std::ssize(result.getHolders()) != numShards * layout.numPartials)
    return malformed;
  return result;
}

Shards::Window Shards::getWindow(int partition) const {
  absl::Span<const int64_t> full = shards[partition].getDimensions();
  std::vector<int64_t> sizes(layout.rank);
  Strides strides = whole.getStrides();
  size_t offset = 0;
  int64_t number = layout.shardOfPartition[partition];
  for (int64_t i = layout.rank - 1; i >= 0; number /= layout.grid[i--]) {
    int64_t start = number % layout.grid[i] * full[i];
    sizes[i] = std::clamp<int64_t>(layout.dimensions[i] - start, 0, full[i]);
    offset += start * strides[i];
  }
  Shape shape = *Shape::array(whole.getElementType(), sizes);
  return {shape, shape.getByteSize() == 0 ? 0 : offset};
}

std::optional<size_t> Shards::findOffset(int partition) const {
  if (layout.shardOfPartition[partition] == -1 || getPartial(partition) != 0)
    return std::nullopt;
  const Shape &shard = shards[partition];
  Window window = getWindow(partition);
  if (window.shape.isCompatible(shard) &&
      shard.getStrides() == whole.getStrides())
    return window.offset;
  return std::nullopt;
}

void Shards::cut(int partition, const std::byte *array,
                 std::byte *shard) const {
  const Shape &shape = shards[partition];
  if (layout.shardOfPartition[partition] == -1)
    return;
  Window window = getWindow(partition);
  if (getPartial(partition) != 0 || !window.shape.isCompatible(shape))
    std::fill_n(shard, shape.getByteSize(), std::byte{0});
  if (getPartial(partition) == 0)
    copyStrided(window.shape, array + window.offset, whole.getStrides(), shard,
                shape.getStrides());
}

std::vector<int> Shards::getHolders() const {
  std::map<std::pair<int64_t, int64_t>, int> byPartialAndShard;
  for (int partition = 0; partition < std::ssize(shards); ++partition)
    if (int64_t number = layout.shardOfPartition[partition]; number != -1)
      byPartialAndShard.emplace(std::pair(getPartial(partition), number),
                                partition);
  std::vector<int> holders;
  holders.reserve(byPartialAndShard.size());
  for (const auto &[place, partition] : byPartialAndShard)
    holders.push_back(partition);
  return holders;
}

absl::Status Shards::join(absl::Span<const std::byte *const> held,
                          std::byte *array) const {
  CombineFunction add =
      findCombineFunction(whole.getElementType(), ReductionKind::Add);
  if (layout.numPartials > 1 && !add)
    return absl::UnimplementedError(
        absl::StrCat("cannot add up the partial sums of ", whole.toString()));
  std::vector<int> holders = getHolders();
  size_t numShards = holders.size() / layout.numPartials;
  for (size_t number = 0; number < numShards; ++number) {
    const Shape &shape = shards[holders[number]];
    const std::byte *shard = held[number];
    std::vector<std::byte> sum;
    if (layout.numPartials > 1) {
      std::vector<const std::byte *> partials;
      for (size_t i = number; i < held.size(); i += numShards)
        partials.push_back(held[i]);
      sum.resize(shape.getByteSize());
      add(partials, {sum.data()}, sum.size());
      shard = sum.data();
    }
    Window window = getWindow(holders[number]);
    copyStrided(window.shape, shard, shape.getStrides(), array + window.offset,
                whole.getStrides());
  }
  return absl::OkStatus();
}
