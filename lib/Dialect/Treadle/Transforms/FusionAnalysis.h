//===- FusionAnalysis.h - What the kernel of a fusion does ----------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONANALYSIS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONANALYSIS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// The attributes that buffer planning leaves for the emitters.
inline constexpr llvm::StringLiteral kBuffersAttrName = "treadle.buffers";
inline constexpr llvm::StringLiteral kArenaBytesAttrName =
    "treadle.arena_bytes";

/// The op that chooses the fusion's loop nest, or null if any will do.
IndexingOpInterface getMainOp(FusionOp fusion);

/// For each result of a loop or of an update's fusion, the operand that it
/// overwrites. For an external call with aliases it may be null. Empty for
/// other ops.
llvm::SmallVector<mlir::OpOperand *> getOverwritten(mlir::Operation *op);

/// Looks through reshapes, which only rename memory.
mlir::Value getMemoryOwner(mlir::Value value);

int64_t getByteSize(mlir::Value tensor);
/// As in "f32[8,128]".
std::string describeTensor(mlir::Value tensor);

/// Whether this is a view of windows. They are many times the size of their
/// input, and so must never be stored.
bool isWindows(mlir::Value value);

/// The length of the rows that `op` reduces, or 0 if they are not its last
/// dimensions.
int64_t getReducedRowLength(ReduceOp op);

/// Tells which results of a fusion may share memory with which inputs.
class OverwriteAnalysis {
public:
  explicit OverwriteAnalysis(FusionOp fusion);

  /// Whether each element of the input is read only just before the result's
  /// element at the same address is written.
  bool canOverwrite(unsigned result, unsigned input) const;

private:
  /// The position at which a value is read.
  enum class Frame : uint8_t { Result, ReductionInput, Other };

  bool canOverwriteInTiles(unsigned result, unsigned input) const;
  /// Whether the loops go through the input once, in row-major order.
  bool readsInOrder(unsigned input) const;

  FusionOp fusion;
  llvm::DenseMap<mlir::Value, Frame> frames;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONANALYSIS_H
