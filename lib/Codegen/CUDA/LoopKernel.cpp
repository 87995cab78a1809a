//===- LoopKernel.cpp - GPU kernels with a thread for each element --------===//

#include "Codegen/CUDA/Kernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

Strategies cuda::getElementStrategies(
    FusionOp fusion, ArrayRef<int64_t> shape,
    const std::function<void(KernelBuilder &, ArrayRef<Index>)> &body) {
  int64_t count = llvm::product_of(shape);
  if (count == 0)
    return {[](KernelSequence &) {}};
  Strategies strategies;
  for (int64_t lanes : getLaneCounts(fusion, count))
    strategies.emplace_back([=](KernelSequence &sequence) {
      KernelBuilder builder(sequence, fusion, Grid::covering(count / lanes));
      builder.forEachThread(count / lanes, [&](const Index &number) {
        builder.buildVector(number, lanes, [&](const Index &position) {
          body(builder, delinearize(position, shape));
          return ElementBuilder::Elements();
        });
      });
    });
  return strategies;
}

/// Computes a tile with threads along `dim`, and stores it from shared memory
/// with threads along the dimensions after that, so both sides are coalesced.
static void buildTransposed(KernelSequence &sequence, FusionOp fusion,
                            ArrayRef<int64_t> shape, size_t dim) {
  constexpr int64_t side = kWarpSize;
  // An odd stride spreads a column over all banks.
  constexpr int64_t stride = side + 1;
  ArrayRef<int64_t> outer = shape.take_front(dim);
  ArrayRef<int64_t> inner = shape.drop_front(dim + 1);
  int64_t numRows = shape[dim], numColumns = llvm::product_of(inner);
  SmallVector<int64_t> tiles(outer);
  tiles.append(
      {divideCeilSigned(numRows, side), divideCeilSigned(numColumns, side)});

  KernelBuilder builder(sequence, fusion,
                        {llvm::product_of(tiles), kBlockThreads});
  SmallVector<Buffer> computed;
  for (Value output : builder.getOutputs())
    computed.push_back(
        builder.allocateShared(getScalarType(output.getType()), side * stride));
  Indices tile = delinearize(builder.block, tiles);
  auto sweep = [&](bool alongRows,
                   function_ref<void(ArrayRef<Index>, const Index &)> body) {
    builder.forEachShare(
        side * side, builder.thread, kBlockThreads, [&](const Index &number) {
          Index row = number.floorDiv(side), column = number.mod(side);
          if (alongRows)
            std::swap(row, column);
          Indices index(ArrayRef(tile).take_front(dim));
          index.push_back(tile[dim] * side + row);
          Index position = tile.back() * side + column;
          index.append(delinearize(position, inner));
          builder.when({{index[dim], 0, numRows}, {position, 0, numColumns}},
                       [&] { body(index, row * stride + column); });
        });
  };
  sweep(/*alongRows=*/true, [&](ArrayRef<Index> index, const Index &slot) {
    for (auto [output, buffer] : llvm::zip(builder.getOutputs(), computed))
      buffer.store(builder, slot, builder.readAligned(output, index, shape));
  });
  builder.barrier();
  sweep(/*alongRows=*/false, [&](ArrayRef<Index> index, const Index &slot) {
    builder.storeEach(builder.getResultBuffers(), linearize(index, shape),
                      builder.loadEach(computed, slot));
  });
}

Strategies cuda::getLoopStrategies(FusionOp fusion) {
  ArrayRef<int64_t> shape = getShape(fusion.getResult(0));
  Strategies strategies = getElementStrategies(
      fusion, shape, [=](KernelBuilder &builder, ArrayRef<Index> index) {
        builder.storeOutputs(index, shape);
      });
  for (size_t dim : llvm::seq(shape.size()))
    if (shape[dim] >= 8 && llvm::product_of(shape.drop_front(dim + 1)) >= 8)
      strategies.emplace_back([=](KernelSequence &sequence) {
        buildTransposed(sequence, fusion, shape, dim);
      });
  return strategies;
}
