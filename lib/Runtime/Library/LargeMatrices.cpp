//===- LargeMatrices.cpp - Factorisations on all threads ------------------===//

#include "Runtime/Library/LargeMatrices.h"

#include "Runtime/Library/BlasBuffers.h"
#include "Runtime/Library/OpenBlas.h"

#include <algorithm>

namespace treadle::library {

/// OpenBLAS packs the shared operand again for each block, and this size makes
/// that a small part of the work.
static constexpr int kBlock = 128;
/// A batch of this many problems is divided between threads as it is.
static constexpr int64_t kEnoughProblems = 4;

bool isWorthBlocks(const Batch &batch) {
  int n = batch.getSize('n'),
      m = batch.getSize('m') < 0 ? n : batch.getSize('m');
  return batch.getCount() < kEnoughProblems && std::min(m, n) > kBlock &&
         std::max(m, n) >= 2 * kBlock;
}

/// Runs `body` on the start and the size of each block of [begin, end).
static void forEachBlock(const Problem &p, int begin, int end,
                         absl::FunctionRef<void(int, int)> body) {
  p.frame.parallelFor((end - begin + kBlock - 1) / kBlock, 1,
                      [&](int64_t first, int64_t last) {
                        BlasPermit permit;
                        for (int64_t block = first; block < last; ++block) {
                          int start = begin + static_cast<int>(block) * kBlock;
                          body(start, std::min(kBlock, end - start));
                        }
                      });
}

/// Calls the one of the four routines that is for `T`.
template <typename T>
static void callFor(auto *s, auto *d, auto *c, auto *z, auto... arguments) {
  if constexpr (std::is_same_v<T, float>)
    s(arguments...);
  else if constexpr (std::is_same_v<T, double>)
    d(arguments...);
  else if constexpr (std::is_same_v<T, std::complex<float>>)
    c(arguments...);
  else
    z(arguments...);
}

/// CBLAS takes a real factor by value, and a complex one by its address.
template <typename T, int Value>
static auto getFactor() {
  static constexpr T kFactor = Value;
  if constexpr (std::is_floating_point_v<T>)
    return kFactor;
  else
    return &kFactor;
}

template <typename T>
static void solveTriangular(CBLAS_ORDER order, CBLAS_SIDE side,
                            CBLAS_UPLO triangle, CBLAS_TRANSPOSE transpose,
                            CBLAS_DIAG diagonal, int m, int n, const T *a,
                            int lda, T *b, int ldb) {
  callFor<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm, order, side,
             triangle, transpose, diagonal, m, n, getFactor<T, 1>(), a, lda, b,
             ldb);
}

/// c -= a * op(b), within one matrix.
template <typename T>
static void subtractProduct(CBLAS_ORDER order, CBLAS_TRANSPOSE op, int m, int n,
                            int k, const T *a, const T *b, T *c, int leading) {
  if (m > 0)
    callFor<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm, order,
               CblasNoTrans, op, m, n, k, getFactor<T, -1>(), a, leading, b,
               leading, getFactor<T, 1>(), c, leading);
}

template <typename T>
void LargeMatrices<T>::getrf(const Problem &p) {
  int m = p.size('m'), n = p.size('n'), steps = p.size('k');
  int *pivots = p.out<int>(1), &info = *p.cleared<int>(2);
  auto at = [a = p.inOut<T>(0, 0), m](int64_t row, int64_t column) {
    return a + row + column * m;
  };
  for (int k = 0; k < steps && !p.frame.isCancelled(); k += kBlock) {
    int width = std::min(kBlock, steps - k), rows = m - k, next = k + width,
        status = 0;
    {
      BlasPermit permit;
      TREADLE_LAPACK(getrf, &rows, &width, at(k, k), &m, pivots + k, &status);
    }
    if (status != 0 && info == 0)
      info = k + status;
    for (int row = k; row < next; ++row)
      pivots[row] += k;
    auto swapRows = [&](int column, int count) {
      int first = k + 1, step = 1;
      TREADLE_LAPACK(laswp, &count, at(0, column), &m, &first, &next, pivots,
                     &step);
    };
    forEachBlock(p, 0, k, swapRows);
    forEachBlock(p, next, n, [&](int column, int count) {
      swapRows(column, count);
      solveTriangular(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans,
                      CblasUnit, width, count, at(k, k), m, at(k, column), m);
      subtractProduct(CblasColMajor, CblasNoTrans, m - next, count, width,
                      at(next, k), at(k, column), at(next, column), m);
    });
  }
}

template <typename T>
void LargeMatrices<T>::potrf(const Problem &p) {
  int n = p.size('n'), &info = *p.cleared<int>(1);
  // An upper triangle is the lower one of the same matrix in row-major order.
  CBLAS_ORDER order = *p.option(0) == 'L' ? CblasColMajor : CblasRowMajor;
  auto at = [a = p.inOut<T>(0, 0), n, order](int64_t row, int64_t column) {
    return a + (order == CblasColMajor ? row + column * n : row * n + column);
  };
  for (int k = 0; k < n && !p.frame.isCancelled(); k += kBlock) {
    int width = std::min(kBlock, n - k), next = k + width;
    {
      BlasPermit permit;
      TREADLE_LAPACK(potrf, p.option(0), &width, at(k, k), &n, &info);
    }
    if (info != 0) {
      info += k;
      return;
    }
    forEachBlock(p, next, n, [&](int row, int count) {
      solveTriangular(order, CblasRight, CblasLower, CblasConjTrans,
                      CblasNonUnit, count, width, at(k, k), n, at(row, k), n);
    });
    forEachBlock(p, next, n, [&](int column, int count) {
      callFor<T>(cblas_ssyrk, cblas_dsyrk, cblas_cherk, cblas_zherk, order,
                 CblasLower, CblasNoTrans, count, width, -1.0f, at(column, k),
                 n, 1.0f, at(column, column), n);
      if (int below = column + count; below < n)
        subtractProduct(order, CblasConjTrans, n - below, count, width,
                        at(below, k), at(column, k), at(below, column), n);
    });
  }
}

template <typename T>
void LargeMatrices<T>::solveSides(const Problem &p, int first, int count) {
  bool isLeft = *p.option(0) == 'L';
  int m = p.size('m');
  solveTriangular(
      CblasColMajor, isLeft ? CblasLeft : CblasRight,
      *p.option(1) == 'L' ? CblasLower : CblasUpper,
      *p.option(2) == 'N'   ? CblasNoTrans
      : *p.option(2) == 'T' ? CblasTrans
                            : CblasConjTrans,
      *p.option(3) == 'U' ? CblasUnit : CblasNonUnit, isLeft ? m : count,
      isLeft ? count : p.size('n'), p.in<T>(0), p.leading('q'),
      p.out<T>(0) + int64_t{first} * (isLeft ? m : 1), p.leading('m'));
}

template <typename T>
void LargeMatrices<T>::trsm(const Problem &p) {
  p.inOut<T>(1, 0);
  forEachBlock(p, 0, p.size(*p.option(0) == 'L' ? 'n' : 'm'),
               [&](int first, int count) { solveSides(p, first, count); });
}

template struct LargeMatrices<float>;
template struct LargeMatrices<double>;
template struct LargeMatrices<std::complex<float>>;
template struct LargeMatrices<std::complex<double>>;

} // namespace treadle::library
