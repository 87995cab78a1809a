//===- MatmulKernel.cpp - GPU kernels around a contraction ----------------===//
//
// A contraction is a batch of matmuls C = A B, computed by the usual multistage
// GEMM. Each thread block computes BM x BN elements of C, and each of its warps
// has the accumulators of a part of those in registers:
//
//   for each batch, m in steps of BM, n in steps of BN:        // the grid
//     begin to copy the first two BM x BK and BN x BK panels to shared memory
//     for k in steps of BK:
//       wait for this step's panels, and barrier
//       begin to copy the panels that are two steps ahead
//       microkernel: accumulators += A panel x B panel
//     copy the accumulators to shared memory
//     run the epilogue, with adjacent threads on adjacent vectors
//
// A convolution is an implicit GEMM: its matrix of windows is never stored.
//
// For example, a bf16 matmul of 2048 x 64 by 64 x 2048 has BM = BN = 128 and BK
// = 32. That makes 256 blocks of 8 warps, each with 64 x 32 accumulators. In
// each of 2 steps, a thread copies 32 bytes of A and 32 of B.
//
// "matmul-fma" and "matmul-mma" differ only in the microkernel.
// "matmul-cublaslt" builds one of them too, which the runtime launches only if
// cuBLASLt does not load.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/LibraryMatmul.h"
#include "Codegen/CUDA/Microkernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

namespace {

struct Blocking {
  Blocking(const ContractionFactors &factors, int64_t elementBytes);

  int64_t countBlocks() const {
    return batch * divideCeilSigned(m, bm) * divideCeilSigned(n, bn);
  }
  int64_t countThreads() const {
    return bm / warpRows * (bn / warpColumns) * kWarpSize;
  }

  int64_t batch, m, n, k;
  int64_t bm, bn, bk;
  int64_t warpRows, warpColumns;
};

} // namespace

/// Halves BM and BN while half of a side would be empty, and then while there
/// are too few blocks.
Blocking::Blocking(const ContractionFactors &factors, int64_t elementBytes)
    : batch(factors.getSize(factors.batch)), m(factors.getSize(factors.m)),
      n(factors.getSize(factors.n)), k(factors.getSize(factors.k)) {
  auto fit = [](int64_t side, int64_t least, int64_t extent) {
    return std::clamp<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(extent)),
                               least, side);
  };
  int64_t most = elementBytes > 4 ? kMaxWideMatmulSide : kMaxMatmulSide;
  bm = fit(most, kFragmentSide, m);
  bn = fit(most, kFragmentSide, n);
  while (countBlocks() < kMultiprocessors && std::max(bm, bn) > kFragmentSide)
    (bm > bn ? bm : bn) /= 2;

  warpRows = std::min(bm, kMaxWarpRows);
  warpColumns = std::min(bn, kMaxWarpColumns);
  while (countThreads() < kMinMatmulThreads &&
         std::max(warpRows, warpColumns) > kFragmentSide)
    (warpRows > warpColumns ? warpRows : warpColumns) /= 2;

  auto bytes = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      kCopiedBytesPerThread * countThreads() / (bm + bn)));
  bk = fit(std::max(bytes, kMinPanelBytes) / elementBytes,
           kMinPanelBytes / elementBytes, k);
}

