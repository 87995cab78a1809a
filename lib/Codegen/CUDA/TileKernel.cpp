//===- TileKernel.cpp - The GPU kernel of a fusion with tiles -------------===//
//
// This makes softmax or layer norm one kernel. Each tile is one row. The same
// threads take a row through every inner fusion, and the tensors between those
// stay in shared memory.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

static void buildLoop(KernelBuilder &builder, FusionOp inner, const Index &row,
                      int64_t numRows, ReductionLayout layout) {
  ArrayRef<int64_t> shape = getShape(inner.getResult(0));
  int64_t length = llvm::product_of(shape) / numRows;
  int64_t lanes = std::gcd(layout.lanes, length);
  auto store = [&](const Index &position) {
    builder.storeOutputs(delinearize(row * length + position, shape), shape);
    return Elements();
  };
  Indices extents = KernelExtents(inner).read(builder, shape);
  builder.when({{row, 0, numRows}}, [&] {
    builder.distribute(
        length / lanes, layout.getPart(builder), layout.parts,
        [&](const Index &number) {
          builder.when(
              mayBeNeeded(row * length + number * lanes, lanes, extents, shape),
              [&] { builder.buildVector(number, lanes, store); });
        });
  });
}

static void buildRows(KernelSequence &sequence, FusionOp fusion,
                      ReductionLayout layout) {
  auto numRows = static_cast<int64_t>(*fusion.getTiles());
  Grid grid = layout.getGrid(numRows);
  int64_t rowsPerBlock = grid.threads / layout.parts;
  KernelBuilder builder(sequence, fusion, grid);

  Block &body = fusion.getBody().front();
  DenseMap<Value, Buffer> buffers;
  for (auto [tensor, buffer] : llvm::zip_equal(
           llvm::concat<Value>(llvm::to_vector_of<Value>(body.getArguments()),
                               llvm::to_vector(builder.getOutputs())),
           builder.getParameters()))
    buffers[tensor] = buffer;

  for (FusionOp inner : body.getOps<FusionOp>()) {
    for (Value result : inner.getResults()) {
      if (buffers.contains(result))
        continue;
      int64_t size = getNumElements(result) / numRows * rowsPerBlock;
      Buffer &buffer = buffers[result] =
          builder.allocateShared(getScalarType(result.getType()), size);
      buffer.origin = builder.block * size;
    }
    if (inner != &body.front())
      builder.barrier();
    builder.enter(inner,
                  llvm::map_to_vector(getTensors(inner), [&](Value tensor) {
                    return buffers.at(tensor);
                  }));
    if (Operation *anchor = getAnchorOp(inner))
      buildReduction(builder, cast<ReduceOp>(anchor), grid, layout);
    else
      buildLoop(builder, inner, layout.getResult(builder, grid), numRows,
                layout);
  }
}

void cuda::addTileStrategies(Strategies &strategies) {
  FusionOp fusion = strategies.fusion;
  auto numRows = static_cast<int64_t>(*fusion.getTiles());
  int64_t length = 1;
  bool allCommute = true;
  for (FusionOp inner : fusion.getBody().getOps<FusionOp>()) {
    Operation *anchor = getAnchorOp(inner);
    if (!anchor)
      continue;
    auto op = dyn_cast<ReduceOp>(anchor);
    if (!op || getNumElements(op.getResult(0)) != numRows)
      return strategies.add("tile-and-fuse", [](KernelSequence &sequence) {
        return sequence.reject("takes only loops, and reductions that have "
                               "one result for each tile");
      });
    length = std::max(length, getNumElements(op.getInputs().front()) / numRows);
    allCommute &= getCombiner(op.getBody()) != nullptr;
  }
  int64_t rowBytes = 0;
  for (Value input : fusion.getInputs())
    if (getNumElements(input) >= numRows * length)
      rowBytes += length * getElementBytes(input.getType());
  for (int64_t lanes : getLaneCounts(fusion, length))
    for (int64_t parts : kTileParts)
      if (lanes == 1 || allCommute)
        strategies.add(
            "tile-and-fuse",
            [=](KernelSequence &sequence) {
              buildRows(sequence, fusion, {1, parts, lanes});
            },
            /*isPreferred=*/rowBytes <= parts * kCachedBytesPerThread ||
                parts == ArrayRef(kTileParts).back());
}
