//===- treadle-opt.cpp - Run passes on a module ---------------------------===//

#include "Compiler/Compiler.h"
#include "Compiler/Diagnostics.h"
#include "Compiler/Pipeline.h"
#include "Compiler/Tool.h"
#include "Conversion/Passes.h"
#include "Import/ReadModule.h"
#include "Import/StableHLO.h"
#include "treadle/Conversion/Linalg/Passes.h"
#include "treadle/Dialect/Registration.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

/// Whatever a pass can write, this tool can read.
static void registerOutputDialects(DialectRegistry &registry) {
  OpPassManager passes;
  passes.addPass(treadle::createConvertTreadleToLinalgPass());
  treadle::CompileOptions options;
  options.targetCpu = "x86-64";
  for (const char *platform : {"cpu", "cuda"}) {
    options.platform = platform;
    llvm::cantFail(treadle::buildPipeline(passes, treadle::Stage::Import,
                                          treadle::Stage::End, options));
  }
  passes.getDependentDialects(registry);
}

/// MLIR's driver parses for itself, so bytecode is first tried with our guards.
static std::unique_ptr<llvm::MemoryBuffer>
prepare(llvm::MemoryBufferRef file, const DialectRegistry &registry,
        const MlirOptMainConfig &config) {
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
  treadle::DiagnosticLog log(&context, file.getBufferIdentifier());
  std::unique_ptr<llvm::MemoryBuffer> input;
  if (!isBytecode(file) || treadle::readModule(file, &context))
    input = treadle::prepareForParser(file, &context);
  if (!input)
    llvm::errs() << toString(log.takeError()) << "\n";
  return input;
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
  if (!input ||
      failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return failure();
  output->keep();
  return success();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  treadle::exitWhenOutOfMemory();
  // All the options so far are LLVM's.
  llvm::cl::HideUnrelatedOptions({});
  llvm::cl::SetVersionPrinter(treadle::printVersion);

  DialectRegistry registry;
  treadle::registerDialects(registry);
  treadle::registerStableHLOReader(registry);
  registerOutputDialects(registry);
  registerCanonicalizerPass();
  registerCSEPass();
  treadle::registerDialectPasses();
  treadle::registerTreadleConversionPasses();
  treadle::registerCompilerPasses();
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs Treadle's passes on a module\n", registry);
  // These two read no input.
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  return asMainReturnCode(run(input, output, registry, config));
}
