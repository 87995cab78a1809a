//===- StorageTypes.h - Types that are stored as others -------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_STORAGETYPES_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_STORAGETYPES_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Whether the op exchanges the bytes of its operands and results with code
/// outside the program, as a return, a call or a collective does.
bool isABIBoundary(mlir::Operation *op);

/// The type that a function or a call had before its tensors were given their
/// storage types. It is the type that the code outside the program expects.
mlir::FunctionType getDeclaredType(mlir::Operation *op);
/// Records the op's present type as its declared type, unless it has one.
void keepDeclaredType(mlir::Operation *op);

/// Changes each type of a function's arguments and results, but not its body.
void storeAs(mlir::func::FuncOp function,
             llvm::function_ref<mlir::Type(mlir::Type)> getStorage);

/// The ops inside a function, outermost first, that take or give a value of a
/// matching type.
llvm::SmallVector<mlir::Operation *> findOpsOn(mlir::func::FuncOp function,
                                               bool (*matches)(mlir::Type));

/// Refuses ops of other dialects that compute on such types, as only their
/// authors know how to expand them.
mlir::LogicalResult checkExpandable(llvm::ArrayRef<mlir::Operation *> ops,
                                    llvm::StringRef types);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_STORAGETYPES_H
