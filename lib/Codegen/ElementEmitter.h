//===- ElementEmitter.h - Index in, value out -----------------------------===//
//
// Builds any element of any value in a fusion, through the indexing interface
// of the ops. A kernel only supplies the loops around it.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_ELEMENTEMITTER_H
#define TREADLE_CODEGEN_ELEMENTEMITTER_H

#include "Codegen/Buffer.h"

#include "llvm/ADT/DenseSet.h"

namespace treadle::codegen {

class ElementEmitter : public LoopBuilder {
public:
  /// Where an element lies in memory.
  struct Place {
    Buffer buffer;
    Index position;
  };

  using LoopBuilder::LoopBuilder;

  mlir::Value read(mlir::Value tensor, llvm::ArrayRef<Index> index) override;
  Index readIndex(mlir::Value tensor, llvm::ArrayRef<Index> index, int64_t min,
                  int64_t max) override;
  Elements apply(mlir::Region &body, mlir::ValueRange arguments) override;

  /// Says that reads of `tensor` come from memory.
  void setBuffer(mlir::Value tensor, const Buffer &buffer) {
    buffers[tensor] = buffer;
  }
  const Buffer &getBuffer(mlir::Value tensor) const {
    return buffers.at(tensor);
  }

  /// Supplies elements of the results of an op whose loops the kernel built
  /// itself. They can be read until the innermost scope closes.
  void bind(mlir::Operation *op, llvm::ArrayRef<Index> index,
            mlir::ValueRange elements);

  /// Where the element lies, if reading it is no more than a load.
  std::optional<Place> locate(mlir::Value tensor, llvm::ArrayRef<Index> index);

private:
  /// The element, and the scope that holds it.
  std::pair<mlir::Value, unsigned> find(mlir::Value tensor,
                                        llvm::ArrayRef<Index> index);
  unsigned getOutermostDepth(mlir::Value tensor, llvm::ArrayRef<Index> index);
  void build(mlir::Value tensor, llvm::ArrayRef<Index> index,
             const Index &position);
  void remember(mlir::ValueRange tensors, const Index &position,
                mlir::ValueRange elements);
  void pin(mlir::Value tensor);

  llvm::DenseMap<mlir::Value, Buffer> buffers;
  /// By the element that was loaded.
  llvm::DenseMap<mlir::Value, Place> places;
  /// Tensors that depend on more than their index, and so cannot be hoisted.
  llvm::DenseSet<mlir::Value> pinned;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_ELEMENTEMITTER_H
