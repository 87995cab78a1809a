//===- CheckProgram.cpp - Refuse what the later stages cannot take --------===//

#include "Compiler/Passes.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "mlir/IR/Verifier.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

using namespace mlir;

namespace treadle {
#define GEN_PASS_DEF_CHECKPROGRAMPASS
#include "Compiler/Passes.h.inc"

namespace {

LogicalResult check(ModuleOp module) {
  if (failed(verify(module)))
    return failure();
  auto main = module.lookupSymbol<func::FuncOp>("main");
  if (!main || main.isExternal())
    return emitError(module.getLoc(),
                     "expected the program to define a function 'main'");
  for (Type type :
       llvm::concat<const Type>(main.getArgumentTypes(), main.getResultTypes()))
    if (!isTensorType(type))
      return main.emitError("expected 'main' to take and return static tensors "
                            "of supported element types, but got ")
             << type;
  return success(succeeded(verifySignature(main)) &&
                 succeeded(verifyShardLayouts(main)));
}

struct CheckProgramPass : impl::CheckProgramPassBase<CheckProgramPass> {
  void runOnOperation() override {
    if (failed(check(getOperation())))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace treadle
