//===- StridedCopy.cpp - Copies an array between two layouts --------------===//

#include "Runtime/StridedCopy.h"

#include <cstring>

using namespace treadle;

namespace {
struct Axis {
  int64_t size;
  int64_t sourceStride;
  int64_t targetStride;
};
} // namespace

/// Copies `runBytes` contiguous bytes for each index of `axes`. If `KnownBytes`
/// is not zero it equals `runBytes`, which lets the compiler inline the memcpy.
template <size_t KnownBytes>
static void copyRuns(absl::Span<const Axis> axes, size_t runBytes,
                     const std::byte *source, std::byte *target) {
  const Axis axis = axes.front();
  for (int64_t i = 0; i < axis.size; ++i) {
    const std::byte *from = source + i * axis.sourceStride;
    std::byte *to = target + i * axis.targetStride;
    if (axes.size() == 1)
      std::memcpy(to, from, KnownBytes ? KnownBytes : runBytes);
    else
      copyRuns<KnownBytes>(axes.subspan(1), runBytes, from, to);
  }
}

void treadle::copyStrided(const Shape &shape, const std::byte *source,
                          absl::Span<const int64_t> sourceStrides,
                          std::byte *target,
                          absl::Span<const int64_t> targetStrides) {
  if (shape.getByteSize() == 0)
    return;
  absl::InlinedVector<Axis, 6> axes = {Axis{1, 0, 0}};
  for (size_t i = 0; i < shape.getDimensions().size(); ++i)
    if (int64_t size = shape.getDimensions()[i]; size != 1)
      axes.push_back({size, sourceStrides[i], targetStrides[i]});

  // Merge the innermost dimensions into one contiguous run, as long as both
  // sides are dense.
  int64_t runBytes = getElementBytes(shape.getElementType());
  while (axes.back().sourceStride == runBytes &&
         axes.back().targetStride == runBytes) {
    runBytes *= axes.back().size;
    axes.pop_back();
  }
  auto *copy = runBytes == 1   ? copyRuns<1>
               : runBytes == 2 ? copyRuns<2>
               : runBytes == 4 ? copyRuns<4>
               : runBytes == 8 ? copyRuns<8>
                               : copyRuns<0>;
  copy(axes, runBytes, source, target);
}
