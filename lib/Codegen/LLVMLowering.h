//===- LLVMLowering.h - Lower scalar and vector code to LLVM --------------===//

#ifndef TREADLE_CODEGEN_LLVMLOWERING_H
#define TREADLE_CODEGEN_LLVMLOWERING_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace treadle::codegen {

/// An internal function that has yet to be named and put in a module.
mlir::LLVM::LLVMFuncOp createFunction(mlir::Location loc, mlir::Type result,
                                      llvm::ArrayRef<mlir::Type> arguments);

/// Converts `arith`, `math`, `scf` and `vector`.
class LLVMLowering {
public:
  using AddPatterns = llvm::function_ref<void(mlir::LLVMTypeConverter &,
                                              mlir::RewritePatternSet &)>;

  explicit LLVMLowering(mlir::MLIRContext *context, AddPatterns addOwn = {});

  /// Fails if `module` still holds an op of another dialect than LLVM and
  /// `kept`.
  mlir::LogicalResult run(mlir::Operation *module,
                          llvm::ArrayRef<llvm::StringRef> kept = {}) const;

private:
  mlir::LLVMTypeConverter converter;
  mlir::FrozenRewritePatternSet structuredPatterns, patterns;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_LLVMLOWERING_H
