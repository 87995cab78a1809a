//===- CallerOptions.cpp - What the caller asks of a program's interface --===//

#include "Compiler/CallerOptions.h"

#include "Codegen/ProgramInterface.h"
#include "Conversion/Passes.h"
#include "Dialect/Treadle/IR/Remarks.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace treadle::codegen;

namespace treadle {

static constexpr StringLiteral kArgumentLayouts = "treadle.argument_layouts";
static constexpr StringLiteral kResultLayouts = "treadle.result_layouts";

void attachCallerOptions(ModuleOp module, const CompileOptions &options) {
  Builder b(module);
  auto attach = [&](StringRef name, ArrayRef<std::vector<int64_t>> layouts) {
    SmallVector<Attribute> entries;
    for (const std::vector<int64_t> &layout : layouts)
      entries.push_back(b.getDenseI64ArrayAttr(layout));
    if (!entries.empty())
      module->setAttr(name, b.getArrayAttr(entries));
  };
  attach(kInputShapesAttrName, options.inputShapes);
  attach(kArgumentLayouts, options.argumentLayouts);
  attach(kResultLayouts, options.resultLayouts);
  if (options.replicas != 1)
    module->setAttr(kReplicasAttrName, b.getI64IntegerAttr(options.replicas));
  if (options.onRemark)
    module->setAttr(kExplainAttrName, b.getUnitAttr());
  if (options.partitions != 0)
    module->setAttr(kPartitionsAttrName,
                    b.getI64IntegerAttr(options.partitions));
  if (options.partition != 0 && !module->hasAttr(kPartitionedAttrName))
    module->setAttr(kPartitionAttrName, b.getI64IntegerAttr(options.partition));
  if (!options.symbol.empty())
    module->setAttr(kSymbolAttrName, b.getStringAttr(options.symbol));
}

namespace {
struct ApplyLayoutsPass
    : PassWrapper<ApplyLayoutsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ApplyLayoutsPass)

  StringRef getArgument() const override { return "treadle-apply-layouts"; }
  StringRef getDescription() const override {
    return "Make `main` take and return arrays in the caller's layouts";
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto main = module.lookupSymbol<func::FuncOp>("main");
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
    apply(kArgumentLayouts, main.getArgumentTypes(), setArgumentLayout);
    apply(kResultLayouts, main.getResultTypes(), setResultLayout);
  }
};
} // namespace

std::unique_ptr<Pass> createApplyLayoutsPass() {
  return std::make_unique<ApplyLayoutsPass>();
}

} // namespace treadle
