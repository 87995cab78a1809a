//===- Compiler.cpp - From a program to object code -----------------------===//

#include "Compiler/Compiler.h"

#include "Codegen/CUDA/Passes.h"
#include "Codegen/Host/EmitObjects.h"
#include "Codegen/Host/HostProgram.h"
#include "Codegen/Host/IdlePool.h"
#include "Codegen/Host/MachineCode.h"
#include "Compiler/CallerOptions.h"
#include "Compiler/Diagnostics.h"
#include "Compiler/Pipeline.h"
#include "Compiler/StageDump.h"
#include "Import/ReadModule.h"
#include "Import/StableHLO.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Support/Timing.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace treadle::codegen;
using llvm::Error;
using llvm::Expected;

namespace treadle {
namespace {

DialectRegistry getInputDialects(const CompileOptions &options) {
  DialectRegistry registry;
  if (options.dialects)
    options.dialects->appendTo(registry);
  registry.insert<TreadleDialect, exec::ExecDialect, func::FuncDialect>();
  if (options.acceptsGeneratedCode)
    registry.insert<gpu::GPUDialect, NVVM::NVVMDialect>();
  registerStableHLOReader(registry);
  return registry;
}

TimingScope startTimer(const CompileOptions &options, StringRef step) {
  return options.timing ? options.timing->nest(step) : TimingScope();
}

/// A context with its passes. Setting one up takes longer than compiling a
/// small program, so it serves many, one at a time.
class Session {
public:
  explicit Session(const CompileOptions &options)
      : context(getInputDialects(options), MLIRContext::Threading::DISABLED),
        emitter(&context, options.verifyEach) {
    context.printOpOnDiagnostic(false);
  }

  /// Takes the module, and reports a failure as a diagnostic.
  using Finish = function_ref<LogicalResult(OwningOpRef<ModuleOp>)>;

  /// Reads the program, runs the stages before `end` that it still needs, and
  /// then `finish`.
  Error run(Program program, const CompileOptions &options, Stage end,
            Finish finish);
  Error dump(Program program, const CompileOptions &options);

  /// A context never frees the constants and locations that it has seen.
  bool isWorthKeeping() const { return programBytes < size_t{512} * 1024; }

  MLIRContext context;
  host::ObjectEmitter emitter;

private:
  /// Returns null after reporting an error.
  OwningOpRef<ModuleOp> read(Program program, const CompileOptions &options);

