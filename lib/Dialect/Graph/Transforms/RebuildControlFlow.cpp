//===- RebuildControlFlow.cpp - Remove Switch and Merge -------------------===//
//
// Loops go first, since that leaves no cycle. The outermost constructs are
// rebuilt, and then the functions that this made.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Graph/Transforms/Passes.h"
#include "Dialect/Graph/Transforms/Rebuild.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace treadle::graph {

#define GEN_PASS_DEF_REBUILDCONTROLFLOWPASS
#include "Dialect/Graph/Passes.h.inc"

StringRef getPlainType(Operation *op) {
  auto node = dyn_cast_if_present<NodeOp>(op);
  StringRef type = node ? node.getOpType() : "";
  type.consume_front("Ref");
  return type;
}

CalleeAttr Outliner::outline(const Twine &name, Location loc,
                             size_t numArguments, ValueRange results,
                             ValueRange controls, Boundary boundary) {
  OpBuilder builder(loc.getContext());
  auto function = FunctionOp::create(builder, loc, name.str(),
                                     /*extracted=*/true, DictionaryAttr());
  symbols.insert(function);
  functions.push_back(function);
  Block *body = builder.createBlock(
      &function.getRegion(), {},
      SmallVector<Type>(numArguments, builder.getType<DataType>()),
      SmallVector<Location>(numArguments, loc));

  auto end = ReturnOp::create(builder, loc, results, controls);
  builder.setInsertionPoint(end);
  IRMapping copies;
  for (Operation *node : findAncestors(end.getOperands(), [&](Value edge) {
         return boundary(edge).has_value();
       })) {
    IRMapping unchanged;
    copies.map(node->getResults(),
               builder.clone(*node, unchanged)->getResults());
    copied.insert(node);
  }
  auto reconnect = [&](MutableOperandRange edges) {
    SmallVector<Value> inside;
    for (Value edge : OperandRange(edges)) {
      std::optional<int64_t> argument = boundary(edge);
      if (!argument)
        inside.push_back(copies.lookup(edge));
      else if (isa<DataType>(edge.getType()))
        inside.push_back(body->getArgument(*argument));
    }
    edges.assign(inside);
  };
  for (NodeOp node : function.getOps<NodeOp>()) {
    reconnect(node.getInputsMutable());
    reconnect(node.getControlsMutable());
  }
  reconnect(end.getValuesMutable());
  reconnect(end.getControlsMutable());
  return CalleeAttr::get(loc.getContext(), function.getSymNameAttr(),
                         builder.getDictionaryAttr({}));
}

static LogicalResult rebuild(FunctionOp function, SymbolTable &symbols,
                             int depth, int64_t &nodesLeft) {
  if (depth > kMaxNestingDepth)
    return emitError(function.getLoc())
           << "loops and branches nest more than " << kMaxNestingDepth
           << " deep at '" << function.getSymName() << "'";
  if ((nodesLeft -= std::ssize(function.getBody()->getOperations())) < 0)
    return emitError(function.getLoc())
           << "rebuilding loops and branches copies too many nodes at '"
           << function.getSymName() << "'";
  Outliner outliner(symbols);
  prune(function);
  if (failed(rebuildLoops(function, outliner)) || failed(sort(function)) ||
      failed(rebuildBranches(function, outliner)) || failed(sort(function)))
    return failure();
  for (FunctionOp made : outliner.functions) {
    made.setExtracted(function.getExtracted());
    made.setDefaultsAttr(function.getDefaultsAttr());
    if (failed(rebuild(made, symbols, depth + 1, nodesLeft)))
      return failure();
  }
  return success();
}

LogicalResult rebuildControlFlow(ModuleOp module) {
  // A node is copied once for each level around it, unless both the condition
  // and the body of a loop need it. That doubles the copies at each level.
  int64_t nodesLeft = 1 << 18;
  module.walk([&](Operation *) { nodesLeft += kMaxNestingDepth; });
  SymbolTable symbols(module);
  for (FunctionOp function : llvm::to_vector(module.getOps<FunctionOp>()))
    if (failed(rebuild(function, symbols, 0, nodesLeft)))
      return failure();
  return success();
}

namespace {
struct RebuildControlFlowPass
    : impl::RebuildControlFlowPassBase<RebuildControlFlowPass> {
  void runOnOperation() override {
    if (failed(rebuildControlFlow(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace treadle::graph
