//===- ScanBlocks.h - A scan as independent blocks ------------------------===//
//
// Each block is scanned alone, and then combined with its carry, which is the
// total of the init and the blocks before it. Threads and devices both divide a
// scan in this way.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SCANBLOCKS_H
#define TREADLE_DIALECT_TREADLE_IR_SCANBLOCKS_H

#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// Builds ops with the body, the inits and the direction of one scan.
class ScanBlocks {
public:
  ScanBlocks(TensorBuilder &b, ScanOp op) : b(b), op(op) {}

  static bool canDivide(ScanOp op);

  /// Scans without the inits.
  Values scanAlone(mlir::ValueRange inputs, int64_t dimension);
  /// Takes the blocks' totals, in the order in which the blocks lie.
  Values getCarries(mlir::ValueRange totals, int64_t dimension);
  /// `carries` have size 1 along the dimension that was scanned.
  Values addCarries(mlir::ValueRange carries, mlir::ValueRange scanned);

private:
  /// With more inputs than the op has, the caller must fill the body.
  ScanOp buildScan(mlir::ValueRange inputs, mlir::ValueRange inits,
                   int64_t dimension);

  TensorBuilder &b;
  ScanOp op;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_SCANBLOCKS_H
