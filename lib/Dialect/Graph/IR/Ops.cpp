//===- Ops.cpp - The graph dialect and its ops ----------------------------===//

#include "treadle/Dialect/Graph/IR/Ops.h"

#include "Dialect/BytecodeVersion.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace treadle::graph;

static ParseResult parseCount(OpAsmParser &parser,
                              SmallVectorImpl<Type> &types) {
  uint16_t count = 0;
  if (parser.parseInteger(count))
    return failure();
  types.assign(count, DataType::get(parser.getContext()));
  return success();
}

static void printCount(OpAsmPrinter &printer, Operation *, TypeRange types) {
  printer << types.size();
}

#include "treadle/Dialect/Graph/IR/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "treadle/Dialect/Graph/IR/Types.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "treadle/Dialect/Graph/IR/Attributes.cpp.inc"

#define GET_OP_CLASSES
#include "treadle/Dialect/Graph/IR/Ops.cpp.inc"

namespace treadle::graph {

void GraphDialect::initialize() {
  addInterfaces<VersionedBytecode>();
  addTypes<ControlType, DataType, ListType, NamedType, VariableType>();
  addAttributes<CalleeAttr, LeadingAttr, UnboundAttr>();
  addOperations<FunctionOp, GraphOp, NodeOp, ReturnOp>();
}

bool isNamed(Type type, StringRef spelling) {
  auto named = dyn_cast_if_present<NamedType>(type);
  return named && named.getSpelling() == spelling;
}

Endpoint Endpoint::parse(StringRef text) {
  if (text.consume_front("^"))
    return {text, std::nullopt};
  auto [node, number] = text.rsplit(':');
  uint64_t output = 0;
  if (number.getAsInteger(10, output))
    return {text, 0};
  return {node, output};
}

LogicalResult GraphOp::verifyRegions() {
  DenseMap<StringAttr, NodeOp> nodes;
  for (Operation &op : *getBody()) {
    auto node = dyn_cast<NodeOp>(op);
    if (!node)
      return op.emitError("expected only nodes in a graph");
    if (!nodes.try_emplace(node.getNodeNameAttr(), node).second)
      return node.report() << "two nodes are named '" << node.getNodeName()
                           << "'";
  }
  return success();
}

LogicalResult FunctionOp::verifyRegions() {
  Block &body = *getBody();
  if (!llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<DataType>) ||
      body.empty() || !isa<ReturnOp>(body.back()) ||
      !llvm::all_of(body.without_terminator(), llvm::IsaPred<NodeOp>))
    return emitOpError("expected data arguments, nodes and then a return");
  return success();
}

ReturnOp FunctionOp::getReturn() { return cast<ReturnOp>(getBody()->back()); }

void NodeOp::build(OpBuilder &builder, OperationState &state, StringRef type,
                   StringRef name, size_t numOutputs, ValueRange inputs,
                   ValueRange controls, DictionaryAttr attributes) {
  build(builder, state,
        SmallVector<Type>(numOutputs, builder.getType<DataType>()),
        builder.getType<ControlType>(), type, name, inputs, controls,
        StringAttr(), StringAttr(),
        attributes && !attributes.empty() ? attributes : DictionaryAttr());
}

Attribute NodeOp::findAttribute(StringRef name) {
  DictionaryAttr attributes = getNodeAttrsAttr();
  return attributes ? attributes.get(name) : Attribute();
}

StringRef NodeOp::getPlacement() {
  StringRef assigned = getAssignedDevice().value_or("");
  return assigned.empty() ? getDevice().value_or("") : assigned;
}

Location NodeOp::getTag(StringRef scope) {
  return NameLoc::get(
      StringAttr::get(getContext(),
                      scope + getNodeName() + " (" + getOpType() + ")"),
      getLoc());
}

} // namespace treadle::graph
