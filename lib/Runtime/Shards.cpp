//===- Shards.cpp - Cuts an array into tiles, and joins them --------------===//

#include "Runtime/Shards.h"

#include "Runtime/Collectives/Combine.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"

#include "absl/strings/str_cat.h"

#include <map>

using namespace treadle;

absl::StatusOr<Shards> Shards::read(const TreadleShardLayout &layout,
                                    std::vector<Shape> shards) {
  absl::Status misfit = absl::InvalidArgumentError(
      absl::StrCat("malformed executable: the shards of ", shards[0].toString(),
                   " do not make an array"));
  int64_t partitions = std::ssize(shards);
  if (layout.rank < 0 || !layout.tileOfPartition || layout.terms < 1 ||
      layout.terms > partitions ||
      (layout.rank > 0 && (!layout.dimensions || !layout.tiles)) ||
      (layout.terms > 1 && !layout.termOfPartition))
    return misfit;
  TREADLE_ASSIGN_OR_RETURN(
      Shape whole,
      Shape::array(shards[0].getElementType(),
                   absl::MakeSpan(layout.dimensions, layout.rank)));
  int64_t tiles = 1;
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < layout.rank; ++i) {
    if (layout.tiles[i] < 1 || layout.tiles[i] > partitions / tiles)
      return misfit;
    tiles *= layout.tiles[i];
    sizes.push_back(layout.dimensions[i] / layout.tiles[i] +
                    (layout.dimensions[i] % layout.tiles[i] != 0));
  }

  Shards result(layout, std::move(shards), whole);
  for (int partition = 0; partition < partitions; ++partition) {
    const Shape &shard = result.shards[partition];
    int64_t tile = layout.tileOfPartition[partition];
    if (tile == -1)
      continue;
    int64_t term = result.getTerm(partition);
    if (tile < 0 || tile >= tiles || term < 0 || term >= layout.terms ||
        shard.getDimensions() != sizes ||
        shard.getElementType() != whole.getElementType())
      return misfit;
    if (!shard.getLayout().empty()) {
      TREADLE_ASSIGN_OR_RETURN(result.whole,
                               whole.withLayout(shard.getLayout()));
    }
  }
  if (std::ssize(result.getHolders()) != tiles * layout.terms)
    return misfit;
  return result;
}

Shards::Window Shards::getWindow(int partition) const {
  absl::Span<const int64_t> full = shards[partition].getDimensions();
  std::vector<int64_t> sizes(layout.rank);
  Strides strides = whole.getStrides();
  size_t offset = 0;
  int64_t tile = layout.tileOfPartition[partition];
  for (int64_t i = layout.rank - 1; i >= 0; tile /= layout.tiles[i--]) {
    int64_t start = tile % layout.tiles[i] * full[i];
    sizes[i] = std::clamp<int64_t>(layout.dimensions[i] - start, 0, full[i]);
    offset += start * strides[i];
  }
  Shape shape = *Shape::array(whole.getElementType(), sizes);
  return {shape, shape.getByteSize() == 0 ? 0 : offset};
}

std::optional<size_t> Shards::findOffset(int partition) const {
  if (layout.tileOfPartition[partition] == -1 || getTerm(partition) != 0)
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
  if (layout.tileOfPartition[partition] == -1)
    return;
  Window window = getWindow(partition);
  if (getTerm(partition) != 0 || !window.shape.isCompatible(shape))
    std::fill_n(shard, shape.getByteSize(), std::byte{0});
  if (getTerm(partition) == 0)
    copyStrided(window.shape, array + window.offset, whole.getStrides(), shard,
                shape.getStrides());
}

std::vector<int> Shards::getHolders() const {
  std::map<std::pair<int64_t, int64_t>, int> byTermAndTile;
  for (int partition = 0; partition < std::ssize(shards); ++partition)
    if (int64_t tile = layout.tileOfPartition[partition]; tile != -1)
      byTermAndTile.emplace(std::pair(getTerm(partition), tile), partition);
  std::vector<int> holders;
  holders.reserve(byTermAndTile.size());
  for (const auto &[place, partition] : byTermAndTile)
    holders.push_back(partition);
  return holders;
}

absl::Status Shards::join(absl::Span<const std::byte *const> held,
                          std::byte *array) const {
  CombineFunction add =
      findCombineFunction(whole.getElementType(), ReductionKind::Add);
  if (layout.terms > 1 && !add)
    return absl::UnimplementedError(
        absl::StrCat("cannot add up the terms of ", whole.toString()));
  std::vector<int> holders = getHolders();
  size_t tiles = holders.size() / layout.terms;
  for (size_t tile = 0; tile < tiles; ++tile) {
    const Shape &shape = shards[holders[tile]];
    const std::byte *shard = held[tile];
    std::vector<std::byte> sum;
    if (layout.terms > 1) {
      std::vector<const std::byte *> terms;
      for (size_t i = tile; i < held.size(); i += tiles)
        terms.push_back(held[i]);
      sum.resize(shape.getByteSize());
      add(terms, {sum.data()}, sum.size());
      shard = sum.data();
    }
    Window window = getWindow(holders[tile]);
    copyStrided(window.shape, shard, shape.getStrides(), array + window.offset,
                whole.getStrides());
  }
  return absl::OkStatus();
}
