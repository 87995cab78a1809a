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

static Array read(Node &n, size_t input = 0) {
  Variable *variable = findVariable(n, input);
  if (!variable || !variable->contents)
    return n.fail("variable '" + (variable ? variable->name : "") +
                  "' has no value; feed it, or freeze the graph");
  Array contents(n, variable->contents);
  if (auto expected = n.get<Type>("dtype", contents.element());
      expected != contents.element())
    n.fail("expected variable '" + variable->name + "' to hold " +
           toString(expected) + ", but got " + toString(contents.element()));
  return contents;
}

static Outputs write(Node &n, Array contents, size_t input = 0) {
  if (Variable *variable = findVariable(n, input)) {
    variable->contents = contents;
    variable->isWritten = true;
  }
  return {};
}

/// Assigns a value of the shape that the variable has.
static Outputs update(Node &n, Array contents, size_t input = 0) {
  requireShape(contents, read(n, input).shape(), "the new value");
  return write(n, contents, input);
}

static Outputs lowerAssign(Node &n) {
  n.require(n.get<Type>("dtype", n[1].element()) == n[1].element(),
            "expected a value of the type that attribute 'dtype' says");
  Variable *variable = findVariable(n, 0);
  return variable && variable->contents && n.get("validate_shape", false)
             ? update(n, n[1])
             : write(n, n[1]);
}

static Outputs applyMomentum(Node &n) {
  Array rate = n[2], gradient = n[3], momentum = n[4];
  Array velocity = read(n, 1) * momentum + gradient;
  update(n, velocity, 1);
  return update(n, read(n) - rate * (n.get("use_nesterov", false)
                                         ? gradient + velocity * momentum
                                         : velocity));
}

static Outputs applyKerasMomentum(Node &n) {
  Array step = n[2] * n[3], momentum = n[4];
  Array velocity = read(n, 1) * momentum - step;
  update(n, velocity, 1);
  return update(n, read(n) + (n.get("use_nesterov", false)
                                  ? velocity * momentum - step
                                  : velocity));
}

static Outputs applyAdam(Node &n) {
  Array beta1 = n[6], beta2 = n[7], gradient = n[9];
  Array rate = n[5] * sqrt(1 - n[4]) / (1 - n[3]);
  Array m = read(n, 1) + (gradient - read(n, 1)) * (1 - beta1);
  Array v = read(n, 2) + (gradient * gradient - read(n, 2)) * (1 - beta2);
  update(n, m, 1);
  update(n, v, 2);
  if (n.get("use_nesterov", false))
    m = m * beta1 + gradient * (1 - beta1);
  return update(n, read(n) - m * rate / (sqrt(v) + n[8]));
}

void addVariableOps(OpRegistry &ops) {
  ops.beginFamily("Variables");
  ops.add("ReadVariableOp", 1, [](Node &n) { return read(n); });
  ops.add("AssignVariableOp", 2, lowerAssign);
  ops.add("AssignAddVariableOp", 2,
          [](Node &n) { return update(n, read(n) + n[1]); });
  ops.add("AssignSubVariableOp", 2,
          [](Node &n) { return update(n, read(n) - n[1]); });
  ops.add("VariableShape", 1, [](Node &n) {
    return constant(n, read(n).shape(),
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
    return gather(read(n), n[1], batchRank, batchRank);
  });
  ops.add("ResourceGatherNd", 2,
          [](Node &n) { return gatherNdByPolicy(read(n), n[1]); });
  for (auto [name, combine] :
       {std::pair<const char *, BinaryFunction>{"Add", apply<AddOp>},
        {"Sub", apply<SubOp>},
        {"Mul", apply<MulOp>},
        {"Div", apply<DivOp>},
        {"Max", apply<MaxOp>},
        {"Min", apply<MinOp>},
        {"Update", overwrite}}) {
    ops.add(std::string("ResourceScatter") + name, 3, [combine](Node &n) {
      return write(n, scatter(read(n), n[1], n[2], combine));
    });
    if (!llvm::is_contained({"Mul", "Div"}, StringRef(name)))
      ops.add(std::string("ResourceScatterNd") + name, 3, [combine](Node &n) {
        return write(n, scatterNdByPolicy(read(n), n[1], n[2], combine));
      });
  }
  ops.add("ResourceStridedSliceAssign", 5,
          [](Node &n) { return write(n, assignSubscript(read(n))); });
  ops.add("ResourceApplyGradientDescent", 3,
          [](Node &n) { return update(n, read(n) - n[1] * n[2]); });
  ops.add("ResourceApplyMomentum", 5, applyMomentum);
  ops.add("ResourceApplyKerasMomentum", 5, applyKerasMomentum);
  ops.add("ResourceApplyAdam", 10, applyAdam);
}

} // namespace treadle::graph
