//===- FusionEmitter.h - The inputs and results of a kernel ---------------===//

#ifndef TREADLE_CODEGEN_FUSIONEMITTER_H
#define TREADLE_CODEGEN_FUSIONEMITTER_H

#include "Codegen/ElementEmitter.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include <string>

namespace treadle::codegen {

/// The part of a kernel's builder that is the same on every target.
class FusionEmitter : public ElementEmitter {
public:
  using Body = llvm::function_ref<void(llvm::ArrayRef<Index>)>;

  using ElementEmitter::ElementEmitter;

  /// Makes `fusion` the one that is being built. `buffers` holds its inputs and
  /// then its results.
  void enter(FusionOp fusion, llvm::ArrayRef<Buffer> buffers);

  /// The values in the fusion's body that become its results.
  mlir::ValueRange getOutputs() const { return outputs; }
  llvm::ArrayRef<Buffer> getResultBuffers() const { return results; }

  /// Stores the element at `index` of each output that has as many elements as
  /// `shape`. All reads come first, as a result may overwrite an input.
  void storeOutputs(llvm::ArrayRef<Index> index, llvm::ArrayRef<int64_t> shape);
  /// The element of `tensor` at the row-major position of `index` in `shape`.
  mlir::Value readAligned(mlir::Value tensor, llvm::ArrayRef<Index> index,
                          llvm::ArrayRef<int64_t> shape);
  /// Runs the body of a reduction or scan on two elements of each input.
  Elements combine(mlir::Region &body, mlir::ValueRange lhs,
                   mlir::ValueRange rhs);
  Elements readScalars(mlir::ValueRange tensors);
  Elements selectEach(mlir::Value condition, mlir::ValueRange ifTrue,
                      mlir::ValueRange ifFalse);
  Elements loadEach(llvm::ArrayRef<Buffer> buffers, const Index &position);
  void storeEach(llvm::ArrayRef<Buffer> buffers, const Index &position,
                 mlir::ValueRange elements);

private:
  mlir::ValueRange outputs;
  llvm::SmallVector<Buffer> results;
};

/// The fusion's inputs and then its results, which is the order of a kernel's
/// buffers.
llvm::SmallVector<mlir::Value> getTensors(FusionOp fusion);

/// The buffer of a whole tensor.
Buffer describeBuffer(mlir::Value pointer, mlir::Value tensor);

/// Reports an error if no kernel could compute the fusion, on any target.
mlir::LogicalResult checkFusion(FusionOp fusion);

/// A name for the kernel of the fusion with that number, as in "reduce_3".
std::string getKernelName(FusionOp fusion, size_t number);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_FUSIONEMITTER_H
