//===- Preload.cpp - Reaches every pass manager of a process --------------===//
//
// With LD_PRELOAD, this stands in for mlir::PassManager::run, in the tools that
// a check starts too. It does not link MLIR, which would slow down the shell.
//
//===----------------------------------------------------------------------===//

#include <dlfcn.h>

#define TREADLE_RUN_SYMBOL "_ZN4mlir11PassManager3runEPNS_9OperationE"

bool runPasses(void *passes, void *op) asm(TREADLE_RUN_SYMBOL);

bool runPasses(void *passes, void *op) {
  static void *faults = dlopen(TREADLE_FAULTS, RTLD_NOW);
  reinterpret_cast<void (*)(void *)>(dlsym(faults, "plantFault"))(passes);
  return reinterpret_cast<decltype(&runPasses)>(
      dlsym(faults, TREADLE_RUN_SYMBOL))(passes, op);
}
