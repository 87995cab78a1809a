//===- OpRegistry.cpp - How each op type is lowered -----------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/ONNX/Families.h"
#include "Conversion/Graph/Ops/Families.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace treadle::graph {

const OpRegistry &OpRegistry::getBuiltin() {
  static const OpRegistry &builtin = *[] {
    auto *registry = new OpRegistry;
    for (auto addFamily :
         {addStructureOps,  addControlFlowOps, addVariableOps,
          addListOps,       addElementwiseOps, addFunctionOps,
          addActivationOps, addShapeOps,       addSliceOps,
          addIndexingOps,   addReductionOps,   addDataDependentOps,
          addProductOps,    addMatrixOps,      addConvolutionOps,
          addPoolingOps,    addLayerOps,       addImageOps,
          addWarpOps,       addRandomOps,      addSamplingOps,
          addOptimizerOps,  addXlaOps,         onnx::addOps,
          aten::addOps})
      addFamily(*registry);
    return registry;
  }();
  return builtin;
}

void OpRegistry::add(StringRef types, int numInputs, Lowering lower,
                     StringRef outputNames) {
  SmallVector<StringRef> names;
  SplitString(outputNames, names);
  Entry entry{
      family, numInputs, {names.begin(), names.end()}, std::move(lower)};
  for (StringRef type : split(types, ' '))
    entries[type.str()] = entry;
}

const OpRegistry::Entry *OpRegistry::find(StringRef type) const {
  auto found = entries.find(type);
  return found == entries.end() ? nullptr : &found->second;
}

} // namespace treadle::graph
