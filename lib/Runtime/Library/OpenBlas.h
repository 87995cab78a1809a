//===- OpenBlas.h - BLAS and LAPACK for each element type -----------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_OPENBLAS_H
#define TREADLE_RUNTIME_LIBRARY_OPENBLAS_H

#include <complex>

// NOLINTBEGIN(readability-identifier-naming)
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
// NOLINTEND(readability-identifier-naming)
#include <cblas.h>
#include <lapack.h>

/// Calls the routine for the type `T`, by its real and its complex name.
#define TREADLE_LAPACK2(REAL, COMPLEX, ...)                                    \
  [&] {                                                                        \
    if constexpr (std::is_same_v<T, float>)                                    \
      LAPACK_s##REAL(__VA_ARGS__);                                             \
    else if constexpr (std::is_same_v<T, double>)                              \
      LAPACK_d##REAL(__VA_ARGS__);                                             \
    else if constexpr (std::is_same_v<T, std::complex<float>>)                 \
      LAPACK_c##COMPLEX(__VA_ARGS__);                                          \
    else                                                                       \
      LAPACK_z##COMPLEX(__VA_ARGS__);                                          \
  }()
#define TREADLE_LAPACK(NAME, ...) TREADLE_LAPACK2(NAME, NAME, __VA_ARGS__)

#endif // TREADLE_RUNTIME_LIBRARY_OPENBLAS_H
