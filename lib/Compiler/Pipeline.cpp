//===- Pipeline.cpp - The compiler's passes, as named stages --------------===//

#include "Compiler/Pipeline.h"

#include "Codegen/CPU/ContractionTiling.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CUDA/Passes.h"
#include "Compiler/CallerOptions.h"
#include "Compiler/CheckProgram.h"
#include "Compiler/Compiler.h"
#include "Conversion/Passes.h"
#include "mlir/Pass/PassRegistry.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace treadle::codegen;

namespace treadle {
namespace {

struct StageContext {
  OpPassManager &passes;
  /// As the user gave it, so empty for the host.
  StringRef targetCpu;
  const cpu::Target &target;
  bool isCuda;

  void addToFunctions(std::unique_ptr<Pass> pass) const {
    passes.addNestedPass<func::FuncOp>(std::move(pass));
  }
};

void addImport(const StageContext &stage) {
  stage.passes.addPass(createConvertStableHLOToTreadlePass());
  stage.passes.addPass(createCheckProgramPass());
  stage.passes.addPass(createUpgradePass());
}

void addShard(const StageContext &stage) {
  stage.passes.addPass(createInlinePass());
  stage.addToFunctions(createWidenReductionsPass());
  stage.passes.addPass(createPlacePass());
  stage.passes.addPass(createPropagateShardingsPass());
  stage.passes.addPass(createPartitionPass());
  // The caller's layouts are those of the shards.
  stage.passes.addPass(createApplyLayoutsPass());
}

void addSimplify(const StageContext &stage) {
  // NCCL would round after each member.
  stage.passes.addPass(
      createLowerCollectivesPass({/*widensHalves=*/stage.isCuda}));
  stage.addToFunctions(createWidenScattersPass());
  stage.addToFunctions(createExpandComplexPass());
  stage.addToFunctions(createExpandSmallTypesPass());
  stage.addToFunctions(createSimplifyPass());
}

void addLayout(const StageContext &stage) {
  stage.addToFunctions(createPropagateLayoutsPass());
  stage.addToFunctions(createExpandWindowsPass());
  stage.addToFunctions(createExtractSortKeysPass());
  // Merges the views that the expansion made with those around them.
  stage.addToFunctions(createSimplifyPass());
  if (stage.isCuda) {
    stage.addToFunctions(createChooseLayoutsPass({/*panelBytes=*/0}));
    stage.addToFunctions(cuda::createPrepareProductsPass());
    stage.addToFunctions(createSplitReductionsPass({.enoughRows = 256,
                                                    .wantedBlocks = 256,
                                                    .minSteps = 128,
                                                    .minRowSteps = 4096,
                                                    .wantedSums = 1 << 20,
                                                    .minProducts = 512}));
    stage.addToFunctions(cuda::createSortScattersPass());
    stage.addToFunctions(cuda::createCountLoopsPass());
    return;
  }
  stage.addToFunctions(
      createChooseLayoutsPass({cpu::getPanelBytes(stage.target)}));
  stage.addToFunctions(createAosToSoaPass());
  stage.addToFunctions(createSplitReductionsPass());
}

void addFuse(const StageContext &stage) {
  // Without the instruction, each would be a call of the C library.
  if (stage.isCuda || stage.target.hasFma)
    stage.addToFunctions(createFuseMultiplyAddPass());
  stage.addToFunctions(createFusePass());
  if (stage.isCuda)
    stage.addToFunctions(cuda::createFuseRowsPass());
  else
    stage.addToFunctions(cpu::createFuseTilesPass({stage.target.l2Bytes}));
}

void addSchedule(const StageContext &stage) {
  stage.addToFunctions(createSchedulePass());
  if (!stage.isCuda)
    stage.addToFunctions(cpu::createAlternateStatePass());
}

void addBuffers(const StageContext &stage) {
  stage.addToFunctions(createPlanBuffersPass());
}

void addKernels(const StageContext &stage) {
  stage.passes.addPass(
      stage.isCuda ? cuda::createEmitKernelsPass()
                   : cpu::createEmitKernelsPass({stage.targetCpu.str()}));
}

void addDescribe(const StageContext &stage) {
  if (stage.isCuda) {
    stage.passes.addNestedPass<gpu::GPUModuleOp>(cuda::createLowerToNVVMPass());
    stage.passes.addPass(cuda::createEmbedPTXPass());
  }
  stage.passes.addPass(
      cpu::createDescribeExecutablePass({stage.targetCpu.str()}));
}

void addLLVM(const StageContext &stage) {
  cpu::buildLoweringPipeline(stage.passes, stage.targetCpu);
}

struct Stage {
  StringLiteral name;
  StringLiteral summary;
  void (*add)(const StageContext &);
};

constexpr Stage kStages[] = {
    {"import", "Convert StableHLO, and verify the program", addImport},
    {"shard", "Inline, and give each device its part", addShard},
    {"simplify", "Expand what has no kernel, and simplify", addSimplify},
    {"layout", "Give windows, contractions and sums their final form",
     addLayout},
    {"fuse", "Group ops into kernels", addFuse},
    {"schedule", "Order the kernels", addSchedule},
    {"buffers", "Place each tensor in memory", addBuffers},
    {"kernels", "Emit the kernels and the entry point", addKernels},
    {"describe", "Emit the descriptor, with the PTX of a GPU's kernels",
     addDescribe},
    {"llvm", "Lower to the LLVM dialect", addLLVM},
};

llvm::Error addStages(OpPassManager &passes, ArrayRef<Stage> stages,
                      StringRef platform, StringRef targetCpu) {
  if (platform != "cpu" && platform != "cuda")
    return llvm::createStringError("cannot compile for the platform '" +
                                   platform + "'; expected 'cpu' or 'cuda'");
  llvm::Expected<cpu::Target> target = cpu::Target::get(targetCpu);
  if (!target)
    return target.takeError();
  for (const Stage &stage : stages)
    stage.add({passes, targetCpu, *target, platform == "cuda"});
  return llvm::Error::success();
}

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> platform{*this, "platform", llvm::cl::init("cpu"),
                               llvm::cl::desc("cpu or cuda")};
  Option<std::string> targetCpu{
      *this, "target-cpu",
      llvm::cl::desc("LLVM's name for the CPU; the host if empty")};
};

void registerStages(const Twine &name, StringRef summary,
                    ArrayRef<Stage> stages) {
  registerPassPipeline(
      name.str(), summary,
      [stages](OpPassManager &passes, StringRef text,
               function_ref<LogicalResult(const Twine &)> report) {
        PipelineOptions options;
        if (failed(options.parseFromString(text)))
          return failure();
        if (llvm::Error error =
                addStages(passes, stages, options.platform, options.targetCpu))
          return report(toString(std::move(error)));
        return success();
      },
      [](function_ref<void(const mlir::detail::PassOptions &)> visit) {
        visit(PipelineOptions());
      });
}

} // namespace

