//===- MachineLimits.h - The most that the host can do --------------------===//

#ifndef TREADLE_RUNTIME_CPU_MACHINELIMITS_H
#define TREADLE_RUNTIME_CPU_MACHINELIMITS_H

namespace treadle {

struct MachineLimits {
  /// The peak rate of f32 multiply-adds in the widest vectors, counted as two
  /// operations each.
  double flopsPerSecond;
  /// The peak rate of reads from an array that is larger than the caches.
  double bytesPerSecond;
};

/// Takes about a quarter of a second.
MachineLimits measureMachineLimits(int threads);

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_MACHINELIMITS_H
