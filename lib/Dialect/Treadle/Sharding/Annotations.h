//===- Annotations.h - The shardings that a program carries ---------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_ANNOTATIONS_H
#define TREADLE_DIALECT_TREADLE_SHARDING_ANNOTATIONS_H

#include "Dialect/Treadle/Sharding/Layout.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

namespace treadle::sharding {

/// Accompanies a propagated `treadle.sharding`, and holds the locations of the
/// annotations that it came from.
inline constexpr llvm::StringLiteral kOriginAttrName =
    "treadle.sharding_origin";

/// These return null where there is no sharding.
ShardingAttr getAnnotation(mlir::Operation *op, unsigned result);
ShardingAttr getArgumentAnnotation(mlir::func::FuncOp function,
                                   unsigned argument);
ShardingAttr getResultAnnotation(mlir::func::FuncOp function, unsigned result);
std::optional<int64_t> getPin(ShardingAttr sharding);
mlir::Location getOrigin(mlir::Value value);
void dropAnnotations(mlir::Operation *op);
/// Replaces each `treadle.constrain` inside `op` by its input.
void dropConstraints(mlir::Operation *op);

/// What the sharding passes need to know about a module. It is an analysis, so
/// that a program without shardings is walked only once.
struct Survey {
  /// Checks that every sharding fits the module's partitions or, if it does not
  /// say how many there are, that they agree.
  explicit Survey(mlir::ModuleOp module);

  /// If this is false, an error has been reported.
  bool isValid = false;
  int64_t partitions = 1;
  /// Whether a pass has any sharding to act on, or to remove.
  bool isAnnotated = false;
  /// Whether ops are pinned and nothing is sharded, so that each partition gets
  /// a program of its own.
  bool isPlaced = false;
  llvm::SetVector<MeshAttr> meshes;
};

/// Rewrites shardings onto one of `meshes`, or onto a finer mesh, wherever each
/// of their axes is a product of its axes. This matters because propagation
/// cannot cross from one mesh to another.
void unifyMeshes(mlir::ModuleOp module, llvm::ArrayRef<MeshAttr> meshes);

/// Returns `main`, or reports an error and returns null if it cannot be
/// partitioned because it has a call or a value that is not a tensor.
mlir::func::FuncOp findDivisibleMain(mlir::ModuleOp module);

/// Records on `main` and its module that they have been partitioned. `whole` is
/// the type that `main` had before. An argument stays aliased only to a result
/// of its size.
mlir::LogicalResult finishSignature(mlir::func::FuncOp main,
                                    mlir::FunctionType whole,
                                    llvm::ArrayRef<ShardingAttr> arguments,
                                    llvm::ArrayRef<ShardingAttr> results,
                                    int64_t partitions);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_ANNOTATIONS_H
