//===- treadle-opt.cpp - Run passes on a module ---------------------------===//

#include "CheckStableHLO.h"
#include "Registration.h"

#include "Compiler/Diagnostics.h"
#include "Compiler/Tool.h"
#include "Dialect/PassStatistics.h"
#include "Dialect/PlainText.h"
#include "Import/ReadModule.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Debug.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

/// MLIR's driver parses and verifies for itself, but it has no guards against
/// malformed bytecode, and reports an op without a source line at
/// "<unknown>:0". So a file that may need either is first read here.
static std::unique_ptr<llvm::MemoryBuffer>
prepare(llvm::MemoryBufferRef file, const DialectRegistry &registry,
        const MlirOptMainConfig &config) {
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
  context.printOpOnDiagnostic(false);
  treadle::DiagnosticLog log(&context, file.getBufferIdentifier());
  bool verifies = config.shouldVerifyOnParsing() &&
                  !config.shouldVerifyDiagnostics() &&
                  config.inputSplitMarker().empty();
  std::unique_ptr<llvm::MemoryBuffer> input =
      treadle::prepareForParser(file, &context);
  bool isBinary = input && isBytecode(*input);
  if (input && (isBinary || (verifies && file.getBuffer().contains("loc(")))) {
    // Text that does not parse is left to the driver, which quotes the line.
    OwningOpRef<ModuleOp> module = treadle::readModule(file, &context);
    if (module ? verifies && failed(verify(*module)) : isBinary)
      input = nullptr;
  }
  if (!input)
    llvm::errs() << toString(log.takeError()) << "\n";
  return input;
}

/// Prints a diagnostic whose location has no line, for which MLIR would print
/// "<unknown>:0" or "file:0:0". Fails for any other, so that MLIR prints it.
static LogicalResult printWithoutLine(Diagnostic &diagnostic, StringRef file) {
  auto line = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  if (line && line.getLine() != 0)
    return failure();
  DiagnosticSeverity severity = diagnostic.getSeverity();
  llvm::errs() << file << ": "
               << (severity == DiagnosticSeverity::Error     ? "error"
                   : severity == DiagnosticSeverity::Warning ? "warning"
                                                             : "remark")
               << ": " << diagnostic << "\n";
  if (auto name = diagnostic.getLocation()->findInstanceOf<NameLoc>())
    llvm::errs() << "  in " << treadle::escapeControls(name.getName()) << "\n";
  for (const Diagnostic &note : diagnostic.getNotes())
    llvm::errs() << file << ": note: " << note << "\n";
  return success();
}

/// Adds our own steps to the driver's setup of the pass manager.
static MlirOptMainConfig extendConfig(const MlirOptMainConfig &config,
                                      llvm::MemoryBufferRef file) {
  // The producer of a portable artifact has verified it.
  bool checksStableHLO = config.shouldVerifyOnParsing() && !isBytecode(file);
  std::string name = file.getBufferIdentifier().str();
  MlirOptMainConfig extended = config;
  extended.setPassPipelineSetupFn([=, &config](PassManager &passes) {
    if (failed(config.setupPassPipeline(passes)))
      return failure();
    if (checksStableHLO && passes.empty())
      passes.addPass(treadle::createCheckStableHLOPass());
    treadle::addStatisticsReport(passes);
    if (!config.shouldVerifyDiagnostics())
      passes.getContext()->getDiagEngine().registerHandler(
          [name](Diagnostic &diagnostic) {
            return printWithoutLine(diagnostic, name);
          });
    return success();
  });
  return extended;
}

static LogicalResult run(StringRef inputName, StringRef outputName,
                         DialectRegistry &registry,
                         const MlirOptMainConfig &config) {
  auto file = treadle::openProgram(inputName);
  if (!file) {
    llvm::errs() << inputName << ": error: cannot read the program: "
                 << toString(file.takeError()) << "\n";
    return failure();
  }
  std::string error;
  std::unique_ptr<llvm::ToolOutputFile> output =
      openOutputFile(outputName, &error);
  if (!output) {
    llvm::errs() << error << "\n";
    return failure();
  }
  std::unique_ptr<llvm::MemoryBuffer> input = prepare(**file, registry, config);
  if (!input)
    return failure();
  MlirOptMainConfig extended = extendConfig(config, *input);
  if (failed(MlirOptMain(output->os(), std::move(input), registry, extended)))
    return failure();
  output->keep();
  return success();
}

/// An LLVM without assertions has no `--debug-only`. Our own code may have
/// them, and then has debug output, so the option is added here.
static void registerDebugOption() {
#ifndef NDEBUG
  if (llvm::cl::getRegisteredOptions().contains("debug-only"))
    return;
  static llvm::cl::list<std::string> types(
      "debug-only", llvm::cl::CommaSeparated, llvm::cl::value_desc("pass,..."),
      llvm::cl::desc("Print the debug output of these Treadle passes"));
  types.setCallback([](const std::string &) {
    auto names = llvm::map_to_vector(
        types, [](const std::string &type) { return type.c_str(); });
    llvm::setCurrentDebugTypes(names.data(), names.size());
    llvm::DebugFlag = true;
  });
#endif
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  treadle::exitWhenOutOfMemory();
  // The options that are registered so far are those of LLVM's back ends.
  llvm::cl::HideUnrelatedOptions({});
  llvm::cl::SetVersionPrinter(treadle::printVersion);
  registerDebugOption();

  DialectRegistry registry;
  treadle::registerToolDialects(registry);
  treadle::registerToolPasses();
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs Treadle's passes on a module\n", registry);
  // These two read no input.
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  return asMainReturnCode(run(input, output, registry, config));
}
