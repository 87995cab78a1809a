//===- ExtentReader.h - Reads a program's arithmetic on sizes -------------===//

#ifndef TREADLE_DIALECT_TREADLE_BOUNDED_EXTENTREADER_H
#define TREADLE_DIALECT_TREADLE_BOUNDED_EXTENTREADER_H

#include "Dialect/Treadle/Bounded/Extent.h"

#include <functional>

namespace treadle {

/// Finds the extent that an element of a tensor of integers stands for, by
/// following the ops that compute it, also into and out of fusions. What it
/// cannot follow becomes an atom with the range of its type. Results are
/// cached, so every op that it has seen must outlive it.
class ExtentReader {
public:
  /// Gives the elements of a tensor if they are known, and otherwise null.
  using FindConstant = std::function<mlir::DenseElementsAttr(mlir::Value)>;

  explicit ExtentReader(ExtentAlgebra &algebra,
                        FindConstant findConstant = nullptr)
      : algebra(algebra), findConstant(std::move(findConstant)) {}

  Extent read(mlir::Value tensor, int64_t position = 0) {
    return readExact(tensor, position, 0);
  }

private:
  Extent readExact(mlir::Value tensor, int64_t position, int depth);
  Extent readWrapped(mlir::Value tensor, int64_t position, int depth);
  std::optional<Extent> readView(mlir::Operation *op, int64_t position,
                                 int depth);
  std::optional<Extent> readArithmetic(mlir::Operation *op, int64_t position,
                                       int depth);
  std::optional<Extent> follow(mlir::Value tensor, int64_t position, int depth);

  ExtentAlgebra &algebra;
  FindConstant findConstant;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Extent> known;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_BOUNDED_EXTENTREADER_H
