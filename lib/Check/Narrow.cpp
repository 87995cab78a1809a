//===- Narrow.cpp - Cut a program down to the stretch that shows a fault --===//

#include "Check/Narrow.h"

#include "Check/Finding.h"
#include "Check/Reference/Reference.h"
#include "Dialect/Treadle/IR/ControlFlow.h"

#include "mlir/IR/IRMapping.h"

#include <chrono>

using namespace mlir;

namespace treadle::check {

static SmallVector<Operation *> listComputingOps(Block &block) {
  SmallVector<Operation *> ops;
  for (Operation &op : block.without_terminator())
    if (!isa<ConstantOp>(op))
      ops.push_back(&op);
  return ops;
}

/// Makes a program of some ops of one block. Gives nothing if they never run.
static std::optional<Sample> cutOut(const Sample &whole,
                                    ArrayRef<Operation *> ops) {
  Location loc = whole.getMain().getLoc();
  Sample part{ModuleOp::create(loc), {}, whole.finishesLoops};
  OpBuilder b = OpBuilder::atBlockEnd(part.module->getBody());
  auto main = func::FuncOp::create(b, loc, "main", b.getFunctionType({}, {}));
  Block *body = main.addEntryBlock();
  b.setInsertionPointToEnd(body);
  IRMapping mapping;
  SetVector<Value> inputs;
  for (Operation *op : ops) {
    for (Value value : getUsedValues(op)) {
      if (mapping.contains(value))
        continue;
      if (auto constant = value.getDefiningOp<ConstantOp>()) {
        b.clone(*constant, mapping);
      } else {
        inputs.insert(value);
        mapping.map(value, body->addArgument(value.getType(), value.getLoc()));
      }
    }
    b.clone(*op, mapping);
  }
  Values results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !mapping.contains(user);
          }))
        results.push_back(mapping.lookup(result));
  func::ReturnOp::create(b, loc, results);
  main.setType(b.getFunctionType(body->getArgumentTypes(),
                                 ValueRange(results).getTypes()));

  DenseMap<Value, RefTensor> firstValues;
  Reference reference(Rounding::Unrounded);
  reference.finishesLoops = whole.finishesLoops;
  reference.onValue = [&](Value value, const RefTensor &tensor) {
    if (inputs.contains(value))
      firstValues.try_emplace(value, tensor);
  };
  reference.runProgram(whole.getMain(), whole.arguments);
  if (firstValues.size() != inputs.size())
    return std::nullopt;
  // These are what a file of inputs can hold.
  for (Value input : inputs)
    part.arguments.push_back(
        RefTensor::load(input.getType(), firstValues.at(input).store().data(),
                        reference.rounding));
  return part;
}

void narrow(Sample &sample, function_ref<bool(const Sample &)> showsFault) {
  auto deadline = std::chrono::steady_clock::now() +
                  std::chrono::seconds(kShrinkingSeconds);
  auto keepOnly = [&](ArrayRef<Operation *> ops) {
    if (ops.empty() || std::chrono::steady_clock::now() > deadline)
      return false;
    std::optional<Sample> part = cutOut(sample, ops);
    if (!part || !showsFault(*part))
      return false;
    sample = std::move(*part);
    return true;
  };
  auto listOps = [&] { return listComputingOps(sample.getMain().front()); };
  auto enterRegion = [&](Operation *op) {
    return isa<WhileOp, IfOp, CaseOp>(op) &&
           llvm::any_of(op->getRegions(), [&](Region &region) {
             return keepOnly(listComputingOps(region.front()));
           });
  };
  do {
    for (size_t step = listOps().size() / 2; step > 0;) {
      SmallVector<Operation *> ops = listOps();
      if (step >= ops.size() || (!keepOnly(ArrayRef(ops).drop_back(step)) &&
                                 !keepOnly(ArrayRef(ops).drop_front(step))))
        step /= 2;
    }
  } while (llvm::any_of(listOps(), enterRegion));
}

} // namespace treadle::check
