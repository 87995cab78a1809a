//===- MatmulKernel.cpp - GPU kernels around a contraction ----------------===//
//
// A contraction is a batch of matmuls C = A B, computed by the usual
// shared-memory GEMM with register double buffering. Each thread block computes
// BM x BN elements of C, with the accumulators in its threads' registers:
//
//   for each batch, m in steps of BM, n in steps of BN:        // the grid
//     fetch the first panels of A and B into registers
//     for k in steps of BK:
//       copy the fetched BM x BK and BN x BK panels to shared memory
//       barrier
//       fetch the next panels into registers    // overlaps the microkernel
//       microkernel: accumulators += A panel x B panel
//       barrier
//     copy the accumulators to shared memory
//     run the epilogue, with adjacent threads on adjacent columns
//
// Panels are fetched through the element emitter, with zeros beyond the edges.
// So any view of an operand costs no copy, and a convolution is an implicit
// GEMM: its matrix of windows is never stored.
//
// For example, an f32 matmul of 2048 x 64 by 64 x 1024 has BM = BN = 128 and BK
// = 16. That makes 128 blocks of 256 threads. Each thread has 8 x 8
// accumulators, and fetches 8 elements of A and 8 of B in each of 4 iterations.
//
// "matmul-fma" and "matmul-mma" differ only in the microkernel, which
// Microkernels.cpp builds. "matmul-cublaslt" builds one of them too,
// which the runtime launches only if cuBLASLt does not load.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/LibraryMatmul.h"
#include "Codegen/CUDA/Microkernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <limits>
#include <memory>
#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

namespace {

/// How the threads of a block fetch the panel of one operand.
struct Fetch {
  /// Whether adjacent threads, and the lanes of a vector, go along K. Otherwise
  /// they go along the rows.
  bool isAlongK;
  int64_t lanes;
};

/// An operand. What is called its rows here are the rows of A, or the columns
/// of B.
struct Side {
  OpOperand &operand;
  Index MatmulPoint::*row;
  int64_t extent;
  SharedPanel panel;
  Fetch fetch = {};
};

class Matmul : MatmulIndexing {
public:
  Matmul(KernelSequence &sequence, FusionOp fusion, ContractOp op,
         std::unique_ptr<Microkernel> chosen);

  void build();

private:
  Grid chooseGrid();
  Fetch chooseFetch(Side side);
  /// Visits the vectors that this thread fetches. `body` gets their row in the
  /// panel, and their step along K.
  void forEachVector(const Side &side,
                     function_ref<void(const Index &, const Index &)> body);
  Elements fetch(const Side &side, const Index &firstK);
  void copyToShared(const Side &side, ValueRange &vectors);
  void buildEpilogue(ValueRange accumulators);

  int64_t m, n, k;
  std::unique_ptr<Microkernel> microkernel;
  KernelBuilder builder;
  MatmulPoint origin;
};

} // namespace

Matmul::Matmul(KernelSequence &sequence, FusionOp fusion, ContractOp op,
               std::unique_ptr<Microkernel> chosen)
    : MatmulIndexing(op), m(factors.getSize(factors.m)),
      n(factors.getSize(factors.n)), k(factors.getSize(factors.k)),
      microkernel(std::move(chosen)), builder(sequence, fusion, chooseGrid()) {
  Indices block =
      delinearize(builder.block, {factors.getSize(factors.batch),
                                  divideCeilSigned(m, microkernel->bm),
                                  divideCeilSigned(n, microkernel->bn)});
  origin = {block[0], block[1] * microkernel->bm, block[2] * microkernel->bn,
            0};
}

/// Halves BM and BN while half of a side would be empty, and then while there
/// are too few blocks.
Grid Matmul::chooseGrid() {
  int64_t &rows = microkernel->bm, &columns = microkernel->bn;
  int64_t least = microkernel->getMinSide();
  while (rows > least && rows / 2 >= m)
    rows /= 2;
  while (columns > least && columns / 2 >= n)
    columns /= 2;
  auto countBlocks = [&] {
    return factors.getSize(factors.batch) * divideCeilSigned(m, rows) *
           divideCeilSigned(n, columns);
  };
  while (countBlocks() < kWantedBlocks && std::max(rows, columns) > kWarpSize)
    (rows > columns ? rows : columns) /= 2;
  return {countBlocks(), kBlockThreads};
}

