//===- Sort.cpp - Radix sort and top-k of long rows of integers -----------===//
//
// Both give the keys in stable order, with their positions. That order is
// unique, so it does not matter how a row is divided between threads.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Routines/Routines.h"
#include "Runtime/StatusMacros.h"

#include <algorithm>
#include <array>
#include <climits>
#include <numeric>

using namespace treadle;

/// With this many rows, each is left to one thread, and stays in its cache.
static constexpr int64_t kEnoughRows = 32;
/// Otherwise a row is cut into chunks, if those are more than the rows. They
/// are long enough to pay for a thread.
static constexpr int64_t kMaxChunks = 64, kMinChunkKeys = 8192;
/// Each chunk of a top-k finds its own threshold, which takes many candidates
/// for each key that it keeps.
static constexpr int64_t kChunkKeysPerKept = 256;
/// A top-k tests this many keys at once, in vectors, as it discards nearly all.
static constexpr int64_t kKeysPerTest = 32;

namespace {

/// The sizes of a call.
struct SortedRows {
  int64_t rows, length, kept;
  /// Keys are in ascending order, as unsigned integers, after an xor with this.
  uint64_t flip;
};

/// One row, and the threads that may work on it.
class ChunkedRow {
public:
  /// Runs `body` for each row. Its chunks have at least `minKeys`.
  static void forEachRow(const CallFrame &frame, const SortedRows &sizes,
                         int64_t minKeys,
                         absl::FunctionRef<void(const ChunkedRow &)> body) {
    int64_t chunks = std::min(sizes.length / minKeys, kMaxChunks);
    if (sizes.rows >= std::min(chunks, kEnoughRows))
      chunks = 1;
    auto visit = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end && !frame.isCancelled(); ++row)
        body({frame, row, sizes.length, chunks});
    };
    if (chunks == 1)
      frame.parallelFor(sizes.rows, kMinChunkKeys / sizes.length + 1, visit);
    else
      visit(0, sizes.rows);
  }

  /// Runs `body` on the number of each chunk, and the range of its positions.
  /// Returns false if the run was cancelled, so that some may have been left
  /// out.
  bool
  forEachChunk(absl::FunctionRef<void(int64_t, int32_t, int32_t)> body) const {
    auto visit = [&](int64_t begin, int64_t end) {
      for (int64_t chunk = begin; chunk < end; ++chunk)
        body(chunk, static_cast<int32_t>(chunk * length / chunks),
             static_cast<int32_t>((chunk + 1) * length / chunks));
    };
    if (chunks == 1)
      visit(0, 1);
    else
      frame.parallelFor(chunks, 1, visit);
    return !frame.isCancelled();
  }

  const CallFrame &frame;
  int64_t number, length, chunks;
};

/// A row of keys, and the position that each had in the operand.
template <typename Key>
struct KeyedRow {
  /// From the results `first` and `first + 1`, whose rows have `length`.
  KeyedRow(const ChunkedRow &row, size_t first, int64_t length)
      : keys(row.frame.getResult<Key>(first) + row.number * length),
        positions(row.frame.getResult<int32_t>(first + 1) +
                  row.number * length) {}

  Key *keys;
  int32_t *positions;
};

/// A least-significant-digit radix sort, in which a digit is a byte.
template <typename Key>
struct RadixSort {
  /// For each digit, how many keys of a chunk have it, and then where the next
  /// of those goes.
  using Counts = std::array<int32_t, 256>;

  static void run(const CallFrame &frame, const SortedRows &sizes) {
    ChunkedRow::forEachRow(frame, sizes, kMinChunkKeys,
                           [&](const ChunkedRow &row) {
                             sortRow(row, static_cast<Key>(sizes.flip));
                           });
  }

