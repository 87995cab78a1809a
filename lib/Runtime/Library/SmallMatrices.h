//===- SmallMatrices.h - Factorisations without LAPACK's overheads --------===//
//
// OpenBLAS takes a buffer and packs panels for each call, which costs a small
// matrix many times its arithmetic. These are the plain, unblocked algorithms,
// with LAPACK's layouts and results. Matrices are column-major and square.
//
// The size is a template parameter, so that the loops of the smallest matrices
// are unrolled.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_SMALLMATRICES_H
#define TREADLE_RUNTIME_LIBRARY_SMALLMATRICES_H

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace treadle::library::small {

/// Beyond this size, OpenBLAS's vector kernels make up for its overheads.
inline constexpr int kMaxSize = 8;
/// The same for the number of right-hand sides of a solve.
inline constexpr int kMaxSides = 16;

/// Calls `body` with `size` as a constant. Returns false if it is out of range.
template <int N = 1>
bool withSize(int size, auto body) {
  if (size == N) {
    body(std::integral_constant<int, N>());
    return true;
  }
  if constexpr (N < kMaxSize)
    return withSize<N + 1>(size, body);
  return false;
}

/// LU with partial pivoting. Returns the number, from 1, of the first pivot
/// that is zero, or else 0.
template <int N, std::floating_point T>
int factorLu(T (*a)[N], int *pivots) {
  int status = 0;
  for (int k = 0; k < N; ++k) {
    int pivot = k;
    T largest = std::abs(a[k][k]);
    for (int i = k + 1; i < N; ++i) {
      pivot = std::abs(a[k][i]) > largest ? i : pivot;
      largest = std::abs(a[k][i]) > largest ? std::abs(a[k][i]) : largest;
    }
    pivots[k] = pivot + 1;
    for (int j = 0; j < N; ++j)
      std::swap(a[j][k], a[j][pivot]);
    if (largest == 0 && status == 0)
      status = k + 1;
    T divisor = largest == 0 ? 1 : a[k][k];
    for (int i = k + 1; i < N; ++i)
      a[k][i] /= divisor;
    for (int j = k + 1; j < N; ++j)
      for (int i = k + 1; i < N; ++i)
        a[j][i] -= a[k][i] * a[j][k];
  }
  return status;
}

/// Cholesky of one triangle. Returns the order of the first leading minor that
/// is not positive definite, or else 0.
template <int N, std::floating_point T>
int factorCholesky(T *a, bool isLower) {
  auto lower = [a, down = isLower ? 1 : N, across = isLower ? N : 1](
                   int i, int j) -> T & { return a[i * down + j * across]; };
  for (int j = 0; j < N; ++j) {
    for (int k = 0; k < j; ++k)
      for (int i = j; i < N; ++i)
        lower(i, j) -= lower(i, k) * lower(j, k);
    if (lower(j, j) <= 0)
      return j + 1;
    T root = lower(j, j) = std::sqrt(lower(j, j));
    for (int i = j + 1; i < N; ++i)
      lower(i, j) /= root;
  }
  return 0;
}

/// A matrix or a vector whose rows may be in any order in memory.
template <typename T>
struct View {
  T &operator()(int64_t i, int64_t j) const {
    return first[i * down + j * across];
  }

  T *first;
  int64_t down, across;
};

/// Forward substitution, which overwrites each column of `b` with its solution.
template <int N, std::floating_point T>
void solveLower(View<const T> a, bool hasUnitDiagonal, View<T> b, int sides) {
  for (int side = 0; side < sides; ++side) {
    T x[N];
    for (int i = 0; i < N; ++i) {
      x[i] = b(i, side);
      for (int k = 0; k < i; ++k)
        x[i] -= a(i, k) * x[k];
      if (!hasUnitDiagonal)
        x[i] /= a(i, i);
      b(i, side) = x[i];
    }
  }
}

} // namespace treadle::library::small

#endif // TREADLE_RUNTIME_LIBRARY_SMALLMATRICES_H
