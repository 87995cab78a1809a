//===- Concatenate.cpp - Copies many pieces into one array ----------------===//
//
// The result is a matrix of bytes, in which each piece is a range of columns.
// It is cut into tiles that fit in L1, and a tile is filled piece by piece.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Routines/Routines.h"
#include "Runtime/StatusMacros.h"

#include <algorithm>
#include <cstring>

using namespace treadle;

static constexpr int64_t kTileBytes = 16384;
/// With this many rows, a tile uses whole cache lines of most narrow pieces.
static constexpr int64_t kMinTileRows = 16;
/// Fewer tiles do not pay for another thread.
static constexpr int64_t kTilesPerGrain = 8;

namespace {
struct RowCopy {
  /// Copies each row as its first and its last `Chunk` bytes, which may
  /// overlap.
  template <int64_t Chunk>
  void runByEnds() const {
    auto [from, to, fromStride, toStride, rows, bytes] = *this;
    if (bytes == Chunk) {
#pragma GCC unroll 4
      for (; rows > 0; --rows, from += fromStride, to += toStride)
        std::memcpy(to, from, Chunk);
    }
    for (; rows > 0; --rows, from += fromStride, to += toStride) {
      std::memcpy(to, from, Chunk);
      std::memcpy(to + bytes - Chunk, from + bytes - Chunk, Chunk);
    }
  }

  /// A call of memcpy would cost a short row several times its copy.
  void run() const {
    if (bytes >= 64)
      for (int64_t row = 0; row < rows; ++row)
        std::memcpy(to + row * toStride, from + row * fromStride, bytes);
    else if (bytes >= 32)
      runByEnds<32>();
    else if (bytes >= 16)
      runByEnds<16>();
    else if (bytes >= 8)
      runByEnds<8>();
    else if (bytes >= 4)
      runByEnds<4>();
    else if (bytes >= 2)
      runByEnds<2>();
    else if (bytes == 1)
      runByEnds<1>();
  }

  const std::byte *from;
  std::byte *to;
  int64_t fromStride, toStride, rows, bytes;
};
} // namespace

/// `edges` has the first column of each piece, and then the width of the
/// result.
static void concatenate(const CallFrame &frame, int64_t rows,
                        const std::vector<int64_t> &edges) {
  int64_t width = edges.back();
  int64_t tileWidth =
      std::min(width, kTileBytes / std::min(rows, kMinTileRows));
  int64_t tileRows = kTileBytes / tileWidth;
  int64_t across = (width + tileWidth - 1) / tileWidth;
  int64_t down = (rows + tileRows - 1) / tileRows;
  frame.parallelFor(
      down * across, kTilesPerGrain, [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin; tile < end; ++tile) {
          int64_t top = tile / across * tileRows,
                  left = tile % across * tileWidth;
          int64_t right = std::min(width, left + tileWidth);
          size_t piece =
              std::ranges::upper_bound(edges, left) - edges.begin() - 1;
          for (; left < right; left = edges[++piece]) {
            int64_t own = edges[piece + 1] - edges[piece];
            RowCopy{.from = frame.getOperand<std::byte>(piece) + top * own +
                            left - edges[piece],
                    .to = frame.getResult<std::byte>(0) + top * width + left,
                    .fromStride = own,
                    .toStride = width,
                    .rows = std::min(tileRows, rows - top),
                    .bytes = std::min(right, edges[piece + 1]) - left}
                .run();
          }
        }
      });
}

absl::StatusOr<CallHandler> treadle::bindConcatenate(const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(int64_t rows, site.getScalar<int64_t>("rows"));
  absl::Status mismatch = absl::InvalidArgumentError(
      "expected one result that is not empty, and whose rows have the bytes of "
      "the operands' rows");
  if (rows < 1 || site.results.size() != 1)
    return mismatch;
  auto left = static_cast<int64_t>(site.results[0].getByteSize());
  std::vector<int64_t> edges = {0};
  for (const Shape &piece : site.operands) {
    auto bytes = static_cast<int64_t>(piece.getByteSize());
    if (bytes % rows != 0 || bytes > left)
      return mismatch;
    left -= bytes;
    edges.push_back(edges.back() + bytes / rows);
  }
  if (left != 0 || edges.back() == 0)
    return mismatch;
  return [rows, edges = std::move(edges)](const CallFrame &frame) {
    concatenate(frame, rows, edges);
    return absl::OkStatus();
  };
}
