//===- MachineCode.h - From the LLVM dialect to an object file ------------===//

#ifndef TREADLE_CODEGEN_CPU_BACKEND_MACHINECODE_H
#define TREADLE_CODEGEN_CPU_BACKEND_MACHINECODE_H

#include "Codegen/CPU/Target.h"
#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace treadle::codegen::cpu {

/// Translates `module`, which is freed as early as possible, and compiles it to
/// position-independent code. A cold module is compiled for compile time alone.
/// Thread-safe.
mlir::FailureOr<std::string>
generateMachineCode(mlir::OwningOpRef<mlir::ModuleOp> module,
                    const Target &target, bool isCold, bool verify);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_BACKEND_MACHINECODE_H
