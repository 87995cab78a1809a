//===- Interpreter.cpp - Runs a graph in steps ----------------------------===//
//
// The host runs ahead of the devices. It waits only for conditions, for inputs
// that must be constants, and when it is too far ahead.
//
//===----------------------------------------------------------------------===//

#include "Client/Graph/OpPlan.h"
#include "Client/Graph/Values.h"
#include "Client/Graph/Workspace.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

namespace treadle {
namespace {

using Step = OpPlan::Step;
using OpValues = std::vector<OpValue>;

/// How many kernels may be pending. Their inputs stay allocated meanwhile.
constexpr size_t kMaxPending = 64;
/// The rest of a graph is nested in the plan of each cut, and takes stack.
constexpr int kMaxCuts = 1000;

class Interpreter {
public:
  Interpreter(const OpPlan &plan, GraphRunner &runner, const int32_t *cancelled)
      : plan(plan), runner(runner), cancelled(cancelled) {}

  absl::StatusOr<OpValues> run(const OpPlan::Function &function,
                               OpValues values) {
    TREADLE_RETURN_IF_ERROR(checkCancellation());
    values.resize(function.numValues);
    for (const Step &step : function.steps) {
      TREADLE_RETURN_IF_ERROR(checkCancellation());
      OpValues inputs;
      for (size_t input : step.inputs)
        inputs.push_back(values[input]);
      for (size_t value : step.dead)
        values[value] = {};
      TREADLE_ASSIGN_OR_RETURN(OpValues outputs, run(step, std::move(inputs)));
      if (outputs.size() < step.numOutputs)
        return report(step, absl::StrCat("the node has ", outputs.size(),
                                         " outputs, but output ",
                                         step.numOutputs - 1, " is wanted"));
      std::move(outputs.begin(), outputs.begin() + step.numOutputs,
                values.begin() + step.firstOutput);
    }
    OpValues results;
    for (size_t result : function.results)
      results.push_back(values[result]);
    return results;
  }

  /// Waits until at most `limit` kernels are pending, or one has failed. Every
  /// kernel that depends on a failed one fails too, so the earliest failure is
  /// the cause.
  absl::Status drain(size_t limit) {
    for (; !pending.empty(); pending.pop_front()) {
      auto &[done, kernel] = pending.front();
      if (pending.size() <= limit && !done->isReady())
        break;
      TREADLE_RETURN_IF_ERROR(withNames(done->wait(), *kernel));
    }
    return absl::OkStatus();
  }

private:
  absl::Status checkCancellation() const {
    return cancelled && __atomic_load_n(cancelled, __ATOMIC_RELAXED) != 0
               ? absl::CancelledError("the run was cancelled")
               : absl::OkStatus();
  }

  static absl::Status report(const Step &step, absl::string_view problem) {
    return withNames(absl::InvalidArgumentError(
                         absl::StrCat(kGraphPlaceholder, ": error: ", problem,
                                      "\n  in ", kNodePlaceholder, " (",
                                      escapeControls(step.kernel.type), ")")),
                     step.kernel);
  }

  absl::StatusOr<OpValues> run(const Step &step, OpValues inputs) {
    switch (step.kind) {
    case Step::Compute:
      return compute(step.kernel, step.placement, std::move(inputs));
    case Step::Upload:
      return getConstant(step);
    case Step::Strings:
      inputs.assign(1, OpValue());
      inputs[0].type = "!graph.named<\"string\">";
      return inputs;
    case Step::Pass:
      if (step.kernel.code)
        TREADLE_RETURN_IF_ERROR(
            compute(step.kernel, step.placement, inputs).status());
      return inputs;
    case Step::ComputePart:
      return computePart(*step.part, std::move(inputs));
    case Step::Call:
      return call(step, 0, std::move(inputs));
    case Step::If:
    case Step::Case:
      return branch(step, std::move(inputs));
    case Step::While:
      return loop(step, std::move(inputs));
    }
    return absl::InternalError("unknown kind of step");
  }

  absl::StatusOr<OpValues> compute(const OpKernel &kernel,
                                   const std::string &placement,
                                   OpValues inputs) {
    TREADLE_ASSIGN_OR_RETURN(OpDevice * device, runner.findDevice(placement));
    OpContext op{std::move(inputs)};
    TREADLE_RETURN_IF_ERROR(device->compute(kernel, op));
    return track(kernel, op);
  }

  /// Takes the outputs of a kernel that has been enqueued, and keeps it
  /// pending.
  absl::StatusOr<OpValues> track(const OpKernel &kernel, OpContext &op) {
    pending.emplace_back(op.done, &kernel);
    TREADLE_RETURN_IF_ERROR(drain(kMaxPending));
    return std::move(op.outputs);
  }

