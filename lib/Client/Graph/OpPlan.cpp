//===- OpPlan.cpp - Cuts a graph into kernels -----------------------------===//

#include "Client/Graph/OpPlan.h"

#include "Client/Graph/Values.h"
#include "Client/Graph/Workspace.h"
#include "Dialect/Graph/Transforms/Cut.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "Runtime/CPU/HostAllocator.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace treadle::graph;

namespace treadle {

using Step = OpPlan::Step;

static Attribute getConstant(NodeOp node) {
  return node && node.getOpType() == "Const" ? node.findAttribute("value")
                                             : Attribute();
}

static bool isStrings(NodeOp node) {
  auto leading = dyn_cast_if_present<LeadingAttr>(getConstant(node));
  return leading && isa<ArrayAttr>(leading.getElements());
}

/// The kind of step in which the host follows a node into its functions, if it
/// can. An op type that has no lowering is the name of a function.
static std::optional<Step::Kind> findCallKind(NodeOp node,
                                              const OpRegistry &registry) {
  StringRef type = node.getOpType();
  if (!registry.find(type) || type.ends_with("PartitionedCall"))
    return Step::Call;
  type.consume_front("Stateless");
  return llvm::StringSwitch<std::optional<Step::Kind>>(type)
      .Case("If", Step::If)
      .Case("Case", Step::Case)
      .Case("While", Step::While)
      .Default(std::nullopt);
}

/// Builds a function that holds one node. Its constant string inputs are copied
/// too, because its messages use them.
static OwningOpRef<ModuleOp> isolate(MLIRContext *context, StringRef type,
                                     ArrayRef<NodeOp> sources,
                                     size_t numOutputs,
                                     DictionaryAttr attributes) {
  OpBuilder builder(context);
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  builder.setInsertionPointToEnd(module->getBody());
  auto function = FunctionOp::create(builder, loc, "main", /*extracted=*/true,
                                     DictionaryAttr());
  Block *body = builder.createBlock(&function.getRegion());
  SmallVector<Value> inputs;
  for (NodeOp source : sources) {
    inputs.push_back(body->addArgument(builder.getType<DataType>(), loc));
    if (isStrings(source))
      inputs.back() = NodeOp::create(builder, loc, "Const", "", 1, {}, {},
                                     source.getNodeAttrsAttr())
                          ->getResult(0);
  }
  auto node = NodeOp::create(builder, loc, type, kNodePlaceholder, numOutputs,
                             inputs, {}, attributes);
  ReturnOp::create(builder, loc, node.getOutputs(), node.getDone());
  return module;
}

namespace {
class Planner {
public:
  Planner(ModuleOp module, const std::string &name, const OpRegistry &registry,
          OpPlan &plan, bool isCut)
      : symbols(module), name(name), registry(registry), plan(plan),
        isCut(isCut), allocator(std::make_shared<HostAllocator>()) {}

  /// A function is planned once for each set of attributes. Null on failure.
  const OpPlan::Function *add(FunctionOp source, DictionaryAttr bindings,
                              int depth) {
    auto [entry, isNew] = planned.try_emplace({source, bindings});
    if (!isNew)
      return entry->second;
    OpPlan::Function &function = plan.functions.emplace_back();
    entry->second = &function;
    if (isCut && depth > 0) {
      makeOnePart(source, bindings, function);
      return &function;
    }

    DenseMap<Value, size_t> positions;
    // The step after which each value is dead, counted from 1.
    std::vector<size_t> lastUses;
    auto define = [&](ValueRange values) {
      for (Value value : values) {
        positions[value] = function.numValues++;
        lastUses.push_back(function.steps.size());
      }
    };
    define(source.getBody()->getArguments());
    function.numArguments = function.numValues;
    for (NodeOp node : source.getOps<NodeOp>()) {
      Step &step = function.steps.emplace_back();
      for (Value input : node.getInputs())
        lastUses[step.inputs.emplace_back(positions.at(input))] =
            function.steps.size();
      step.firstOutput = function.numValues;
      step.numOutputs = node.getOutputs().size();
      step.placement = node.getPlacement();
      step.kernel = {name, node.getNodeName().str(), node.getOpType().str(),
                     nullptr, ""};
      define(node.getOutputs());
      if (failed(choose(node, bindings, depth, step)))
        return nullptr;
    }
    for (Value result : source.getReturn().getValues())
      lastUses[function.results.emplace_back(positions.at(result))] = 0;
    for (auto [value, lastUse] : llvm::enumerate(lastUses))
      if (lastUse > 0)
        function.steps[lastUse - 1].dead.push_back(value);
    return &function;
  }

private:
  /// Adds to a kernel's module the functions that its own may call.
  void copyCallees(ModuleOp module) {
    SymbolTable copies(module);
    // This loop also reaches the copies, which go to the end.
    for (FunctionOp caller : module.getOps<FunctionOp>())
      for (NodeOp node : caller.getOps<NodeOp>())
        for (StringAttr callee : getPossibleCallees(node))
          if (Operation *function = symbols.lookup(callee);
              function && !copies.lookup(callee))
            copies.insert(function->clone());
  }

