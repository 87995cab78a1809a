//===- Combine.cpp - Reduces arrays element by element --------------------===//

#include "Runtime/Collectives/Combine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

using namespace treadle;

/// A block of this size stays in the L1 cache, so each array is read or written
/// only once.
static constexpr size_t kCombineBlockBytes = 4096;

namespace {

struct BFloat16 {
  /// Rounds to the nearest, and ties to even.
  explicit BFloat16(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    bits = std::isnan(value) ? (wide >> 16) | 0x40
                             : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

struct Product {
  /// Narrow integers would otherwise be promoted to signed ones, and overflow.
  template <typename T>
  T operator()(T left, T right) const {
    return 1U * left * right;
  }
};

template <bool IsMaximum>
struct Extremum {
  template <typename T>
  T operator()(T left, T right) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(left))
        return left;
      if (left == right)
        return std::signbit(left) == IsMaximum ? right : left;
    }
    return (IsMaximum ? left > right : left < right) ? left : right;
  }
};

} // namespace

template <typename Stored, typename Wide, typename Operation>
static void combine(absl::Span<const std::byte *const> sources,
                    absl::Span<std::byte *const> targets, size_t bytes) {
  alignas(TREADLE_ALIGNMENT) Wide block[kCombineBlockBytes / sizeof(Stored)];
  for (size_t start = 0; start < bytes; start += kCombineBlockBytes) {
    size_t count = std::min(kCombineBlockBytes, bytes - start) / sizeof(Stored);
    auto getSource = [&](size_t index) {
      return reinterpret_cast<const Stored *>(sources[index] + start);
    };
    const Stored *first = getSource(0), *next = getSource(1);
    for (size_t i = 0; i < count; ++i)
      block[i] = Operation()(Wide(first[i]), Wide(next[i]));
    for (size_t source = 2; source < sources.size(); ++source) {
      next = getSource(source);
      for (size_t i = 0; i < count; ++i)
        block[i] = Operation()(block[i], Wide(next[i]));
    }
    const void *outcome = block;
    if constexpr (!std::is_same_v<Stored, Wide>) {
      auto *narrow = reinterpret_cast<Stored *>(targets[0] + start);
      for (size_t i = 0; i < count; ++i)
        narrow[i] = Stored(block[i]);
      outcome = narrow;
    }
    for (std::byte *target : targets)
      if (target + start != outcome)
        std::memcpy(target + start, outcome, count * sizeof(Stored));
  }
}

template <typename Stored, typename Wide = Stored>
static CombineFunction findArithmetic(ReductionKind reduction) {
  switch (reduction) {
  case ReductionKind::Add:
    return combine<Stored, Wide, std::plus<Wide>>;
  case ReductionKind::Multiply:
    return combine<Stored, Wide, Product>;
  case ReductionKind::Minimum:
    return combine<Stored, Wide, Extremum<false>>;
  case ReductionKind::Maximum:
    return combine<Stored, Wide, Extremum<true>>;
  default:
    return nullptr;
  }
}

template <typename T>
static CombineFunction findForIntegers(ReductionKind reduction) {
  switch (reduction) {
  case ReductionKind::Minimum:
    return combine<T, T, Extremum<false>>;
  case ReductionKind::Maximum:
    return combine<T, T, Extremum<true>>;
  case ReductionKind::And:
    return combine<uint8_t, uint8_t, std::bit_and<uint8_t>>;
  case ReductionKind::Or:
    return combine<uint8_t, uint8_t, std::bit_or<uint8_t>>;
  case ReductionKind::Xor:
    return combine<uint8_t, uint8_t, std::bit_xor<uint8_t>>;
  default:
    return findArithmetic<std::make_unsigned_t<T>>(reduction);
  }
}

CombineFunction treadle::findCombineFunction(TreadleElementType type,
                                             ReductionKind reduction) {
  bool adds = reduction == ReductionKind::Add;
  switch (type) {
  case TreadleBool:
    return findForIntegers<uint8_t>(adds ? ReductionKind::Or : reduction);
  case TreadleI8:
    return findForIntegers<int8_t>(reduction);
  case TreadleI16:
    return findForIntegers<int16_t>(reduction);
  case TreadleI32:
    return findForIntegers<int32_t>(reduction);
  case TreadleI64:
    return findForIntegers<int64_t>(reduction);
  case TreadleU8:
    return findForIntegers<uint8_t>(reduction);
  case TreadleU16:
    return findForIntegers<uint16_t>(reduction);
  case TreadleU32:
    return findForIntegers<uint32_t>(reduction);
  case TreadleU64:
    return findForIntegers<uint64_t>(reduction);
  case TreadleF16:
    return findArithmetic<_Float16, float>(reduction);
  case TreadleBF16:
    return findArithmetic<BFloat16, float>(reduction);
  case TreadleF32:
    return findArithmetic<float>(reduction);
  case TreadleF64:
    return findArithmetic<double>(reduction);
  case TreadleC64:
    return adds ? findArithmetic<float>(reduction) : nullptr;
  case TreadleC128:
    return adds ? findArithmetic<double>(reduction) : nullptr;
  default:
    return nullptr;
  }
}
