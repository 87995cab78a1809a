//===- Loops.cpp - Turns Loop and Scan into While -------------------------===//
//
// The state of the While is, in this order: the trip, the number of trips, the
// condition, the values that the body carries, the scan outputs so far, the
// scan inputs, and the values that the body captures.
//
//===----------------------------------------------------------------------===//

#include "Import/ONNX/Body.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// Whether an edge is the constant true or, failing that, the given argument.
static bool isAlwaysTrue(Value edge, Value trueArgument = {}) {
  // A damaged graph may have a cycle of these.
  for (int hops = 0; hops < 16; ++hops) {
    auto node = edge.getDefiningOp<NodeOp>();
    if (!node)
      return edge == trueArgument;
    if (node.getOpType() == "Const") {
      auto value = cast<DenseElementsAttr>(node.findAttribute("value"));
      return value.size() == 1 && value.getElementType().isInteger(1) &&
             value.getSplatValue<bool>();
    }
    constexpr int64_t kBoolCode = 9;
    auto to = dyn_cast_if_present<IntegerAttr>(node.findAttribute("to"));
    if (node.getInputs().size() != 1 || node.getOpType() != "onnx.Cast" ||
        !to || to.getInt() != kBoolCode)
      return false;
    edge = node.getInputs()[0];
  }
  return false;
}

static bool isAbsent(Value edge) {
  auto node = edge.getDefiningOp<NodeOp>();
  return node && node.getOpType() == "onnx._Absent";
}

namespace {
class LoopBuilder {
public:
  LoopBuilder(Body &body, ReadNode &node)
      : body(body), node(node), b(body.builder),
        isScan(node.type == "onnx.Scan") {}

  FailureOr<Edges> build() {
    if (failed(countParts()))
      return failure();
    ArrayRef<Value> inputs = ArrayRef(node.inputs).drop_front(isScan ? 0 : 2);
    Value trips, condition = body.addConstant(node.name, b.getBoolAttr(true));
    Edges scanned;
    for (Value input : inputs.drop_front(numCarried)) {
      NodeOp begin = body.add("onnx._BeginScanInput", node.name, 2,
                              trips ? Edges{input, trips} : Edges{input},
                              getOrder("scan_input", scanned.size()));
      scanned.push_back(begin->getResult(0));
      trips = begin->getResult(1);
    }
    if (!isScan) {
      Value endless =
          body.addConstant(node.name, b.getI64IntegerAttr(INT64_MAX));
      trips = apply(body, "onnx._Scalar", {node.inputs[0], endless});
      // The specification ignores the body's condition if the node has none,
      // but its reference and ONNX Runtime do not, and models rely on that.
      bool startsTrue =
          isAbsent(node.inputs[1]) || isAlwaysTrue(node.inputs[1]);
      mayEndEarly =
          !startsTrue || !isAlwaysTrue(step.getReturn().getValues()[0],
                                       step.getBody()->getArgument(1));
      if (!startsTrue)
        condition = apply(body, "onnx._Scalar", {node.inputs[1], condition});
    }

    Edges state = {body.addConstant(node.name, b.getI64IntegerAttr(0)), trips,
                   condition};
    llvm::append_range(state, inputs.take_front(numCarried));
    for (size_t i = 0; i < numScanOutputs; ++i)
      state.push_back(
          apply(body, "onnx._BeginScanOutput", trips, getExactness()));
    state.append(scanned);
    llvm::append_range(state, node.captures);
    if (state.size() >= NodeOp::kOutputLimit)
      return node.report() << "the loop has too many values";
    NodeOp loop = body.add("While", node.name, state.size(), state,
                           {{"cond", getCallee(buildCondition(state.size()))},
                            {"body", getCallee(buildStep(state.size()))}});

    Edges outputs(loop.getOutputs().slice(kFirstCarried, numCarried));
    for (size_t i = 0; i < numScanOutputs; ++i) {
      NamedAttrList attributes = getOrder("scan_output", i);
      if (Attribute empty = getEmptyOutput(i))
        attributes.set("empty", empty);
      outputs.push_back(apply(body, "onnx._EndScanOutput",
                              {loop->getResult(kFirstCarried + numCarried + i),
                               mayEndEarly ? loop->getResult(kTrip) : trips},
                              attributes));
    }
    return outputs;
  }

private:
  enum : uint8_t { kTrip, kTrips, kCondition, kFirstCarried };

  LogicalResult countParts() {
    for (NamedAttribute named : node.attributes)
      if (StringRef name = named.getName();
          name != "body" &&
          !(isScan &&
            llvm::is_contained({"num_scan_inputs", "scan_input_axes",
                                "scan_input_directions", "scan_output_axes",
                                "scan_output_directions"},
                               name)))
        return node.report()
               << "the attribute '" << name << "' is not supported";
    if (node.subgraphs.size() != 1 || node.subgraphs[0].first != "body")
      return node.report() << "expected attribute 'body' to be a graph";
    step = node.subgraphs[0].second;
    while (!isScan && node.inputs.size() < 2)
      node.inputs.push_back(body.find(""));
    auto count = dyn_cast_if_present<IntegerAttr>(
        node.attributes.get("num_scan_inputs"));
    if (isScan && (!count || count.getInt() < 1 ||
                   count.getInt() > std::ssize(node.inputs)))
      return node.report() << "expected attribute 'num_scan_inputs' to be "
                           << "from 1 to " << node.inputs.size();
    numScanInputs = isScan ? count.getInt() : 0;
    numCarried = node.inputs.size() - (isScan ? numScanInputs : 2);
    size_t arguments = step.getBody()->getNumArguments() - node.captures.size();
    size_t results = step.getReturn().getValues().size();
    if (arguments != node.inputs.size() || results < !isScan + numCarried)
      return node.report() << "expected the body to have " << node.inputs.size()
                           << " inputs and at least " << !isScan + numCarried
                           << " outputs, but got " << arguments << " and "
                           << results;
    numScanOutputs = results - !isScan - numCarried;
    return success();
  }

