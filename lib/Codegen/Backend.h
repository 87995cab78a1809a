//===- Backend.h - What a platform adds to the pipeline -------------------===//

#ifndef TREADLE_CODEGEN_BACKEND_H
#define TREADLE_CODEGEN_BACKEND_H

#include "Codegen/Target.h"

#include "mlir/Pass/PassManager.h"

namespace treadle::codegen {

/// There is a hook for each stage whose passes depend on the platform.
/// Compiler/Pipeline.cpp says what comes before and after each. A hook is given
/// the passes that run on the module.
class Backend {
public:
  explicit Backend(Target target) : target(std::move(target)) {}
  virtual ~Backend() = default;

  const Target &getTarget() const { return target; }

  /// Lowers the collectives to what the platform's library can do.
  virtual void addSimplifyPasses(mlir::OpPassManager &passes) const = 0;
  /// Gives contractions, reductions and scatters the form that its kernels
  /// want.
  virtual void addLayoutPasses(mlir::OpPassManager &passes) const = 0;
  /// Leaves every op that computes within a fusion.
  virtual void addFusePasses(mlir::OpPassManager &passes) const = 0;
  /// Comes after the kernels have been ordered.
  virtual void addSchedulePasses(mlir::OpPassManager &passes) const {}
  /// Converts to the exec dialect.
  virtual void addBufferPasses(mlir::OpPassManager &passes) const = 0;
  /// Generates code for each `exec.kernel`.
  virtual void addKernelPasses(mlir::OpPassManager &passes) const = 0;
  /// Replaces the exec dialect by an entry point and a descriptor.
  virtual void addDescribePasses(mlir::OpPassManager &passes) const = 0;

  /// The kernel strategies to use wherever they apply.
  llvm::SmallVector<std::string> forcedStrategies;
  /// Whether a GPU multiplies f32 as TF32 where the program names no precision.
  bool allowsTF32 = false;
  /// The most bytes of the arena, or 0 for any number.
  int64_t arenaLimit = 0;

protected:
  Target target;
};

namespace cpu {
std::unique_ptr<Backend> createBackend(Target host);
} // namespace cpu

namespace cuda {
/// The newest architecture that we generate PTX for and that a GPU of the given
/// one runs. For an empty name, it is the oldest.
llvm::Expected<llvm::StringRef> chooseArchitecture(llvm::StringRef gpu);
std::unique_ptr<Backend> createBackend(Target host);
} // namespace cuda

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_BACKEND_H
