//===- Reference.cpp - A plain evaluator of whole programs ----------------===//
//
// A buffer of the exec dialect is a value like any other, which each write
// binds again. That temporaries do not overlap is left to the verifier.
//
//===----------------------------------------------------------------------===//

#include "Check/Reference/Reference.h"

#include "Check/Reference/Padding.h"
#include "Check/Reference/TensorOp.h"
#include "Conversion/Exec/RuntimeCalls.h"
#include "Conversion/Exec/TripCount.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "treadle/CallTargets.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <numeric>

using namespace mlir;

namespace treadle::check {

/// The limits on one evaluation, in elements. They keep it to about half a
/// minute and a few gigabytes.
static constexpr double kMaxWork = 0x1p32, kMaxTensor = 0x1p27;
/// A product in a contraction takes this part of an element's time.
static constexpr double kProductWork = 1.0 / 16;
/// What any op costs, however small it is.
static constexpr double kOpWork = 128;

void markLoops(Operation *module) {
  Builder b(module);
  int64_t number = 0;
  module->walk([&](WhileOp loop) {
    loop->setLoc(b.getFusedLoc(
        loop.getLoc(),
        b.getDenseI64ArrayAttr({number++, getTripCount(loop).value_or(0)})));
  });
}

static int64_t getTripLimit(Location loop, bool finishesLoops) {
  auto mark = dyn_cast<FusedLocWith<DenseI64ArrayAttr>>(loop);
  return mark && finishesLoops ? std::max(mark.getMetadata()[1], kMaxTrips)
                               : kMaxTrips;
}

bool hasLongCountedLoop(Operation *root) {
  bool has = false;
  root->walk([&](WhileOp loop) {
    has |= getTripLimit(loop.getLoc(), true) > kMaxTrips;
  });
  return has;
}

/// How many terms each result element has, if they outnumber the operands.
static double countTerms(Operation *op) {
  int64_t terms = 1;
  if (auto contract = dyn_cast<ContractOp>(op))
    for (auto [factor, size] :
         llvm::zip(contract.getLhsFactors(), getShape(contract.getLhs())))
      terms *=
          llvm::is_contained(contract.getResultFactors(), factor) ? 1 : size;
  if (auto conv = dyn_cast<ConvolutionOp>(op))
    terms = product(
        without(getShape(conv.getKernel()), conv.getKernelLayout().back()));
  if (isa<ReduceWindowOp, SelectAndScatterOp>(op))
    terms = product(op->getAttrOfType<DenseI64ArrayAttr>("sizes"));
  return static_cast<double>(terms);
}

std::string findObstacle(Operation *root, bool isLimited, bool finishesLoops) {
  std::string obstacle;
  double work = 0, largest = 0;
  root->walk([&](Operation *op) {
    if (hasScalarRegions(op->getParentOp() ? op->getParentOp() : op) &&
        !isa<ElementwiseOpInterface, ConstantOp, YieldOp>(op))
      obstacle =
          "it has '" + op->getName().getStringRef().str() + "' in a body";
    double elements = 0;
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (isTensorType(value.getType()))
        elements =
            std::max(elements, static_cast<double>(getNumElements(value)));
    largest = std::max(largest, elements);
    if (double terms = countTerms(op); terms > 1) {
      double all = terms * static_cast<double>(getNumElements(
                               isa<SelectAndScatterOp>(op) ? op->getOperand(1)
                                                           : op->getResult(0)));
      double windows = isa<ContractOp>(op) ? 0 : all;
      if (auto conv = dyn_cast<ConvolutionOp>(op))
        windows *= static_cast<double>(conv.getFeatureGroups() *
                                       conv.getBatchGroups()) /
                   std::max(1.0, static_cast<double>(getShape(
                                     conv)[conv.getResultLayout().back()]));
      largest = std::max(largest, windows);
      elements += windows + all * kProductWork;
    }
    if (isa<ReshapeOp, FusionOp, YieldOp>(op))
      return;
    elements += kOpWork;
    for (auto loop = op->getParentOfType<WhileOp>(); loop;
         loop = loop->getParentOfType<WhileOp>())
      elements *=
          static_cast<double>(getTripLimit(loop.getLoc(), finishesLoops));
    work += elements;
  });
  if (obstacle.empty() && isLimited &&
      (work > kMaxWork || largest > kMaxTensor))
    return "it is too large without TREADLE_CHECK=all";
  return obstacle;
}

RankedTensorType getStorageType(Type declared) {
  auto type = cast<RankedTensorType>(declared);
  Builder b(type.getContext());
  if (isSmall(type))
    return type.clone(type.getElementType().isSignlessInteger()
                          ? b.getI8Type()
                          : b.getIntegerType(8, /*isSigned=*/false));
  if (!isComplex(type))
    return type;
  return getPartType(type.getElementType()).isF64()
             ? type.clone(join(type.getShape(), 2), b.getF64Type())
             : type.clone(b.getIntegerType(64, /*isSigned=*/false));
}

/// A complex<f32> is stored as one integer.
static RefTensor splitComplex(const RefTensor &stored, Type declared) {
  if (!isComplex(declared) || stored.format.isFloat)
    return stored;
  return RefTensor::load(
      RankedTensorType::get({stored.size, 2},
                            getPartType(getElementTypeOrSelf(declared))),
      stored.store().data(), Rounding(Rounding::Unrounded));
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

bool isRoutine(StringRef target) {
  return target == TREADLE_CONCATENATE || target == TREADLE_RADIX_SORT ||
         target == TREADLE_TOP_K;
}

/// The values depend only on their positions, so they are the same however the
/// compiler has merged or moved the calls. The first integer is 0, which every
/// device's number can be.
RefTensor Reference::makeStandIn(Type type) {
  RefTensor result(type);
  std::minstd_rand random;
  auto drawReal = [&] { return 0.5F + static_cast<float>(random() % 8) / 8; };
  for (int64_t at = 0; at < result.size; ++at) {
    Word word = at == 0 ? 0 : static_cast<Word>(random() % 2);
    if (result.format.isFloat)
      word = asWord(drawReal());
    else if (result.format.type.isUnsignedInteger(64))
      word = std::bit_cast<Word>(std::array{drawReal(), drawReal()});
    result.set(at, Interval(word));
  }
  return result;
}

static RefTensors concatenateRows(ArrayRef<RefTensor> pieces, int64_t rows,
                                  Type type) {
  RefTensor result(type);
  int64_t column = 0;
  for (const RefTensor &piece : pieces) {
    result.place(piece.reshape({rows, piece.size / rows}),
                 {result.size / rows, 1}, column);
    column += piece.size / rows;
  }
  return {result};
}

/// Any results after the first two are a workspace, and may hold anything.
static RefTensors sortRows(const RefTensor &keys, bool isDescending,
                           TypeRange types) {
  RefTensors results;
  for (Type type : types)
    results.push_back(RefTensor::filled(Format(type),
                                        cast<ShapedType>(type).getShape(),
                                        Format(type).anything));
  int64_t length = keys.shape[1], kept = results[0].shape[1];
  std::vector<int64_t> order(length);
  RefTensors sorted = {RefTensor(types[0]), RefTensor(types[1])};
  for (int64_t row = 0; row < keys.shape[0]; ++row) {
    std::iota(order.begin(), order.end(), row * length);
    sortPositions(order, [&](int64_t lhs, int64_t rhs) {
      return keys.format.isLess(keys[isDescending ? rhs : lhs].low,
                                keys[isDescending ? lhs : rhs].low);
    });
    for (int64_t at = 0; at < kept; ++at) {
      sorted[0].set(row * kept + at, keys[order[at]]);
      sorted[1].set(row * kept + at, Interval(order[at] - row * length));
    }
  }
  llvm::copy(sorted, results.begin());
  return results;
}

RefTensors Reference::runCall(Operation *op, StringRef target,
                              DictionaryAttr config, FunctionType type,
                              bool hasEffects, ArrayRef<RefTensor> operands) {
  if (target == TREADLE_CONCATENATE)
    return concatenateRows(operands, config.getAs<IntegerAttr>("rows").getInt(),
                           type.getResult(0));
  if (isRoutine(target))
    return sortRows(operands[0],
                    config.getAs<BoolAttr>("descending").getValue(),
                    type.getResults());
  int count = callCounts[op]++;
  if (target != TREADLE_FINISH_COLLECTIVE)
    for (auto [use, tensor, declared] :
         llvm::zip(op->getOpOperands(), operands, type.getInputs()))
      outputs.push_back(
          {hasEffects ? Output::ToCallWithEffects : Output::ToPureCall,
           op->getLoc(),
           splitComplex(tensor, declared),
           {&use, count}});
  return llvm::map_to_vector<2>(type.getResults(), [](Type declared) {
    return makeStandIn(getStorageType(declared));
  });
}

RefTensors Reference::runCall(exec::CallOp call, ArrayRef<RefTensor> operands) {
  return runCall(call, call.getTarget(), call.getConfig(), call.getType(),
                 call.getHasEffects(), operands);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

RefTensors Reference::getAll(ValueRange tensors) const {
  return llvm::map_to_vector<2>(tensors, [&](Value one) { return get(one); });
}

/// A wrong plan may read a buffer that holds no such tensor.
RefTensor Reference::read(Value buffer, Type declared) const {
  RankedTensorType type = getStorageType(declared);
  Format format(type);
  auto held = values.find(buffer);
  if (held != values.end() && held->second.format == format &&
      held->second.size == type.getNumElements())
    return held->second.reshape(type.getShape());
  return RefTensor::filled(
      format, type.getShape(),
      Interval(format.isFloat ? asWord(NAN) : format.anything.high));
}

void Reference::bind(ValueRange names, ArrayRef<RefTensor> tensors) {
  for (auto [name, tensor] : llvm::zip(names, tensors))
    values.insert_or_assign(name, tensor);
}

bool Reference::mayTakeTrip(Location loop) {
  bool may = trips[loop]++ < getTripLimit(loop, finishesLoops);
  hasEndedLoops |= !may;
  return may;
}

RefTensors Reference::runLoop(Operation *loop) {
  RefTensors state = getAll(loop->getOperands());
  trips[loop->getLoc()] = 0;
  while (runBlock(loop->getRegion(0).front(), state)[0][0].low &&
         mayTakeTrip(loop->getLoc()))
    state = runBlock(loop->getRegion(1).front(), state);
  trips.erase(loop->getLoc());
  return state;
}

RefTensors Reference::runBranch(Operation *op) {
  uint64_t selector = get(op->getOperand(0))[0].low;
  // `treadle-cpu-double-buffer` gives a further trip its loop's location.
  if (selector && trips.contains(op->getLoc()))
    selector = mayTakeTrip(op->getLoc());
  if (isa<IfOp>(op))
    selector = !selector;
  return runBlock(
      op->getRegion(std::min<uint64_t>(selector, op->getNumRegions() - 1))
          .front(),
      {});
}

/// Only a kernel is held to its extents. A program means the same without them.
std::optional<Padding> Reference::findPadding(Operation *op) const {
  auto fusion = dyn_cast<FusionOp>(op);
  if (!fusion || rounding.mode != Rounding::Bounded)
    return std::nullopt;
  Padding padding(fusion, [&](Value argument) { return get(argument); });
  return padding.isEmpty() ? std::nullopt : std::optional(padding);
}

RefTensors Reference::runOp(Operation *op) {
  auto readAll = [&](ValueRange buffers, TypeRange types) {
    RefTensors tensors;
    for (auto [buffer, type] : llvm::zip(buffers, types))
      tensors.push_back(read(buffer, type));
    return tensors;
  };
  if (isa<WhileOp, exec::WhileOp>(op))
    return runLoop(op);
  if (isa<IfOp, CaseOp, exec::SwitchOp>(op))
    return runBranch(op);
  if (auto fusion = dyn_cast<FusionOp>(op))
    return runFusion(fusion, getAll(op->getOperands()));
  if (std::optional<StringRef> target = getCallTarget(op))
    return runCall(op, *target, getCallConfig(op), getDeclaredType(op),
                   !isMemoryEffectFree(op), getAll(op->getOperands()));
  auto lookUp = [&](Value value) { return get(value); };
  if (auto contract = dyn_cast<ContractOp>(op))
    if (std::optional<Padding> padding = findPadding(op->getParentOp())) {
      return {TensorOp(lookUp, rounding)
                  .contract(contract,
                            padding->endSum(contract, contract.getLhsFactors(),
                                            get(contract.getLhs())),
                            padding->endSum(contract, contract.getRhsFactors(),
                                            get(contract.getRhs())))};
    }
  if (auto constant = dyn_cast<exec::ConstantOp>(op))
    return {
        makeConstant(cast<DenseElementsAttr>(constant.getValue()), rounding)};
  if (!isa<exec::ExecDialect>(op->getDialect()))
    return TensorOp(lookUp, rounding).evaluate(op);

  if (auto call = dyn_cast<exec::CallOp>(op)) {
    bind(call.getWrites(),
         runCall(call, readAll(call.getReads(), call.getType().getInputs())));
  } else if ((dispatch = dyn_cast<exec::DispatchOp>(op))) {
    FusionOp fusion =
        symbols
            .lookupNearestSymbolFrom<exec::KernelOp>(
                op->getParentOfType<ModuleOp>(), dispatch.getKernelAttr())
            .getFusion();
    bind(dispatch.getWrites(),
         runFusion(fusion,
                   readAll(dispatch.getReads(), fusion.getOperandTypes())));
  }
  return {};
}

void Reference::findLastUses(Block &block) {
  DenseSet<Value> seen;
  for (Operation &op : llvm::reverse(block)) {
    Values &dying = lastUses[&op];
    SetVector<Value> used = getUsedValues(&op);
    used.insert_range(op.getResults());
    for (Value value : used)
      if (value.getParentBlock() == &block && isa<OpResult>(value) &&
          seen.insert(value).second)
        dying.push_back(value);
  }
}

RefTensors Reference::runBlock(Block &block, ArrayRef<RefTensor> arguments) {
  if (!block.empty() && !lastUses.contains(&block.front()))
    findLastUses(block);
  auto define = [&](ValueRange names, ArrayRef<RefTensor> tensors) {
    bind(names, tensors);
    for (auto [name, tensor] : llvm::zip(names, tensors))
      if (onValue && isa<TensorType>(name.getType()))
        onValue(name, tensor);
  };
  define(block.getArguments(), arguments);
  RefTensors yielded;
  for (Operation &op : block) {
    if (op.hasTrait<OpTrait::IsTerminator>()) {
      yielded = getAll(op.getOperands());
    } else {
      define(op.getResults(), runOp(&op));
    }
    for (Value value : lastUses.at(&op))
      values.erase(value);
  }
  return yielded;
}

RefTensors Reference::runFusion(FusionOp fusion, ArrayRef<RefTensor> inputs) {
  RefTensors results = runBlock(fusion.getBody().front(), inputs);
  if (std::optional<Padding> padding = findPadding(fusion))
    for (RefTensor &result : results)
      result = padding->freeUnwritten(result);
  for (Value argument : fusion.getBody().getArguments())
    values.erase(argument);
  return results;
}

std::vector<Reference::Output>
Reference::runProgram(Operation *main, ArrayRef<RefTensor> arguments) {
  Block &body = main->getRegion(0).front();
  std::vector<Output> all;
  auto addResult = [&](Location loc, const RefTensor &tensor, Type declared) {
    all.push_back({Output::Result,
                   loc,
                   splitComplex(tensor, declared),
                   {nullptr, static_cast<int>(all.size())}});
  };
  if (auto program = dyn_cast<exec::ProgramOp>(main)) {
    ValueRange results = body.getArguments().drop_front(arguments.size());
    for (auto [number, argument] : llvm::enumerate(arguments))
      if (int64_t alias = program.getParameter(number).getAliases(); alias >= 0)
        bind(results[alias], argument);
    runBlock(body, arguments);
    for (auto [buffer, parameter] : llvm::zip(
             results, program.getOutputs().getAsRange<exec::ParameterAttr>()))
      addResult(main->getLoc(), read(buffer, parameter.getType()),
                parameter.getType());
  } else {
    for (auto [value, tensor, declared] :
         llvm::zip(body.back().getOperands(), runBlock(body, arguments),
                   getDeclaredType(main).getResults()))
      addResult(value.getLoc(), tensor, declared);
  }
  llvm::append_range(all, outputs);
  return all;
}

} // namespace treadle::check
