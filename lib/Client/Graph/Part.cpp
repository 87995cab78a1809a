//===- Part.cpp - Compiles nodes together, or else cuts them --------------===//

#include "Client/Graph/OpPlan.h"
#include "Client/Graph/Workspace.h"
#include "Dialect/Graph/Transforms/Cut.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/numbers.h"

using namespace mlir;
using namespace treadle::graph;

namespace treadle {

GraphPart::GraphPart(OpKernel whole) : kernel(std::move(whole)) {
  kernel.mayBeCut = true;
}

/// Returns the plan for a kernel whose lowering has asked for a cut, and
/// otherwise the kernel's own error.
static absl::StatusOr<std::shared_ptr<const OpPlan>>
planCut(const OpKernel &kernel, const absl::Status &failure,
        const OpRegistry &registry) {
  size_t position = 0;
  auto payload = failure.GetPayload(kCutPayload);
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &position))
    return failure;
  Workspace work(kernel.graph);
  OwningOpRef<ModuleOp> module = readKernel(kernel, work);
  if (!module)
    return work.takeError();
  NodeOp node = *std::next(
      cast<FunctionOp>(module->front()).getOps<NodeOp>().begin(), position);
  if (node.findAttribute(kAfterCutAttrName))
    return failure;
  SymbolTable symbols(*module);
  cutBefore(node, OpPlan::canFollow(node, registry), symbols);
  if (auto plan =
          OpPlan::create(*module, kernel.graph, registry, /*isCut=*/true))
    return plan;
  return work.takeError();
}

const OpPlan *GraphPart::findPlan() {
  std::lock_guard lock(mutex);
  return plan.get();
}

absl::StatusOr<const OpPlan *> GraphPart::compute(OpDevice &device,
                                                  OpContext &op) {
  if (const OpPlan *cut = findPlan())
    return cut;
  absl::Status status = device.compute(kernel, op);
  if (status.ok())
    return nullptr;
  std::lock_guard lock(mutex);
  if (!plan) {
    TREADLE_ASSIGN_OR_RETURN(
        plan,
        planCut(kernel, status, device.getCompilationDevice().getRegistry()));
  }
  return plan.get();
}

} // namespace treadle