  /// The shifts of the digits in which the keys differ, and at least one.
  static std::vector<int> findDigits(const ChunkedRow &row, const Key *keys) {
    std::array<Key, kMaxChunks> differences{};
    row.forEachChunk([&](int64_t chunk, int32_t begin, int32_t end) {
      differences[chunk] = std::transform_reduce(
          keys + begin, keys + end, Key(0), std::bit_or<Key>(),
          [first = keys[0]](Key key) { return Key(key ^ first); });
    });
    Key any = std::reduce(differences.begin(), differences.end(), Key(0),
                          std::bit_or<Key>());
    std::vector<int> shifts;
    for (int shift = 0; shift < int(sizeof(Key)) * CHAR_BIT; shift += CHAR_BIT)
      if (uint8_t(any >> shift) != 0 || (any == 0 && shift == 0))
        shifts.push_back(shift);
    return shifts;
  }

  static void sortRow(const ChunkedRow &row, Key flip) {
    const Key *keys = row.frame.getOperand<Key>(0) + row.number * row.length;
    const int32_t *positions = nullptr;
    std::vector<int> shifts = findDigits(row, keys);
    // The passes go back and forth, and the last must write the results.
    KeyedRow<Key> target(row, 0, row.length), other(row, 2, row.length);
    if (shifts.size() % 2 == 0)
      std::swap(target, other);
    std::vector<Counts> counts(row.chunks);
    for (int shift : shifts) {
      auto count = [=, &counts](int64_t chunk, int32_t begin, int32_t end) {
        Counts own{};
        for (int32_t i = begin; i < end; ++i)
          ++own[uint8_t(keys[i] >> shift)];
        counts[chunk] = own;
      };
      auto distribute = [=, &counts](int64_t chunk, int32_t begin,
                                     int32_t end) {
        distributeChunk(keys, positions, begin, end, shift, counts[chunk],
                        target);
      };
      if (!row.forEachChunk(count))
        return;
      int32_t next = 0;
      for (size_t digit = 0; digit < std::tuple_size_v<Counts>; ++digit)
        for (Counts &own : counts)
          next += std::exchange(own[digit ^ uint8_t(flip >> shift)], next);
      if (!row.forEachChunk(distribute))
        return;
      keys = target.keys;
      positions = target.positions;
      std::swap(target, other);
    }
  }

  /// Without `positions`, the keys are still in their first order.
  static void distributeChunk(const Key *keys, const int32_t *positions,
                              int32_t begin, int32_t end, int shift,
                              Counts next, KeyedRow<Key> target) {
    for (int32_t i = begin; i < end; ++i) {
      Key key = keys[i];
      int32_t place = next[uint8_t(key >> shift)]++;
      target.keys[place] = key;
      target.positions[place] = positions ? positions[i] : i;
    }
  }
};

/// Collects the keys that beat a threshold. Whenever there are twice as many as
/// are wanted, the worse half is dropped, and the threshold tightens. The time
/// is linear for any order of the keys.
template <typename Key>
struct TopK {
  /// Flipped keys, with their positions.
  using Candidates = std::vector<std::pair<Key, int32_t>>;

  static void run(const CallFrame &frame, const SortedRows &sizes) {
    auto flip = static_cast<Key>(sizes.flip);
    int64_t kept = sizes.kept;
    int64_t minKeys = std::max(kMinChunkKeys, kChunkKeysPerKept * kept);
    ChunkedRow::forEachRow(frame, sizes, minKeys, [&](const ChunkedRow &row) {
      const Key *keys = frame.getOperand<Key>(0) + row.number * row.length;
      std::vector<Candidates> found(row.chunks);
      if (!row.forEachChunk([&](int64_t chunk, int32_t begin, int32_t end) {
            found[chunk] = select(keys, begin, end, flip, kept);
          }))
        return;
      Candidates &best = found.front();
      for (size_t chunk = 1; chunk < found.size(); ++chunk)
        best.insert(best.end(), found[chunk].begin(), found[chunk].end());
      keepBest(best, kept);
      std::ranges::sort(best);
      KeyedRow<Key> result(row, 0, kept);
      for (auto [key, position] : best) {
        *result.keys++ = key ^ flip;
        *result.positions++ = position;
      }
    });
  }

  /// Returns the worst key that is kept.
  static Key keepBest(Candidates &candidates, int64_t kept) {
    std::ranges::nth_element(candidates, candidates.begin() + kept - 1);
    candidates.resize(kept);
    return candidates.back().first;
  }

