//===- Compiler.cpp - From a program to object code -----------------------===//

#include "Compiler/Compiler.h"

#include "Codegen/CPU/Backend/EmitObjects.h"
#include "Codegen/CPU/Backend/IdlePool.h"
#include "Codegen/CUDA/Passes.h"
#include "Compiler/CallerOptions.h"
#include "Compiler/Diagnostics.h"
#include "Compiler/Pipeline.h"
#include "Compiler/StageDump.h"
#include "Import/ReadModule.h"
#include "Import/StableHLO.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace treadle::codegen;

namespace treadle {
namespace {

DialectRegistry getInputDialects(const CompileOptions &options) {
  DialectRegistry registry;
  if (options.dialects)
    options.dialects->appendTo(registry);
  registry.insert<TreadleDialect, func::FuncDialect>();
  registerStableHLOReader(registry);
  return registry;
}

/// A context with its passes. Setting one up takes longer than compiling a
/// small program, so it serves many, one at a time.
struct Session {
  explicit Session(const CompileOptions &options)
      : context(getInputDialects(options), MLIRContext::Threading::DISABLED),
        passes(&context),
        emitter(&context, options.targetCpu, options.verifyEach) {
    context.printOpOnDiagnostic(false);
    passes.enableVerifier(options.verifyEach);
  }

  /// Returns null on failure.
  OwningOpRef<ModuleOp> readAndRun(Program program,
                                   const CompileOptions &options) {
    programBytes += program.contents.size();
    // The first stage verifies.
    OwningOpRef<ModuleOp> module =
        readModule({program.contents, program.name}, &context);
    if (!module)
      return nullptr;
    attachCallerOptions(*module, options);
    if (failed(passes.run(*module)))
      return nullptr;
    return module;
  }

  /// A context never frees the constants and locations that it has seen.
  bool isWorthKeeping() const { return programBytes < size_t{512} * 1024; }

  MLIRContext context;
  PassManager passes;
  cpu::ObjectEmitter emitter;

private:
  size_t programBytes = 0;
};

} // namespace

CompileOptions::CompileOptions()
    : targetCpu(llvm::sys::Process::GetEnv("TREADLE_TARGET_CPU").value_or("")),
      verifyEach(llvm::sys::Process::GetEnv("TREADLE_VERIFY_EACH") == "1"),
      dumpFolder(llvm::sys::Process::GetEnv("TREADLE_DUMP").value_or("")) {}

/// This goes through the stages on its own, so a dump cannot change the code.
static llvm::Error dump(Program program, const CompileOptions &options) {
  Session session(options);
  DiagnosticLog log(&session.context, program.name);
  OwningOpRef<ModuleOp> module = session.readAndRun(program, options);
  if (!module || failed(runAndDumpStages(*module, program.name, options)))
    return log.takeError();
  return llvm::Error::success();
}

/// Whether a run is so short that starting it takes longer, even if its machine
/// code is not optimised.
static bool isOverAtOnce(ModuleOp module) {
  constexpr int64_t kMostCycles = 1500;
  auto cycles = module->getAttrOfType<IntegerAttr>("treadle.estimated_cycles");
  return cycles.getInt() <= kMostCycles &&
         llvm::sys::Process::GetEnv("TREADLE_QUICK_COMPILE") != "0";
}

static llvm::Expected<ObjectFiles> compileIn(Session &session, Program program,
                                             const CompileOptions &options) {
  DiagnosticLog log(&session.context, program.name);
  OwningOpRef<ModuleOp> module = session.readAndRun(program, options);
  if (!module || log.hasErrors())
    return log.takeError();
  FailureOr<ObjectFiles> objects =
      session.emitter.emit(*module, options.threads, options.singleObject,
                           !options.singleObject && isOverAtOnce(*module));
  if (failed(objects) || log.hasErrors())
    return log.takeError();
  return std::move(*objects);
}

llvm::Expected<ObjectFiles> compile(Program program,
                                    const CompileOptions &options) {
  if (!options.dumpFolder.empty())
    if (llvm::Error error = dump(program, options))
      return error;
  static auto &sessions = *new IdlePool<Session>;
  std::string key = (options.verifyEach ? "verify " : "trust ") +
                    options.platform + " " + options.targetCpu;
  std::unique_ptr<Session> session =
      options.dialects ? nullptr : sessions.take(key);
  if (!session) {
    session = std::make_unique<Session>(options);
    if (llvm::Error error = buildPipelineForObjects(session->passes, options))
      return error;
  }
  llvm::Expected<ObjectFiles> objects = compileIn(*session, program, options);
  if (objects && !options.dialects && session->isWorthKeeping())
    sessions.put(key, std::move(session));
  return objects;
}

llvm::Error inspectAfterStage(Program program, StringRef stage,
                              const CompileOptions &options,
                              function_ref<void(Operation *)> inspect) {
  Session session(options);
  if (llvm::Error error = buildPipeline(session.passes, stage, options))
    return error;
  DiagnosticLog log(&session.context, program.name);
  ScopedDiagnosticHandler remarks(&session.context, [&](Diagnostic &remark) {
    if (!options.onRemark || remark.getSeverity() != DiagnosticSeverity::Remark)
      return failure();
    options.onRemark(remark);
    return success();
  });
  OwningOpRef<ModuleOp> module = session.readAndRun(program, options);
  if (!module || log.hasErrors())
    return log.takeError();
  inspect(*module);
  return llvm::Error::success();
}

llvm::Expected<std::string> printAfterStage(Program program, StringRef stage,
                                            const CompileOptions &options) {
  bool isPTX = stage == "ptx";
  if (isPTX && options.platform != "cuda")
    return llvm::createStringError("there is PTX only for the platform 'cuda'");
  std::string text;
  auto print = [&](Operation *module) {
    llvm::raw_string_ostream stream(text);
    if (isPTX)
      stream << cuda::getEmbeddedPTX(module);
    else
      module->print(stream);
  };
  if (llvm::Error error = inspectAfterStage(program, isPTX ? "describe" : stage,
                                            options, print))
    return error;
  return text;
}

} // namespace treadle
