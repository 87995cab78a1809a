//===- Kernels.h - How ops supply their own kernels -----------------------===//
//
// An op that cannot build each element on its own supplies a loop nest. It is
// the anchor op of its fusion, and the loop kind in its `Indexing` says what
// else the fusion may hold:
//
//   Sequence     The producers of its operands. It may have several results.
//   Update       The same, but result i starts as operand i, in its memory.
//   Scan         Those producers, and elementwise consumers of its one result.
//   Contraction  As Scan, but the only producers are views and widenings.
//   Reduction    As Scan. No access may be `Permuted`.
//
// In the last three, an operand whose access is `Aligned` may be in the memory
// of the result. Read each of its elements before storing the result's.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_KERNELS_H
#define TREADLE_DIALECT_TREADLE_IR_KERNELS_H

#include "treadle/Dialect/Treadle/IR/Indexing.h"

#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/Twine.h"

#include <functional>

namespace treadle {

/// What an op builds the body of its parallel loop with, on any target. All
/// elements are scalars. Like a value, an index or a scratch array can be used
/// only inside the loop in which it was made.
class LoopNestBuilder {
public:
  /// An array that belongs to one iteration of the parallel loop.
  struct Scratch {
    size_t number;
  };

  virtual ~LoopNestBuilder() = default;

  /// Its `read` gives an element of an operand, computed on the spot if the
  /// operand's producer is fused. An `Update` must not read an element that it
  /// has already overwritten.
  virtual ElementBuilder &getElementBuilder() = 0;

  /// Runs `step` for each index in [begin, end), on the elements that the step
  /// before returned.
  virtual Elements
  loop(const Index &begin, const Index &end, mlir::ValueRange initial,
       llvm::function_ref<Elements(const Index &, mlir::ValueRange)> step) = 0;

  /// Turns a computed i64 into an index, clamped to [min, max].
  virtual Index toIndex(mlir::Value integer, int64_t min, int64_t max) = 0;

  /// Gives the element at `index` of one of the op's results, and computes the
  /// fused consumers there. Each element must be given exactly once, except
  /// that an `Update` gives only those that it changes.
  virtual void storeResult(mlir::Value result, llvm::ArrayRef<Index> index,
                           mlir::Value element) = 0;

  /// The elements start undefined. `element` is a signless integer or a float.
  virtual Scratch allocateScratch(mlir::Type element, int64_t size) = 0;
  virtual mlir::Value load(Scratch scratch, const Index &position) = 0;
  virtual void store(Scratch scratch, const Index &position,
                     mlir::Value element) = 0;

  /// Returns failure, to say that the strategy does not apply. The user sees
  /// the reason if no other strategy does.
  virtual mlir::LogicalResult reject(const llvm::Twine &reason) = 0;
};

/// Collects the ways to build the kernel of one fusion.
class KernelStrategies {
public:
  /// Builds one iteration of the parallel loop. It may be called several times,
  /// and after the method that added it has returned.
  using Body = std::function<mlir::LogicalResult(LoopNestBuilder &,
                                                 llvm::ArrayRef<Index>)>;

  virtual ~KernelStrategies() = default;

  /// Adds a kernel that is a parallel loop over the indices of `shape`. Its
  /// iterations run in any order, so no two may store the same element. `name`
  /// appears in `--explain`, and is what `--strategy` takes.
  virtual void addParallelLoop(llvm::StringRef name,
                               llvm::ArrayRef<int64_t> shape, Body body) = 0;
};

} // namespace treadle

#include "treadle/Dialect/Treadle/IR/Kernels.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_KERNELS_H