void Matmul::forEachVector(
    const Side &side, function_ref<void(const Index &, const Index &)> body) {
  auto [isAlongK, lanes] = side.fetch;
  int64_t run = isAlongK ? microkernel->bk : side.panel.rows;
  for (int64_t first = 0; first < side.panel.rows * microkernel->bk / lanes;
       first += kBlockThreads) {
    Index position = (builder.thread + first) * lanes;
    Index outer = position.floorDiv(run), inner = position.mod(run);
    body(isAlongK ? outer : inner, isAlongK ? inner : outer);
  }
}

/// Loads this thread's part of a panel into registers. Elements outside the
/// operand are zero.
Elements Matmul::fetch(const Side &side, const Index &firstK) {
  auto [isAlongK, lanes] = side.fetch;
  Value zero = builder.zero(getLaneType(microkernel->fetchedType, lanes));
  Elements vectors;
  forEachVector(side, [&](const Index &row, const Index &step) {
    MatmulPoint point = origin;
    Index &position = point.*side.row;
    position = position + row;
    point.k = firstK + step;
    auto read = [&](const Index &lane) {
      Index &moving = isAlongK ? point.k : position;
      moving = moving + lane;
      Value source = side.operand.get();
      return Elements{builder.splat(
          convertWidth(builder,
                       builder.read(source, getIndex(side.operand, point)),
                       microkernel->fetchedType,
                       getElementTypeOrSelf(source).isUnsignedInteger()),
          lanes)};
    };
    vectors.append(
        builder.when({{position, 0, side.extent}, {point.k, 0, k}}, zero,
                     [&] { return builder.buildVector(0, lanes, read); }));
  });
  return vectors;
}

/// Stores the vectors that `fetch` gave, and drops them from the front of
/// `vectors`.
void Matmul::copyToShared(const Side &side, ValueRange &vectors) {
  auto [isAlongK, lanes] = side.fetch;
  const SharedPanel &panel = side.panel;
  int64_t stride = isAlongK ? panel.columnStride : panel.rowStride;
  forEachVector(side, [&](const Index &row, const Index &step) {
    Value vector = vectors.front();
    vectors = vectors.drop_front();
    Index slot = panel.getSlot(row, step);
    if (lanes == 1 || (stride == 1 && !microkernel->rounds())) {
      builder.buildVector(0, lanes, [&](const Index &lane) {
        panel.buffer.store(builder, slot + lane,
                           microkernel->round(builder, vector));
        return Elements();
      });
      return;
    }
    for (int64_t lane : llvm::seq(lanes))
      panel.buffer.store(
          builder, slot + lane * stride,
          microkernel->round(builder,
                             builder.create<vector::ExtractOp>(vector, lane)));
  });
}

/// Does a dry run of each way to fetch, and takes the cheapest.
Fetch Matmul::chooseFetch(Side side) {
  int64_t widest =
      std::min(kVectorBytes / getElementBytes(microkernel->fetchedType),
               side.panel.rows * microkernel->bk / kBlockThreads);
  Fetch best = {};
  double leastCost = std::numeric_limits<double>::infinity();
  for (bool isAlongK : {true, false}) {
    for (int64_t lanes :
         {int64_t{1}, std::gcd(widest, isAlongK ? k : side.extent)}) {
      side.fetch = {isAlongK, lanes};
      double cost = builder.dryRun([&] {
        // The first panel's indices may simplify differently from the others',
        // so try both.
        fetch(side, 0);
        Index block = builder.makeUnknown(divideCeilSigned(k, microkernel->bk));
        fetch(side, (block + 1) * microkernel->bk);
      });
      if (cost < leastCost) {
        leastCost = cost;
        best = side.fetch;
      }
    }
  }
  return best;
}