  /// By the first stage. A session is always asked for the same last one.
  std::map<Stage, std::unique_ptr<PassManager>> pipelines;
  size_t programBytes = 0;
};

} // namespace

CompileOptions::CompileOptions()
    : targetCpu(llvm::sys::Process::GetEnv("TREADLE_TARGET_CPU").value_or("")),
      strategies(llvm::sys::Process::GetEnv("TREADLE_STRATEGY").value_or("")),
      allowsTF32(llvm::sys::Process::GetEnv("TREADLE_TF32") == "1"),
      verifyEach(llvm::sys::Process::GetEnv("TREADLE_VERIFY_EACH") == "1"),
      dumpFolder(llvm::sys::Process::GetEnv("TREADLE_DUMP").value_or("")) {}

OwningOpRef<ModuleOp> Session::read(Program program,
                                    const CompileOptions &options) {
  TimingScope timer = startTimer(options, "Parser");
  programBytes += program.contents.size();
  OwningOpRef<ModuleOp> module =
      readModule({program.contents, program.name}, &context, options.platform);
  if (!module || failed(applyCallerOptions(*module, options)))
    return nullptr;
  return module;
}

Error Session::run(Program program, const CompileOptions &options, Stage end,
                   Finish finish) {
  DiagnosticLog log(&context, program.name);
  ScopedDiagnosticHandler remarks(&context, [&](Diagnostic &remark) {
    if (!options.onRemark || remark.getSeverity() != DiagnosticSeverity::Remark)
      return failure();
    options.onRemark(remark);
    return success();
  });
  OwningOpRef<ModuleOp> module = read(program, options);
  if (!module)
    return log.takeError();
  Stage begin = findResumeStage(*module);
  if (begin > end) {
    emitError(module->getLoc(),
              "the program is already past the stage that was asked for");
    return log.takeError();
  }

  std::unique_ptr<PassManager> &passes = pipelines[begin];
  if (!passes) {
    passes = std::make_unique<PassManager>(&context);
    passes->enableVerifier(options.verifyEach);
    if (Error error = buildPipeline(*passes, begin, end, options))
      return error;
    if (options.instrument)
      options.instrument(*passes);
    if (options.timing)
      passes->enableTiming(*options.timing);
  }
  if (failed(passes->run(*module)) || log.hasErrors() ||
      failed(finish(std::move(module))) || log.hasErrors())
    return log.takeError();
  return Error::success();
}

Error Session::dump(Program program, const CompileOptions &options) {
  DiagnosticLog log(&context, program.name);
  OwningOpRef<ModuleOp> module = read(program, options);
  if (!module || failed(runAndDumpStages(*module, program.name, options)))
    return log.takeError();
  return Error::success();
}

/// A dump goes through the stages on its own, so it cannot change the code.
static Error dumpIfAsked(Program program, const CompileOptions &options) {
  if (options.dumpFolder.empty())
    return Error::success();
  CompileOptions plain = options;
  plain.afterStage = nullptr;
  return Session(plain).dump(program, plain);
}

/// Whether a run is so short that starting it takes longer, even if its machine
/// code is not optimised.
static bool isTinyProgram(ModuleOp module) {
  constexpr int64_t kMaxCycles = 1500;
  auto cycles = module->getAttrOfType<IntegerAttr>(kEstimatedCyclesAttrName);
  return cycles && cycles.getInt() <= kMaxCycles &&
         llvm::sys::Process::GetEnv("TREADLE_QUICK_COMPILE") != "0";
}

Expected<ObjectCode> compile(Program program, const CompileOptions &options) {
  if (Error error = dumpIfAsked(program, options))
    return error;
  static auto &sessions = *new IdlePool<Session>;
  std::string key = (options.verifyEach ? "verify " : "trust ") +
                    options.platform + " " + options.targetCpu + " " +
                    options.targetGpu + " " + options.strategies +
                    (options.allowsTF32 ? " TF32" : "");
  bool isShared = options.arenaLimit == 0 && !options.dialects &&
                  !options.acceptsGeneratedCode && !options.instrument &&
                  !options.afterStage && !options.timing;
  std::unique_ptr<Session> session = isShared ? sessions.take(key) : nullptr;
  if (!session)
    session = std::make_unique<Session>(options);
  // The emitter runs the last stage itself, on parts of the module in parallel.
  ObjectCode objects;
  if (Error error = session->run(
          program, options, Stage::LLVM, [&](OwningOpRef<ModuleOp> module) {
            return session->emitter.emit(*module, options.threads,
                                         isTinyProgram(*module), objects);
          }))
    return error;
  if (isShared && session->isWorthKeeping())
    sessions.put(key, std::move(session));
  return objects;
}

static Expected<std::string> compileWhole(Program program,
                                          const CompileOptions &options,
                                          host::CodeFormat format,
                                          StringRef symbol) {
  if (Error error = dumpIfAsked(program, options))
    return error;
  FailureOr<std::string> code;
  auto generate = [&](OwningOpRef<ModuleOp> module) -> LogicalResult {
    if (!symbol.empty())
      addDescriptorName(*module, symbol);
    TimingScope timer = startTimer(options, "LLVM");
    if (FailureOr<Target> target = Target::of(*module); succeeded(target))
      code = host::generateMachineCode(
          std::move(module), *target,
          {.format = format,
           .verifies = options.verifyEach || options.acceptsGeneratedCode});
    return code;
  };
  if (Error error =
          Session(options).run(program, options, Stage::End, generate))
    return error;
  return std::move(*code);
}

Expected<std::string> compileToObject(Program program,
                                      const CompileOptions &options,
                                      StringRef symbol) {
  return compileWhole(program, options, host::CodeFormat::Object, symbol);
}

Error inspectAfterStage(Program program, StringRef name,
                        const CompileOptions &options,
                        function_ref<void(Operation *)> inspect) {
  Expected<Stage> stage = parseStage(name);
  if (!stage)
    return stage.takeError();
  return Session(options).run(program, options, getNextStage(*stage),
                              [&](OwningOpRef<ModuleOp> module) {
                                inspect(*module);
                                return success();
                              });
}

static Expected<std::string> compileToPTX(Program program,
                                          const CompileOptions &options) {
  if (options.platform != "cuda")
    return llvm::createStringError("there is PTX only for the platform 'cuda'");
  std::string ptx;
  auto generate = [&](OwningOpRef<ModuleOp> module) {
    PassManager passes(module->getContext());
    cuda::buildPTXPipeline(passes);
    if (failed(passes.run(*module)))
      return failure();
    ptx = cuda::getEmbeddedPTX(*module).str();
    return success();
  };
  if (Error error =
          Session(options).run(program, options, Stage::Describe, generate))
    return error;
  return ptx;
}

Expected<std::string> printAfterStage(Program program, StringRef stage,
                                      const CompileOptions &options) {
  if (stage == "ptx")
    return compileToPTX(program, options);
  if (stage == "llvm-ir")
    return compileWhole(program, options, host::CodeFormat::LLVMIR, {});
  if (stage == "asm")
    return compileWhole(program, options, host::CodeFormat::Assembly, {});
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (Error error =
          inspectAfterStage(program, stage, options,
                            [&](Operation *module) { module->print(stream); }))
    return error;
  return text;
}

} // namespace treadle
