//===- EmitObjects.cpp - Compile kernels to object files, in parallel -----===//

#include "Codegen/Host/EmitObjects.h"

#include "Codegen/Host/MachineCode.h"
#include "Codegen/Host/Passes.h"
#include "Codegen/Host/SplitModule.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>
#include <mutex>

using namespace mlir;

namespace treadle::codegen::host {

namespace {

/// The object file of each microkernel that this process has compiled. There
/// are a few hundred at most, of some kilobytes each. Thread-safe.
class MicrokernelCache {
public:
  /// Returns an empty string if the microkernel has not been compiled.
  std::string lookup(const Target &target, StringRef name) {
    std::scoped_lock lock(mutex);
    return objects.lookup(getKey(target, name));
  }

  void insert(const Target &target, StringRef name, const std::string &object) {
    std::scoped_lock lock(mutex);
    objects.try_emplace(getKey(target, name), object);
  }

private:
  static std::string getKey(const Target &target, StringRef name) {
    return (name + " " + target.cpu + target.features).str();
  }

  std::mutex mutex;
  llvm::StringMap<std::string> objects;
};

} // namespace

/// Leaves only a declaration of each.
static std::vector<LinkedConstant> takeLargeConstants(ModuleOp module) {
  std::vector<LinkedConstant> constants;
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (std::optional<ArrayRef<char>> bytes = getLargeConstant(global)) {
      constants.emplace_back(global.getSymName(),
                             std::string_view(bytes->data(), bytes->size()));
      global.removeValueAttr();
      global.setLinkage(LLVM::Linkage::External);
      global.setDsoLocal(false);
    }
  return constants;
}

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
                                  bool isQuick, ObjectCode &code) {
  FailureOr<Target> target = Target::of(module);
  if (failed(target))
    return failure();
  code.constants = takeLargeConstants(module);
  std::vector<Part> parts = splitModule(module, /*single=*/isQuick);
  static auto &microkernels = *new MicrokernelCache;
  std::vector<std::string> &objects = code.files;
  objects.assign(parts.size(), {});
  SmallVector<size_t> missing;
  for (auto [number, part] : llvm::enumerate(parts)) {
    if (!part.microkernel.empty())
      objects[number] = microkernels.lookup(*target, part.microkernel);
    if (objects[number].empty())
      missing.push_back(number);
  }

  size_t workers =
      std::max<size_t>(1, std::min<size_t>(threads, missing.size()));
  while (lowerings.size() < workers) {
    PassManager &passes =
        *lowerings.emplace_back(std::make_unique<PassManager>(context));
    buildLoweringPipeline(passes);
    passes.enableVerifier(verifyEach);
  }

  std::atomic<size_t> next = 0;
  std::atomic<bool> hasFailed = false;
  auto work = [&](size_t worker) {
    for (size_t i = next++; i < missing.size() && !hasFailed; i = next++) {
      Part &part = parts[missing[i]];
      FailureOr<std::string> object;
      if (succeeded(lowerings[worker]->run(*part.module)))
        object = generateMachineCode(
            std::move(part.module), *target,
            {.isCold = part.isCold || isQuick, .verifies = verifyEach});
      if (failed(object)) {
        hasFailed = true;
        return;
      }
      if (!part.microkernel.empty())
        microkernels.insert(*target, part.microkernel, *object);
      objects[missing[i]] = std::move(*object);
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
