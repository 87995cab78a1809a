//===- Pipeline.h - The compiler's passes, as named stages ----------------===//

#ifndef TREADLE_COMPILER_PIPELINE_H
#define TREADLE_COMPILER_PIPELINE_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace treadle {

struct CompileOptions;

/// Adds every stage up to and including `lastStage`.
llvm::Error buildPipeline(mlir::OpPassManager &passes,
                          llvm::StringRef lastStage,
                          const CompileOptions &options);

/// Adds just that stage, which must exist.
llvm::Error buildStage(mlir::OpPassManager &passes, llvm::StringRef stage,
                       const CompileOptions &options);

/// Adds all that runs on the whole module. The rest is left to
/// cpu::ObjectEmitter, which runs it on parts of the module in parallel.
llvm::Error buildPipelineForObjects(mlir::OpPassManager &passes,
                                    const CompileOptions &options);

/// Registers the passes that generate code, each stage as the pipeline
/// `treadle-stage-NAME`, and all of them as `treadle-pipeline`.
void registerCompilerPasses();

} // namespace treadle

#endif // TREADLE_COMPILER_PIPELINE_H
