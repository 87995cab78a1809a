//===- GraphLowering.cpp - Lowers functions node by node ------------------===//

#include "Conversion/Graph/GraphLowering.h"

#include "Conversion/Graph/Arrays.h"
#include "Conversion/Graph/NodeSharding.h"
#include "Dialect/Graph/Transforms/Cut.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Import/Limits.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

#include "Dialect/Treadle/IR/Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace treadle::graph {

/// A few nested calls can expand to more nodes than fit in memory.
constexpr int64_t kMaxInlinedNodes = 1 << 20;
/// Sizes and axes are short lists of integers, and take few values. Compiling
/// for each value of anything else is a last resort.
constexpr int64_t kMaxSizesInFeed = 64;

ListType List::getType() const {
  if (!storage->value)
    return declared;
  auto all = cast<RankedTensorType>(storage->value.getType());
  return ListType::get(all.getContext(), declared.getCapacity(),
                       all.clone(all.getShape().drop_front()),
                       declared.getGrows());
}

Expression withList(ListType type, Value length,
                    std::shared_ptr<List::Storage> storage) {
  Expression expression;
  expression.list =
      std::make_shared<List>(List{type, length, std::move(storage)});
  return expression;
}

std::shared_ptr<List::Storage> toStorage(Value items) {
  return std::make_shared<List::Storage>(List::Storage{items, {}});
}

Expression withSequence(ArrayRef<Value> items) {
  Expression expression;
  expression.sequence = std::make_shared<SmallVector<Value>>(items);
  return expression;
}

GraphLowering::GraphLowering(ModuleOp module, const LoweringOptions &options,
                             bool boundsSizes)
    : evaluator([this](BlockArgument leaf) { return compileIn(leaf); }),
      module(module), options(options), symbols(module),
      nodesLeft(kMaxInlinedNodes) {
  module.walk([&](NodeOp) { ++nodesLeft; });
  body.emplaceBlock();
  if (boundsSizes)
    bounded.emplace(evaluator);
}

std::shared_ptr<List::Storage> GraphLowering::makeZeroStorage(Location loc) {
  return std::make_shared<List::Storage>(
      List::Storage{{}, [this, loc](RankedTensorType type) -> Value {
                      OpBuilder builder(loc.getContext());
                      builder.setInsertionPointToStart(&body.front());
                      return TensorBuilder(builder, loc).zeros(type);
                    }});
}

void GraphLowering::suggestCut() {
  if (options.cutBefore)
    *options.cutBefore = current;
}

void GraphLowering::failForCut(Node &node, const Twine &message) {
  if (!node.hasFailed())
    suggestCut();
  node.fail(message);
}

//===----------------------------------------------------------------------===//
// Nodes and calls
//===----------------------------------------------------------------------===//

/// By convention, the attribute `T` is the type of some input or output.
static void checkElementType(Node &node, ArrayRef<Expression> outputs) {
  Attribute declared = node.find("T");
  if (!declared || isa<ArrayAttr>(declared))
    return;
  auto expected = node.get<Type>("T");
  Type actual;
  for (const Expression &edge :
       llvm::concat<const Expression>(outputs, node.getExpressions())) {
    if (!edge.value || getElementTypeOrSelf(edge.value) == expected)
      return;
    actual = actual ? actual : getElementTypeOrSelf(edge.value);
  }
  if (actual)
    node.fail("expected elements of type " + toString(expected) +
              ", as attribute 'T' says, but got " + toString(actual));
}

static void checkRanks(Node &node, ArrayRef<Expression> outputs) {
  for (const Expression &output : outputs)
    if (int64_t rank = output.value ? std::ssize(getShape(output.value)) : 0;
        rank > kMaxRank)
      node.fail("expected a rank of at most " + Twine(kMaxRank) + ", but got " +
                Twine(rank));
}

FailureOr<Outputs> GraphLowering::lowerNode(NodeOp source, const Scope &scope,
                                            ArrayRef<Expression> given) {
  Outputs inputs(given.begin(), given.end());
  // This is the listener of the node's builder, so it must outlive the node.
  NodeSharding sharding;
  Node node(*this, scope, source, inputs);
  if (!node.require(--nodesLeft >= 0, "inlining calls adds more than " +
                                          Twine(kMaxInlinedNodes) + " nodes") ||
      failed(sharding.begin(node, options.partitions)))
    return failure();

  Outputs outputs;
  const OpRegistry::Entry *entry = options.registry->find(source.getOpType());
  if (!entry) {
    DictionaryAttr bindings = source.getNodeAttrsAttr();
    outputs = call(
        node,
        CalleeAttr::get(source.getContext(), source.getOpTypeAttr(),
                        bindings ? bindings
                                 : DictionaryAttr::get(source.getContext())),
        inputs, scope.block);
  } else if (node.require(entry->numInputs == OpRegistry::kVariadic ||
                              std::cmp_equal(entry->numInputs, inputs.size()),
                          "expected " + Twine(entry->numInputs) +
                              " inputs, but got " + Twine(inputs.size()))) {
    outputs =
        bounded ? bounded->lower(node, inputs, *entry) : entry->lower(node);
    checkElementType(node, outputs);
    checkRanks(node, outputs);
  }
  size_t used = source.getOutputs().size();
  if (node.require(used <= outputs.size(),
                   "the node has " + Twine(outputs.size()) +
                       " outputs, but output " + Twine(used - 1) +
                       " is wanted; to only run a node, fetch '^" +
                       source.getNodeName() + "'"))
    sharding.finish(node, outputs);
  if (node.hasFailed())
    return failure();
  return outputs;
}

