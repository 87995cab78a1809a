//===- MatmulPacking.cpp - Packed blocks, and the indirection table -------===//

#include "Codegen/CPU/MatmulKernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

/// Fills the indirection table, as MatmulArguments describes it.
void Matmul::fillOffsets(const Point &origin) {
  builder.loop(countK(origin), [&](const Index &step) {
    Index offset = blocking.packsLhs
                       ? step * lhsGroupRows
                       : locate(lhs, {0, 0, 0, origin.k + step})->position -
                             locate(lhs, {})->position;
    offsets.store(builder, step * 2, builder.materialize(offset));
    if (prefetch.calls != 0)
      offsets.store(builder, step * 2 + 1,
                    builder.materialize(getPrefetchOffset(step)));
  });
}

void Matmul::packLhs(const Point &origin) {
  auto copy = [&](const Index &row, const Index &m, const Index &step,
                  const Index &k) {
    packedLhs.store(builder, getPackedRow(row) + step * lhsGroupRows,
                    readPacked(lhs, toWhole({origin.batch, m, 0, k})));
  };
  if (isAlongK(lhsTraversal))
    return builder.loop(
        builder.min(height, numRows - origin.m), [&](const Index &row) {
          forEachVector(origin.k,
                        depth.isConstant()
                            ? blocking.kc
                            : countBlocks(countK(origin), lanes) * lanes,
                        shape.k, lhsTraversal.run,
                        [&](const Index &step, const Index &k) {
                          copy(row, origin.m + row, step, k);
                        });
        });
  builder.loop(countK(origin), [&](const Index &step) {
    forEachVector(origin.m, height, shape.m, lhsTraversal.run,
                  [&](const Index &row, const Index &m) {
                    if (numRows.isConstant())
                      return copy(row, m, step, origin.k + step);
                    Index start = origin.m + row - Index::lane(lanes);
                    builder.when({{numRows - start, 1, shape.m + 1}}, [&] {
                      builder.withLanes(lanes, m - numRows, 0, [&] {
                        copy(row, m, step, origin.k + step);
                        return Elements();
                      });
                    });
                  });
  });
}

/// Where the block of B starts in `packedRhs`.
Index Matmul::getPackedBlock(const Point &origin) const {
  if (!keepsRhs())
    return 0;
  return origin.n * (divideCeilSigned(shape.k, blocking.kc) * blocking.kc) +
         origin.k * blocking.nc;
}

/// Copies the block of B into row-major panels of KC x NR.
void Matmul::packRhs(const Point &origin) {
  int64_t nr = blocking.registers.getNr();
  auto getSlot = [&](const Index &step, const Index &column) {
    return getPackedBlock(origin) +
           (column.floorDiv(nr) * blocking.kc + step) * nr + column.mod(nr);
  };
  if (!isAlongK(rhsTraversal))
    return builder.loop(countK(origin), [&](const Index &step) {
      forEachVector(origin.n, width, shape.n, rhsTraversal.run,
                    [&](const Index &column, const Index &n) {
                      packedRhs.store(
                          builder, getSlot(step, column),
                          readPacked(rhs, toWhole({origin.batch, 0, n,
                                                   origin.k + step})));
                    });
    });

  // B is contiguous along K, so it is transposed a square at a time.
  Buffer square = builder.allocateStack(packedType, lanes * lanes);
  auto packSquare = [&](const Index &column, const Index &number) {
    Index n = origin.n + column;
    builder.loop(builder.min(lanes, numColumns - n), [&](const Index &row) {
      builder.atVector(
          origin.k.floorDiv(lanes) + number, shape.k, lanes,
          [&](const Index &k) {
            square.store(
                builder, row * lanes + Index::lane(lanes),
                readPacked(rhs, toWhole({origin.batch, 0, n + row, k})));
          },
          rhsTraversal.run);
    });
    builder.transposeSquare(square, lanes, packedRhs,
                            getSlot(number * lanes, column), nr);
  };
  auto countVectors = [&](const Index &count) {
    return (count + (lanes - 1)).floorDiv(lanes);
  };
  builder.loop(countVectors(builder.min(width, numColumns - origin.n)),
               [&](const Index &vector) {
                 builder.loop(countVectors(countK(origin)),
                              [&](const Index &number) {
                                packSquare(vector * lanes, number);
                              });
               });
}
