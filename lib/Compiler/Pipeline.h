//===- Pipeline.h - The compiler's passes, as named stages ----------------===//

#ifndef TREADLE_COMPILER_PIPELINE_H
#define TREADLE_COMPILER_PIPELINE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace treadle {

struct CompileOptions;

enum class Stage : uint8_t {
  Import,
  Shard,
  Simplify,
  Layout,
  Fuse,
  Schedule,
  Buffers,
  Kernels,
  Describe,
  LLVM,
  /// Comes after the last.
  End
};

inline Stage getNextStage(Stage stage) {
  return static_cast<Stage>(static_cast<int>(stage) + 1);
}

llvm::StringRef getStageName(Stage stage);
llvm::Expected<Stage> parseStage(llvm::StringRef name);

/// Adds the stages from `begin` up to, but without, `end`.
llvm::Error buildPipeline(mlir::OpPassManager &passes, Stage begin, Stage end,
                          const CompileOptions &options);

/// The first stage that a module still needs. The stages on tensors can all run
/// again, so a module that is still on tensors starts from `Import`.
Stage findResumeStage(mlir::ModuleOp module);

/// Registers the passes that generate code, each stage as the pipeline
/// `treadle-stage-NAME`, and all of them as `treadle-pipeline`.
void registerCompilerPasses();

} // namespace treadle

#endif // TREADLE_COMPILER_PIPELINE_H
