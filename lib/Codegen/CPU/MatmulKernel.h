//===- MatmulKernel.h - The builder of a blocked matmul -------------------===//
//
// MatmulKernel.cpp has its loop nest, and explains it. MatmulPacking.cpp copies
// blocks of the operands, and MatmulPrefetch.cpp fetches the next ones.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_MATMULKERNEL_H
#define TREADLE_CODEGEN_CPU_MATMULKERNEL_H

#include "Codegen/CPU/MatmulOperands.h"

namespace treadle::codegen::cpu {

/// In the methods, `origin` is the first point of the current block.
class Matmul : MatmulOperands {
public:
  Matmul(KernelBuilder &builder, ContractOp op);
  mlir::LogicalResult build(bool isStreamed);

private:
  /// Where the product of one block along K goes.
  struct Destination {
    Buffer accumulators;
    /// An i1 that is true if the product overwrites them, and is not added.
    mlir::Value isFirst;
    /// Whether they are complete after the last block, so the epilogue can run.
    bool isFinal;
  };

  void readExtents();
  /// From a point in the current strip, or among the needed matrices and rows,
  /// to one in the whole op.
  Point toWhole(const Point &point);
  void limitWidth(const Point &origin);

  void fillOffsets(const Point &origin);
  void packLhs(const Point &origin);
  void packRhs(const Point &origin);

  void planPrefetches();
  Index getPrefetchOffset(const Index &step);
  mlir::Value getPrefetchAddress(const Point &origin, const Index &panel);
  void prefetchLhs(const Point &origin, const Index &rowPanel,
                   const Index &panel);
  void prefetchResults(const Point &origin, const Index &panel);

  void chooseVariant();
  void prepareOnce(const Index &key, llvm::function_ref<void()> prepare);
  void buildParts(const Point &block, const Index &begin, const Index &end);
  void buildRectangle(const Point &origin);
  void sumBlocks(const Point &origin, const SumTree &node,
                 const Buffer &partial);
  void buildBlock(const Point &origin, const Destination &destination);
  void buildRowPanel(const Point &origin, const Index &rowPanel,
                     const Destination &destination);
  void forEachRowPanel(const Point &origin,
                       llvm::function_ref<void(const Index &)> body);
  void buildEpilogue(const Point &origin, const Index &firstAccumulator);

  void
  forEachVector(const Index &first, const Index &block, int64_t extent,
                int64_t run,
                llvm::function_ref<void(const Index &, const Index &)> body) {
    builder.forEachVectorOfBlock(first, block, extent, lanes, body, run);
  }
  Index getShift(const Index &n);
  int64_t getEpilogueLanes();
  /// KC, or less in the last block.
  Index countK(const Point &origin) {
    return builder.min(blocking.kc, depth - origin.k);
  }
  bool hasKBlocks() const { return blocking.kc < shape.k; }
  /// If several strips use one matrix B, each thread prepares all of it once.
  bool sharesRhs() const { return shape.m < whole.m; }
  bool keepsRhs() const { return blocking.packsRhs && sharesRhs(); }
  void prepareSharedRhs();
  Index countBlocks(const Index &extent, int64_t block) {
    return (extent + (block - 1)).floorDiv(block);
  }
  Index getPackedBlock(const Point &origin) const;
  Index getPackedRow(const Index &row) const {
    return row.floorDiv(lhsGroupRows) * lhsGroupStride + row.mod(lhsGroupRows);
  }
  static bool isAlongK(const Traversal &traversal) {
    return traversal.axis == &Point::k;
  }

  /// The shape of a full strip, and the first point of the current one. Outside
  /// a fusion with tiles, that is the whole op.
  MatmulShape shape;
  Point first;
  /// The batch, rows, columns and steps along K that this call needs.
  Index numMatrices, numRows, numColumns, depth;
  /// If the needed matrices or rows have padding between them, they are
  /// numbered without it, and these are the extents of their factors.
  Indices batchExtents, rowExtents;
  /// The products from this k on are known to be zero.
  Index usedK;

  MatmulBlocking blocking{};
  /// The size of what is being computed: MC and NC, or a part of that.
  Index height, width;
  /// The cheapest way to read each operand, which is how it is packed.
  Traversal lhsTraversal{}, rhsTraversal{};
  /// A is packed in groups of rows, with the rows of a group interleaved. A
  /// group is one row if A is read along K, and otherwise a vector of rows.
  int64_t lhsGroupRows = 0, lhsGroupStride = 0;
  MatmulVariant variant;
  int64_t rhsStride = 0;

  /// While one block of B is multiplied, the next is prefetched. It consists of
  /// contiguous runs, which are its rows or its columns. Each of the last
  /// `calls` calls of the microkernel prefetches `runsPerCall` of them.
  struct {
    int64_t callsPerBlock, calls = 0, runsPerCall, linesPerRun, elementsPerLine;
  } prefetch;

  /// One i64 that says which block of B this thread has prepared, or 0 if none.
  Buffer prepared;
  Buffer offsets, packedLhs, packedRhs, accumulators, rowTable, zeros;
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_MATMULKERNEL_H
