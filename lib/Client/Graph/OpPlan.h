//===- OpPlan.h - A graph, ready to be run in steps -----------------------===//

#ifndef TREADLE_CLIENT_GRAPH_OPPLAN_H
#define TREADLE_CLIENT_GRAPH_OPPLAN_H

#include "treadle/Client/Graph.h"
#include "treadle/Dialect/Graph/IR/Ops.h"

namespace treadle {

/// Many nodes that are compiled as one kernel. If that fails because a shape
/// depends on data, they are cut, and stay so for all shapes. Thread-safe.
class GraphPart {
public:
  explicit GraphPart(OpKernel kernel);

  /// Enqueues the kernel and returns null, or else returns the plan to follow.
  absl::StatusOr<const OpPlan *> compute(OpDevice &device, OpContext &op);
  const OpKernel &getKernel() const { return kernel; }
  /// Null until it has been cut.
  const OpPlan *findPlan();

private:
  OpKernel kernel;
  std::mutex mutex;
  std::shared_ptr<const OpPlan> plan;
};

/// Calls, branches and loops are followed on the host, so shapes are free to
/// vary. Op by op, every other node is a kernel, a constant, or passes its
/// inputs on. In a graph that has been cut, they are in parts.
struct OpPlan {
  struct Function;

  /// It is uploaded to each device once.
  struct Constant {
    std::shared_ptr<const HostTensor> value;
    std::mutex mutex;
    std::map<UniqueDeviceId, std::shared_ptr<Tensor>> copies;
  };

  struct Step {
    enum Kind : uint8_t {
      Compute,
      Upload,
      Strings,
      /// Forwards its inputs, after running its kernel if it has one.
      Pass,
      ComputePart,
      Call,
      If,
      Case,
      While,
    };

    Kind kind;
    OpKernel kernel;
    std::string placement;
    /// Positions among the function's values. The outputs are consecutive.
    std::vector<size_t> inputs;
    size_t firstOutput, numOutputs;
    /// The values that nothing needs afterwards.
    std::vector<size_t> dead;
    /// The branches, or a loop's condition and body.
    std::vector<const Function *> callees;
    std::shared_ptr<Constant> constant;
    std::shared_ptr<GraphPart> part;
  };

  struct Function {
    /// The arguments are the first values.
    size_t numArguments = 0, numValues = 0;
    std::vector<Step> steps;
    std::vector<size_t> results;
  };

  /// Reports errors through the module's context. With `isCut`, each function
  /// but the first is a part.
  static std::shared_ptr<const OpPlan> create(mlir::ModuleOp module,
                                              const std::string &name,
                                              const graph::OpRegistry &registry,
                                              bool isCut = false);
  /// Whether the host can follow a node into the functions that it calls.
  static bool canFollow(graph::NodeOp node, const graph::OpRegistry &registry);

  absl::StatusOr<std::vector<OpValue>> run(GraphRunner &runner,
                                           std::vector<OpValue> arguments,
                                           const int32_t *cancelled) const;

  /// The first is the graph itself.
  std::deque<Function> functions;
  /// For a condition that is not a boolean scalar.
  OpKernel toBool;
};

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_OPPLAN_H
