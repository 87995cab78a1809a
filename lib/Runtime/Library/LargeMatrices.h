//===- LargeMatrices.h - Factorisations on all threads --------------------===//
//
// Our copy of OpenBLAS has no threads of its own. These are the blocked,
// right-looking algorithms, whose steps are calls of it on blocks that the
// device's threads share. The blocks depend only on the sizes, and so do the
// results.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_LARGEMATRICES_H
#define TREADLE_RUNTIME_LIBRARY_LARGEMATRICES_H

#include "Runtime/Library/Batch.h"

namespace treadle::library {

/// Each function does the work of the LAPACK target of its name. `T` is float,
/// double, or a complex number of either. The caller must not hold a
/// BlasPermit.
template <typename T>
struct LargeMatrices {
  static void getrf(const Problem &p);
  static void potrf(const Problem &p);
  static void trsm(const Problem &p);

  /// Solves for a range of the right-hand sides, on the calling thread. For
  /// this one the caller holds a permit.
  static void solveSides(const Problem &p, int first, int count);
};

/// Whether a batch is too few problems to occupy the threads, and each has
/// enough blocks to do so instead.
bool isWorthBlocks(const Batch &batch);

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_LARGEMATRICES_H