  /// Returns a part that returns only the results that are kept.
  std::shared_ptr<GraphPart> makePart(FunctionOp source,
                                      DictionaryAttr bindings,
                                      function_ref<bool(Value)> isKept) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(source.getLoc());
    FunctionOp main = source.clone();
    module->push_back(main);
    // A function that calls itself must still find the original.
    while (symbols.lookup(main.getSymName()))
      main.setSymName((main.getSymName() + "_").str());
    copyCallees(*module);
    main.setDefaultsAttr(bindings);
    main.getReturn().getValuesMutable().assign(
        llvm::filter_to_vector(main.getReturn().getValues(), isKept));
    return std::make_shared<GraphPart>(makeKernel(*module, name));
  }

  /// An argument that is returned as it is, such as a weight in a loop's state,
  /// does not pass through the kernel, which would copy it.
  void makeOnePart(FunctionOp source, DictionaryAttr bindings,
                   OpPlan::Function &function) {
    function.numValues = function.numArguments =
        source.getBody()->getNumArguments();
    Step &step = function.steps.emplace_back();
    step.kind = Step::ComputePart;
    step.part = makePart(source, bindings, llvm::IsaPred<OpResult>);
    llvm::append_range(step.inputs, llvm::seq(function.numArguments));
    step.firstOutput = function.numArguments;
    for (Value result : source.getReturn().getValues())
      function.results.push_back(
          isa<OpResult>(result) ? function.numValues++
                                : cast<BlockArgument>(result).getArgNumber());
    step.numOutputs = function.numValues - step.firstOutput;
  }

  static DictionaryAttr resolveAttributes(NodeOp node,
                                          DictionaryAttr bindings) {
    NamedAttrList attributes;
    for (NamedAttribute named : NamedAttrList(node.getNodeAttrsAttr())) {
      Attribute value = named.getValue();
      if (auto unbound = dyn_cast<UnboundAttr>(value))
        value = bindings ? bindings.get(unbound.getKey()) : Attribute();
      StringRef key = named.getName();
      if (value && !key.starts_with("_"))
        attributes.push_back({key, value});
    }
    return attributes.getDictionary(node.getContext());
  }

  /// One that is missing is null.
  SmallVector<Attribute> getCallees(NodeOp node, Step::Kind kind,
                                    DictionaryAttr attributes) const {
    if (kind == Step::If)
      return {attributes.get("then_branch"), attributes.get("else_branch")};
    if (kind == Step::While)
      return {attributes.get("cond"), attributes.get("body")};
    if (kind == Step::Case) {
      auto branches = attributes.getAs<ArrayAttr>("branches");
      if (!branches || branches.empty())
        return {Attribute()};
      return llvm::to_vector(branches);
    }
    if (registry.find(node.getOpType()))
      return {attributes.get("f")};
    return {
        CalleeAttr::get(node.getContext(), node.getOpTypeAttr(), attributes)};
  }

