//===- MachinePasses.h - LLVM's back end, without the idle passes ---------===//

#ifndef TREADLE_CODEGEN_HOST_MACHINEPASSES_H
#define TREADLE_CODEGEN_HOST_MACHINEPASSES_H

#include "Codegen/Target.h"

#include "llvm/IR/LegacyPassManager.h"

namespace treadle::codegen::host {

/// Drops those of the back end's passes that do not speed up a kernel, as they
/// are added. LLVM's own switches for them are global to the process.
class MachinePasses : public llvm::legacy::PassManager {
public:
  explicit MachinePasses(const Target &target)
      : hasFewRegisters(target.vectorRegisters < 32) {}

  void add(llvm::Pass *pass) override;

private:
  bool hasFewRegisters;
};

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_MACHINEPASSES_H
