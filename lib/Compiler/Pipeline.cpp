//===- Pipeline.cpp - The compiler's passes, as named stages --------------===//

#include "Compiler/Pipeline.h"

#include "Codegen/Backend.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/Host/Passes.h"
#include "Compiler/Compiler.h"
#include "Compiler/Passes.h"
#include "Conversion/Exec/Passes.h"
#include "Conversion/Passes.h"
#include "Dialect/Exec/IR/Ops.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace treadle::codegen;

namespace treadle {
namespace {

void addImport(OpPassManager &passes, const Backend &) {
  passes.addPass(createScopePromisesPass());
  passes.addPass(createConvertStableHLOToTreadlePass());
  passes.addPass(createCheckProgramPass());
  passes.addPass(createUpgradePass());
  passes.addPass(createApplyNamesPass());
}

void addShard(OpPassManager &passes, const Backend &) {
  passes.addPass(createInlinePass());
  passes.addNestedPass<func::FuncOp>(createWidenReductionsPass());
  passes.addPass(createPlacePass());
  passes.addPass(createPropagateShardingsPass());
  passes.addPass(createPartitionPass());
  // The caller's layouts are those of the shards.
  passes.addPass(createApplyLayoutsPass());
}

void addSimplify(OpPassManager &passes, const Backend &backend) {
  backend.addSimplifyPasses(passes);
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createWidenScattersPass());
  functions.addPass(createExpandComplexPass());
  functions.addPass(createExpandSmallTypesPass());
  functions.addPass(createSimplifyPass());
  functions.addPass(createLocalizeAccessesPass());
  functions.addPass(createCombineCollectivesPass({backend.arenaLimit}));
}

void addLayout(OpPassManager &passes, const Backend &backend) {
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createPropagateLayoutsPass());
  functions.addPass(createExpandWindowsPass());
  functions.addPass(createExtractSortKeysPass());
  // This merges the views that the expansion made with those around them.
  functions.addPass(createSimplifyPass());
  backend.addLayoutPasses(passes);
  passes.addPass(createPackWeightsPass());
}

void addSchedule(OpPassManager &passes, const Backend &backend) {
  passes.addNestedPass<func::FuncOp>(createSchedulePass());
  backend.addSchedulePasses(passes);
}

void addBuffers(OpPassManager &passes, const Backend &backend) {
  backend.addBufferPasses(passes);
  passes.addPass(createVerifyPromisesPass());
}

/// For a stage that is all the back end's.
template <void (Backend::*Hook)(OpPassManager &) const>
void addHook(OpPassManager &passes, const Backend &backend) {
  (backend.*Hook)(passes);
}

void addLLVM(OpPassManager &passes, const Backend &) {
  host::buildLoweringPipeline(passes);
}

struct StageInfo {
  StringLiteral name;
  StringLiteral summary;
  void (*add)(OpPassManager &, const Backend &);
};

/// In the order of the enum.
constexpr StageInfo kStages[] = {
    {"import", "Convert StableHLO, and verify the program", addImport},
    {"shard", "Inline, and give each device its shard", addShard},
    {"simplify", "Expand what has no kernel, and simplify", addSimplify},
    {"layout", "Give windows, contractions and reductions their final form",
     addLayout},
    {"fuse", "Group ops into kernels", addHook<&Backend::addFusePasses>},
    {"schedule", "Order the kernels", addSchedule},
    {"buffers", "Place each tensor in memory", addBuffers},
    {"kernels", "Generate each kernel's loops",
     addHook<&Backend::addKernelPasses>},
    {"describe", "Emit the entry point and the descriptor",
     addHook<&Backend::addDescribePasses>},
    {"llvm", "Lower to the LLVM dialect", addLLVM},
};
static_assert(std::size(kStages) == static_cast<size_t>(Stage::End));

llvm::Expected<std::unique_ptr<Backend>>
createBackend(const CompileOptions &options) {
  auto *create = options.platform == "cpu"    ? cpu::createBackend
                 : options.platform == "cuda" ? cuda::createBackend
                                              : nullptr;
  if (!create)
    return llvm::createStringError("cannot compile for the platform '" +
                                   options.platform +
                                   "'; expected 'cpu' or 'cuda'");
  llvm::Expected<Target> target = Target::get(options.targetCpu);
  if (!target)
    return target.takeError();
  if (options.platform == "cuda") {
    llvm::Expected<StringRef> gpu = cuda::chooseArchitecture(options.targetGpu);
    if (!gpu)
      return gpu.takeError();
    target->gpu = *gpu;
  }
  std::unique_ptr<Backend> backend = create(std::move(*target));
  backend->arenaLimit = options.arenaLimit;
  backend->allowsTF32 = options.allowsTF32;
  SmallVector<StringRef> names;
  llvm::SplitString(options.strategies, names, ", ");
  for (StringRef name : names)
    backend->forcedStrategies.emplace_back(name);
  return backend;
}

