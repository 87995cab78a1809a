//===- Target.h - The CPU that code is generated for ----------------------===//

#ifndef TREADLE_CODEGEN_CPU_TARGET_H
#define TREADLE_CODEGEN_CPU_TARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <string>

namespace treadle::codegen::cpu {

inline constexpr int64_t kCacheLineBytes = 64;

struct Target {
  /// Describes the CPU of this LLVM name, or the host if the name is empty.
  static llvm::Expected<Target> get(llvm::StringRef cpu);

  std::string cpu;
  /// As LLVM spells them: "+avx2,+fma".
  std::string features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// Masked loads and stores of every element size cost what plain ones do.
  bool hasMaskRegisters = false;
  bool hasFma = false;
  /// Products of pairs of bf16, and rounding to bf16, at the full width.
  bool hasBf16 = false;
  /// Data caches of one core.
  int64_t l1Bytes = int64_t{32} * 1024;
  int64_t l2Bytes = int64_t{512} * 1024;
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_TARGET_H
