//===- Shards.h - Cuts an array into shards, and joins them ---------------===//

#ifndef TREADLE_RUNTIME_SHARDS_H
#define TREADLE_RUNTIME_SHARDS_H

#include "treadle/Runtime/Shape.h"

namespace treadle {

/// A validated TreadleShardLayout. Every array that it takes is in host memory,
/// and is dense in its shape's layout.
class Shards {
public:
  /// `shards` has the shape that each partition's code declares.
  static absl::StatusOr<Shards> read(const TreadleShardLayout &layout,
                                     std::vector<Shape> shards);

  const Shape &getWholeShape() const { return whole; }

  /// Returns the shard's byte offset in the whole array, if it is a contiguous
  /// piece of that array.
  std::optional<size_t> findOffset(int partition) const;
  /// Fills a partition's shard. The first partial sum gets the array's values,
  /// and the others get zeros.
  void cut(int partition, const std::byte *array, std::byte *shard) const;

  /// Returns one partition for each shard of each partial sum.
  std::vector<int> getHolders() const;
  /// Assembles the whole array from the shards of `getHolders()`, in that
  /// order.
  absl::Status join(absl::Span<const std::byte *const> held,
                    std::byte *array) const;

private:
  /// The part of a shard that is inside the array, and where it starts there.
  struct Window {
    Shape shape;
    size_t offset;
  };

  Shards(const TreadleShardLayout &layout, std::vector<Shape> shards,
         Shape whole)
      : layout(layout), shards(std::move(shards)), whole(std::move(whole)) {}
  Window getWindow(int partition) const;
  int64_t getPartial(int partition) const {
    return layout.numPartials == 1 ? 0 : layout.partialOfPartition[partition];
  }

  TreadleShardLayout layout;
  std::vector<Shape> shards;
  Shape whole;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_SHARDS_H