std::vector<StringRef> getStageNames() {
  std::vector<StringRef> names;
  for (const Stage &stage : kStages)
    names.push_back(stage.name);
  return names;
}

llvm::Error buildPipeline(OpPassManager &passes, StringRef lastStage,
                          const CompileOptions &options) {
  const Stage *last = llvm::find_if(
      kStages, [&](const Stage &stage) { return stage.name == lastStage; });
  if (last == std::end(kStages))
    return llvm::createStringError("unknown stage '" + lastStage +
                                   "'; expected one of " +
                                   llvm::join(getStageNames(), ", "));
  return addStages(passes, {std::begin(kStages), last + 1}, options.platform,
                   options.targetCpu);
}

llvm::Error buildStage(OpPassManager &passes, StringRef name,
                       const CompileOptions &options) {
  const Stage *stage = llvm::find_if(
      kStages, [&](const Stage &stage) { return stage.name == name; });
  return addStages(passes, *stage, options.platform, options.targetCpu);
}

llvm::Error buildPipelineForObjects(OpPassManager &passes,
                                    const CompileOptions &options) {
  return addStages(passes, ArrayRef(kStages).drop_back(), options.platform,
                   options.targetCpu);
}

void registerCompilerPasses() {
  registerPass(createApplyLayoutsPass);
  registerPass(createCheckProgramPass);
  cpu::registerCodegenPasses();
  cuda::registerCodegenPasses();
  for (const Stage &stage : kStages)
    registerStages("treadle-stage-" + stage.name, stage.summary, stage);
  registerStages("treadle-pipeline", "Run every stage of the compiler",
                 kStages);
}

} // namespace treadle
