//===- treadle-opt.cpp - Run passes on a module ---------------------------===//

#include "Compiler/Pipeline.h"
#include "Conversion/Passes.h"
#include "Import/StableHLO.h"
#include "Import/Text.h"
#include "treadle/Dialect/Registration.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

static LogicalResult run(StringRef inputName, StringRef outputName,
                         DialectRegistry &registry) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(inputName, &error);
  std::unique_ptr<llvm::ToolOutputFile> output =
      file ? openOutputFile(outputName, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << "\n";
    return failure();
  }
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::unique_ptr<llvm::MemoryBuffer> input =
      treadle::prepareForParser(*file, &context);
  if (!input || failed(MlirOptMain(output->os(), std::move(input), registry,
                                   MlirOptMainConfig::createFromCLOptions())))
    return failure();
  output->keep();
  return success();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  registry.insert<arith::ArithDialect, gpu::GPUDialect, LLVM::LLVMDialect,
                  math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
  treadle::registerDialects(registry);
  treadle::registerStableHLOReader(registry);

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
  return asMainReturnCode(run(input, output, registry));
}
