//===- ConvertToLinalg.cpp - Leave nothing of the dialect -----------------===//

#include "Conversion/Linalg/Lowerings.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Transforms/Inline.h"
#include "Dialect/Treadle/Transforms/Upgrade.h"
#include "treadle/Conversion/Linalg/Passes.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_CONVERTTREADLETOLINALGPASS
#include "treadle/Conversion/Linalg/Passes.h.inc"

static bool needsLowering(Operation *op) {
  return isa_and_present<TreadleDialect>(op->getDialect()) ||
         isa<IndexingOpInterface>(op);
}

/// The outermost op around this one whose regions work on single elements.
static Operation *findElementOwner(Operation *op) {
  Operation *owner = nullptr;
  while ((op = op->getParentOp()))
    if (hasScalarRegions(op))
      owner = op;
  return owner;
}

/// Inlines the calls within scalar bodies, because a function takes tensors and
/// such a body has only scalars. A call that is left, such as a recursive one,
/// is refused later.
static void inlineCallsInBodies(ModuleOp module) {
  SmallVector<func::CallOp> calls;
  module.walk([&](func::CallOp call) {
    if (findElementOwner(call))
      calls.push_back(call);
  });
  SymbolTable symbols(module);
  constexpr int kMaxInlinedCalls = 1 << 12;
  for (func::CallOp first : calls) {
    SmallVector<func::CallOp> pending = {first};
    for (int done = 0; done < kMaxInlinedCalls && !pending.empty(); ++done) {
      func::CallOp call = pending.pop_back_val();
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (callee && callee.getBody().hasOneBlock() && !callee->isAncestor(call))
        inlineCall(call, callee, pending);
    }
  }
}

/// Removes the ops that are only advice to our own compiler.
static void removeAdvice(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    if (isa<BarrierOp, ConstrainOp, ShardAlikeOp>(op)) {
      rewriter.replaceOp(op, op->getOperands().take_front(op->getNumResults()));
    } else if (auto fusion = dyn_cast<FusionOp>(op)) {
      Operation *end = fusion.getBody().front().getTerminator();
      rewriter.inlineBlockBefore(end->getBlock(), op, op->getOperands());
      rewriter.replaceOp(op, end->getOperands());
      end->erase();
    }
  });
}

/// Moves constant tables out of scalar bodies. They are read by index, so they
/// must stay tensors.
static void hoistTables(ModuleOp module) {
  module.walk([](ConstantOp constant) {
    if (Operation *owner = findElementOwner(constant);
        owner && !constant.getValue().isSplat())
      constant->moveBefore(owner);
  });
}

static LogicalResult checkLowerable(Operation *op) {
  if (auto call = dyn_cast<ExternalCallOp>(op))
    return op->emitOpError("has no upstream form: it calls '")
           << call.getTarget() << "' in Treadle's runtime";
  if (Operation *owner = findElementOwner(op)) {
    if (ScalarBuilder::canApply(op))
      return success();
    return op->emitOpError("is not supported inside '")
           << owner->getName() << "'";
  }
  if (!needsLowering(op) || ScalarBuilder::canApply(op) ||
      isa<CaseOp, ComplexOp, ConstantOp, ContractOp, DynamicUpdateSliceOp, IfOp,
          ImagOp, RealOp, ScanOp, ScatterOp, SortOp, WhileOp>(op))
    return success();
  return op->emitOpError("has no upstream form");
}

static Lowered lowerAnyOp(ScalarBuilder &b, Operation *op) {
  if (!isa<CaseOp, IfOp, WhileOp>(op) &&
      llvm::all_of(op->getResults(),
                   [](Value result) { return getNumElements(result) == 0; }))
    return llvm::map_to_vector(
        op->getResults(), [&](Value result) { return b.makeEmpty(result); });
  return TypeSwitch<Operation *, Lowered>(op)
      .Case<CaseOp, ConcatenateOp, ConstantOp, ContractOp, DynamicSliceOp,
            DynamicUpdateSliceOp, IfOp, PadOp, ReduceOp, ReshapeOp, ScanOp,
            ScatterOp, SliceOp, SortOp, WhileOp>(
          [&](auto known) { return lowerToLinalg(b, known); })
      .Default([&](Operation *) { return lowerToGeneric(b, op); });
}

static void lowerOps(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (needsLowering(op) && !isa<YieldOp>(op) && !findElementOwner(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    OpBuilder builder(op);
    ScalarBuilder b(builder, op->getLoc());
    for (auto [result, lowered] :
         llvm::zip_equal(op->getResults(), lowerAnyOp(b, op))) {
      Value(lowered).setType(result.getType());
      result.replaceAllUsesWith(lowered);
    }
    op->erase();
  }
}

static Type dropSign(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(getScalarType(tensor)) : type;
}

static DictionaryAttr dropOwnAttributes(DictionaryAttr all) {
  return DictionaryAttr::get(
      all.getContext(), llvm::filter_to_vector(all, [](NamedAttribute entry) {
        return !entry.getName().strref().starts_with("treadle.");
      }));
}

/// Removes what upstream tools cannot read, such as the signs of integer types.
static void makePlain(Operation *op) {
  for (Value result : op->getResults())
    result.setType(dropSign(result.getType()));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value argument : block.getArguments())
        argument.setType(dropSign(argument.getType()));
  op->setDiscardableAttrs(
      dropOwnAttributes(op->getDiscardableAttrDictionary()));
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return;
  function.setType(FunctionType::get(
      op->getContext(),
      llvm::map_to_vector(function.getArgumentTypes(), dropSign),
      llvm::map_to_vector(function.getResultTypes(), dropSign)));
  SmallVector<DictionaryAttr> arguments, results;
  function.getAllArgAttrs(arguments);
  function.getAllResultAttrs(results);
  function.setAllArgAttrs(llvm::map_to_vector(arguments, dropOwnAttributes));
  function.setAllResultAttrs(llvm::map_to_vector(results, dropOwnAttributes));
}

namespace {
struct ConvertTreadleToLinalgPass
    : impl::ConvertTreadleToLinalgPassBase<ConvertTreadleToLinalgPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(upgradeStoredIR(module)))
      return signalPassFailure();
    inlineCallsInBodies(module);
    removeAdvice(module);
    OpPassManager expansions(ModuleOp::getOperationName());
    OpPassManager &functions = expansions.nest<func::FuncOp>();
    functions.addPass(createExpandComplexPass({/*interleaves=*/false}));
    functions.addPass(createExpandSmallTypesPass());
    functions.addPass(createExpandWindowsPass());
    if (failed(runPipeline(expansions, module)))
      return signalPassFailure();
    hoistTables(module);
    bool isLowerable = true;
    module.walk(
        [&](Operation *op) { isLowerable &= succeeded(checkLowerable(op)); });
    if (!isLowerable)
      return signalPassFailure();
    lowerOps(module);
    module.walk(makePlain);
  }
};
} // namespace

} // namespace treadle
