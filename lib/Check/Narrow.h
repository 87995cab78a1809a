//===- Narrow.h - Cut a program down to the stretch that shows a fault ----===//

#ifndef TREADLE_CHECK_NARROW_H
#define TREADLE_CHECK_NARROW_H

#include "Check/Reference/RefTensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace treadle::check {

/// A program on tensors, with its arguments.
struct Sample {
  mlir::func::FuncOp getMain() const {
    return mlir::ModuleOp(*module).lookupSymbol<mlir::func::FuncOp>("main");
  }
  Sample clone() const {
    return {mlir::ModuleOp(*module).clone(), arguments, finishesLoops};
  }

  mlir::OwningOpRef<mlir::ModuleOp> module;
  RefTensors arguments;
  /// As in Reference.
  bool finishesLoops = false;
};

/// Finds a few consecutive ops that still show a fault, on the values that they
/// had in the whole program. That takes a logarithmic number of trials, where
/// `treadle-reduce` needs one for each op.
void narrow(Sample &sample,
            llvm::function_ref<bool(const Sample &)> showsFault);

} // namespace treadle::check

#endif // TREADLE_CHECK_NARROW_H
