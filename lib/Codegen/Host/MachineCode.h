//===- MachineCode.h - From the LLVM dialect to an object file ------------===//

#ifndef TREADLE_CODEGEN_HOST_MACHINECODE_H
#define TREADLE_CODEGEN_HOST_MACHINECODE_H

#include "Codegen/Target.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace treadle::codegen::host {

enum class CodeFormat : uint8_t { Object, Assembly, LLVMIR };

struct CodeOptions {
  CodeFormat format = CodeFormat::Object;
  /// The code is not worth optimising, so only compile time counts.
  bool isCold = false;
  bool verifies = false;
};

/// The bytes of a constant global whose value is a resource. They should not go
/// through LLVM, each layer of which would copy them.
std::optional<llvm::ArrayRef<char>>
getLargeConstant(mlir::LLVM::GlobalOp global);

/// Translates `module`, which is freed as early as possible, and compiles it to
/// position-independent code. LLVM IR is printed after it has been optimised.
/// Thread-safe.
mlir::FailureOr<std::string>
generateMachineCode(mlir::OwningOpRef<mlir::ModuleOp> module,
                    const Target &target, CodeOptions options);

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_MACHINECODE_H
