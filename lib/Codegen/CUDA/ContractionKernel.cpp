//===- ContractionKernel.cpp - GPU kernels around a contraction -----------===//
//
// A block computes one tile of the result, from tiles of the operands that it
// stages in shared memory. Those are read through the element emitter, so a
// convolution is a product whose matrix of windows is never stored.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/TileProduct.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

using Elements = ElementBuilder::Elements;

/// Each level of a tree holds all of a thread's sums again, so only a longer
/// sum than this gets one.
static constexpr int64_t kMaxTermsPerChain = 1024;

namespace {

/// How the threads of a block fetch the tile of one operand.
struct Fetch {
  /// Whether neighbouring threads take neighbouring terms, and not rows.
  bool isDepthwise;
  int64_t lanes;
};

/// An operand, whose rows are the rows of A or the columns of B.
struct Side {
  OpOperand &operand;
  Index ProductPoint::*row;
  int64_t extent;
  StagedTile tile;
  Fetch fetch = {};
};

class Contraction : ProductIndexing {
public:
  Contraction(KernelSequence &sequence, FusionOp fusion, ContractOp op);

  void build();

private:
  Grid chooseGrid();
  Fetch chooseFetch(Side side);
  /// Visits the vectors that this thread fetches, by row and term in the tile.
  void forEachVector(const Side &side,
                     function_ref<void(const Index &, const Index &)> body);
  Elements fetch(const Side &side, const Index &firstTerm);
  void stage(const Side &side, ValueRange &vectors);
  void finishTile(ValueRange sums);

  int64_t m, n, k;
  std::unique_ptr<TileProduct> product;
  KernelBuilder builder;
  ProductPoint origin;
};

} // namespace

Contraction::Contraction(KernelSequence &sequence, FusionOp fusion,
                         ContractOp op)
    : ProductIndexing(op), m(factors.getSize(factors.m)),
      n(factors.getSize(factors.n)), k(factors.getSize(factors.k)),
      product(TileProduct::create(op, sumType)),
      builder(sequence, fusion, chooseGrid()) {
  Indices tile =
      delinearize(builder.block, {factors.getSize(factors.batch),
                                  divideCeilSigned(m, product->rows),
                                  divideCeilSigned(n, product->columns)});
  origin = {tile[0], tile[1] * product->rows, tile[2] * product->columns, 0};
}

