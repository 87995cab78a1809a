//===- MainOps.h - The parts of main ops that targets share ---------------===//

#ifndef TREADLE_CODEGEN_MAINOPS_H
#define TREADLE_CODEGEN_MAINOPS_H

#include "Codegen/Accumulator.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/ScatterPieces.h"

namespace treadle::codegen {

/// A reduction, whole or partial, with the index of its inputs split in two.
class ReductionIndexing {
public:
  using Elements = ElementBuilder::Elements;

  /// Takes a ReduceOp or a PartialReduceOp.
  explicit ReductionIndexing(mlir::Operation *op);

  /// Which block of the first reduced dimension a result is of. A whole
  /// reduction has one block.
  Index getBlock(llvm::ArrayRef<Index> kept) const {
    return blockDim ? kept[*blockDim] : 0;
  }
  /// The most elements that one result combines.
  int64_t countElements() const;
  /// The steps that one result takes. `shape` is that of the steps of all the
  /// blocks together, of which each block has `span` along the first dimension.
  SumTree getSteps(FusionEmitter &builder, llvm::ArrayRef<Index> kept,
                   llvm::ArrayRef<int64_t> shape, int64_t span) const;

  /// `reduced` counts from the start of the inputs, not of the block. Also
  /// stores the outputs that are computed on the way to the inputs.
  Elements readInputs(FusionEmitter &builder, llvm::ArrayRef<Index> kept,
                      llvm::ArrayRef<Index> reduced);
  /// The values of the results, from the partial result of all their elements.
  Elements applyInits(FusionEmitter &builder, mlir::ValueRange partial);
  /// Computes and stores what follows from one element of each result.
  void finish(FusionEmitter &builder, llvm::ArrayRef<Index> kept,
              mlir::ValueRange totals);
  /// All of the above for one result in each lane, element by element.
  void reduceInOrder(FusionEmitter &builder, llvm::ArrayRef<Index> kept);

  mlir::Operation *op;
  mlir::Region &body;
  /// A partial reduction has no inits.
  mlir::ValueRange inputs, inits;
  llvm::ArrayRef<int64_t> dimensions, inputShape, keptShape;
  llvm::SmallVector<int64_t> reducedShape;
  /// The dimension of the results that numbers the blocks, if there are blocks.
  std::optional<size_t> blockDim;
  int64_t blockSize = 1;
};

/// A scan, whose rows are walked in steps.
class ScanIndexing {
public:
  using Elements = ElementBuilder::Elements;

  ScanIndexing(FusionEmitter &builder, ScanOp op, llvm::ArrayRef<Index> row);

  /// Runs Accumulator::scan over that many steps.
  void forEachStep(int64_t steps, int64_t lanes, Accumulator::ScanStep step);
  Elements readInputs(const Index &position);
  /// Computes and stores what follows from one element of each result.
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

/// A position in a batch of matrix products. No tensor uses all four.
struct ProductPoint {
  Index batch, m, n, k;
};

/// A contraction, as a batch of matrix products.
class ProductIndexing {
public:
  explicit ProductIndexing(ContractOp op);

  Indices getIndex(mlir::OpOperand &operand, const ProductPoint &point);
  /// An element of an operand, as `sumType`.
  mlir::Value read(FusionEmitter &builder, mlir::OpOperand &operand,
                   const ProductPoint &point);
  /// Computes and stores what follows from one sum.
  void finish(FusionEmitter &builder, const ProductPoint &point,
              mlir::Value sum);

  ContractOp op;
  mlir::OpOperand &lhs, &rhs;
  ContractionFactors factors;
  /// The type that sums are kept in.
  mlir::Type sumType;

private:
  Indices getIndex(llvm::ArrayRef<int64_t> tensorFactors,
                   const ProductPoint &point);
};

/// A scatter, with the index of its updates split into batch and window.
class ScatterIndexing : public ScatterGeometry {
public:
  using Conditions = llvm::SmallVector<ElementBuilder::Condition>;

  using ScatterGeometry::ScatterGeometry;

  /// Where the window of `batch` starts. It is applied only if `fits` hold.
  Indices readStart(FusionEmitter &builder, llvm::ArrayRef<Index> batch,
                    Conditions &fits);
  /// The row-major position in the input of an element of a window.
  Index locate(Indices start, llvm::ArrayRef<Index> window) const;
  /// Combines the updates into `current`.
  ElementBuilder::Elements combine(FusionEmitter &builder,
                                   mlir::ValueRange current,
                                   llvm::ArrayRef<Index> batch,
                                   llvm::ArrayRef<Index> window);
  void update(FusionEmitter &builder, const Indices &start,
              llvm::ArrayRef<Index> batch, llvm::ArrayRef<Index> window);
};

/// Writes the element at `index` of the update.
void buildUpdate(FusionEmitter &builder, DynamicUpdateSliceOp op,
                 llvm::ArrayRef<Index> index);

/// Compares elements of the inputs that a sort's comparator reads.
class SortKeys {
public:
  explicit SortKeys(SortOp op);

  llvm::SmallVector<mlir::Value> getInputs();
  /// An entry is an element of each key, and then its position in the row.
  mlir::Value isLess(FusionEmitter &builder, mlir::ValueRange lhs,
                     mlir::ValueRange rhs);
  /// The two entries in stable order. Positions from `length` on are padding.
  std::pair<ElementBuilder::Elements, ElementBuilder::Elements>
  order(FusionEmitter &builder, mlir::ValueRange lhs, mlir::ValueRange rhs);

  SortOp op;
  int64_t length;

private:
  llvm::SmallVector<size_t> keys;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_MAINOPS_H
