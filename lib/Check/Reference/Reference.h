//===- Reference.h - A plain evaluator of whole programs ------------------===//

#ifndef TREADLE_CHECK_REFERENCE_REFERENCE_H
#define TREADLE_CHECK_REFERENCE_REFERENCE_H

#include "Check/Reference/Padding.h"
#include "Dialect/Exec/IR/Ops.h"

namespace treadle::check {

/// A loop ends after this many trips, unless the evaluation finishes loops and
/// its count is known.
inline constexpr int64_t kMaxTrips = 4;

/// Gives each loop a location of its own, which has its count. A loop that has
/// been unrolled is then still ended after the same number of original trips.
void markLoops(mlir::Operation *module);
bool hasLongCountedLoop(mlir::Operation *root);

/// Says why the ops within `root` cannot be evaluated, or gives "". With
/// `isLimited`, that includes taking too much time or memory.
std::string findObstacle(mlir::Operation *root, bool isLimited,
                         bool finishesLoops = false);

/// The type that holds an array with complex or small elements.
mlir::RankedTensorType getStorageType(mlir::Type declared);

/// Whether the target is one that the compiler calls in place of a kernel.
bool isRoutine(llvm::StringRef target);

/// Evaluates a program on tensors or on buffers. It makes no call, and so has
/// no effect: a routine is evaluated, and any other call gives fixed values.
class Reference {
public:
  /// An array that leaves the program, with complex numbers as their parts.
  struct Output {
    enum Kind : uint8_t { Result, ToPureCall, ToCallWithEffects };
    Kind kind;
    mlir::Location loc;
    RefTensor tensor;
    /// Which operand this is, and how often its op has run before. The operand
    /// of a program's result is null.
    std::pair<const void *, int> origin;
  };

  explicit Reference(Rounding::Mode mode, unsigned seed = 1)
      : rounding(mode, seed) {}

  /// Takes a `func.func` or an `exec.program`. The results come first.
  std::vector<Output> runProgram(mlir::Operation *main,
                                 llvm::ArrayRef<RefTensor> arguments);
  RefTensors runFusion(FusionOp fusion, llvm::ArrayRef<RefTensor> inputs);
  RefTensors runCall(exec::CallOp call, llvm::ArrayRef<RefTensor> operands);
  /// What a call that is not made gives.
  static RefTensor makeStandIn(mlir::Type type);

  /// Is shown each tensor as it is defined.
  std::function<void(mlir::Value, const RefTensor &)> onValue;
  /// The dispatch that is being evaluated, if any.
  exec::DispatchOp dispatch;
  bool finishesLoops = false, hasEndedLoops = false;
  Rounding rounding;

private:
  RefTensor get(mlir::Value tensor) const { return values.at(tensor); }
  RefTensors getAll(mlir::ValueRange tensors) const;
  RefTensor read(mlir::Value buffer, mlir::Type declared) const;
  void bind(mlir::ValueRange names, llvm::ArrayRef<RefTensor> tensors);

  /// Returns the operands of the terminator, if there is one.
  RefTensors runBlock(mlir::Block &block, llvm::ArrayRef<RefTensor> arguments);
  RefTensors runOp(mlir::Operation *op);
  RefTensors runLoop(mlir::Operation *loop);
  RefTensors runBranch(mlir::Operation *op);
  RefTensors runCall(mlir::Operation *op, llvm::StringRef target,
                     mlir::DictionaryAttr config, mlir::FunctionType type,
                     bool hasEffects, llvm::ArrayRef<RefTensor> operands);
  std::optional<Padding> findPadding(mlir::Operation *op) const;
  bool mayTakeTrip(mlir::Location loop);
  void findLastUses(mlir::Block &block);

  llvm::DenseMap<mlir::Value, RefTensor> values;
  /// For each op, the values that nothing needs after it.
  llvm::DenseMap<mlir::Operation *, Values> lastUses;
  /// The trips so far of each loop that is running.
  llvm::DenseMap<mlir::Location, int64_t> trips;
  llvm::DenseMap<mlir::Operation *, int> callCounts;
  mlir::SymbolTableCollection symbols;
  std::vector<Output> outputs;
};

} // namespace treadle::check

#endif // TREADLE_CHECK_REFERENCE_REFERENCE_H