/// The largest tile that is not half empty and leaves enough blocks.
Grid Contraction::chooseGrid() {
  int64_t &rows = product->rows, &columns = product->columns;
  int64_t least = product->getLeastSide();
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

void Contraction::forEachVector(
    const Side &side, function_ref<void(const Index &, const Index &)> body) {
  auto [isDepthwise, lanes] = side.fetch;
  int64_t run = isDepthwise ? product->depth : side.tile.rows;
  for (int64_t first = 0; first < side.tile.rows * product->depth / lanes;
       first += kBlockThreads) {
    Index position = (builder.thread + first) * lanes;
    Index outer = position.floorDiv(run), inner = position.mod(run);
    body(isDepthwise ? outer : inner, isDepthwise ? inner : outer);
  }
}

/// What lies outside the operand is zero.
Elements Contraction::fetch(const Side &side, const Index &firstTerm) {
  auto [isDepthwise, lanes] = side.fetch;
  Value zero = builder.zero(getLaneType(product->fetchedType, lanes));
  Elements vectors;
  forEachVector(side, [&](const Index &row, const Index &term) {
    ProductPoint point = origin;
    Index &position = point.*side.row;
    position = position + row;
    point.k = firstTerm + term;
    auto read = [&](const Index &lane) {
      Index &moving = isDepthwise ? point.k : position;
      moving = moving + lane;
      Value source = side.operand.get();
      return Elements{builder.splat(
          convertWidth(builder,
                       builder.read(source, getIndex(side.operand, point)),
                       product->fetchedType,
                       getElementTypeOrSelf(source).isUnsignedInteger()),
          lanes)};
    };
    vectors.append(
        builder.when({{position, 0, side.extent}, {point.k, 0, k}}, zero,
                     [&] { return builder.buildVector(0, lanes, read); }));
  });
  return vectors;
}

void Contraction::stage(const Side &side, ValueRange &vectors) {
  auto [isDepthwise, lanes] = side.fetch;
  const StagedTile &tile = side.tile;
  int64_t stride = isDepthwise ? tile.termStride : tile.rowStride;
  forEachVector(side, [&](const Index &row, const Index &term) {
    Value vector = vectors.front();
    vectors = vectors.drop_front();
    Index slot = tile.getSlot(row, term);
    if (lanes == 1 || (stride == 1 && !product->rounds())) {
      builder.buildVector(0, lanes, [&](const Index &lane) {
        tile.buffer.store(builder, slot + lane,
                          product->round(builder, vector));
        return Elements();
      });
      return;
    }
    for (int64_t lane : llvm::seq(lanes))
      tile.buffer.store(
          builder, slot + lane * stride,
          product->round(builder,
                         builder.create<vector::ExtractOp>(vector, lane)));
  });
}

Fetch Contraction::chooseFetch(Side side) {
  int64_t widest =
      std::min(kVectorBytes / getElementBytes(product->fetchedType),
               side.tile.rows * product->depth / kBlockThreads);
  Fetch best = {};
  double leastCost = std::numeric_limits<double>::infinity();
  for (bool isDepthwise : {true, false}) {
    for (int64_t lanes :
         {int64_t{1}, std::gcd(widest, isDepthwise ? k : side.extent)}) {
      side.fetch = {isDepthwise, lanes};
      double cost = builder.probe([&] {
        // The first tile's indices can simplify otherwise than the rest's.
        fetch(side, 0);
        Index block = builder.makeUnknown(divideCeilSigned(k, product->depth));
        fetch(side, (block + 1) * product->depth);
      });
      if (cost < leastCost) {
        leastCost = cost;
        best = side.fetch;
      }
    }
  }
  return best;
}

/// Passing the sums through shared memory lets one loop, with coalesced
/// accesses, run the ops that follow.
void Contraction::finishTile(ValueRange sums) {
  int64_t rows = product->rows, columns = product->columns;
  builder.releaseShared();
  int64_t stride = columns + 4;
  StagedTile tile{builder.allocateShared(sumType, rows * stride), rows, stride,
                  1};
  product->storeSums(builder, sums, tile);
  builder.barrier();
  builder.forEachShare(
      rows * columns, builder.thread, kBlockThreads, [&](const Index &number) {
        Index row = number.floorDiv(columns), column = number.mod(columns);
        ProductPoint point{origin.batch, origin.m + row, origin.n + column, 0};
        builder.when({{point.m, 0, m}, {point.n, 0, n}}, [&] {
          finish(builder, point,
                 tile.buffer.load(builder, tile.getSlot(row, column)));
        });
      });
}

void Contraction::build() {
  Side a{lhs, &ProductPoint::m, m, product->allocate(builder, product->rows)};
  Side b{rhs, &ProductPoint::n, n,
         product->allocate(builder, product->columns)};
  a.fetch = chooseFetch(a);
  b.fetch = chooseFetch(b);
  auto fetchBoth = [&](const Index &block) {
    Elements vectors = fetch(a, block * product->depth);
    vectors.append(fetch(b, block * product->depth));
    return vectors;
  };

  // The next tiles are on their way while these are multiplied.
  auto multiplyBlock = [&](ArrayRef<Index> block, ValueRange rest) {
    stage(a, rest);
    stage(b, rest);
    builder.barrier();
    Elements next = fetchBoth(block.front() + 1);
    next.append(product->multiply(builder, a.tile, b.tile, rest));
    builder.barrier();
    return next;
  };
  // As Accumulator::reduce, but the fetched vectors pass through every level.
  auto sum = [&](auto &self, const SumTree &node,
                 ValueRange fetched) -> Elements {
    Elements state(fetched);
    state.append(product->getZeros(builder));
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
  SumTree blocks(builder, divideCeilSigned(k, product->depth),
                 isa<FloatType>(sumType) ? kMaxTermsPerChain / product->depth
                                         : kAnyChain);
  Elements state = sum(sum, blocks, fetched);
  finishTile(ArrayRef(state).drop_front(fetched.size()));
}

Strategies cuda::getStrategies(FusionOp fusion, ContractOp op) {
  if (getNumElements(op.getLhs()) != 0)
    return {[=](KernelSequence &sequence) {
      Contraction(sequence, fusion, op).build();
    }};
  // Each sum has no terms.
  ArrayRef<int64_t> shape = getShape(op);
  return getElementStrategies(
      fusion, shape, [=](KernelBuilder &builder, ArrayRef<Index> index) {
        builder.bind(op, index,
                     builder.zero(getScalarType(op->getResultTypes()[0])));
        builder.storeOutputs(index, shape);
      });
}
