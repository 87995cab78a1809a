//===- LowerGraph.cpp - From the graph dialect to treadle -----------------===//

#include "Conversion/Graph/GraphLowering.h"
#include "Conversion/Passes.h"
#include "Dialect/Graph/Transforms/Passes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_CONVERTGRAPHTOTREADLEPASS
#include "Conversion/Passes.h.inc"

namespace graph {

SmallVector<RankedTensorType, 2> getLeaves(Type type) {
  if (auto variable = dyn_cast<VariableType>(type))
    type = variable.getContents();
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return {tensor};
  SmallVector<RankedTensorType, 2> items;
  if (auto tuple = dyn_cast<TupleType>(type))
    for (Type item : tuple)
      if (auto tensor = dyn_cast<RankedTensorType>(item))
        items.push_back(tensor);
  auto list = dyn_cast<ListType>(type);
  if (!list)
    return items;
  auto length = getRankZeroType(IntegerType::get(type.getContext(), 32));
  if (!list.getItem().hasStaticShape())
    return {length};
  Integers shape = {list.getCapacity()};
  llvm::append_range(shape, list.getItem().getShape());
  return {length, list.getItem().clone(shape)};
}

Type getDeclaredType(NodeOp feed) {
  if (isVariableFeed(feed))
    return VariableType::get(feed.getContext(),
                             NoneType::get(feed.getContext()));
  auto element = dyn_cast_if_present<TypeAttr>(feed.findAttribute("dtype"));
  auto shape = dyn_cast_if_present<TypeAttr>(feed.findAttribute("shape"));
  auto tensor = shape ? dyn_cast<RankedTensorType>(shape.getValue()) : nullptr;
  if (!element || !tensor || !isElementType(element.getValue()))
    return {};
  Type type = tensor.clone(element.getValue());
  return isTensorType(type) ? type : Type();
}

LogicalResult addDeclaredArguments(ModuleOp module, LoweringOptions &options) {
  auto main = module.getBody()->empty() ? nullptr
                                        : dyn_cast<FunctionOp>(module.front());
  if (!main)
    return emitError(module.getLoc(), "expected a graph function first");
  ArrayRef<BlockArgument> arguments = main.getBody()->getArguments();
  options.arguments.resize(arguments.size());
  SmallVector<Integers> leastShapes;
  bool hasRanges = false, hasOnlyTensors = true;
  for (auto [argument, type] : llvm::zip(arguments, options.arguments)) {
    auto feed = !type && argument.hasOneUse()
                    ? dyn_cast<NodeOp>(*argument.user_begin())
                    : nullptr;
    if (feed)
      type = getDeclaredType(feed);
    if (!type)
      return emitError(main.getLoc(), "expected a type for argument ")
             << argument.getArgNumber();
    auto tensor = dyn_cast<RankedTensorType>(type);
    hasOnlyTensors &= static_cast<bool>(tensor);
    Sizes bounds = tensor ? tensor.getShape() : Sizes();
    auto least = dyn_cast_if_present<DenseI64ArrayAttr>(
        feed ? feed.findAttribute("least_shape") : nullptr);
    hasRanges |= static_cast<bool>(least);
    if (!llvm::equal(leastShapes.emplace_back(least ? least : bounds), bounds,
                     [](int64_t size, int64_t bound) {
                       return size >= 0 && size <= bound;
                     }))
      return feed.report() << "expected a least shape that is within 'shape'";
  }
  if (hasRanges && !hasOnlyTensors)
    return emitError(main.getLoc(), "expected only tensors beside a range");
  if (hasRanges)
    options.leastShapes = std::move(leastShapes);
  return success();
}

LogicalResult checkOpTypes(ModuleOp module, const OpRegistry &registry) {
  SymbolTable symbols(module);
  llvm::MapVector<StringRef, std::pair<NodeOp, size_t>> unsupported;
  module.walk([&](NodeOp node) {
    StringRef type = node.getOpType();
    if (!registry.find(type) && !symbols.lookup(node.getOpTypeAttr()))
      ++unsupported.try_emplace(type, node, 0).first->second.second;
  });
  if (unsupported.empty())
    return success();
  InFlightDiagnostic error = emitError(module.getLoc(), "unsupported ops: ");
  llvm::ListSeparator separator;
  for (auto &[type, uses] : unsupported) {
    auto [first, count] = uses;
    error << StringRef(separator) << type << " (";
    if (auto opset =
            dyn_cast_if_present<IntegerAttr>(first.findAttribute("opset")))
      error << "opset " << opset.getValue().getSExtValue() << ", ";
    error << "node '" << first.getNodeName() << "'";
    if (count > 1)
      error << " and " << count - 1 << " more";
    error << ")";
  }
  if (unsupported.contains("VariableV2") || unsupported.contains("Variable"))
    error << ". Freeze the graph, or feed its variables";
  return error;
}

FailureOr<Signature> lowerGraph(ModuleOp module,
                                const LoweringOptions &options) {
  module.getContext()->loadDialect<TreadleDialect, func::FuncDialect>();
  if (failed(checkOpTypes(module, *options.registry)))
    return failure();
  for (Type argument : options.arguments)
    for (Type leaf : getLeaves(argument))
      if (!isTensorType(leaf))
        return emitError(module.getLoc(), "an argument cannot have the type ")
               << leaf;
  if (!options.leastShapes.empty())
    return GraphLowering(module, options, /*boundsSizes=*/true).run();
  // The rules for dynamic sizes know what the built-in lowerings do.
  bool makesSizes = options.registry == &OpRegistry::getBuiltin() &&
                    module
                        .walk([](NodeOp node) {
                          return BoundedNodes::makesSizes(node.getOpType())
                                     ? WalkResult::interrupt()
                                     : WalkResult::advance();
                        })
                        .wasInterrupted();
  if (makesSizes) {
    ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
    OwningOpRef<ModuleOp> copy = module.clone();
    if (FailureOr<Signature> signature =
            GraphLowering(*copy, options, /*boundsSizes=*/true).run();
        succeeded(signature)) {
      module.getBodyRegion().takeBody(copy->getBodyRegion());
      module->setAttrs((*copy)->getAttrDictionary());
      return signature;
    }
    if (options.cutBefore)
      *options.cutBefore = {};
  }
  return GraphLowering(module, options, /*boundsSizes=*/false).run();
}

} // namespace graph

namespace {
struct ConvertGraphToTreadlePass
    : impl::ConvertGraphToTreadlePassBase<ConvertGraphToTreadlePass> {
  using Base::Base;

  LogicalResult convert(ModuleOp module) {
    graph::LoweringOptions options;
    for (const std::string &text : arguments)
      if (!options.arguments.emplace_back(parseType(text, &getContext())))
        return failure();
    if (failed(graph::addDeclaredArguments(module, options)))
      return failure();
    if (partitions > 0)
      options.partitions = partitions;
    return graph::lowerGraph(module, options);
  }

  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace treadle
