//===- CallerOptions.cpp - What the caller asks of a program's interface --===//

#include "Compiler/CallerOptions.h"

#include "Compiler/Interface.h"
#include "Compiler/Passes.h"
#include "Compiler/Pipeline.h"
#include "Conversion/Passes.h"
#include "Dialect/Exec/IR/Ops.h"
#include "Dialect/Treadle/IR/Remarks.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Verifier.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

using namespace mlir;

namespace treadle {
#define GEN_PASS_DEF_APPLYLAYOUTSPASS
#include "Compiler/Passes.h.inc"

static void attachCallerOptions(ModuleOp module,
                                const CompileOptions &options) {
  Builder b(module);
  auto attach = [&](StringRef name, ArrayRef<std::vector<int64_t>> layouts) {
    SmallVector<Attribute> entries;
    for (const std::vector<int64_t> &layout : layouts)
      entries.push_back(b.getDenseI64ArrayAttr(layout));
    if (!entries.empty())
      module->setAttr(name, b.getArrayAttr(entries));
  };
  attach(kArgumentLayoutsAttrName, options.argumentLayouts);
  attach(kResultLayoutsAttrName, options.resultLayouts);
  if (options.replicas != 1)
    module->setAttr(kReplicasAttrName, b.getI64IntegerAttr(options.replicas));
  if (options.onRemark)
    module->setAttr(kExplainAttrName, b.getUnitAttr());
  if (options.partitions != 0)
    module->setAttr(kPartitionsAttrName,
                    b.getI64IntegerAttr(options.partitions));
  if (options.partition != 0 && !module->hasAttr(kPartitionedAttrName))
    module->setAttr(kPartitionAttrName, b.getI64IntegerAttr(options.partition));
}

static LogicalResult checkPlannedModule(ModuleOp module, Stage next,
                                        const CompileOptions &options) {
  Location loc = module.getLoc();
  if (next > Stage::Kernels && !options.acceptsGeneratedCode)
    return emitError(loc, "the program has generated code, which only "
                          "treadle-compile accepts");
  if (failed(verify(module)))
    return failure();
  if (next > Stage::Describe)
    return success();
  auto main = module.lookupSymbol<exec::ProgramOp>("main");
  if (!main)
    return emitError(loc, "expected an exec.program named 'main'");
  if (main.getReplicas() != options.replicas ||
      (options.partitions != 0 && main.getPartitions() != options.partitions))
    return main.emitError("the program is for ")
           << main.getReplicas() << " replicas of " << main.getPartitions()
           << " partitions, but " << options.replicas << " of "
           << options.partitions << " were asked for";
  if (int64_t own = main.getPartition().value_or(options.partition);
      options.partition != 0 && own != options.partition)
    return main.emitError("the program is for partition ")
           << own << ", but " << options.partition << " was asked for";
  auto target =
      module->getAttrOfType<exec::TargetAttr>(exec::TargetAttr::kAttributeName);
  if (StringRef own = target && !target.getGpu().empty() ? "cuda" : "cpu";
      next == Stage::Describe && own != options.platform)
    return main.emitError("the kernels are for the platform '")
           << own << "', but '" << options.platform << "' was asked for";
  return checkInterface(main, options);
}

LogicalResult applyCallerOptions(ModuleOp module,
                                 const CompileOptions &options) {
  Stage next = findResumeStage(module);
  if (next != Stage::Import)
    return checkPlannedModule(module, next, options);
  // The stage `import` verifies.
  attachCallerOptions(module, options);
  return attachInterface(module, options);
}

/// Returns the layout in which `value` needs none of the transposes that make
/// it, or nothing if that is row-major.
static SmallVector<int64_t> findLayoutWithoutTransposes(Value value) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(getShape(value).size()));
  for (TransposeOp op; (op = value.getDefiningOp<TransposeOp>());
       value = op.getInput())
    order =
        applyPermutation(order, invertPermutationVector(op.getPermutation()));
  return llvm::is_sorted(order) ? SmallVector<int64_t>()
                                : llvm::to_vector(llvm::reverse(order));
}

/// Settles the layouts of the results that are left to the compiler. One that
/// aliases an argument stays row-major, so that it can be passed back in. So do
/// all, if each partition is compiled alone and might choose differently.
static void chooseResultLayouts(ModuleOp module, func::FuncOp main) {
  auto given = module->getAttrOfType<ArrayAttr>(kResultLayoutsAttrName);
  if (!given || module->hasAttr(kPartitionAttrName))
    return;
  DenseSet<unsigned> aliased;
  for (unsigned argument : llvm::seq(main.getNumArguments()))
    if (std::optional<unsigned> result = getAliasedResult(main, argument))
      aliased.insert(*result);
  Builder b(module);
  SmallVector<Attribute> layouts(given.getValue());
  for (auto [layout, result] :
       llvm::zip(layouts, main.front().getTerminator()->getOpOperands()))
    if (isa<UnitAttr>(layout) && !aliased.contains(result.getOperandNumber()))
      layout =
          b.getDenseI64ArrayAttr(findLayoutWithoutTransposes(result.get()));
  module->setAttr(kResultLayoutsAttrName, b.getArrayAttr(layouts));
}

namespace {
struct ApplyLayoutsPass : impl::ApplyLayoutsPassBase<ApplyLayoutsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto main = module.lookupSymbol<func::FuncOp>("main");
    if (!main || main.isExternal()) {
      emitError(module.getLoc(), "expected a function 'main'");
      return signalPassFailure();
    }
    auto apply = [&](StringRef name, ArrayRef<Type> types, auto setLayout) {
      auto layouts = dyn_cast_or_null<ArrayAttr>(module->removeAttr(name));
      if (!layouts)
        return;
      for (size_t i = 0; i < std::min(types.size(), layouts.size()); ++i) {
        auto layout = dyn_cast<DenseI64ArrayAttr>(layouts[i]);
        if (layout && !layout.empty() &&
            layout.size() == cast<ShapedType>(types[i]).getRank() &&
            isPermutationVector(layout.asArrayRef()))
          setLayout(main, i, layout.asArrayRef());
      }
    };
    apply(kArgumentLayoutsAttrName, main.getArgumentTypes(), setArgumentLayout);
    chooseResultLayouts(module, main);
    apply(kResultLayoutsAttrName, main.getResultTypes(), setResultLayout);
  }
};
} // namespace
} // namespace treadle
