//===- Interface.h - A program's entry, names, sizes and weights ----------===//

#ifndef TREADLE_COMPILER_INTERFACE_H
#define TREADLE_COMPILER_INTERFACE_H

#include "Compiler/Compiler.h"
#include "Dialect/Exec/IR/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace treadle {

/// Makes the chosen function `main`, shows the caller its arguments, and keeps
/// the answer in the module's attributes. The module has only just been read.
mlir::LogicalResult attachInterface(mlir::ModuleOp module,
                                    const CompileOptions &options);
/// Refuses options that would change a program whose buffers are planned.
mlir::LogicalResult checkInterface(exec::ProgramOp program,
                                   const CompileOptions &options);

/// Adds and changes the weights of a function. Doing that to one argument at a
/// time would be quadratic, so the signature is rewritten by `finish`.
class WeightEditor {
public:
  explicit WeightEditor(mlir::func::FuncOp function);

  /// Adds an argument after the others, but before any list of sizes.
  mlir::BlockArgument add(mlir::Type type, mlir::DictionaryAttr attributes,
                          mlir::Location loc);
  void replace(mlir::BlockArgument argument, mlir::Type type,
               mlir::DictionaryAttr attributes);
  void finish();

private:
  mlir::func::FuncOp function;
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  llvm::SmallVector<mlir::Type> declaredTypes;
  bool listsSizes = false;
};

} // namespace treadle

#endif // TREADLE_COMPILER_INTERFACE_H
