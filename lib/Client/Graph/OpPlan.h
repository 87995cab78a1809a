//===- OpPlan.h - A graph, ready to be run op by op -----------------------===//

#ifndef TREADLE_CLIENT_GRAPH_OPPLAN_H
#define TREADLE_CLIENT_GRAPH_OPPLAN_H

#include "treadle/Client/Graph.h"
#include "treadle/Dialect/Graph/IR/Ops.h"

namespace treadle {

/// Calls, branches and loops are followed on the host, so shapes are free to
/// vary. Every other node is a kernel, a constant, or passes its inputs on.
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
  };

  struct Function {
    /// The arguments are the first values.
    size_t numArguments = 0, numValues = 0;
    std::vector<Step> steps;
    std::vector<size_t> results;
  };

  /// Reports errors through the module's context.
  static std::shared_ptr<const OpPlan>
  create(mlir::ModuleOp module, const std::string &name,
         const graph::OpRegistry &registry);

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
