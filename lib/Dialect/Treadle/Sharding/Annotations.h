//===- Annotations.h - The shardings that a program carries ---------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_ANNOTATIONS_H
#define TREADLE_DIALECT_TREADLE_SHARDING_ANNOTATIONS_H

#include "Dialect/Treadle/Sharding/Layout.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle::sharding {

/// Beside `treadle.sharding`: where the annotations are that it came from.
inline constexpr llvm::StringLiteral kOriginAttrName =
    "treadle.sharding_origin";

/// Each is null if there is none.
ShardingAttr getAnnotation(mlir::Operation *op, unsigned result);
ShardingAttr getArgumentAnnotation(mlir::func::FuncOp function,
                                   unsigned argument);
ShardingAttr getResultAnnotation(mlir::func::FuncOp function, unsigned result);
std::optional<int64_t> getPin(ShardingAttr sharding);
mlir::Location getOrigin(mlir::Value value);
void dropAnnotations(mlir::Operation *op);
/// Replaces each `treadle.constrain` inside `op` by its input.
void dropConstraints(mlir::Operation *op);

/// An analysis, so that passes which find nothing to do share one walk.
struct Survey {
  /// Checks that every sharding fits the module's partitions or, if it does not
  /// say how many there are, that they agree.
  explicit Survey(mlir::ModuleOp module);

  /// If not, an error has been reported.
  bool isValid = false;
  int64_t partitions = 1;
  /// Whether a pass has any sharding to act on, or to remove.
  bool isAnnotated = false;
  /// Whether the partitions are to run programs of their own.
  bool isPlaced = false;
  llvm::SetVector<MeshAttr> meshes;
};

/// Rewrites shardings onto one of `meshes`, or onto a finer mesh, wherever its
/// axes can stand for theirs. Axes spread only within a mesh.
void unifyMeshes(mlir::ModuleOp module, llvm::ArrayRef<MeshAttr> meshes);

/// Reports what else a pass cannot divide: a call, or a value that is no
/// tensor.
mlir::func::FuncOp findDivisibleMain(mlir::ModuleOp module);

/// Records on `main` and its module that they have been divided, from the type
/// `whole`. An argument stays aliased only to a result of its size.
mlir::LogicalResult finishSignature(mlir::func::FuncOp main,
                                    mlir::FunctionType whole,
                                    llvm::ArrayRef<ShardingAttr> arguments,
                                    llvm::ArrayRef<ShardingAttr> results,
                                    int64_t partitions);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_ANNOTATIONS_H
