//===- Placement.h - Which device each op runs on -------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_PLACEMENT_H
#define TREADLE_DIALECT_TREADLE_SHARDING_PLACEMENT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

#include <optional>

namespace treadle::sharding {

/// Where each op runs and each value lives. It does not depend on whose program
/// is being built, so all partitions agree on it.
class Placement {
public:
  explicit Placement(mlir::func::FuncOp main);

  /// Whether the op is control flow that every partition follows.
  bool isShared(mlir::Operation *op) const { return shared.contains(op); }
  int64_t getDevice(mlir::Operation *op) const { return devices.lookup(op); }
  int64_t getHome(mlir::Value value) const { return homes.lookup(value); }
  /// The partition that needs an operand, or nothing if all of them do.
  std::optional<int64_t> getUser(mlir::OpOperand &use) const;

  /// The device of each result of `main`.
  llvm::SmallVector<int64_t> results;

private:
  void placeForwards(mlir::Block &block);
  void placeBackwards(mlir::Block &block);
  void place(mlir::Operation *op, int64_t device);
  void placeState(mlir::Operation *op, unsigned number, int64_t device);

  mlir::func::FuncOp main;
  llvm::DenseSet<mlir::Operation *> shared;
  llvm::DenseMap<mlir::Operation *, int64_t> devices;
  llvm::DenseMap<mlir::Value, int64_t> homes;
};

/// An op's operands, and the values from above that its regions use.
llvm::SetVector<mlir::Value> getInputs(mlir::Operation *op);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_PLACEMENT_H
