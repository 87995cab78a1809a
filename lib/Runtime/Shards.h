//===- Shards.h - Cuts an array into tiles, and joins them ----------------===//

#ifndef TREADLE_RUNTIME_SHARDS_H
#define TREADLE_RUNTIME_SHARDS_H

#include "treadle/Runtime/Shape.h"

namespace treadle {

/// A TreadleShardLayout that has been checked. All memory is the host's, and
/// dense in its shape's layout.
class Shards {
public:
  /// `shards` has the shape that each partition's code declares.
  static absl::StatusOr<Shards> read(const TreadleShardLayout &layout,
                                     std::vector<Shape> shards);

  const Shape &getWholeShape() const { return whole; }

  /// Where the shard lies in the whole array, if it is just a piece of that.
  std::optional<size_t> findOffset(int partition) const;
  /// The first term gets the array's values, and any other gets zeros.
  void cut(int partition, const std::byte *array, std::byte *shard) const;

  /// One partition for each tile of each term.
  std::vector<int> getHolders() const;
  /// Takes the shards of those, in that order.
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
  int64_t getTerm(int partition) const {
    return layout.terms == 1 ? 0 : layout.termOfPartition[partition];
  }

  TreadleShardLayout layout;
  std::vector<Shape> shards;
  Shape whole;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_SHARDS_H
