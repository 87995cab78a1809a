//===- StorageTypes.h - Types that are stored as others -------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_STORAGETYPES_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_STORAGETYPES_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Whether the op hands the bytes of its operands to code outside the program,
/// and takes those of its results from there.
bool seesStorage(mlir::Operation *op);

/// The type of a function or a call as the outside knows it, from before its
/// tensors were given the types that they are stored as.
mlir::FunctionType getDeclaredType(mlir::Operation *op);
/// Call this before changing those types.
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
