//===- Variables.cpp - Resource variables ---------------------------------===//
//
// Nodes are lowered in an order that respects control edges, so a variable is
// just the value that was last assigned to it.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/GraphLowering.h"
#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

static Variable *findVariable(Node &n, size_t input) {
  std::optional<size_t> number = n.expression(input).variable;
  n.require(number.has_value(),
            "expected input " + Twine(input) + " to be a variable's handle");
  return number ? &n.getGraph().variables[*number] : nullptr;
}

Array readVariable(Node &n, size_t input, bool checksType) {
  Variable *variable = findVariable(n, input);
  if (!variable || !variable->contents)
    return n.fail("variable '" + (variable ? variable->name : "") +
                  "' has no value; feed it, or freeze the graph");
  Array contents(n, variable->contents);
  if (auto expected = n.get<Type>("dtype", contents.element());
      checksType && expected != contents.element())
    n.fail("expected variable '" + variable->name + "' to hold " +
           toString(expected) + ", but got " + toString(contents.element()));
  return contents;
}

Outputs writeVariable(Node &n, Array contents, size_t input) {
  if (Variable *variable = findVariable(n, input)) {
    variable->contents = contents;
    variable->isWritten = true;
  }
  return {};
}

Outputs updateVariable(Node &n, Array contents, size_t input) {
  requireShape(contents, readVariable(n, input).shape(), "the new value");
  return writeVariable(n, contents, input);
}

static Outputs lowerAssign(Node &n) {
  n.require(n.get<Type>("dtype", n[1].element()) == n[1].element(),
            "expected a value of the type that attribute 'dtype' says");
  Variable *variable = findVariable(n, 0);
  return variable && variable->contents && n.get("validate_shape", false)
             ? updateVariable(n, n[1])
             : writeVariable(n, n[1]);
}

void addVariableOps(OpRegistry &ops) {
  ops.beginFamily("Variables");
  ops.add("ReadVariableOp", 1, [](Node &n) { return readVariable(n); });
  ops.add("AssignVariableOp", 2, lowerAssign);
  ops.add("AssignAddVariableOp", 2,
          [](Node &n) { return updateVariable(n, readVariable(n) + n[1]); });
  ops.add("AssignSubVariableOp", 2,
          [](Node &n) { return updateVariable(n, readVariable(n) - n[1]); });
  ops.add("VariableShape", 1, [](Node &n) {
    return constant(n, readVariable(n).shape(),
                    n.get<Type>("out_type", n.getBuilder().getI32Type()));
  });
  ops.add("VarIsInitializedOp", 1, [](Node &n) {
    Variable *variable = findVariable(n, 0);
    return full(n, {}, n.getBuilder().getI1Type(),
                variable && variable->contents);
  });
  ops.add("DisableCopyOnRead", 1, [](Node &) { return Outputs(); });
  ops.add("ResourceGather", 2, [](Node &n) {
    auto batchRank = n.get<int64_t>("batch_dims", 0);
    return gather(readVariable(n), n[1], batchRank, batchRank);
  });
  ops.add("ResourceGatherNd", 2,
          [](Node &n) { return gatherNdByPolicy(readVariable(n), n[1]); });
  for (auto [name, combine] :
       {std::pair<const char *, BinaryFunction>{"Add", apply<AddOp>},
        {"Sub", apply<SubOp>},
        {"Mul", apply<MulOp>},
        {"Div", apply<DivOp>},
        {"Max", apply<MaxOp>},
        {"Min", apply<MinOp>},
        {"Update", overwrite}}) {
    ops.add(std::string("ResourceScatter") + name, 3, [combine](Node &n) {
      return writeVariable(n, scatter(readVariable(n), n[1], n[2], combine));
    });
    if (!llvm::is_contained({"Mul", "Div"}, StringRef(name)))
      ops.add(std::string("ResourceScatterNd") + name, 3, [combine](Node &n) {
        return writeVariable(
            n, scatterNdByPolicy(readVariable(n), n[1], n[2], combine));
      });
  }
  ops.add("ResourceStridedSliceAssign", 5, [](Node &n) {
    return writeVariable(n, assignSubscript(readVariable(n)));
  });
}

} // namespace treadle::graph
