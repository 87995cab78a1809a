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
  addOperations<FunctionOp, GraphOp, InputOp, NodeOp, OutputOp, ReturnOp>();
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
  DenseSet<StringAttr> nodes, inputs, outputs;
  DenseSet<Value> fed;
  for (Operation &op : *getBody()) {
    if (auto node = dyn_cast<NodeOp>(op)) {
      if (!nodes.insert(node.getNodeNameAttr()).second)
        return node.report()
               << "two nodes are named '" << node.getNodeName() << "'";
    } else if (auto input = dyn_cast<InputOp>(op)) {
      if (!inputs.insert(input.getPortNameAttr()).second)
        return op.emitError("two inputs are named '")
               << input.getPortName() << "'";
      if (!fed.insert(input.getTensor()).second)
        return op.emitError("the input '")
               << input.getPortName() << "' feeds the tensor of another input";
    } else if (auto output = dyn_cast<OutputOp>(op)) {
      if (!outputs.insert(output.getPortNameAttr()).second)
        return op.emitError("two outputs are named '")
               << output.getPortName() << "'";
    } else {
      return op.emitError("expected only nodes, inputs and outputs in a graph");
    }
  }
  return success();
}

template <typename PortOp>
static LogicalResult verifyPort(PortOp port) {
  ArrayAttr names = port.getSizeNamesAttr();
  auto type = dyn_cast_if_present<RankedTensorType>(
      port.getDeclaredType().value_or(Type()));
  if (names && (!type || type.getShape().size() != names.size()))
    return port.emitOpError("expected a tensor type of rank ")
           << names.size() << ", as that many sizes have names";
  return success();
}

LogicalResult InputOp::verify() { return verifyPort(*this); }
LogicalResult OutputOp::verify() { return verifyPort(*this); }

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
