//===- ElementEmitter.h - Index in, value out -----------------------------===//
//
// Builds any element of any value in a fusion, by asking each op through
// IndexingOpInterface which elements of its operands it needs. A kernel only
// supplies the loops around it.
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

  /// Makes reads of `tensor` load from `buffer`.
  void setBuffer(mlir::Value tensor, const Buffer &buffer) {
    buffers[tensor] = buffer;
  }
  const Buffer &getBuffer(mlir::Value tensor) const {
    return buffers.at(tensor);
  }

  /// Supplies the elements at `index` of the results of the anchor op, which
  /// the kernel has computed itself. The op's consumers can read them until the
  /// innermost scope closes.
  void bind(mlir::Operation *op, llvm::ArrayRef<Index> index,
            mlir::ValueRange elements);

  /// Where the element lies in memory, if only views stand between it and a
  /// buffer.
  std::optional<Place> locate(mlir::Value tensor, llvm::ArrayRef<Index> index);
  /// The same for an element that has been read.
  std::optional<Place> locate(mlir::Value element);

private:
  /// Returns the element, which it builds if need be, and the depth of the
  /// scope that holds it.
  std::pair<mlir::Value, unsigned> find(mlir::Value tensor,
                                        llvm::ArrayRef<Index> index);
  unsigned getOutermostDepth(mlir::Value tensor, llvm::ArrayRef<Index> index);
  void build(mlir::Value tensor, llvm::ArrayRef<Index> index,
             const Index &position);
  void remember(mlir::ValueRange tensors, const Index &position,
                mlir::ValueRange elements);
  /// Keeps the elements of `tensor`, and of all that is computed from it, from
  /// being hoisted.
  void pin(mlir::Value tensor);

  llvm::DenseMap<mlir::Value, Buffer> buffers;
  /// For each element that was loaded, where it came from.
  llvm::DenseMap<mlir::Value, Place> places;
  /// Tensors whose elements depend on more than their index, such as on a
  /// loop's accumulator.
  llvm::DenseSet<mlir::Value> pinned;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_ELEMENTEMITTER_H
