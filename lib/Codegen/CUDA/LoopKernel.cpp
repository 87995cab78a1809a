//===- LoopKernel.cpp - GPU kernels with a thread for each element --------===//

#include "Codegen/CUDA/Kernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

void Strategies::addElementwise(
    StringRef name, ArrayRef<int64_t> shape,
    const std::function<void(KernelBuilder &, ArrayRef<Index>)> &body) {
  int64_t count = llvm::product_of(shape);
  if (count == 0)
    return add(name, [](KernelSequence &) {});
  for (int64_t lanes : getLaneCounts(fusion, count))
    add(name, [=, this](KernelSequence &sequence) {
      KernelBuilder builder(sequence, fusion, Grid::covering(count / lanes));
      Indices extents = KernelExtents(fusion).read(builder, shape);
      builder.forEachThread(count / lanes, [&](const Index &number) {
        builder.when(mayBeNeeded(number * lanes, lanes, extents, shape), [&] {
          builder.buildVector(number, lanes, [&](const Index &position) {
            body(builder, delinearize(position, shape));
            return Elements();
          });
        });
      });
    });
}

/// Each block computes a 32 x 32 square into shared memory, with adjacent
/// threads along `dim`. It then stores the square with adjacent threads along
/// the later dimensions, so both the loads and the stores of a transpose are
/// coalesced.
static void buildTransposed(KernelSequence &sequence, FusionOp fusion,
                            ArrayRef<int64_t> shape, size_t dim) {
  constexpr int64_t side = kWarpSize;
  // An odd stride avoids bank conflicts along a column.
  constexpr int64_t stride = side + 1;
  ArrayRef<int64_t> outer = shape.take_front(dim);
  ArrayRef<int64_t> inner = shape.drop_front(dim + 1);
  int64_t numRows = shape[dim], numColumns = llvm::product_of(inner);
  SmallVector<int64_t> squares(outer);
  squares.append(
      {divideCeilSigned(numRows, side), divideCeilSigned(numColumns, side)});

  KernelBuilder builder(sequence, fusion,
                        {llvm::product_of(squares), kBlockThreads});
  SmallVector<Buffer> computed;
  for (Value output : builder.getOutputs())
    computed.push_back(
        builder.allocateShared(getScalarType(output.getType()), side * stride));
  Indices square = delinearize(builder.block, squares);
  Indices extents = KernelExtents(fusion).read(builder, shape);
  auto sweep = [&](bool alongRows,
                   function_ref<void(ArrayRef<Index>, const Index &)> body) {
    builder.distribute(
        side * side, builder.thread, kBlockThreads, [&](const Index &number) {
          Index row = number.floorDiv(side), column = number.mod(side);
          if (alongRows)
            std::swap(row, column);
          Indices index(ArrayRef(square).take_front(dim));
          index.push_back(square[dim] * side + row);
          Index position = square.back() * side + column;
          index.append(delinearize(position, inner));
          auto conditions =
              mayBeNeeded(linearize(index, shape), 1, extents, shape);
          conditions.append(
              {{index[dim], 0, numRows}, {position, 0, numColumns}});
          builder.when(conditions, [&] { body(index, row * stride + column); });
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

void cuda::addLoopStrategies(Strategies &strategies) {
  FusionOp fusion = strategies.fusion;
  ArrayRef<int64_t> shape = getShape(fusion.getResult(0));
  strategies.addElementwise("loop", shape,
                            [=](KernelBuilder &builder, ArrayRef<Index> index) {
                              builder.storeOutputs(index, shape);
                            });
  for (size_t dim : llvm::seq(shape.size()))
    if (std::min(shape[dim], llvm::product_of(shape.drop_front(dim + 1))) >=
        kMinTransposedSide)
      strategies.add("loop-transposed", [=](KernelSequence &sequence) {
        buildTransposed(sequence, fusion, shape, dim);
      });
}
