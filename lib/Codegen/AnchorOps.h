//===- AnchorOps.h - What targets share for each anchor op ----------------===//
//
// The anchor op of a fusion is the one that needs a loop nest of its own. These
// classes do the index arithmetic of each kind, and leave the loops to the
// target. The fused ops before the anchor op are its prologue, and those after
// it are its epilogue.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_ANCHOROPS_H
#define TREADLE_CODEGEN_ANCHOROPS_H

#include "Codegen/Accumulator.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"

#include <optional>

namespace treadle::codegen {

/// A reduction, whole or partial. An index of its inputs is split into the kept
/// dimensions and the reduced ones.
class ReductionIndexing {
public:
  /// Takes a ReduceOp or a PartialReduceOp.
  explicit ReductionIndexing(mlir::Operation *op);

  /// The block of the first reduced dimension that the result at `kept` covers.
  /// A whole reduction has one block.
  Index getBlock(llvm::ArrayRef<Index> kept) const {
    return blockDim ? kept[*blockDim] : 0;
  }
  /// Takes how much of each dimension of the inputs a run needs.
  void splitExtents(llvm::ArrayRef<Index> extents);
  /// The most elements that one result combines.
  int64_t countElements() const;
  /// The tree of the steps that compute the result at `kept`. `shape` counts
  /// the steps of all blocks together, and each block has `span` of them along
  /// the first dimension. Steps from `limit` on add nothing, if it is given.
  SumTree getSteps(FusionEmitter &builder, llvm::ArrayRef<Index> kept,
                   llvm::ArrayRef<int64_t> shape, int64_t span,
                   const std::optional<Index> &limit = {}) const;

  /// Reads an element of each input, and stores those values of the prologue
  /// that are outputs of the fusion. `reduced` counts from the start of the
  /// inputs, not of the block.
  Elements readInputs(FusionEmitter &builder, llvm::ArrayRef<Index> kept,
                      llvm::ArrayRef<Index> reduced);
  /// Combines the inits with the partial result of all elements, which gives
  /// the results.
  Elements applyInits(FusionEmitter &builder, mlir::ValueRange partial);
  /// Builds the epilogue for one element of each result, and stores the
  /// outputs.
  void finish(FusionEmitter &builder, llvm::ArrayRef<Index> kept,
              mlir::ValueRange totals);
  /// Builds a whole reduction and its epilogue with one result in each lane,
  /// taking the elements one by one.
  void reduceInOrder(FusionEmitter &builder, llvm::ArrayRef<Index> kept);

  mlir::Operation *op;
  mlir::Region &body;
  /// A partial reduction has no inits.
  mlir::ValueRange inputs, inits;
  llvm::ArrayRef<int64_t> dimensions, inputShape, keptShape;
  llvm::SmallVector<int64_t> reducedShape;
  Indices keptExtents, reducedExtents;
  /// The dimension of the results that numbers the blocks, if there are blocks.
  std::optional<size_t> blockDim;
  int64_t blockSize = 1;
};

/// One row of a scan, or one in each lane.
class ScanIndexing {
public:
  ScanIndexing(FusionEmitter &builder, ScanOp op, llvm::ArrayRef<Index> row);

  /// Runs Accumulator::scan over that many steps.
  void forEachStep(int64_t steps, int64_t lanes, mlir::ValueRange inits,
                   Accumulator::ScanStep step);
  Elements readInputs(const Index &position);
  /// Combines the `before` and the partial result of an Accumulator::ScanStep.
  Elements getTotal(mlir::ValueRange before, mlir::ValueRange partial);
  /// Builds the epilogue for the element at `position`, which is that total,
  /// and stores the outputs.
  void finish(const Index &position, mlir::ValueRange before,
              mlir::ValueRange partial);
  /// The position of the element that the scan reaches after `step` others.
  Index getPosition(const Index &step) {
    return op.getReverse() ? length - 1 - step : step;
  }
  /// Walks the row, or a vector of rows, element by element.
  void scanInOrder();

  ScanOp op;
  Accumulator accumulator;
  int64_t length;

private:
  Indices getIndex(const Index &position);

  FusionEmitter &builder;
  Indices row;
};

/// A position in a batch of matmuls. Each of A, B and C ignores one of `m`, `n`
/// and `k`.
struct MatmulPoint {
  Index batch, m, n, k;
};

/// A contraction as a batch of matmuls C = A B. Each of its factors belongs to
/// batch, M, N or K, by which operands have it.
class MatmulIndexing {
public:
  explicit MatmulIndexing(ContractOp op);

  Indices getIndex(mlir::OpOperand &operand, const MatmulPoint &point);
  Indices getResultIndex(const MatmulPoint &point) {
    return getIndex(op.getResultFactors(), point);
  }
  /// Reads an element of an operand, converted to `accumulatorType`.
  mlir::Value read(FusionEmitter &builder, mlir::OpOperand &operand,
                   const MatmulPoint &point);
  /// Builds the epilogue for one element of C, and stores the outputs.
  void finish(FusionEmitter &builder, const MatmulPoint &point,
              mlir::Value sum);

  ContractOp op;
  mlir::OpOperand &lhs, &rhs;
  ContractionFactors factors;
  /// The result's element type, widened to at least 32 bits.
  mlir::Type accumulatorType;

private:
  Indices getIndex(llvm::ArrayRef<int64_t> tensorFactors,
                   const MatmulPoint &point);
};

/// Builds the epilogue at `index` of a contraction with K = 0, which gives
/// zeros.
void buildEmptyMatmul(FusionEmitter &builder, ContractOp op,
                      llvm::ArrayRef<Index> index);

/// A scatter, with the index of its updates split into batch and window.
class ScatterIndexing : public ScatterGeometry {
public:
  using Conditions = llvm::SmallVector<ElementBuilder::Condition>;

  using ScatterGeometry::ScatterGeometry;

  /// The row-major position in the input of an element of a window.
  Index locate(Indices start, llvm::ArrayRef<Index> window) const;
  Elements readUpdates(FusionEmitter &builder, llvm::ArrayRef<Index> batch,
                       llvm::ArrayRef<Index> window);
  /// Combines the updates into `current`.
  Elements combine(FusionEmitter &builder, mlir::ValueRange current,
                   llvm::ArrayRef<Index> batch, llvm::ArrayRef<Index> window);
  void update(FusionEmitter &builder, const Indices &start,
              llvm::ArrayRef<Index> batch, llvm::ArrayRef<Index> window);
};

/// Copies the element at `index` of the update to its place in the result.
void buildUpdate(FusionEmitter &builder, DynamicUpdateSliceOp op,
                 llvm::ArrayRef<Index> index);

/// The keys of a sort are the inputs that its comparator reads. Kernels sort
/// entries, each of which is an element of each key followed by its position in
/// the row.
class SortKeys {
public:
  explicit SortKeys(SortOp op);

  llvm::SmallVector<mlir::Value> getInputs();
  /// Gives LT or GT if the comparator only compares the integers of the first
  /// input in that way.
  std::optional<Direction> matchIntegerOrder();
  /// Runs the comparator on two entries.
  mlir::Value isLess(FusionEmitter &builder, mlir::ValueRange lhs,
                     mlir::ValueRange rhs);
  /// Returns the two entries in stable order. An entry whose position is
  /// `length` or more is padding, and goes last.
  std::pair<Elements, Elements>
  order(FusionEmitter &builder, mlir::ValueRange lhs, mlir::ValueRange rhs);

  SortOp op;
  int64_t length;

private:
  llvm::SmallVector<size_t> keys;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_ANCHOROPS_H
