//===- Target.h - The machine that code is generated for ------------------===//

#ifndef TREADLE_CODEGEN_TARGET_H
#define TREADLE_CODEGEN_TARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/LogicalResult.h"

#include <cstdint>
#include <string>

namespace mlir {
class Operation;
} // namespace mlir

namespace treadle::codegen {

inline constexpr int64_t kCacheLineBytes = 64;

/// What `#exec.target` says, and what follows from it.
struct Target {
  /// Describes the CPU of this LLVM name, or the host if the name is empty.
  static llvm::Expected<Target> get(llvm::StringRef cpu);
  /// The target of the module that is, or is around, `op`. It is the host if
  /// the module has none. A `cpu` that is not empty overrides both. A failure
  /// is reported at `op`.
  static llvm::FailureOr<Target> of(mlir::Operation *op,
                                    llvm::StringRef cpu = {});

  /// Makes this the target of a module.
  void attachTo(mlir::Operation *module) const;
  /// The same in upstream's attributes, for a module of the LLVM dialect.
  void attachForLLVM(mlir::Operation *module) const;

  /// Takes LLVM's name, as in "avx2".
  bool hasFeature(llvm::StringRef name) const;

  std::string triple;
  std::string cpu;
  /// How this machine differs from that CPU, as in "+f16c,-avx512f".
  std::string features;
  /// NVIDIA's name for the GPU's architecture. Empty if kernels run on the CPU.
  std::string gpu;
  /// The data caches of one core.
  int64_t l1Bytes = int64_t{32} * 1024;
  int64_t l2Bytes = int64_t{512} * 1024;

  // The rest follows from `cpu` and `features`.

  /// Every feature that the machine has, as in "+avx,+avx2".
  std::string enabledFeatures;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// Masked loads and stores of every element size cost what plain ones do.
  bool hasMaskRegisters = false;
  bool hasFma = false;
  /// It has dot products of bf16 pairs, and rounds to bf16, at the full width.
  bool hasBf16 = false;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_TARGET_H