/// The accumulators pass through shared memory, so that the epilogue is one
/// loop with coalesced accesses, whatever the microkernel's layout.
void Matmul::buildEpilogue(ValueRange accumulators) {
  int64_t rows = microkernel->bm, columns = microkernel->bn;
  builder.releaseShared();
  int64_t stride = columns + 4;
  SharedPanel panel{builder.allocateShared(accumulatorType, rows * stride),
                    rows, stride, 1};
  microkernel->storeAccumulators(builder, accumulators, panel);
  builder.barrier();
  builder.distribute(
      rows * columns, builder.thread, kBlockThreads, [&](const Index &number) {
        Index row = number.floorDiv(columns), column = number.mod(columns);
        MatmulPoint point{origin.batch, origin.m + row, origin.n + column, 0};
        builder.when({{point.m, 0, m}, {point.n, 0, n}}, [&] {
          finish(builder, point,
                 panel.buffer.load(builder, panel.getSlot(row, column)));
        });
      });
}

void Matmul::build() {
  Side a{lhs, &MatmulPoint::m, m,
         microkernel->allocate(builder, microkernel->bm)};
  Side b{rhs, &MatmulPoint::n, n,
         microkernel->allocate(builder, microkernel->bn)};
  a.fetch = chooseFetch(a);
  b.fetch = chooseFetch(b);
  auto fetchBoth = [&](const Index &block) {
    Elements vectors = fetch(a, block * microkernel->bk);
    vectors.append(fetch(b, block * microkernel->bk));
    return vectors;
  };

  // The loop's state is the fetched vectors, followed by the accumulators.
  auto multiplyBlock = [&](ArrayRef<Index> block, ValueRange rest) {
    copyToShared(a, rest);
    copyToShared(b, rest);
    builder.barrier();
    Elements next = fetchBoth(block.front() + 1);
    next.append(microkernel->multiply(builder, a.panel, b.panel, rest));
    builder.barrier();
    return next;
  };
  // Like Accumulator::reduce, but the fetched vectors are carried through every
  // level of the tree.
  auto sum = [&](auto &self, const SumTree &node,
                 ValueRange fetched) -> Elements {
    Elements state(fetched);
    state.append(microkernel->getZeros(builder));
    if (node.isLeaf())
      return node.forEachStep(state, multiplyBlock);
    return node.forEachChild(
        state, [&](const SumTree &child, ValueRange before) {
          Elements next = self(self, child, before.take_front(fetched.size()));
          for (size_t i : llvm::seq(fetched.size(), next.size()))
            next[i] = builder.create<arith::AddFOp>(before[i], next[i]);
          return next;
        });
  };
  Elements fetched = fetchBoth(0);
  SumTree blocks(builder, divideCeilSigned(k, microkernel->bk),
                 isa<FloatType>(accumulatorType)
                     ? kMaxChainedK / microkernel->bk
                     : kAnyChain);
  Elements state = sum(sum, blocks, fetched);
  buildEpilogue(ArrayRef(state).drop_front(fetched.size()));
}

void cuda::addStrategies(Strategies &strategies, ContractOp op) {
  if (getNumElements(op.getLhs()) == 0)
    return strategies.addElementwise(
        "loop", getShape(op),
        [=](KernelBuilder &builder, ArrayRef<Index> index) {
          buildEmptyMatmul(builder, op, index);
        });
  FusionOp fusion = strategies.fusion;
  Type element = getElementTypeOrSelf(op.getLhs());
  Type accumulator = MatmulIndexing(op).accumulatorType;
  bool allowsMma = accumulator.isF32() &&
                   (element.isF16() || element.isBF16() || allowsTF32(op));
  auto build = [=](bool usesMma) {
    return [=](KernelSequence &sequence) {
      Matmul(sequence, fusion, op,
             usesMma ? createMmaMicrokernel(element)
                     : createFmaMicrokernel(accumulator))
          .build();
    };
  };
  bool allowsLibrary = describeLibraryMatmul(fusion) != nullptr;
  if (allowsLibrary)
    strategies.add(kLibraryStrategy, build(allowsMma));
  if (allowsMma)
    strategies.add("matmul-mma", build(true), /*isPreferred=*/!allowsLibrary);
  strategies.add("matmul-fma", build(false), !allowsLibrary && !allowsMma);
}
