//===- EmitObjects.cpp - Compile kernels to object files, in parallel -----===//

#include "Codegen/Host/EmitObjects.h"

#include "Codegen/Host/MachineCode.h"
#include "Codegen/Host/Passes.h"
#include "Codegen/Host/SplitModule.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>

using namespace mlir;

namespace treadle::codegen::host {

ObjectEmitter::ObjectEmitter(MLIRContext *context, bool verifyEach)
    : context(context), verifyEach(verifyEach) {
  // Dialects cannot be loaded once several threads use the context.
  DialectRegistry registry;
  OpPassManager passes;
  buildLoweringPipeline(passes);
  passes.getDependentDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  context->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    context->getOrLoadDialect(name);
}

LogicalResult ObjectEmitter::emit(ModuleOp module, unsigned threads,
                                  bool isQuick,
                                  std::vector<std::string> &objects) {
  FailureOr<Target> target = Target::of(module);
  if (failed(target))
    return failure();
  std::vector<Part> parts = splitModule(module, /*single=*/isQuick);
  size_t workers = std::max<size_t>(1, std::min<size_t>(threads, parts.size()));
  while (lowerings.size() < workers) {
    PassManager &passes =
        *lowerings.emplace_back(std::make_unique<PassManager>(context));
    buildLoweringPipeline(passes);
    passes.enableVerifier(verifyEach);
  }

  objects.resize(parts.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> hasFailed = false;
  auto work = [&](size_t worker) {
    for (size_t i = next++; i < parts.size() && !hasFailed; i = next++) {
      FailureOr<std::string> object;
      if (succeeded(lowerings[worker]->run(*parts[i].module)))
        object = generateMachineCode(
            std::move(parts[i].module), *target,
            {.isCold = parts[i].isCold || isQuick, .verifies = verifyEach});
      if (succeeded(object))
        objects[i] = std::move(*object);
      else
        hasFailed = true;
    }
  };

  if (workers == 1) {
    work(0);
  } else {
    // The context takes locks only while it is multithreaded.
    bool wasMultithreaded = context->isMultithreadingEnabled();
    context->enableMultithreading();
    llvm::DefaultThreadPool pool(llvm::hardware_concurrency(workers - 1));
    for (size_t worker = 1; worker < workers; ++worker)
      pool.async(work, worker);
    work(0);
    pool.wait();
    context->enableMultithreading(wasMultithreaded);
  }
  return failure(hasFailed);
}

} // namespace treadle::codegen::host