/// `block` has the number of a matrix, and those of its rows and columns.
static void buildBlock(KernelBuilder &builder, FusionOp fusion,
                       MatmulIndexing &matmul, Microkernel &microkernel,
                       const Blocking &size, ArrayRef<Index> block) {
  ContractOp op = matmul.op;
  MatrixPart part{size.m, size.n, block[1] * size.bm, block[2] * size.bn};
  Indices warp =
      delinearize(builder.thread.floorDiv(kWarpSize),
                  {size.bm / size.warpRows, size.bn / size.warpColumns});
  WarpTile tile{size.warpRows, size.warpColumns, warp[0] * size.warpRows,
                warp[1] * size.warpColumns};

  int64_t steps = divideCeilSigned(size.k, size.bk);
  Pipeline pipeline(builder, steps, kMatmulStepsAhead);
  auto addOperand = [&](OpOperand &operand, int64_t extent, const Index &first,
                        int64_t side) {
    auto getIndex = [&, own = &operand](const Index &row, const Index &k) {
      return matmul.getIndex(*own, {block[0], row, row, k});
    };
    pipeline.add({operand.get(), extent, size.k, getIndex}, first,
                 microkernel.describePanel(side, size.bk),
                 microkernel.getColumnPadding());
  };
  addOperand(matmul.lhs, size.m, part.firstRow, size.bm);
  addOperand(matmul.rhs, size.n, part.firstColumn, size.bn);
  pipeline.start();

  auto sum = [&](auto &self, const SumTree &node) -> Elements {
    Elements zeros = microkernel.getZeros(builder, tile);
    if (node.isLeaf())
      return node.forEachStep(zeros, [&](ArrayRef<Index> k, ValueRange before) {
        return pipeline.run(k.front(), [&](ArrayRef<Panel> panels) {
          return microkernel.multiply(builder, tile, panels[0], panels[1],
                                      before);
        });
      });
    return node.forEachChild(zeros, [&](const SumTree &child, ValueRange old) {
      Elements next = self(self, child);
      for (auto [before, total] : llvm::zip_equal(old, next))
        total = builder.create<arith::AddFOp>(before, total);
      return next;
    });
  };
  bool isFloat = isa<FloatType>(matmul.accumulatorType);
  int64_t chain = isCoarse(op) ? kMaxCoarseK : kMaxChainedK;
  Elements sums =
      sum(sum, SumTree(builder, steps, isFloat ? chain / size.bk : kAnyChain));
  // A narrow result takes less shared memory once it is rounded.
  if (isFloat)
    for (Value &element : sums)
      element = convertWidth(builder, element, op.getType().getElementType());
  buildEpilogue(builder, tile, sums, size.bm, size.bn, part,
                getMaxLanes(fusion, getNumElements(op)),
                [&](const Index &m, const Index &n, Value element) {
                  matmul.finish(builder, {block[0], m, n, 0}, element);
                });
}

static void buildMatmul(KernelSequence &sequence, FusionOp fusion,
                        ContractOp op, bool usesMma) {
  MatmulIndexing matmul(op);
  Microkernel microkernel(op, usesMma);
  Blocking size(matmul.factors, getElementBytes(microkernel.panelType));
  KernelBuilder builder(sequence, fusion,
                        {size.countBlocks(), size.countThreads()});
  Indices block =
      delinearize(builder.block, {size.batch, divideCeilSigned(size.m, size.bm),
                                  divideCeilSigned(size.n, size.bn)});
  SmallVector<ElementBuilder::Condition> isNeeded;
  auto require = [&](IntegersRef group, const Index &number, int64_t side) {
    isNeeded.append(mayBeNeeded(number * side, side,
                                KernelExtents(fusion).read(builder, op, group),
                                matmul.factors.getShape(group)));
  };
  require(matmul.factors.batch, block[0], 1);
  require(matmul.factors.m, block[1], size.bm);
  require(matmul.factors.n, block[2], size.bn);
  builder.when(isNeeded, [&] {
    buildBlock(builder, fusion, matmul, microkernel, size, block);
  });
}

void cuda::addStrategies(Strategies &strategies, ContractOp op) {
  if (getNumElements(op.getLhs()) == 0)
    return strategies.addElementwise(
        "loop", getShape(op),
        [=](KernelBuilder &builder, ArrayRef<Index> index) {
          buildEmptyMatmul(builder, op, index);
        });
  FusionOp fusion = strategies.fusion;
  auto build = [=](bool usesMma) {
    return [=](KernelSequence &sequence) {
      buildMatmul(sequence, fusion, op, usesMma);
    };
  };
  bool hasMma = allowsMma(op);
  // The library would compute all of the padding.
  bool hasLibrary = !KernelExtents(fusion).isAnyLimited() &&
                    describeLibraryMatmul(fusion) != nullptr;
  if (hasLibrary)
    strategies.add(kLibraryStrategy, build(hasMma));
  if (hasMma)
    strategies.add("matmul-mma", build(true), /*isPreferred=*/!hasLibrary);
  strategies.add("matmul-fma", build(false), !hasLibrary && !hasMma);
}