  static Candidates select(const Key *keys, int64_t begin, int64_t end,
                           Key flip, int64_t kept) {
    Candidates candidates;
    candidates.reserve(2 * kept + kKeysPerTest);
    for (; std::ssize(candidates) < kept; ++begin)
      candidates.emplace_back(keys[begin] ^ flip, begin);
    // A later key that equals the threshold loses the tie.
    Key threshold = keepBest(candidates, kept);
    auto wins = [&](int64_t i) { return Key(keys[i] ^ flip) < threshold; };
    for (; begin < end; begin += kKeysPerTest) {
      if (begin + kKeysPerTest <= end) {
        Key numWinners = 0;
        for (int64_t i = 0; i < kKeysPerTest; ++i)
          numWinners += wins(begin + i);
        if (numWinners == 0)
          continue;
      }
      for (int64_t i = begin; i < std::min(end, begin + kKeysPerTest); ++i)
        if (wins(i))
          candidates.emplace_back(keys[i] ^ flip, i);
      if (std::ssize(candidates) >= 2 * kept)
        threshold = keepBest(candidates, kept);
    }
    keepBest(candidates, kept);
    return candidates;
  }
};

} // namespace

/// `numPairs` is the number of results that are keys, each followed by
/// positions.
template <template <typename> class Routine>
static absl::StatusOr<CallHandler> bindSort(const CallSite &site,
                                            size_t numPairs, bool keepsAll) {
  TREADLE_ASSIGN_OR_RETURN(bool isDescending,
                           site.getScalar<bool>("descending"));
  absl::Status mismatch = absl::InvalidArgumentError(
      "expected a matrix of integers that is not empty, and results that are "
      "keys and their positions in each row");
  auto isMatrix = [](const Shape &shape) {
    return shape.getDimensions().size() == 2 && shape.getByteSize() != 0;
  };
  if (site.operands.size() != 1 || site.results.size() != 2 * numPairs ||
      !isMatrix(site.operands[0]) || !isMatrix(site.results[0]))
    return mismatch;
  TreadleElementType type = site.operands[0].getElementType();
  auto isAmong = [&](std::array<TreadleElementType, 4> types) {
    return std::ranges::count(types, type) != 0;
  };
  bool isSigned = isAmong({TreadleI8, TreadleI16, TreadleI32, TreadleI64});
  size_t bytes = getElementBytes(type);
  SortedRows sizes{.rows = site.operands[0].getDimensions()[0],
                   .length = site.operands[0].getDimensions()[1],
                   .kept = site.results[0].getDimensions()[1],
                   .flip = (uint64_t(isSigned) << (bytes * CHAR_BIT - 1) % 64) ^
                           (isDescending ? UINT64_MAX : 0)};
  if ((!isSigned &&
       !isAmong({TreadleU8, TreadleU16, TreadleU32, TreadleU64})) ||
      sizes.length > INT32_MAX || sizes.kept > sizes.length ||
      (keepsAll && sizes.kept != sizes.length))
    return mismatch;
  for (size_t i = 0; i < site.results.size(); ++i) {
    TREADLE_ASSIGN_OR_RETURN(
        Shape wanted,
        Shape::array(i % 2 == 0 ? type : TreadleI32, {sizes.rows, sizes.kept}));
    if (site.results[i] != wanted)
      return mismatch;
  }
  auto *run = bytes == 1   ? Routine<uint8_t>::run
              : bytes == 2 ? Routine<uint16_t>::run
              : bytes == 4 ? Routine<uint32_t>::run
                           : Routine<uint64_t>::run;
  return [run, sizes](const CallFrame &frame) {
    run(frame, sizes);
    return absl::OkStatus();
  };
}

absl::StatusOr<CallHandler> treadle::bindRadixSort(const CallSite &site) {
  return bindSort<RadixSort>(site, /*numPairs=*/2, /*keepsAll=*/true);
}

absl::StatusOr<CallHandler> treadle::bindTopK(const CallSite &site) {
  return bindSort<TopK>(site, /*numPairs=*/1, /*keepsAll=*/false);
}
