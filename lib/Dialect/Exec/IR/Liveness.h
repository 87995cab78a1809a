//===- Liveness.h - When each temporary of a program is in use ------------===//

#ifndef TREADLE_DIALECT_EXEC_IR_LIVENESS_H
#define TREADLE_DIALECT_EXEC_IR_LIVENESS_H

#include "Dialect/Exec/IR/Ops.h"

#include <vector>

namespace treadle::exec {

struct LiveRange {
  TemporaryOp buffer;
  int64_t bytes;
  /// The first and the last step at which it is live.
  int64_t first, last;
  mlir::Operation *firstUser;
};

struct Liveness {
  explicit Liveness(ProgramOp program);

  /// Every op of the program, each before those that it contains.
  std::vector<mlir::Operation *> steps;
  /// In the order of their first steps. Temporaries that are empty or unused
  /// have none.
  std::vector<LiveRange> ranges;
};

/// The first step at which some temporaries take the most bytes.
struct Peak {
  int64_t step = 0, bytes = 0;
  /// The largest comes first.
  llvm::SmallVector<TemporaryOp> alive;
};

Peak findPeak(llvm::ArrayRef<LiveRange> ranges);

/// Whether a dispatch or a call writes the buffer.
bool isWrite(mlir::OpOperand &use);

} // namespace treadle::exec

#endif // TREADLE_DIALECT_EXEC_IR_LIVENESS_H