struct AfterStagePass : PassWrapper<AfterStagePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AfterStagePass)

  AfterStagePass(Stage stage, const CompileOptions &options)
      : stage(stage), callback(options.afterStage) {}
  void runOnOperation() override {
    callback(getStageName(stage), getOperation());
  }

  Stage stage;
  decltype(CompileOptions::afterStage) callback;
};

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> platform{*this, "platform", llvm::cl::init("cpu"),
                               llvm::cl::desc("cpu or cuda")};
  Option<std::string> targetCpu{
      *this, "target-cpu",
      llvm::cl::desc("LLVM's name for the CPU; the host if empty")};
  Option<std::string> strategies{
      *this, "strategies",
      llvm::cl::desc("Kernel strategies to use wherever they apply")};
};

void registerStages(const Twine &name, StringRef summary, Stage begin,
                    Stage end) {
  registerPassPipeline(
      name.str(), summary,
      [=](OpPassManager &passes, StringRef text,
          function_ref<LogicalResult(const Twine &)> report) {
        PipelineOptions given;
        if (failed(given.parseFromString(text)))
          return failure();
        CompileOptions options;
        options.platform = given.platform;
        options.targetCpu = given.targetCpu;
        options.strategies = given.strategies;
        if (llvm::Error error = buildPipeline(passes, begin, end, options))
          return report(toString(std::move(error)));
        return success();
      },
      [](function_ref<void(const mlir::detail::PassOptions &)> visit) {
        visit(PipelineOptions());
      });
}

} // namespace

StringRef getStageName(Stage stage) {
  return kStages[static_cast<size_t>(stage)].name;
}

std::vector<StringRef> getStageNames() {
  std::vector<StringRef> names;
  for (const StageInfo &stage : kStages)
    names.push_back(stage.name);
  return names;
}

llvm::Expected<Stage> parseStage(StringRef name) {
  for (auto [number, stage] : llvm::enumerate(kStages))
    if (stage.name == name)
      return static_cast<Stage>(number);
  return llvm::createStringError("unknown stage '" + name +
                                 "'; expected one of " +
                                 llvm::join(getStageNames(), ", "));
}

llvm::Error buildPipeline(OpPassManager &passes, Stage begin, Stage end,
                          const CompileOptions &options) {
  llvm::Expected<std::unique_ptr<Backend>> backend = createBackend(options);
  if (!backend)
    return backend.takeError();
  for (Stage stage = begin; stage < end; stage = getNextStage(stage)) {
    // The stages after this one read the target that the kernels were made for.
    if (stage == Stage::Kernels)
      passes.addPass(createSetTargetPass(
          {options.targetCpu, (*backend)->getTarget().gpu}));
    kStages[static_cast<size_t>(stage)].add(passes, **backend);
    if (options.afterStage)
      passes.addPass(std::make_unique<AfterStagePass>(stage, options));
  }
  return llvm::Error::success();
}

Stage findResumeStage(ModuleOp module) {
  if (!module.getOps<exec::ProgramOp>().empty())
    return llvm::any_of(
               module.getOps(),
               llvm::IsaPred<LLVM::LLVMFuncOp, gpu::BinaryOp, gpu::GPUModuleOp>)
               ? Stage::Describe
               : Stage::Kernels;
  if (llvm::none_of(module.getOps<LLVM::GlobalOp>(), [](LLVM::GlobalOp global) {
        return global.getSymNameAttr() &&
               global.getSymName() == TREADLE_EXECUTABLE_SYMBOL;
      }))
    return Stage::Import;
  return module->hasAttr(LLVM::LLVMDialect::getTargetAttrName()) ? Stage::End
                                                                 : Stage::LLVM;
}

void registerCompilerPasses() {
  registerTreadleCompilerPasses();
  cpu::registerPasses();
  cuda::registerPasses();
  host::registerPasses();
  for (auto [number, info] : llvm::enumerate(kStages)) {
    auto stage = static_cast<Stage>(number);
    registerStages("treadle-stage-" + info.name, info.summary, stage,
                   getNextStage(stage));
  }
  registerStages("treadle-pipeline", "Run every stage of the compiler",
                 Stage::Import, Stage::End);
}

} // namespace treadle
