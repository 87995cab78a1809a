//===- UpdateKernel.cpp - GPU kernels that change part of a tensor --------===//
//
// A scatter uses no atomics, whose order would vary from run to run. Each
// element of the result belongs to one thread, which applies its updates in
// order.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

void cuda::addStrategies(Strategies &strategies, DynamicUpdateSliceOp op) {
  strategies.addElementwise("update-slice", getShape(op.getUpdate()),
                            [=](KernelBuilder &builder, ArrayRef<Index> index) {
                              buildUpdate(builder, op, index);
                            });
}

/// In a sorted scatter, windows with the same start form a run. If `first`
/// begins a run, this applies one element of all its windows, in order.
static void buildRun(KernelBuilder &builder, ScatterIndexing scatter,
                     const Index &first, ArrayRef<Index> window) {
  int64_t count = scatter.batchShape.front();
  ScatterIndexing::Conditions fits;
  Indices start = scatter.readStart(builder, first, &fits);
  Value no = builder.zero(builder.getOpBuilder().getI1Type());
  auto isInRun = [&](const Index &other) {
    return builder
        .when({{other, 0, count}}, no,
              [&] {
                ScatterIndexing::Conditions same, unused;
                for (auto [lhs, rhs] : llvm::zip(
                         start, scatter.readStart(builder, other, &unused)))
                  same.push_back({lhs - rhs, 0, 1});
                return Elements{builder.test(same)};
              })
        .front();
  };
  auto applyRun = [&] {
    Index position = scatter.locate(start, window);
    Elements state = builder.loadEach(builder.getResultBuffers(), position);
    state = builder.loopWhile(
        first, count, state, [&](const Index &next) { return isInRun(next); },
        [&](const Index &batch, ValueRange current) {
          return scatter.combine(builder, current, batch, window);
        });
    builder.storeEach(builder.getResultBuffers(), position, state);
    return Elements();
  };
  builder.when(fits, [&] {
    builder.branch(builder.create<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                 isInRun(first - 1), no),
                   applyRun, nullptr);
  });
}

static void buildSorted(KernelSequence &sequence, FusionOp fusion,
                        const ScatterIndexing &scatter) {
  SmallVector<int64_t> shape = scatter.batchShape;
  shape.append(scatter.windowShape);
  int64_t count = llvm::product_of(shape);
  KernelBuilder builder(sequence, fusion, Grid::covering(count));
  builder.forEachThread(count, [&](const Index &number) {
    Indices index = delinearize(number, shape);
    buildRun(builder, scatter, index.front(), ArrayRef(index).drop_front());
  });
}

/// Threads run in parallel over the dimensions along which two updates cannot
/// land on one element: the batching dimensions, and those of the window that
/// no index shifts. Each thread loops over the other dimensions in order.
static void buildInOrder(KernelSequence &sequence, FusionOp fusion,
                         ScatterIndexing scatter) {
  size_t numBatchDims = scatter.batchShape.size();
  SmallVector<int64_t> parallel = scatter.batchShape;
  parallel.append(scatter.windowShape);
  SmallVector<int64_t> serial(parallel.size(), 1);
  for (size_t dim : llvm::seq(scatter.countIndependentDims(), numBatchDims))
    std::swap(parallel[dim], serial[dim]);
  if (llvm::product_of(serial) > 1)
    for (auto [dim, inputDim] : llvm::enumerate(scatter.windowInputDims))
      if (llvm::is_contained(scatter.op.getIndexMap(), inputDim))
        std::swap(parallel[numBatchDims + dim], serial[numBatchDims + dim]);

  int64_t count = llvm::product_of(parallel);
  KernelBuilder builder(sequence, fusion, Grid::covering(count));
  builder.forEachThread(count, [&](const Index &number) {
    builder.loops(serial, [&](ArrayRef<Index> step) {
      Indices index = delinearize(number, parallel);
      for (auto [coordinate, offset] : llvm::zip(index, step))
        coordinate = coordinate + offset;
      ArrayRef<Index> batch = ArrayRef(index).take_front(numBatchDims);
      ScatterIndexing::Conditions fits;
      Indices start = scatter.readStart(builder, batch, &fits);
      builder.when(fits, [&] {
        scatter.update(builder, start, batch,
                       ArrayRef(index).drop_front(numBatchDims));
      });
    });
  });
}

void cuda::addStrategies(Strategies &strategies, ScatterOp op) {
  if (getNumElements(op.getUpdates().front()) == 0)
    return strategies.add("scatter-in-order", [](KernelSequence &) {});
  FusionOp fusion = strategies.fusion;
  ScatterIndexing scatter(op);
  bool isSorted = op.getIsSorted() && scatter.batchShape.size() == 1;
  if (isSorted)
    strategies.add("scatter-sorted", [=](KernelSequence &sequence) {
      buildSorted(sequence, fusion, scatter);
    });
  strategies.add(
      "scatter-in-order",
      [=](KernelSequence &sequence) {
        buildInOrder(sequence, fusion, scatter);
      },
      /*isPreferred=*/!isSorted);
}
