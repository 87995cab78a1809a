//===- X86.cpp - CPU features and peak rate on x86-64 ---------------------===//

#include "Runtime/System/ISA.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include <array>
#include <cpuid.h>
#include <cstdint>
#include <set>

using namespace treadle;

namespace {

enum Register { Eax, Ebx, Ecx, Edx };

/// The bits of XCR0 that say which registers the operating system saves. A
/// feature is usable only if its registers are saved.
enum SavedState : uint32_t {
  Always = 0,
  Ymm = 0x6,
  Zmm = 0xe6,
  Tiles = 0x60000,
  Apx = 0x80000
};

/// Where CPUID reports the feature that LLVM calls `name`.
struct Feature {
  const char *name;
  unsigned leaf;
  unsigned subleaf;
  Register word;
  unsigned bit;
  SavedState state;
};

} // namespace

static constexpr unsigned kExtendedLeaf = 0x80000001;

static constexpr Feature kKnownFeatures[] = {
    {"sse3", 1, 0, Ecx, 0, Always},
    {"pclmul", 1, 0, Ecx, 1, Always},
    {"ssse3", 1, 0, Ecx, 9, Always},
    {"fma", 1, 0, Ecx, 12, Ymm},
    {"sse4.1", 1, 0, Ecx, 19, Always},
    {"sse4.2", 1, 0, Ecx, 20, Always},
    {"movbe", 1, 0, Ecx, 22, Always},
    {"popcnt", 1, 0, Ecx, 23, Always},
    {"avx", 1, 0, Ecx, 28, Ymm},
    {"f16c", 1, 0, Ecx, 29, Ymm},
    {"bmi", 7, 0, Ebx, 3, Always},
    {"avx2", 7, 0, Ebx, 5, Ymm},
    {"bmi2", 7, 0, Ebx, 8, Always},
    {"avx512f", 7, 0, Ebx, 16, Zmm},
    {"avx512dq", 7, 0, Ebx, 17, Zmm},
    {"adx", 7, 0, Ebx, 19, Always},
    {"avx512ifma", 7, 0, Ebx, 21, Zmm},
    {"avx512cd", 7, 0, Ebx, 28, Zmm},
    {"avx512bw", 7, 0, Ebx, 30, Zmm},
    {"avx512vl", 7, 0, Ebx, 31, Zmm},
    {"avx512vbmi", 7, 0, Ecx, 1, Zmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, Zmm},
    {"gfni", 7, 0, Ecx, 8, Always},
    {"vpclmulqdq", 7, 0, Ecx, 10, Ymm},
    {"avx512vnni", 7, 0, Ecx, 11, Zmm},
    {"avx512bitalg", 7, 0, Ecx, 12, Zmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, Zmm},
    {"avx512vp2intersect", 7, 0, Edx, 8, Zmm},
    {"avx512fp16", 7, 0, Edx, 23, Zmm},
    {"amx-tile", 7, 0, Edx, 24, Tiles},
    {"avxvnni", 7, 1, Eax, 4, Ymm},
    {"avx512bf16", 7, 1, Eax, 5, Zmm},
    {"avxifma", 7, 1, Eax, 23, Ymm},
    {"avxvnniint8", 7, 1, Edx, 4, Ymm},
    {"avxneconvert", 7, 1, Edx, 5, Ymm},
    {"avxvnniint16", 7, 1, Edx, 10, Ymm},
    {"avx10.1", 7, 1, Edx, 19, Zmm},
    {"egpr", 7, 1, Edx, 21, Apx},
    {"lzcnt", kExtendedLeaf, 0, Ecx, 5, Always},
    {"sse4a", kExtendedLeaf, 0, Ecx, 6, Always},
    {"xop", kExtendedLeaf, 0, Ecx, 11, Ymm},
    {"fma4", kExtendedLeaf, 0, Ecx, 16, Ymm},
    {"tbm", kExtendedLeaf, 0, Ecx, 21, Always},
};

/// All zeros for a leaf that the CPU does not have.
static std::array<unsigned, 4> readCpuid(unsigned leaf, unsigned subleaf) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[Eax], &words[Ebx], &words[Ecx],
                    &words[Edx]);
  return words;
}

static uint32_t readSavedState() {
  uint32_t saved = 0;
  if (readCpuid(1, 0)[Ecx] & bit_OSXSAVE)
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return saved;
}

static std::set<absl::string_view> findAbsentFeatures() {
  std::set<absl::string_view> absent;
  uint32_t saved = readSavedState();
  for (const Feature &feature : kKnownFeatures) {
    unsigned word = readCpuid(feature.leaf, feature.subleaf)[feature.word];
    if (!(word >> feature.bit & 1) || (saved & feature.state) != feature.state)
      absent.insert(feature.name);
  }
  return absent;
}

static bool isAbsent(absl::string_view name) {
  static const auto &absent = *new auto(findAbsentFeatures());
  return absent.contains(name);
}

std::string arch::describeCpuFeatures() {
  std::string text = "x86-64";
  for (const Feature &feature : kKnownFeatures)
    if (!isAbsent(feature.name))
      text.append("+").append(feature.name);
  return text;
}

std::vector<std::string>
arch::findMissingCpuFeatures(std::string_view features) {
  std::vector<std::string> missing;
  for (absl::string_view name : absl::StrSplit(std::string(features), ','))
    if (absl::ConsumePrefix(&name, "+") && isAbsent(name))
      missing.emplace_back(name);
  return missing;
}

/// Two FMA units with a latency of four cycles need eight independent chains.
/// Twelve leave a margin, and still fit in sixteen registers.
static constexpr int kFmaChains = 12;
static constexpr int kFmaSteps = 1 << 18;

template <int Bytes>
using Floats [[gnu::vector_size(Bytes)]] = float;

/// Returns the number of floating-point operations.
template <int Bytes>
[[gnu::always_inline]] static inline double multiplyAndAdd() {
  volatile float opaque = 0.5F;
  Floats<Bytes> factor = Floats<Bytes>{} + opaque, sums[kFmaChains];
  for (Floats<Bytes> &sum : sums)
    sum = Floats<Bytes>{} + opaque;
  for (int step = 0; step < kFmaSteps; ++step)
#pragma GCC unroll 12
    for (Floats<Bytes> &sum : sums)
      sum = sum * factor + factor;
  for (Floats<Bytes> &sum : sums)
    for (int lane = 0; lane < Bytes / 4; ++lane)
      opaque = sum[lane];
  return 2.0 * kFmaSteps * kFmaChains * Bytes / 4;
}

[[gnu::target("avx512f"), clang::min_vector_width(512)]] static double
multiplyAndAdd512() {
  return multiplyAndAdd<64>();
}

[[gnu::target("avx2,fma")]] static double multiplyAndAdd256() {
  return multiplyAndAdd<32>();
}

double arch::runPeakMultiplyAdds() {
  if (__builtin_cpu_supports("avx512f"))
    return multiplyAndAdd512();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return multiplyAndAdd256();
  return multiplyAndAdd<16>();
}
