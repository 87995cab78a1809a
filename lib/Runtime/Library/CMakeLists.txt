# The runtime loads this when a program first calls into it.
find_path(LAPACK_INCLUDE_DIR lapack.h REQUIRED)
# A private copy with no threads: its results do not depend on a thread count,
# and it cannot clash with another BLAS in the process.
find_library(OPENBLAS_LIBRARY libopenblas.a PATH_SUFFIXES openblas-serial REQUIRED)
find_library(GFORTRAN_LIBRARY NAMES libgfortran.so.5 REQUIRED)

add_library(TreadleLibrary SHARED
  Batch.cpp
  BlasBuffers.cpp
  Fft.cpp
  FftPlan.cpp
  Lapack.cpp
  LargeMatrices.cpp
  Library.cpp)
target_include_directories(TreadleLibrary SYSTEM PRIVATE ${LAPACK_INCLUDE_DIR})
target_compile_options(TreadleLibrary PRIVATE
  -fvisibility=hidden -fcx-limited-range)
target_link_libraries(TreadleLibrary PRIVATE
  ${TREADLE_BUNDLED} TreadleRuntime ${OPENBLAS_LIBRARY} ${GFORTRAN_LIBRARY})
target_link_options(TreadleLibrary PRIVATE
  LINKER:--as-needed LINKER:--no-undefined LINKER:--exclude-libs=ALL
  LINKER:--wrap=blas_memory_alloc LINKER:--wrap=blas_memory_free)
