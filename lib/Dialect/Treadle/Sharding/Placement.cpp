//===- Placement.cpp - Which device each op runs on -----------------------===//

#include "Dialect/Treadle/Sharding/Placement.h"

#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Sharding/Annotations.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace treadle::sharding {

SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

void Placement::place(Operation *op, int64_t device) {
  devices[op] = device;
  for (Value result : op->getResults())
    homes[result] = device;
}

void Placement::placeState(Operation *op, unsigned number, int64_t device) {
  if (!homes.try_emplace(op->getResult(number), device).second)
    return;
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
    for (Value state : getForwardedValues(loop.getInitsMutable()[number]))
      homes[state] = device;
}

void Placement::placeForwards(Block &block) {
  for (Operation &op : block.without_terminator()) {
    SetVector<int64_t> pins;
    op.walk([&](Operation *nested) {
      if (std::optional<int64_t> pin = getPin(getAnnotation(nested, 0)))
        pins.insert(*pin);
    });
    if (pins.size() > 1 && isa<RegionBranchOpInterface>(op)) {
      shared.insert(&op);
      for (Region &region : op.getRegions())
        placeForwards(region.front());
      for (OpOperand &use :
           op.getRegions().back().front().back().getOpOperands())
        if (OpResult result = getForwardedResult(use);
            result && homes.contains(use.get()))
          placeState(&op, result.getResultNumber(), homes[use.get()]);
      continue;
    }
    Value largest;
    for (Value input : getInputs(&op))
      if (homes.contains(input) &&
          (!largest || getNumElements(input) > getNumElements(largest)))
        largest = input;
    if (!pins.empty())
      place(&op, pins.back());
    else if (largest)
      place(&op, homes[largest]);
  }
}

/// Gives each op that has no device yet that of its first user with one.
void Placement::placeBackwards(Block &block) {
  auto findUser = [&](ValueRange values) -> int64_t {
    for (Value value : values)
      for (OpOperand &use : value.getUses())
        if (std::optional<int64_t> user = getUser(use); user && *user >= 0)
          return *user;
    return 0;
  };
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    if (!isShared(&op)) {
      if (!devices.contains(&op))
        place(&op, findUser(op.getResults()));
      continue;
    }
    auto loop = dyn_cast<LoopLikeOpInterface>(op);
    for (auto [i, result] : llvm::enumerate(op.getResults()))
      placeState(&op, i,
                 findUser(loop ? loop.getRegionIterArgs()[i] : Value(result)));
    for (Region &region : op.getRegions())
      placeBackwards(region.front());
  }
  for (Value argument : block.getArguments())
    if (!homes.contains(argument))
      homes[argument] = findUser(argument);
}

/// While placement is still under way, this is -1 for a user without a device.
std::optional<int64_t> Placement::getUser(OpOperand &use) const {
  Operation *op = use.getOwner();
  unsigned number = use.getOperandNumber();
  while (op->getParentOp() != main && !isShared(op->getParentOp()))
    op = op->getParentOp();
  if (isa<func::ReturnOp>(op))
    return results[number];
  if (!op->hasTrait<OpTrait::IsTerminator>() && !isShared(op))
    return devices.lookup_or(op, -1);
  // What is not forwarded is a condition, which every partition needs.
  if (OpResult result = getForwardedResult(use))
    return homes.lookup_or(result, -1);
  return std::nullopt;
}

Placement::Placement(func::FuncOp main) : main(main) {
  for (auto [i, argument] : llvm::enumerate(main.getArguments()))
    if (std::optional<int64_t> pin = getPin(getArgumentAnnotation(main, i)))
      homes[argument] = *pin;
  for (unsigned i : llvm::seq(main.getNumResults()))
    results.push_back(getPin(getResultAnnotation(main, i)).value_or(-1));
  placeForwards(main.front());
  placeBackwards(main.front());
  for (auto [device, value] :
       llvm::zip(results, main.front().back().getOperands()))
    if (device < 0)
      device = getHome(value);
}

} // namespace treadle::sharding
