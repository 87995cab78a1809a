//===- GraphRunner.cpp - Runs graphs whole or in steps --------------------===//

#include "Client/Compilation.h"
#include "Client/Graph/OpPlan.h"
#include "Dialect/Graph/IR/DeviceName.h"
#include "Dialect/PlainText.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

namespace treadle {

absl::StatusOr<std::unique_ptr<GraphRunner>>
GraphRunner::create(OpDeviceOptions defaultDevice) {
  if (defaultDevice.client)
    defaultDevice.platform = defaultDevice.client->getPlatform().getName();
  std::unique_ptr<GraphRunner> runner(new GraphRunner(defaultDevice));
  TREADLE_ASSIGN_OR_RETURN(runner->defaultDevice,
                           runner->getDevice(defaultDevice));
  return runner;
}

absl::StatusOr<OpDevice *>
GraphRunner::getDevice(const OpDeviceOptions &wanted) {
  std::lock_guard lock(mutex);
  Entry &entry = devices[{wanted.platform, wanted.ordinal}];
  if (!entry.device) {
    TREADLE_ASSIGN_OR_RETURN(entry.device, OpDevice::create(wanted));
    entry.kernels = entry.device->registerKernels();
  }
  return entry.device.get();
}

absl::StatusOr<OpDevice *>
GraphRunner::findDevice(absl::string_view placement) {
  if (placement.empty())
    return defaultDevice;
  TREADLE_ASSIGN_OR_RETURN(
      graph::DeviceName name,
      toStatusOr(graph::DeviceName::parse({placement.data(), placement.size()}),
                 absl::StatusCode::kInvalidArgument));
  std::string type = name.type.value_or("");
  bool isHost = defaultDevice->getDevice().isHost();
  if (type.ends_with("GPU") && isHost)
    return defaultDevice;
  OpDeviceOptions wanted = options;
  if (type.ends_with("CPU") && !isHost) {
    wanted.platform = "cpu";
    wanted.type = wanted.compilationDeviceType = "";
    wanted.client = nullptr;
    wanted.ordinal = 0;
  }
  TREADLE_ASSIGN_OR_RETURN(OpDevice * first, getDevice(wanted));
  wanted.ordinal = name.id.value_or(wanted.ordinal);
  if (!first->getMetadata().client->getPlatform().isUsable(wanted.ordinal))
    return first;
  return getDevice(wanted);
}

absl::StatusOr<GraphResults> GraphRunner::run(const Graph &graph,
                                              absl::Span<const OpValue> feeds,
                                              const int32_t *cancelled) {
  const std::string &name = graph.kernel.graph;
  if (feeds.size() > graph.feeds.size())
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": expected ", graph.feeds.size(),
                     " feeds, but got ", feeds.size()));
  OpContext op;
  for (size_t i = 0; i < graph.feeds.size(); ++i) {
    const Graph::Feed &feed = graph.feeds[i];
    OpValue value;
    if (i < feeds.size() && feeds[i].isTensor())
      value = feeds[i];
    else if (feed.stored)
      value = OpValue(feed.stored);
    else if (!feed.isVariable)
      return absl::InvalidArgumentError(absl::StrCat(
          name, ": missing a feed for '", escapeControls(feed.name), "'"));
    if (feed.isVariable)
      value = value.isTensor() ? std::make_shared<Variable>(std::move(value))
                               : std::make_shared<Variable>();
    op.inputs.push_back(std::move(value));
  }
  llvm::append_range(op.inputs, graph.storedArrays);

  const OpPlan *plan = graph.plan.get();
  if (!plan) {
    TREADLE_ASSIGN_OR_RETURN(plan, graph.whole->compute(*defaultDevice, op));
  }
  if (plan) {
    TREADLE_ASSIGN_OR_RETURN(op.outputs,
                             plan->run(*this, op.inputs, cancelled));
    op.done = std::make_shared<Event>();
    op.done->complete(absl::OkStatus());
  }

  GraphResults results{{}, graph.fetches.size(), op.done};
  for (size_t i = 0; i < graph.fetches.size(); ++i) {
    if (!op.outputs[i].isTensor())
      return absl::InvalidArgumentError(absl::StrCat(
          name, ": cannot fetch '", escapeControls(graph.fetches[i]),
          "', which is not a tensor of numbers"));
    results.tensors.emplace_back(graph.fetches[i], op.outputs[i]);
  }
  for (size_t i = 0; i < graph.feeds.size(); ++i)
    if (const std::shared_ptr<Variable> &variable = op.inputs[i].variable)
      if (std::optional<OpValue> now = variable->read();
          now && !now->stored &&
          (i >= feeds.size() || now->leaves != feeds[i].leaves))
        results.tensors.emplace_back(graph.feeds[i].name, *std::move(now));
  for (auto &[fetch, value] : results.tensors) {
    TREADLE_ASSIGN_OR_RETURN(value, defaultDevice->getContext().bring(value));
  }
  return results;
}

} // namespace treadle
