//===- MachineLimits.cpp - The most that the host can do ------------------===//

#include "Runtime/CPU/MachineLimits.h"

#include "Runtime/System/ISA.h"
#include "Runtime/System/OS.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

using namespace treadle;

static constexpr size_t kMinStreamedBytes = size_t{128} << 20;

/// Reads one word of each cache line, in several sequential streams at once,
/// and returns the bytes that were covered.
static double readLines(const uint64_t *words, size_t count) {
  constexpr size_t kStreams = 4;
  uint64_t sum = 0;
  size_t length = count / kStreams;
  for (size_t i = 0; i < length; i += 8)
    for (size_t stream = 0; stream < kStreams; ++stream)
      sum += words[stream * length + i];
  [[maybe_unused]] volatile uint64_t kept = sum;
  return static_cast<double>(count * sizeof(uint64_t));
}

/// Returns the best rate, over some rounds, at which the threads do
/// `work(thread, round)`. Rounds are short, so that some of them run without
/// interruption.
template <typename Work>
static double measureRate(int threads, int rounds, Work work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> amounts(threads);
  double best = 0;
  Clock::time_point begin;
  std::barrier roundEnd(threads, [&]() noexcept {
    Clock::time_point end = Clock::now();
    std::chrono::duration<double> time = end - std::exchange(begin, end);
    best = std::max(best, amounts[0] * threads / time.count());
  });
  {
    std::vector<std::jthread> workers(threads);
    for (int thread = 0; thread < threads; ++thread)
      workers[thread] = std::jthread([&, thread] {
        roundEnd.arrive_and_wait();
        for (int round = 0; round < rounds; ++round) {
          amounts[thread] = work(thread, round);
          roundEnd.arrive_and_wait();
        }
      });
  }
  return best;
}

MachineLimits treadle::measureMachineLimits(int threads) {
  // This lasts long enough for the scheduler to spread out threads that start
  // on one core.
  constexpr int kFmaRounds = 200;
  double flops = measureRate(threads, kFmaRounds, [](int, int) {
    return arch::runPeakMultiplyAdds();
  });
  size_t bytes =
      std::max<size_t>(kMinStreamedBytes, 4 * os::getLastLevelCacheBytes());
  std::vector<uint64_t> words(
      std::min(bytes, 8 * kMinStreamedBytes) / sizeof(uint64_t), 1);
  // A part is read again only after the other parts have evicted it from the
  // cache.
  constexpr int kParts = 8;
  size_t length = words.size() / threads / kParts;
  return {flops, measureRate(threads, 3 * kParts, [&](int thread, int round) {
            return readLines(
                &words[(thread * kParts + round % kParts) * length], length);
          })};
}
