//===- ISA.h - What the runtime needs of the instruction set --------------===//
//
// What hot paths use is inline here, and the rest is in X86.cpp. A port
// provides the same names for its own processor. See OS.h for the operating
// system.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_SYSTEM_ISA_H
#define TREADLE_RUNTIME_SYSTEM_ISA_H

#ifndef __x86_64__
#error "Treadle's runtime supports only x86-64"
#endif

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>
#include <xmmintrin.h>

/// Compiles a function once for the baseline and once with wide vectors and
/// FMA. The loader picks the version that the CPU can run.
#define TREADLE_VECTOR_CLONES                                                  \
  [[gnu::target_clones("arch=x86-64-v3", "default")]]

namespace treadle::arch {

/// Data that different threads write is kept this far apart. It is two cache
/// lines, as processors fetch lines in pairs.
constexpr size_t kFalseSharingBytes = 128;

/// Tells the core that this thread is in a spin loop.
inline void pause() { _mm_pause(); }

/// While this exists, the thread rounds to nearest and traps nothing, whatever
/// mode the embedding program has chosen.
template <bool FlushesDenormals>
class FloatMode {
public:
  FloatMode() {
    _mm_setcsr(_MM_MASK_MASK |
               (FlushesDenormals ? _MM_FLUSH_ZERO_ON | kDenormalsAreZero : 0));
  }
  ~FloatMode() { _mm_setcsr(saved); }

  FloatMode(const FloatMode &) = delete;
  FloatMode &operator=(const FloatMode &) = delete;

private:
  static constexpr unsigned kDenormalsAreZero = 0x40;

  const unsigned saved = _mm_getcsr();
};

/// In this mode, which kernels run in, denormals are read and written as zero.
using FlushDenormals = FloatMode<true>;
using KeepDenormals = FloatMode<false>;

/// Takes a list in LLVM's form, such as "+avx2,-fma4", and returns the enabled
/// features that the host lacks. Those that no kernel can use are not checked.
std::vector<std::string> findMissingCpuFeatures(std::string_view features);
/// Returns the host's architecture and features, as in "x86-64+sse3+avx".
std::string describeCpuFeatures();

/// Runs f32 multiply-adds at the core's peak rate for about a millisecond, and
/// returns how many floating-point operations that was.
double runPeakMultiplyAdds();

} // namespace treadle::arch

#endif // TREADLE_RUNTIME_SYSTEM_ISA_H