  LogicalResult choose(NodeOp node, DictionaryAttr bindings, int depth,
                       Step &step) {
    DictionaryAttr attributes = resolveAttributes(node, bindings);
    StringRef type = node.getOpType();
    if (isCut && type == kPartOpType) {
      step.kind = Step::ComputePart;
      step.part = makePart(symbols.lookup<FunctionOp>(
                               attributes.getAs<CalleeAttr>("f").getFunction()),
                           bindings, [](Value) { return true; });
      return success();
    }
    if (std::optional<Step::Kind> kind = findCallKind(node, registry)) {
      step.kind = *kind;
      return addCallees(node, getCallees(node, *kind, attributes), bindings,
                        depth, step);
    }

    bool isChecked = llvm::is_contained(
        {"_Feed", "EnsureShape", "PlaceholderWithDefault"}, type);
    // Each node runs on one device, so there is nothing to shard.
    bool isIdentity = llvm::is_contained(
        {"Identity", "IdentityN", "NoOp", "XlaSharding"}, type);
    step.kind = isChecked || isIdentity ? Step::Pass
                : isStrings(node)       ? Step::Strings
                                        : Step::Compute;
    // A large splat is left to a kernel, which needs no copy on the host.
    auto dense = dyn_cast_if_present<DenseElementsAttr>(getConstant(node));
    if (dense && (!dense.isSplat() || dense.size() <= 1024)) {
      auto value = toHostTensor(dense, allocator);
      if (!value.ok())
        return node.report() << value.status().ToString();
      step.kind = Step::Upload;
      step.constant = std::make_shared<OpPlan::Constant>();
      step.constant->value = *value;
    }
    if (step.kind != Step::Compute && !isChecked)
      return success();
    auto sources = llvm::map_to_vector(node.getInputs(), [](Value input) {
      return input.getDefiningOp<NodeOp>();
    });
    OwningOpRef<ModuleOp> module =
        isolate(node.getContext(), type, sources,
                isChecked ? 0 : step.numOutputs, attributes);
    copyCallees(*module);
    step.kernel = makeKernel(*module, name, step.kernel.name, step.kernel.type);
    return success();
  }

  LogicalResult addCallees(NodeOp node, ArrayRef<Attribute> callees,
                           DictionaryAttr bindings, int depth, Step &step) {
    if (depth >= kMaxNestingDepth)
      return node.report() << "calls nest more than " << kMaxNestingDepth
                           << " deep";
    for (Attribute value : callees) {
      auto callee = dyn_cast_if_present<CalleeAttr>(value);
      auto function =
          callee ? symbols.lookup<FunctionOp>(callee.getFunction()) : nullptr;
      if (!function)
        return node.report()
               << "expected its attributes to name functions of the library";
      DictionaryAttr inner = bindings;
      if (!function.getExtracted())
        inner = bind(function, callee, bindings);
      if (!function.getExtracted() && isCut) {
        NamedAttrList named(inner);
        named.set(
            kCallersAttrName,
            StringAttr::get(node.getContext(),
                            getCallers(bindings) + node.getNodeName() + "/"));
        inner = named.getDictionary(node.getContext());
      }
      if (!step.callees.emplace_back(add(function, inner, depth + 1)))
        return failure();
    }
    return success();
  }

  SymbolTable symbols;
  const std::string &name;
  const OpRegistry &registry;
  OpPlan &plan;
  bool isCut;
  std::shared_ptr<Allocator> allocator;
  DenseMap<std::pair<Operation *, Attribute>, const OpPlan::Function *> planned;
};
} // namespace

bool OpPlan::canFollow(NodeOp node, const OpRegistry &registry) {
  return findCallKind(node, registry).has_value();
}

std::shared_ptr<const OpPlan> OpPlan::create(ModuleOp module,
                                             const std::string &name,
                                             const OpRegistry &registry,
                                             bool isCut) {
  auto plan = std::make_shared<OpPlan>();
  plan->toBool =
      makeKernel(*isolate(module.getContext(), "ToBool", NodeOp(), 1, {}), name,
                 "a condition", "ToBool");
  auto main = cast<FunctionOp>(module.front());
  if (!Planner(module, name, registry, *plan, isCut)
           .add(main, main.getDefaultsAttr(), 0))
    return nullptr;
  return plan;
}

} // namespace treadle
