//===- Evaluator.h - Computes values at compile time ----------------------===//
//
// A front end uses this for operands that must be constants, such as shapes and
// axes. There is no separate constant analysis. A query walks backwards through
// the IR that has been built so far, until it reaches constants and arguments,
// and then interprets the ops on the way back. It follows the branch that a
// conditional takes, and it does not run loops.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_ARRAYS_EVALUATOR_H
#define TREADLE_DIALECT_TREADLE_ARRAYS_EVALUATOR_H

#include "Dialect/Treadle/IR/Interpreter.h"
#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/Error.h"

#include <functional>

namespace treadle {

/// Results are cached, so every op that it has seen must outlive it.
class Evaluator {
public:
  using Result = llvm::Expected<mlir::DenseElementsAttr>;
  using Filter = llvm::function_ref<bool(mlir::Operation *)>;

  /// `getArgument` gives the value of a block argument, on which the program is
  /// then specialised.
  explicit Evaluator(
      std::function<Result(mlir::BlockArgument)> getArgument = nullptr)
      : getArgument(std::move(getArgument)) {}

  /// Computes a value that must be known. An error's message completes the
  /// sentence "it must be known at compile time, but".
  Result evaluate(mlir::Value value);
  /// Returns whether `evaluate` would succeed at once, and without asking for
  /// any new argument.
  bool isCheapConstant(mlir::Value value);
  /// Computes a value that depends only on ops that `accepts`, which also has
  /// to bound their sizes. Returns null for any other value.
  mlir::DenseElementsAttr findConstant(mlir::Value value, Filter accepts);

private:
  /// A query that is optional never calls `getArgument`.
  llvm::Error compute(mlir::Value value, int64_t stepsLeft, bool isOptional,
                      Filter accepts = nullptr);

  std::function<Result(mlir::BlockArgument)> getArgument;
  KnownTensors known;
  /// The values that an optional query gave up on, so that the next one does
  /// not walk the same ops again.
  llvm::DenseSet<mlir::Value> refused;
};

/// Returns the elements of a constant. Booleans count as unsigned.
Integers toIntegers(mlir::DenseIntElementsAttr constant);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_ARRAYS_EVALUATOR_H
