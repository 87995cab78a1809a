//===- Signature.h - What the attributes of `main` tell its callers -------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SIGNATURE_H
#define TREADLE_DIALECT_TREADLE_IR_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// On an argument: the number of the result that has the same memory.
inline constexpr llvm::StringLiteral kAliasesAttrName = "treadle.aliases";
/// On such an argument: callers must donate it, and get no copy made for them.
inline constexpr llvm::StringLiteral kMustAliasAttrName = "treadle.must_alias";
/// On an argument or result: the order of the dimensions of the caller's array,
/// fastest first. The tensor is the row-major view of that array's memory.
inline constexpr llvm::StringLiteral kLayoutAttrName = "treadle.layout";
/// On an argument or result: the name by which callers know it.
inline constexpr llvm::StringLiteral kNameAttrName = "treadle.name";
/// On an argument or result: its least shape. A dimension is dynamic where this
/// is less than the type's size, which is then its bound. In memory the array
/// is dense in its true shape. If any argument has this, the last argument
/// lists the true sizes of all their dynamic dimensions, and likewise for
/// results.
inline constexpr llvm::StringLiteral kLeastShapeAttrName =
    "treadle.least_shape";
/// On the function: for each dynamic size of the arguments, the position of the
/// first one that it must equal, or else its own.
inline constexpr llvm::StringLiteral kEqualSizesAttrName =
    "treadle.equal_sizes";
/// On an argument that is bound once, and not given in each call: the type of
/// the array in the weights file. The argument is that array, reshaped and then
/// given the argument's layout, so the compiler may have it packed.
inline constexpr llvm::StringLiteral kWeightAttrName = "treadle.weight";
/// On a result: the kind of memory that it belongs in, as in "pinned_host".
inline constexpr llvm::StringLiteral kMemoryKindAttrName =
    "treadle.memory_kind";
/// On the function: how callers group its tensors into tuples, as in "(..).".
inline constexpr llvm::StringLiteral kArgumentNestingAttrName =
    "treadle.argument_nesting";
inline constexpr llvm::StringLiteral kResultNestingAttrName =
    "treadle.result_nesting";
/// On the function: its type as callers know it, once complex and small types
/// have been replaced by those that they are stored as.
inline constexpr llvm::StringLiteral kDeclaredTypeAttrName =
    "treadle.declared_type";
/// On the module: how many devices run it together, if more than one.
inline constexpr llvm::StringLiteral kReplicasAttrName = "treadle.replicas";

/// Checks the attributes of arguments and results, which the functions below
/// take on trust.
mlir::LogicalResult verifySignature(mlir::func::FuncOp function);

int64_t countBytes(mlir::Type tensor);
/// Whether the lists have tensors of the same sizes in bytes, pair by pair.
bool haveSameBytes(mlir::TypeRange lhs, mlir::TypeRange rhs);

/// The result that has an argument's memory.
std::optional<unsigned> getAliasedResult(mlir::func::FuncOp function,
                                         unsigned argument);

/// Makes each of the arguments `donors` alias the first result of its size that
/// no other argument does, or else none.
void aliasBySize(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> donors);

/// Makes a function take, or return, an array of another layout. The layout is
/// an order of the tensor's dimensions, fastest first.
void setArgumentLayout(mlir::func::FuncOp function, unsigned argument,
                       llvm::ArrayRef<int64_t> layout);
void setResultLayout(mlir::func::FuncOp function, unsigned result,
                     llvm::ArrayRef<int64_t> layout);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_SIGNATURE_H
