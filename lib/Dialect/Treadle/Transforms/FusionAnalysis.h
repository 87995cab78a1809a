//===- FusionAnalysis.h - What the kernel of a fusion does ----------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONANALYSIS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONANALYSIS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// The fusion's anchor op, which decides its loop nest, or null if it has none.
IndexingOpInterface getAnchorOp(FusionOp fusion);

/// The same, or null if it is not an `Op`.
template <typename Op>
Op getAnchorAs(FusionOp fusion) {
  return mlir::dyn_cast_or_null<Op>(getAnchorOp(fusion).getOperation());
}

/// For each result of a loop, an all-reduce, a fusion around an update, or an
/// external call with aliases, the operand whose memory it overwrites. A call's
/// entry may be null. The list is empty for other ops.
llvm::SmallVector<mlir::OpOperand *> getOverwritten(mlir::Operation *op);

/// The value whose memory this one can take without a copy, or null if there is
/// none. That is the operand of a view or an update. For a branch, it is the
/// value from outside that a region yields, as it is or after updates.
mlir::Value getInPlaceSource(mlir::Value value);

/// Whether the operand is the destination of an op of the kind `Update`.
bool isUpdatedInPlace(mlir::OpOperand &operand);

/// Looks through reshapes and barriers, whose results use their operands'
/// memory.
mlir::Value getMemoryOwner(mlir::Value value);

int64_t getByteSize(mlir::Value tensor);
/// The type of a tensor in short form, as in "f32[8,128]".
std::string describeTensor(mlir::Type tensor);
inline std::string describeTensor(mlir::Value tensor) {
  return describeTensor(tensor.getType());
}

/// Whether this is the result of `treadle.windows`, perhaps rearranged. That is
/// many times the size of its input, and so must never be stored.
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
  /// The index at which a value is read: that of the result element being
  /// built, that of the reduction's input element, or any other.
  enum class Frame : uint8_t { Result, ReductionInput, Other };

  bool canOverwriteInTiles(unsigned result, unsigned input) const;
  /// Whether the loops go through the input once, in row-major order.
  bool readsInOrder(unsigned input) const;

  FusionOp fusion;
  llvm::DenseMap<mlir::Value, Frame> frames;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_FUSIONANALYSIS_H
