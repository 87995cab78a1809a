//===- Annotations.cpp - The shardings that a program carries -------------===//

#include "Dialect/Treadle/Sharding/Annotations.h"

#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"

using namespace mlir;

namespace treadle::sharding {

static constexpr StringLiteral kShardingName = ShardingAttr::kAttributeName;

ShardingAttr getAnnotation(Operation *op, unsigned result) {
  if (auto constraint = dyn_cast<ConstrainOp>(op))
    return constraint.getSharding();
  auto list =
      dyn_cast_or_null<ArrayAttr>(op->getDiscardableAttr(kShardingName));
  return list && result < list.size() ? cast<ShardingAttr>(list[result])
                                      : nullptr;
}

ShardingAttr getArgumentAnnotation(func::FuncOp function, unsigned argument) {
  return function.getArgAttrOfType<ShardingAttr>(argument, kShardingName);
}

ShardingAttr getResultAnnotation(func::FuncOp function, unsigned result) {
  return function.getResultAttrOfType<ShardingAttr>(result, kShardingName);
}

std::optional<int64_t> getPin(ShardingAttr sharding) {
  if (sharding && sharding.getKind() == ShardingKind::Pinned)
    return sharding.getDevice();
  return std::nullopt;
}

Location getOrigin(Value value) {
  if (auto result = dyn_cast<OpResult>(value))
    if (auto list =
            result.getOwner()->getAttrOfType<ArrayAttr>(kOriginAttrName);
        list && result.getResultNumber() < list.size())
      if (auto origin = dyn_cast<LocationAttr>(list[result.getResultNumber()]))
        return origin;
  return value.getLoc();
}

void dropConstraints(Operation *op) {
  op->walk([](ConstrainOp constraint) {
    constraint.replaceAllUsesWith(constraint.getInput());
    constraint.erase();
  });
}

void dropAnnotations(Operation *op) {
  op->walk([](Operation *nested) {
    nested->removeDiscardableAttr(kShardingName);
    nested->removeDiscardableAttr(kOriginAttrName);
  });
}

//===----------------------------------------------------------------------===//
// The whole program
//===----------------------------------------------------------------------===//

static void forEachSharding(Operation *op,
                            function_ref<void(ShardingAttr, Location)> visit) {
  auto visitAll = [&](Attribute list) {
    if (auto shardings = dyn_cast_or_null<ArrayAttr>(list))
      for (auto sharding : shardings.getAsRange<ShardingAttr>())
        visit(sharding, op->getLoc());
  };
  visitAll(op->getDiscardableAttr(kShardingName));
  if (auto constraint = dyn_cast<ConstrainOp>(op))
    visit(constraint.getSharding(), op->getLoc());
  if (auto manual = dyn_cast<ManualOp>(op)) {
    visitAll(manual.getInShardings());
    visitAll(manual.getOutShardings());
  }
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function || function.isExternal())
    return;
  for (BlockArgument argument : function.getArguments())
    if (auto sharding =
            getArgumentAnnotation(function, argument.getArgNumber()))
      visit(sharding, argument.getLoc());
  for (unsigned result : llvm::seq(function.getNumResults()))
    if (auto sharding = getResultAnnotation(function, result))
      visit(sharding, function.getLoc());
}

static LogicalResult checkFits(ShardingAttr sharding, Location loc,
                               int64_t partitions) {
  if (sharding.getPartitionsNeeded() > partitions)
    return emitError(loc) << "expected a sharding over " << partitions
                          << (partitions == 1 ? " device" : " devices")
                          << ", but it names device "
                          << sharding.getPartitionsNeeded() - 1;
  if (!sharding.isOnMesh())
    return success();
  if (int64_t count = sharding.getMesh().getNumDevices();
      count != partitions && count != 1)
    return emitError(loc) << "expected a mesh of all " << partitions
                          << " devices, but got one of " << count;
  if (!sharding.getManualAxes().empty())
    return emitError(loc, "a sharding with manual axes is not supported here; "
                          "use 'treadle.manual' or 'sdy.manual_computation'");
  return success();
}

/// Along a manual axis the partitions hold unrelated tensors, which resharding
/// along that axis would mix.
static LogicalResult checkCutsNoManualAxis(ShardingAttr sharding,
                                           Operation *op) {
  for (auto manual = op->getParentOfType<ManualOp>();
       manual && sharding.isOnMesh();
       manual = manual->getParentOfType<ManualOp>()) {
    Layout layout(sharding, sharding.getDimensions().size());
    for (unsigned axis : getManualAxes(manual, layout.mesh)) {
      if (getMesh(manual) != layout.mesh || !layout.cutsAlong(axis))
        continue;
      InFlightDiagnostic error =
          emitError(op->getLoc())
          << "expected a sharding along axes that are not manual, but got "
          << layout.mesh.getAxes()[axis];
      error.attachNote(manual.getLoc()) << "it is manual in this region";
      return error;
    }
  }
  return success();
}

