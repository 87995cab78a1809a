//===- ShardingProbe.cpp - Tells a front end what propagation chooses -----===//

#include "Compiler/ShardingProbe.h"

#include "Compiler/Compiler.h"
#include "Dialect/Treadle/Sharding/Annotations.h"
#include "Dialect/Treadle/Sharding/Layout.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace treadle {
namespace {

struct ProbeRule {
  std::vector<int64_t> sizes;
  std::vector<std::vector<std::vector<int64_t>>> factors;
};

bool fromJSON(const json::Value &value, ProbeRule &rule, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("sizes", rule.sizes) &&
         fields.map("factors", rule.factors);
}

/// An op that has a sharding rule and no meaning. It exists only in this file,
/// and so takes part in propagation as another project's op would.
struct ProbeOp : Op<ProbeOp, OpTrait::VariadicOperands,
                    OpTrait::VariadicResults, ShardingRuleOpInterface::Trait> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ProbeOp)
  using Op::Op;

  static StringRef getOperationName() { return "probe.call"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  StringRef getConfig() { return (*this)->getAttrOfType<StringAttr>("config"); }

  ShardingRule getShardingRule() {
    ShardingRule rule(*this);
    llvm::Expected<ProbeRule> given = json::parse<ProbeRule>(getConfig());
    if (!given) {
      mlir::emitError(getLoc(), toString(given.takeError()));
      return rule;
    }
    for (int64_t size : given->sizes)
      rule.factors.push_back({.size = size, .mustDivide = true});
    for (auto [tensor, listed] : llvm::zip(rule.factorsOf, given->factors))
      for (auto [dimension, factors] : llvm::zip(tensor, listed))
        dimension.assign(factors.begin(), factors.end());
    return rule;
  }
};

struct ProbeDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ProbeDialect)

  explicit ProbeDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<ProbeDialect>()) {
    addOperations<ProbeOp>();
  }
  static StringRef getDialectNamespace() { return "probe"; }
};

} // namespace

/// Each operand passes through an open constraint, because propagation records
/// no sharding for a constant or for the argument of a region.
static void placeProbe(ExternalCallOp call) {
  if (call.getTarget() != "ProbeSharding")
    return;
  OpBuilder builder(call);
  auto open = ShardingAttr::get(call.getContext(), ShardingKind::Open);
  OperationState state(call.getLoc(), ProbeOp::getOperationName());
  for (Value input : call.getInputs())
    state.operands.push_back(
        ConstrainOp::create(builder, call.getLoc(), input, open));
  state.addTypes(call.getResultTypes());
  state.addAttributes(cast<DictionaryAttr>(call.getConfigAttr()).getValue());
  call.replaceAllUsesWith(builder.create(state));
  call.erase();
}

static ShardingAttr findRecordedSharding(Value value) {
  if (auto result = dyn_cast<OpResult>(value)) {
    if (auto manual = dyn_cast<ManualOp>(result.getOwner()))
      return cast<ShardingAttr>(
          manual.getOutShardings()[result.getResultNumber()]);
    return sharding::getAnnotation(result.getOwner(), result.getResultNumber());
  }
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  return function ? sharding::getArgumentAnnotation(
                        function, cast<BlockArgument>(value).getArgNumber())
                  : nullptr;
}

static json::Object describeProbe(ProbeOp probe) {
  json::Array shardings;
  auto add = [&](Value value, ShardingAttr preferred = {}) {
    sharding::Layout layout(preferred ? preferred : findRecordedSharding(value),
                            getShape(value).size());
    json::Array axes;
    for (sharding::AxesRef ofDimension : layout.dimensions)
      axes.push_back(json::Array(ofDimension));
    MeshAttr mesh = layout.mesh;
    shardings.push_back(json::Object{
        {"sizes", mesh ? json::Array(mesh.getSizes()) : json::Array()},
        {"devices", mesh ? json::Array(mesh.getDevices()) : json::Array()},
        {"axes", std::move(axes)}});
  };
  // As with XLA, an operand is shown as it is, even if the rule would cut it
  // further.
  for (Value operand : probe->getOperands())
    add(operand, findRecordedSharding(operand.getDefiningOp()->getOperand(0)));
  for (Value result : probe->getResults())
    add(result);
  return json::Object{{"config", probe.getConfig().str()},
                      {"shardings", std::move(shardings)}};
}

std::string probeShardings(std::string_view program) {
  CompileOptions options;
  options.partitions = 0;
  json::Array probes;
  auto propagate = [&](Operation *module) {
    module->getContext()->loadDialect<ProbeDialect>();
    module->walk(placeProbe);
    PassManager passes(module->getContext());
    passes.addPass(createInlinePass());
    passes.addPass(createPropagateShardingsPass());
    if (succeeded(passes.run(module)))
      module->walk(
          [&](ProbeOp probe) { probes.push_back(describeProbe(probe)); });
  };
  json::Object report;
  if (llvm::Error error =
          inspectAfterStage({program, "program"}, "import", options, propagate))
    report["error"] = json::fixUTF8(toString(std::move(error)));
  else
    report["probes"] = std::move(probes);
  return llvm::formatv("{0}", json::Value(std::move(report)));
}

} // namespace treadle