  absl::StatusOr<OpValues> computePart(GraphPart &part, OpValues inputs) {
    OpContext op{std::move(inputs)};
    TREADLE_ASSIGN_OR_RETURN(const OpPlan *cut,
                             part.compute(runner.getDefaultDevice(), op));
    if (!cut)
      return track(part.getKernel(), op);
    if (cuts >= kMaxCuts)
      return absl::InvalidArgumentError(absl::StrCat(
          escapeControls(part.getKernel().graph), ": error: more than ",
          kMaxCuts, " shapes in a row depend on data; run the graph op by op"));
    ++cuts;
    absl::StatusOr<OpValues> results =
        run(cut->functions.front(), std::move(op.inputs));
    --cuts;
    return results;
  }

  absl::StatusOr<OpValues> getConstant(const Step &step) {
    TREADLE_ASSIGN_OR_RETURN(OpDevice * owner,
                             runner.findDevice(step.placement));
    Device &device = owner->getDevice();
    OpPlan::Constant &constant = *step.constant;
    std::lock_guard lock(constant.mutex);
    std::shared_ptr<Tensor> &copy = constant.copies[device.getUniqueId()];
    if (!copy) {
      TREADLE_ASSIGN_OR_RETURN(std::byte * data,
                               constant.value->buffer->materialize());
      TREADLE_ASSIGN_OR_RETURN(copy,
                               upload(device, constant.value->shape, data));
    }
    return OpValues{{device, copy}};
  }

  absl::StatusOr<OpValues> call(const Step &step, size_t callee,
                                OpValues arguments) {
    const OpPlan::Function &function = *step.callees[callee];
    if (arguments.size() != function.numArguments)
      return report(step,
                    absl::StrCat("expected ", function.numArguments,
                                 " arguments, but got ", arguments.size()));
    if (depth >= graph::kMaxNestingDepth)
      return report(step, absl::StrCat("calls nest more than ",
                                       graph::kMaxNestingDepth, " deep"));
    ++depth;
    absl::StatusOr<OpValues> results = run(function, std::move(arguments));
    --depth;
    return results;
  }

  absl::StatusOr<bool> isTrue(const Step &step, OpValues condition) {
    if (condition.size() != 1 || !condition[0].isTensor())
      return report(step, "expected the condition to be one tensor");
    if (condition[0].type != "tensor<i1>") {
      TREADLE_ASSIGN_OR_RETURN(condition,
                               compute(plan.toBool, step.placement, condition));
    }
    TREADLE_ASSIGN_OR_RETURN(std::string byte, fetchBytes(condition[0]));
    return byte[0] != 0;
  }

  absl::StatusOr<OpValues> branch(const Step &step, OpValues inputs) {
    if (inputs.empty() ||
        (step.kind == Step::Case && inputs[0].type != "tensor<i32>"))
      return report(step, "expected a condition, or an int32 index");
    uint32_t chosen = 0;
    if (step.kind == Step::If) {
      TREADLE_ASSIGN_OR_RETURN(bool holds, isTrue(step, {inputs[0]}));
      chosen = !holds;
    } else {
      TREADLE_ASSIGN_OR_RETURN(std::string index, fetchBytes(inputs[0]));
      std::memcpy(&chosen, index.data(), sizeof(chosen));
    }
    inputs.erase(inputs.begin());
    return call(step, std::min<size_t>(chosen, step.callees.size() - 1),
                std::move(inputs));
  }

  absl::StatusOr<OpValues> loop(const Step &step, OpValues state) {
    while (true) {
      TREADLE_ASSIGN_OR_RETURN(OpValues condition, call(step, 0, state));
      TREADLE_ASSIGN_OR_RETURN(bool holds, isTrue(step, std::move(condition)));
      if (!holds)
        return state;
      TREADLE_ASSIGN_OR_RETURN(state, call(step, 1, std::move(state)));
    }
  }

  const OpPlan &plan;
  GraphRunner &runner;
  const int32_t *cancelled;
  std::deque<std::pair<std::shared_ptr<Event>, const OpKernel *>> pending;
  int depth = 0, cuts = 0;
};

} // namespace

absl::StatusOr<OpValues> OpPlan::run(GraphRunner &runner, OpValues arguments,
                                     const int32_t *cancelled) const {
  Interpreter interpreter(*this, runner, cancelled);
  absl::StatusOr<OpValues> results =
      interpreter.run(functions.front(), std::move(arguments));
  TREADLE_RETURN_IF_ERROR(interpreter.drain(0));
  return results;
}

} // namespace treadle