static LogicalResult fillSurvey(ModuleOp module, Survey &survey) {
  llvm::MapVector<ShardingAttr, LocationAttr> firstUses;
  bool isShared = false, mixesShards = false;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    survey.isAnnotated |= isa<ManualOp, ShardAlikeOp>(op);
    isShared |= isa<ManualOp>(op);
    forEachSharding(op, [&](ShardingAttr sharding, Location loc) {
      firstUses.insert({sharding, loc});
      // A pinned call alone, such as a host callback, leaves the program SPMD.
      survey.isPlaced |= getPin(sharding) && !isa<ExternalCallOp>(op);
      isShared |= sharding.isOnMesh();
      mixesShards = mixesShards || failed(checkCutsNoManualAxis(sharding, op));
    });
  });
  if (mixesShards)
    return failure();
  survey.isAnnotated |= !firstUses.empty();
  survey.partitions = countPartitions(module);
  if (!module->hasAttr(kPartitionsAttrName))
    for (auto [sharding, loc] : firstUses)
      survey.partitions =
          std::max(survey.partitions, sharding.getPartitionsNeeded());
  if (survey.partitions < 1 || survey.partitions > MeshAttr::kMaxDevices)
    return emitError(module.getLoc())
           << "expected 1 to " << MeshAttr::kMaxDevices << " devices, but got "
           << survey.partitions;
  for (auto [sharding, loc] : firstUses) {
    if (failed(checkFits(sharding, loc, survey.partitions)))
      return failure();
    if (sharding.isOnMesh() && sharding.getMesh().getNumDevices() > 1)
      survey.meshes.insert(sharding.getMesh());
  }
  survey.isPlaced &= !isShared && survey.partitions > 1;
  return success();
}

Survey::Survey(ModuleOp module) {
  isValid = module->hasAttr(kPartitionedAttrName) ||
            succeeded(fillSurvey(module, *this));
}

func::FuncOp findDivisibleMain(ModuleOp module) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  if (!main || !main.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(main.front().back())) {
    emitError(module.getLoc(), "expected a function 'main' of one block");
    return {};
  }
  WalkResult walk = main.walk([](Operation *op) -> WalkResult {
    if (isa<func::CallOp>(op))
      return op->emitError("expected calls to have been inlined");
    bool hasTensors = llvm::all_of(op->getResultTypes(), isTensorType);
    for (Region &region : op->getRegions())
      hasTensors &= llvm::all_of(region.getArgumentTypes(), isTensorType);
    if (!hasTensors)
      return op->emitOpError("cannot be divided between devices, as it has a "
                             "value that is not a static tensor");
    return WalkResult::advance();
  });
  return walk.wasInterrupted() || failed(verifySignature(main)) ? nullptr
                                                                : main;
}

/// An alias that no longer fits moves to another result, if one has the size.
static LogicalResult repairAliases(func::FuncOp main) {
  SmallVector<unsigned> unfit;
  for (auto [number, argument] : llvm::enumerate(main.getArguments())) {
    std::optional<unsigned> result = getAliasedResult(main, number);
    if (!result || countBytes(main.getResultTypes()[*result]) ==
                       countBytes(argument.getType()))
      continue;
    if (main.getArgAttr(number, kMustAliasAttrName))
      return emitError(argument.getLoc())
             << "expected argument " << number
             << " to be sharded like the result that it must alias";
    unfit.push_back(number);
  }
  aliasBySize(main, unfit);
  return success();
}

LogicalResult finishSignature(func::FuncOp main, FunctionType whole,
                              ArrayRef<ShardingAttr> arguments,
                              ArrayRef<ShardingAttr> results,
                              int64_t partitions) {
  Builder builder(main);
  main.setType(builder.getFunctionType(main.front().getArgumentTypes(),
                                       main.front().back().getOperandTypes()));
  auto describe = [&](ArrayAttr old, ArrayRef<Type> types,
                      ArrayRef<ShardingAttr> shardings) {
    SmallVector<DictionaryAttr> described;
    for (auto [i, type, sharding] : llvm::enumerate(types, shardings)) {
      NamedAttrList list(old ? cast<DictionaryAttr>(old[i]) : nullptr);
      list.erase(kOriginAttrName);
      list.erase(kShardingName);
      if (partitions > 1) {
        list.set(kShardingName, sharding);
        list.set(kWholeTypeAttrName, TypeAttr::get(type));
      }
      described.push_back(list.getDictionary(main.getContext()));
    }
    return described;
  };
  main.setAllArgAttrs(
      describe(main.getArgAttrsAttr(), whole.getInputs(), arguments));
  main.setAllResultAttrs(
      describe(main.getResAttrsAttr(), whole.getResults(), results));
  if (partitions > 1) {
    Operation *module = main->getParentOp();
    module->setAttr(kPartitionsAttrName, builder.getI64IntegerAttr(partitions));
    module->setAttr(kPartitionedAttrName, builder.getUnitAttr());
  }
  return repairAliases(main);
}

} // namespace treadle::sharding