FailureOr<Outputs> GraphLowering::lowerBody(FunctionOp function,
                                            const Scope &scope,
                                            ArrayRef<Expression> arguments) {
  DenseMap<Value, Expression> edges;
  auto define = [&](ValueRange values, ArrayRef<Expression> expressions) {
    for (auto [value, expression] : llvm::zip(values, expressions))
      edges[value] = expression;
  };
  auto lookUp = [&](ValueRange values) {
    Outputs found;
    for (Value value : values)
      found.push_back(edges.lookup(value));
    return found;
  };
  define(function.getBody()->getArguments(), arguments);
  for (NodeOp node : function.getOps<NodeOp>()) {
    if (scope.depth == 0)
      current = node;
    FailureOr<Outputs> outputs =
        lowerNode(node, scope, lookUp(node.getInputs()));
    if (failed(outputs))
      return failure();
    define(node.getOutputs(), *outputs);
  }
  return lookUp(function.getReturn().getValues());
}

FunctionOp GraphLowering::findFunction(Node &caller, CalleeAttr callee) {
  if (caller.hasFailed())
    return {};
  FunctionOp function = findFunction(callee.getFunction());
  caller.require(function, "the library has no function '" +
                               callee.getFunction().strref() + "'");
  return function;
}

Outputs GraphLowering::call(Node &caller, CalleeAttr callee,
                            ArrayRef<Expression> arguments, Block *block) {
  FunctionOp function = findFunction(caller, callee);
  if (!function)
    return {};
  const Scope &outer = caller.getScope();
  size_t expected = function.getBody()->getNumArguments();
  if (!caller.require(outer.depth < kMaxNestingDepth,
                      "calls nest more than " + Twine(kMaxNestingDepth) +
                          " deep; recursion is not supported") ||
      !caller.require(expected == arguments.size(),
                      "expected " + Twine(expected) + " arguments for '" +
                          function.getSymName() + "', but got " +
                          Twine(arguments.size())))
    return {};

  Scope scope{block, outer.prefix, outer.bindings, outer.depth + 1};
  if (!function.getExtracted()) {
    scope.prefix += (caller.getSource().getNodeName() + "/").str();
    scope.bindings = bind(function, callee, outer.bindings);
  }
  FailureOr<Outputs> results = lowerBody(function, scope, arguments);
  if (failed(results))
    caller.setFailed();
  else if (bounded && block != outer.block &&
           !BoundedNodes::joinsSizes(caller.getOpType()))
    caller.require(!bounded->hasDynamic(*results),
                   "does not support a size that depends on data");
  return results.value_or(Outputs());
}

//===----------------------------------------------------------------------===//
// The entry function
//===----------------------------------------------------------------------===//

/// The name of the tensor that an argument feeds, if it has one.
static std::string getFeedName(BlockArgument argument) {
  for (Operation *user : argument.getUsers())
    if (auto feed = dyn_cast<NodeOp>(user); feed && feed.getOpType() == "_Feed")
      return getTensorName(feed);
  return "argument " + std::to_string(argument.getArgNumber());
}

Expression GraphLowering::addArgument(Type type, BlockArgument source) {
  std::string name = getFeedName(source);
  SmallVector<Value, 2> values;
  for (Type leaf : getLeaves(type)) {
    values.push_back(body.addArgument(
        leaf, NameLoc::get(StringAttr::get(type.getContext(), name))));
    leaves.emplace_back(name, nullptr);
  }
  Expression expression;
  if (isa<VariableType>(type)) {
    expression.variable = variables.size();
    variables.push_back(
        {name, source.getArgNumber(), values.empty() ? Value() : values[0]});
  } else if (auto list = dyn_cast<ListType>(type)) {
    auto storage = makeZeroStorage(source.getLoc());
    storage->value = values.size() > 1 ? values[1] : Value();
    expression = withList(list, values[0], storage);
  } else if (isa<TupleType>(type)) {
    expression = withSequence(values);
  } else if (values.empty()) {
    expression.constant = TypeAttr::get(type);
  } else {
    expression.value = values[0];
  }
  return expression;
}

llvm::Expected<DenseElementsAttr> GraphLowering::compileIn(BlockArgument leaf) {
  if (leaf.getOwner() != &body.front())
    return llvm::createStringError("it changes in a loop");
  auto &[name, value] = leaves[leaf.getArgNumber()];
  auto type = cast<RankedTensorType>(leaf.getType());
  if (options.cutBefore && !current.findAttribute(kAfterCutAttrName) &&
      (current.findAttribute(kPrefersCutAttrName) ||
       !type.getElementType().isInteger() ||
       type.getNumElements() > kMaxSizesInFeed))
    return llvm::createStringError("it depends on the data in '" + name + "'");
  if (options.getConstant)
    value = options.getConstant(leaf.getArgNumber(), type);
  if (!value)
    return llvm::createStringError("it depends on '" + name +
                                   "', whose value was not given");
  return value;
}

