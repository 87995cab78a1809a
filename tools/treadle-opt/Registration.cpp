//===- Registration.cpp - The dialects and passes of the MLIR tools -------===//
//
// With the shared MLIR library, all of upstream's come at no cost in size. The
// wheel links MLIR statically, so it has only the general passes that work on
// our dialect.
//
//===----------------------------------------------------------------------===//

#include "Registration.h"

#include "Compiler/Compiler.h"
#include "Compiler/Pipeline.h"
#include "Conversion/Passes.h"
#include "Import/StableHLO.h"
#include "treadle/Conversion/Linalg/Passes.h"
#include "treadle/Dialect/Registration.h"

#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

#ifdef TREADLE_SHARED_MLIR
constexpr bool kHasAllOfMLIR = true;
#else
constexpr bool kHasAllOfMLIR = false;
#endif

/// Adds every dialect that one of our passes can create, so that its output
/// parses.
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

void treadle::registerToolDialects(DialectRegistry &registry) {
  if constexpr (kHasAllOfMLIR) {
    registerAllDialects(registry);
    registerAllExtensions(registry);
  } else {
    func::registerInlinerExtension(registry);
  }
  registerDialects(registry);
  registerStableHLOReader(registry);
  registerOutputDialects(registry);
}

void treadle::registerToolPasses() {
  if constexpr (kHasAllOfMLIR) {
    registerAllPasses();
  } else {
    registerCanonicalizerPass();
    registerCSEPass();
    registerInlinerPass();
    registerLoopInvariantCodeMotionPass();
    registerSCCPPass();
    registerSymbolDCEPass();
  }
  registerDialectPasses();
  registerTreadleConversionPasses();
  registerCompilerPasses();
}
