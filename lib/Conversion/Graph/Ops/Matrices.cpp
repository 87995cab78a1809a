//===- Matrices.cpp - Diagonals and factorisations ------------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/LinearAlgebra.h"

using namespace mlir;

namespace treadle::graph {

/// Returns each element's column minus its row.
static Array getOffsets(ArrayBuilder &n, Sizes shape) {
  return iota(n, shape, -1) - iota(n, shape, -2);
}

/// Returns the offset of the diagonal. Version 1 of these ops has only the main
/// one.
static int64_t getOffset(Node &n, size_t input) {
  if (n.getNumInputs() <= input)
    return 0;
  Integers band = n.integers(input);
  return n.require(!band.empty() && llvm::all_equal(band) &&
                       llvm::isInt<32>(band[0]),
                   "expected one diagonal, but got the band " + toString(band))
             ? band[0]
             : 0;
}

static int64_t getDiagonalLength(Array x, int64_t offset) {
  return std::min(x.size(-2) + std::min<int64_t>(offset, 0),
                  x.size(-1) - std::max<int64_t>(offset, 0));
}

Array getDiagonal(Array x, int64_t offset) {
  int64_t rows = x.size(-2), columns = x.size(-1);
  int64_t length = getDiagonalLength(x, offset);
  if (x.builder().hasFailed())
    return x;
  Sizes batch = x.shape().drop_back(2);
  if (length <= 0)
    return full(x.builder(), join(batch, length), x.element(), 0);
  int64_t first = offset >= 0 ? offset : -offset * columns;
  return slice(reshape(x, join(batch, rows * columns)),
               join(Integers(batch.size()), first),
               join(batch, first + (length - 1) * (columns + 1) + 1),
               join(Integers(batch.size(), 1), columns + 1));
}

Array setDiagonal(Array x, Array diagonal, int64_t offset) {
  int64_t length = getDiagonalLength(x, offset);
  if (x.builder().hasFailed() ||
      !requireShape(diagonal, join(x.shape().drop_back(2), length),
                    "the diagonal"))
    return x;
  int64_t before = std::max<int64_t>(offset, 0);
  diagonal = padAxis(diagonal, 0, -1, before, x.size(-1) - before - length);
  return select(getOffsets(x.builder(), x.shape()) == offset,
                expandDims(diagonal, -2), x);
}

static Outputs lowerMatrixDiag(Node &n) {
  Array diagonal = n.ofLeastRank(0, 1);
  bool isFirst = n.getNumInputs() == 1;
  int64_t offset = getOffset(n, 1), length = diagonal.size(-1);
  int64_t rows = isFirst ? -1 : n.integer(2),
          columns = isFirst ? -1 : n.integer(3);
  if (rows < 0 && columns < 0)
    rows = columns = length + std::abs(offset);
  Integers shape =
      join(diagonal.shape().drop_back(),
           rows < 0 ? length - std::min<int64_t>(offset, 0) : rows,
           columns < 0 ? length + std::max<int64_t>(offset, 0) : columns);
  return setDiagonal(
      broadcastTo(isFirst ? scalarLike(diagonal, 0) : n[4], shape), diagonal,
      offset);
}

static Outputs lowerBandPart(Node &n) {
  Array x = n.ofLeastRank(0, 2);
  Array offsets = convert(getOffsets(n, x.shape()), n[1].element());
  return select(((n[1] < 0) | (-offsets <= n[1])) &
                    ((n[2] < 0) | (offsets <= n[2])),
                x, 0);
}

static void addDiagonalOps(OpRegistry &ops) {
  ops.add("MatrixDiag MatrixDiagV2 MatrixDiagV3", kVariadic, lowerMatrixDiag);
  ops.add("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", kVariadic,
          [](Node &n) { return getDiagonal(n[0], getOffset(n, 1)); });
  ops.add("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", kVariadic,
          [](Node &n) { return setDiagonal(n[0], n[1], getOffset(n, 2)); });
  ops.add("MatrixBandPart", 3, lowerBandPart);
  ops.add("Diag", 1, [](Node &n) {
    Array x = n[0];
    return reshape(setDiagonal(full(n, {x.count(), x.count()}, x.element(), 0),
                               reshape(x, x.count())),
                   join(x.shape(), x.shape()));
  });
  ops.add("DiagPart", 1, [](Node &n) {
    Sizes half = n[0].shape().take_front(n[0].rank() / 2);
    requireShape(n[0], join(half, half), "the input");
    return reshape(getDiagonal(reshape(n[0], {product(half), product(half)})),
                   half);
  });
}

//===----------------------------------------------------------------------===//
// Factorisations
//===----------------------------------------------------------------------===//

static Array adjoint(Array x) { return conj(moveAxis(x, -1, -2)); }

/// Returns the packed LU factors, the permutation of the rows, and the swaps
/// that produce it.
static Arrays factor(Array a) {
  auto [both, swaps] = lu(a);
  return {both, getPermutation(swaps, a.size(-1)), swaps};
}

Array solveTriangle(Array a, Array b, const Triangle &triangle) {
  Node &n = Node::of(a);
  Integers batch =
      broadcastShapes(n, a.shape().drop_back(2), b.shape().drop_back(2));
  n.require(a.size(-1) == b.size(triangle.isLeft ? -2 : -1) &&
                a.element() == b.element(),
            "cannot solve " + toString(a.type()) + " for " +
                toString(b.type()));
  a = broadcastTo(a, join(batch, a.shape().take_back(2)));
  b = broadcastTo(b, join(batch, b.shape().take_back(2)));
  return n.hasFailed() ? b : triangularSolve(a, b, triangle);
}

static Array solve(Array a, Array b) {
  Node &n = Node::of(a);
  if (!requireShape(b, join(a.shape().drop_back(), b.size(-1)),
                    "the right side"))
    return b;
  Arrays parts = factor(n.get("adjoint", false) ? adjoint(a) : a);
  b = gather(b, parts[1], -2, a.rank() - 2);
  b = solveTriangle(parts[0], b, {.hasUnitDiagonal = true});
  return solveTriangle(parts[0], b, {.isLower = false});
}

/// Returns the diagonal of U, negated where rows were swapped. Its product is
/// the determinant.
static Array getPivots(Array a) {
  Arrays parts = factor(a);
  Array pivots = getDiagonal(parts[0]);
  return select(parts[2] == iota(a.builder(), pivots.shape(), -1), pivots,
                -pivots);
}

Array getDeterminant(Array a) {
  return reduce(getPivots(a), -1, Combiner::Mul);
}

static Outputs decomposeSingular(Node &n, Array a) {
  auto [u, values, v] = svd(a, n.get("full_matrices", false));
  Array unused = scalarLike(a, 0), s = convert(values, a.element());
  return n.get("compute_uv", true) ? Outputs{s, u, adjoint(v)}
                                   : Outputs{s, unused, unused};
}

static void addFactorisations(OpRegistry &ops) {
  // The first input of each op is a batch of matrices, which must be square
  // except for Qr and Svd.
  auto add = [&](StringRef type, int numInputs, Outputs (*lower)(Node &, Array),
                 StringRef outputs = "") {
    bool isSquare = type != "Qr" && type != "Svd";
    ops.add(
        type, numInputs,
        [=](Node &n) {
          Array a = n.ofLeastRank(0, 2);
          n.require(!isSquare || a.size(-1) == a.size(-2),
                    "expected square matrices, but got " + toString(a.shape()));
          return requireInexact(a) ? lower(n, a) : Outputs();
        },
        outputs);
  };
  add("Cholesky", 1, [](Node &n, Array a) -> Outputs {
    return cholesky(a, /*isLower=*/true);
  });
  add("MatrixTriangularSolve", 2, [](Node &n, Array a) -> Outputs {
    bool isAdjoint = n.get("adjoint", false);
    return solveTriangle(a, n.ofLeastRank(1, 2),
                         {.isLower = n.get("lower", true),
                          .isTransposed = isAdjoint,
                          .isConjugated = isAdjoint});
  });
  add("MatrixSolve", 2,
      [](Node &n, Array a) -> Outputs { return solve(a, n[1]); });
  add("MatrixInverse", 1, [](Node &n, Array a) -> Outputs {
    return solve(a, convert(getOffsets(n, a.shape()) == 0, a.element()));
  });
  add("MatrixDeterminant", 1,
      [](Node &, Array a) -> Outputs { return getDeterminant(a); });
  add(
      "LogMatrixDeterminant", 1,
      [](Node &, Array a) -> Outputs {
        Array pivots = getPivots(a);
        return {reduce(apply<SignOp>(pivots), -1, Combiner::Mul),
                sum(log(abs(pivots)), -1)};
      },
      "sign log_abs_determinant");
  add(
      "Lu", 1,
      [](Node &n, Array a) -> Outputs {
        Arrays parts = factor(a);
        return {parts[0], convert(parts[1], n.get<Type>("output_idx_type",
                                                        parts[1].element()))};
      },
      "lu p");
  add(
      "Qr", 1,
      [](Node &n, Array a) -> Outputs {
        auto [q, r] = qr(a, n.get("full_matrices", false));
        return {q, r};
      },
      "q r");
  add(
      "SelfAdjointEigV2", 1,
      [](Node &n, Array a) -> Outputs {
        auto [values, vectors] = eigh(a, /*isLower=*/true);
        return {convert(values, a.element()), vectors};
      },
      "e v");
  add("Svd", 1, decomposeSingular, "s u v");
}

void addMatrixOps(OpRegistry &ops) {
  ops.beginFamily("Matrices");
  addDiagonalOps(ops);
  addFactorisations(ops);
}

} // namespace treadle::graph
