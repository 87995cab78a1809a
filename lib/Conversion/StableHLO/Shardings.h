//===- Shardings.h - Reads Shardy's and XLA's annotations -----------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_SHARDINGS_H
#define TREADLE_CONVERSION_STABLEHLO_SHARDINGS_H

#include "Conversion/StableHLO/Converter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle::stablehlo {

class ShardingReader {
public:
  /// Reads the meshes, and settles the module's number of partitions.
  mlir::LogicalResult begin(mlir::ModuleOp module);
  /// On one device, annotations have no effect and are not read.
  bool isActive() const { return active; }

  /// The record of the `sdy.mesh` with that name, or null.
  mlir::Attribute findMesh(llvm::StringRef name) const {
    return meshes.lookup(name);
  }

  /// Reads a Shardy sharding for a value whose type in the source is `type`.
  mlir::FailureOr<ShardingAttr> read(mlir::Attribute sharding, mlir::Type type,
                                     mlir::Location loc);

  /// Gives the ops that `c` has built, and their `results`, the annotation of
  /// its source.
  mlir::LogicalResult
  annotate(Converter &c, llvm::iterator_range<mlir::Block::iterator> built,
           Values &results);
  mlir::LogicalResult annotate(mlir::Operation *source,
                               mlir::func::FuncOp target);

private:
  using Shardings = llvm::SmallVector<ShardingAttr>;

  /// One for each of `types`, or none if `attributes` has no annotation.
  mlir::FailureOr<Shardings> readAll(mlir::DictionaryAttr attributes,
                                     bool isList, mlir::TypeRange types,
                                     mlir::Location loc);

  llvm::StringMap<mlir::Attribute> meshes;
  llvm::DenseMap<std::pair<mlir::Attribute, mlir::Type>, ShardingAttr> known;
  bool active = false;
};

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_SHARDINGS_H