LogicalResult GraphLowering::addResult(const Expression &result, Value source,
                                       Signature &signature,
                                       SmallVectorImpl<Value> &returned) {
  if (result.value) {
    signature.results.push_back(result.value.getType());
    returned.push_back(result.value);
  } else if (result.list) {
    signature.results.push_back(result.list->getType());
    returned.push_back(result.list->length);
    if (auto types = getLeaves(result.list->getType()); types.size() > 1)
      returned.push_back(result.list->storage->get(types[1]));
  } else if (result.sequence) {
    signature.results.push_back(TupleType::get(
        module.getContext(), ValueRange(*result.sequence).getTypes()));
    llvm::append_range(returned, *result.sequence);
  } else if (result.variable && options.cutBefore) {
    signature.handles.emplace_back(signature.results.size(),
                                   variables[*result.variable].argument);
    signature.results.push_back(NoneType::get(module.getContext()));
  } else if (result.constant) {
    signature.results.push_back(NamedType::get(module.getContext(), "string"));
  } else {
    auto node = source.getDefiningOp<NodeOp>();
    return (node ? node.report() : emitError(source.getLoc()))
           << "cannot fetch a variable's handle; fetch a ReadVariableOp of it";
  }
  return success();
}

FailureOr<Signature> GraphLowering::run() {
  auto main = cast<FunctionOp>(module.front());
  Block &block = body.front();
  Outputs arguments;
  for (auto [type, source] :
       llvm::zip_equal(options.arguments, main.getBody()->getArguments())) {
    auto named = dyn_cast<NamedType>(type);
    StringRef alias = named ? StringRef(named.getSpelling()) : "";
    size_t first = 0;
    bool isAlias = alias.consume_front(kAliasPrefix) &&
                   !alias.getAsInteger(10, first) && first < arguments.size();
    arguments.push_back(isAlias ? Expression(arguments[first])
                                : addArgument(type, source));
  }
  if (!options.leastShapes.empty()) {
    OpBuilder builder(module.getContext());
    builder.setInsertionPointToEnd(&block);
    ArrayBuilder b(builder, main.getLoc());
    Values padded = bounded->shapes.beginFunction(b, block.getArguments(),
                                                  options.leastShapes);
    for (auto [argument, value] : llvm::zip_equal(arguments, padded))
      argument.value = value;
  }
  FailureOr<Outputs> results =
      lowerBody(main,
                {&block, getCallers(main.getDefaultsAttr()).str(),
                 main.getDefaultsAttr()},
                arguments);
  if (failed(results))
    return failure();

  // A result of a dynamic size cannot be sharded.
  if (bounded && bounded->hasDynamic(*results) &&
      (options.partitions > 1 ||
       body.walk([](Operation *op) {
             return isa<ConstrainOp>(op) ||
                            op->hasAttr(ShardingAttr::kAttributeName)
                        ? WalkResult::interrupt()
                        : WalkResult::advance();
           })
           .wasInterrupted()))
    return failure();

  Signature signature;
  SmallVector<Value> returned;
  for (auto [result, source] :
       llvm::zip(*results, main.getReturn().getValues()))
    if (failed(addResult(result, source, signature, returned)))
      return failure();
  for (const Variable &variable : variables) {
    if (!variable.isWritten)
      continue;
    signature.written.push_back(variable.argument);
    returned.push_back(variable.contents);
  }
  OpBuilder builder(module.getContext());
  builder.setInsertionPointToEnd(&block);
  auto end = func::ReturnOp::create(builder, module.getLoc(), returned);

  builder.setInsertionPointToStart(&block);
  for (BlockArgument leaf : block.getArguments()) {
    DenseElementsAttr value = leaves[leaf.getArgNumber()].second;
    if (!value)
      continue;
    signature.constants.push_back(leaf.getArgNumber());
    leaf.replaceAllUsesWith(ConstantOp::create(builder, leaf.getLoc(), value));
  }
  SmallVector<DictionaryAttr> names;
  for (const auto &[name, constant] : leaves)
    if (!constant)
      names.push_back(builder.getDictionaryAttr(
          builder.getNamedAttr(kNameAttrName, builder.getStringAttr(name))));
  block.eraseArguments([&](BlockArgument leaf) {
    return static_cast<bool>(leaves[leaf.getArgNumber()].second);
  });

  module.getBody()->clear();
  builder.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(
      builder, module.getLoc(), "main",
      builder.getFunctionType(block.getArgumentTypes(), end.getOperandTypes()),
      /*attrs=*/{}, names);
  function.getBody().takeBody(body);
  if (bounded && failed(bounded->shapes.finishFunction(function)))
    return failure();
  return signature;
}

} // namespace treadle::graph
