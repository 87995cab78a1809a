//===- TileKernel.cpp - GPU kernels for a sequence of fusions on rows -----===//
//
// This is what makes softmax or layer norm one kernel. The same threads take a
// row through every stage, and what lies between the stages stays in shared
// memory.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// What a block may have on every supported GPU.
static constexpr int64_t kMaxSharedBytes = int64_t{96} * 1024;

static void buildLoop(KernelBuilder &builder, FusionOp stage, const Index &row,
                      int64_t numRows, ReductionLayout layout) {
  ArrayRef<int64_t> shape = getShape(stage.getResult(0));
  int64_t length = llvm::product_of(shape) / numRows;
  int64_t lanes = std::gcd(layout.lanes, length);
  auto store = [&](const Index &position) {
    builder.storeOutputs(delinearize(row * length + position, shape), shape);
    return ElementBuilder::Elements();
  };
  builder.when({{row, 0, numRows}}, [&] {
    builder.forEachShare(length / lanes, layout.getPart(builder), layout.parts,
                         [&](const Index &number) {
                           builder.buildVector(number, lanes, store);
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

  for (FusionOp stage : body.getOps<FusionOp>()) {
    for (Value result : stage.getResults()) {
      if (buffers.contains(result))
        continue;
      int64_t size = getNumElements(result) / numRows * rowsPerBlock;
      Buffer &buffer = buffers[result] =
          builder.allocateShared(getScalarType(result.getType()), size);
      buffer.origin = builder.block * size;
    }
    if (stage != &body.front())
      builder.barrier();
    builder.enter(stage,
                  llvm::map_to_vector(getTensors(stage), [&](Value tensor) {
                    return buffers.at(tensor);
                  }));
    if (Operation *main = getMainOp(stage))
      buildReduction(builder, cast<ReduceOp>(main), grid, layout);
    else
      buildLoop(builder, stage, layout.getResult(builder, grid), numRows,
                layout);
  }
  if (sequence.kernels.back().sharedBytes > kMaxSharedBytes)
    sequence.cost = std::numeric_limits<double>::infinity();
}

Strategies cuda::getTileStrategies(FusionOp fusion) {
  auto numRows = static_cast<int64_t>(*fusion.getTiles());
  int64_t length = 1;
  bool allCommute = true;
  for (FusionOp stage : fusion.getBody().getOps<FusionOp>()) {
    Operation *main = getMainOp(stage);
    if (!main)
      continue;
    auto op = dyn_cast<ReduceOp>(main);
    if (!op || getNumElements(op.getResult(0)) != numRows)
      return {};
    length = std::max(length, getNumElements(op.getInputs().front()) / numRows);
    allCommute &= getCombiner(op.getBody()) != nullptr;
  }
  Strategies strategies;
  for (int64_t lanes : getLaneCounts(fusion, length))
    for (int64_t parts : {4, 32, 256})
      if (lanes == 1 || allCommute)
        strategies.emplace_back([=](KernelSequence &sequence) {
          buildRows(sequence, fusion, {1, parts, lanes});
        });
  return strategies;
}
