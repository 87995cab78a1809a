//===- KernelCheck.cpp - Compare one kernel's results with the reference --===//
//
// The reference starts from the inputs that the kernel really had, so errors
// never build up from one kernel to the next.
//
//===----------------------------------------------------------------------===//

#include "Check/KernelCheck.h"

#include "Check/Reference/Reference.h"
#include "Codegen/KernelSummary.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace treadle::check {

FunctionType getBufferTypes(Operation *op, FusionOp fusion) {
  return fusion ? FunctionType::get(op->getContext(), fusion.getOperandTypes(),
                                    fusion.getResultTypes())
                : cast<exec::CallOp>(op).getType();
}

KernelCheck::KernelCheck(Operation *op, FusionOp fusion,
                         const Settings &settings)
    : op(op), fusion(fusion), type(getBufferTypes(op, fusion)),
      settings(settings) {
  if (fusion) {
    if (std::string reason = findObstacle(fusion, !settings.isExhaustive);
        !reason.empty())
      obstacle = "kernel, as " + reason;
  } else if (StringRef target = cast<exec::CallOp>(op).getTarget();
             !isRoutine(target)) {
    obstacle = "call " + target.str();
  }
}

/// In a loop, these are runs 1, 2, 8, 64, 512 and so on.
bool KernelCheck::isCompared() const {
  auto count = static_cast<uint64_t>(runs);
  return obstacle.empty() &&
         (settings.isExhaustive || count == 2 ||
          (std::has_single_bit(count) && std::countr_zero(count) % 3 == 0));
}

RefTensors KernelCheck::load(TypeRange types, void *const *buffers) const {
  RefTensors tensors;
  for (Type declared : types) {
    // A call has the parts of its complex numbers looked at too.
    auto parts = cast<RankedTensorType>(getPartType(declared));
    tensors.push_back(RefTensor::load(
        isComplex(declared) ? parts.clone(2 * parts.getNumElements())
                            : getStorageType(declared),
        *buffers++, Rounding(Rounding::Bounded)));
  }
  return tensors;
}

void KernelCheck::before(void *const *buffers) {
  ++runs;
  if (isCompared() || settings.findsNaN || settings.findsInfinity)
    inputs = load(type.getInputs(), buffers);
}

std::optional<Finding> KernelCheck::compare(ArrayRef<RefTensor> results) {
  Reference reference(Rounding::Bounded);
  auto call = dyn_cast<exec::CallOp>(op);
  RefTensors expected = call ? reference.runCall(call, inputs)
                             : reference.runFusion(fusion, inputs);
  // The other results of a routine are its workspace.
  for (auto [number, real] :
       llvm::enumerate(call ? results.take_front(2) : results)) {
    const Format &format = real.format;
    int64_t numWrong = 0, first = 0;
    for (int64_t at = real.size - 1; at >= 0; --at) {
      Interval allowed = expected[number][at];
      numUnbounded += allowed == format.anything;
      if (!format.contains(allowed, real[at].low) &&
          !format.contains(allowed, real[at].high)) {
        ++numWrong;
        first = at;
      }
    }
    numCompared += real.size;
    if (numWrong == 0)
      continue;
    auto [low, high] = expected[number][first];
    Integers index = real.shape.empty()
                         ? Integers()
                         : mlir::delinearize(first, real.getStrides());
    std::string text = llvm::formatv(
        "run {0} of the kernel '{1}' gives {2} at [{3:$[,]}] of result {4}, "
        "but "
        "the reference gives {5}; {6} of {7} elements differ",
        runs, call ? call.getTarget().str() : codegen::describeKernel(fusion),
        format.print(real[first].low),
        llvm::make_range(index.begin(), index.end()), number,
        format.print(low) + (low == high ? "" : " to " + format.print(high)),
        numWrong, real.size);
    return Finding{op->getLoc(), text, Stage::Kernels, fusion, inputs};
  }
  return std::nullopt;
}

/// Follows `holders` back from a result of a kernel, to an op with no operand
/// among them. Gives null if they lead to an input.
static Operation *findMaker(Value value, const DenseSet<Value> &holders) {
  for (;;) {
    auto result = dyn_cast<OpResult>(value);
    Operation *owner =
        result ? result.getOwner() : value.getParentBlock()->getParentOp();
    auto group = dyn_cast<FusionOp>(owner);
    if (!result && !group)
      return nullptr;
    if (group) {
      value = result
                  ? group.getBody().front().back().getOperand(
                        result.getResultNumber())
                  : group.getOperand(cast<BlockArgument>(value).getArgNumber());
      continue;
    }
    auto source = llvm::find_if(owner->getOperands(), [&](Value operand) {
      return holders.contains(operand);
    });
    if (source == owner->operand_end())
      return owner;
    value = *source;
  }
}

/// A value that the kernel masks is never stored, and so is not reported.
std::optional<Finding> KernelCheck::findOrigin(ArrayRef<RefTensor> results,
                                               bool (*matches)(double),
                                               StringRef what) {
  auto has = [&](const RefTensor &tensor) {
    return tensor.format.isFloat &&
           llvm::any_of(llvm::seq(tensor.size), [&](int64_t at) {
             return matches(asReal(tensor[at].low)) ||
                    matches(asReal(tensor[at].high)) ||
                    tensor[at] == tensor.format.anything;
           });
  };
  const RefTensor *result = llvm::find_if(results, has);
  if (result == results.end() || llvm::any_of(inputs, has))
    return std::nullopt;
  auto report = [&](Location loc, StringRef name) {
    return Finding{loc, llvm::formatv("'{0}' makes the first {1}", name, what)};
  };
  if (!fusion)
    return report(op->getLoc(), cast<exec::CallOp>(op).getTarget());
  if (!obstacle.empty())
    return report(op->getLoc(), codegen::describeKernel(fusion));

  DenseSet<Value> holders;
  Reference reference(Rounding::Bounded);
  reference.onValue = [&](Value value, const RefTensor &tensor) {
    if (has(tensor))
      holders.insert(value);
  };
  reference.runFusion(fusion, inputs);
  Operation *maker =
      findMaker(fusion.getResult(result - results.begin()), holders);
  if (!maker || isa<ConstantOp>(maker))
    return std::nullopt;
  // Equal fusions share a kernel, which has the locations of the first.
  Operation *anchor = getAnchorOp(fusion);
  bool isOwn =
      (anchor ? anchor : fusion.getOperation())->getLoc() == op->getLoc();
  return report((isOwn ? maker : op)->getLoc(),
                maker->getName().stripDialect());
}

std::optional<Finding> KernelCheck::after(void *const *buffers) {
  std::optional<Finding> finding;
  if (isCompared() || settings.findsNaN || settings.findsInfinity) {
    RefTensors results = load(type.getResults(), buffers);
    if (isCompared())
      finding = compare(results);
    if (!finding && settings.findsInfinity)
      finding = findOrigin(
          results, [](double real) { return std::isinf(real); }, "infinity");
    if (!finding && settings.findsNaN)
      finding = findOrigin(
          results, [](double real) { return std::isnan(real); }, "NaN");
  }
  inputs.clear();
  return finding;
}

} // namespace treadle::check