  Value apply(Body &where, StringRef type, ValueRange inputs,
              ArrayRef<NamedAttribute> attributes = {}) {
    return where.add(type, node.name, 1, inputs, attributes)->getResult(0);
  }

  NamedAttribute getExactness() {
    return {"is_exact", b.getI64IntegerAttr(!mayEndEarly)};
  }

  /// Returns a scan output of no trips, if the body declares its element type.
  /// As in ONNX Runtime, a size that is not declared is zero.
  Attribute getEmptyOutput(size_t position) {
    const auto &declared =
        node.lastSubgraph
            ->outputs(static_cast<int>(!isScan + numCarried + position))
            .type()
            .tensor();
    Type element = importElementType(b, declared.data_type());
    SmallVector<int64_t> sizes = {0};
    for (const auto &size : declared.shape().sizes())
      sizes.push_back(std::max<int64_t>(size.value(), 0));
    auto type = element ? RankedTensorType::get(sizes, element) : nullptr;
    return type && isTensorType(type)
               ? DenseElementsAttr::getFromRawBuffer(type, {})
               : Attribute();
  }

  /// The trip and the condition are scalars, unless the body declares a vector.
  Value fitToDeclaration(Body &where, Value scalar, int position) {
    const auto &declared = node.lastSubgraph->inputs(position).type().tensor();
    if (declared.shape().sizes_size() != 1)
      return scalar;
    return apply(where, "onnx.Unsqueeze", scalar,
                 NamedAttribute("axes", b.getI64ArrayAttr({0})));
  }

  NamedAttrList getOrder(StringRef prefix, size_t position) {
    NamedAttrList order;
    order.set("position", b.getI64IntegerAttr(position));
    for (StringRef name : {"axes", "directions"})
      if (Attribute list = node.attributes.get((prefix + "_" + name).str()))
        order.set(name, list);
    return order;
  }

  /// Makes a function of the state, which returns what `compute` does.
  FunctionOp buildFunction(StringRef name, size_t stateSize,
                           function_ref<Edges(Body &, Edges)> compute) {
    FunctionOp function = body.file.addFunction(name);
    Body inner(body.file, *function.getBody());
    for (size_t i = 0; i < stateSize; ++i)
      std::ignore = inner.addArgument("");
    Edges results = compute(inner, Edges(function.getBody()->getArguments()));
    ReturnOp::create(inner.builder, node.loc, results, ValueRange());
    return function;
  }

  FunctionOp buildCondition(size_t stateSize) {
    return buildFunction("condition", stateSize, [&](Body &in, Edges state) {
      Value holds = apply(in, "onnx.Less", {state[kTrip], state[kTrips]});
      return Edges{mayEndEarly
                       ? apply(in, "onnx.And", {holds, state[kCondition]})
                       : holds};
    });
  }

  FunctionOp buildStep(size_t stateSize) {
    return buildFunction("step", stateSize, [&](Body &in, Edges state) {
      MutableArrayRef<Value> rest =
          MutableArrayRef(state).drop_front(kFirstCarried);
      MutableArrayRef<Value> carried = rest.take_front(numCarried),
                             lists = rest.slice(numCarried, numScanOutputs);
      rest = rest.drop_front(numCarried + numScanOutputs);
      Edges arguments;
      if (!isScan)
        arguments = {fitToDeclaration(in, state[kTrip], 0),
                     fitToDeclaration(in, state[kCondition], 1)};
      llvm::append_range(arguments, carried);
      for (Value input : rest.take_front(numScanInputs))
        arguments.push_back(
            apply(in, "onnx._ReadScanInput", {input, state[kTrip]}));
      llvm::append_range(arguments, rest.drop_front(numScanInputs));

      ValueRange results =
          in.add("PartitionedCall", node.name,
                 !isScan + numCarried + numScanOutputs, arguments,
                 NamedAttribute("f", getCallee(step)))
              .getOutputs();
      if (mayEndEarly)
        state[kCondition] = apply(in, "onnx._Scalar", results[0]);
      results = results.drop_front(!isScan);
      llvm::copy(results.take_front(numCarried), carried.begin());
      for (auto [list, item] : llvm::zip(lists, results.drop_front(numCarried)))
        list =
            apply(in, "onnx._AppendScanOutput", {list, item}, getExactness());
      state[kTrip] = apply(
          in, "onnx.Add",
          {state[kTrip], in.addConstant(node.name, b.getI64IntegerAttr(1))});
      return state;
    });
  }

  Body &body;
  ReadNode &node;
  Builder &b;
  bool isScan, mayEndEarly = false;
  FunctionOp step;
  size_t numCarried = 0, numScanInputs = 0, numScanOutputs = 0;
};
} // namespace

FailureOr<Edges> addLoop(Body &body, ReadNode &node) {
  return LoopBuilder(body, node).build();
}

} // namespace treadle::graph::onnx
