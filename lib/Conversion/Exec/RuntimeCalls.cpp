//===- RuntimeCalls.cpp - The ops that the runtime carries out ------------===//

#include "Conversion/Exec/RuntimeCalls.h"

#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "treadle/CallTargets.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace treadle;

std::optional<StringRef> treadle::getCallTarget(Operation *op) {
  return TypeSwitch<Operation *, std::optional<StringRef>>(op)
      .Case([](ExternalCallOp call) { return call.getTarget(); })
      .Case([](AllGatherOp) { return TREADLE_ALL_GATHER; })
      .Case([](AllReduceOp) { return TREADLE_ALL_REDUCE; })
      .Case([](AllToAllOp) { return TREADLE_ALL_TO_ALL; })
      .Case([](CollectiveBroadcastOp) { return TREADLE_COLLECTIVE_BROADCAST; })
      .Case([](PartitionIdOp) { return TREADLE_PARTITION_ID; })
      .Case([](PermuteOp) { return TREADLE_PERMUTE; })
      .Case([](ReceiveOp) { return TREADLE_RECEIVE_FROM; })
      .Case([](ReduceScatterOp) { return TREADLE_REDUCE_SCATTER; })
      .Case([](SendOp) { return TREADLE_SEND_TO; })
      .Default([](Operation *) { return std::nullopt; });
}

bool treadle::isRuntimeCall(Operation *op) {
  return getCallTarget(op).has_value();
}

DictionaryAttr treadle::getCallConfig(Operation *op) {
  Builder b(op);
  NamedAttrList config;
  if (auto call = dyn_cast<ExternalCallOp>(op)) {
    if (auto typed = dyn_cast_or_null<DictionaryAttr>(call.getConfigAttr()))
      config = typed;
    if (auto text = dyn_cast_or_null<StringAttr>(call.getConfigAttr());
        text && !text.empty())
      config.set("config", text);
  } else if (auto groups = op->getAttrOfType<DenseIntElementsAttr>("groups")) {
    config.set("devices", b.getDenseI64ArrayAttr(
                              llvm::to_vector(groups.getValues<int64_t>())));
    config.set("group_size",
               b.getI64IntegerAttr(groups.getType().getDimSize(1)));
    TypeSwitch<Operation *>(op).Case<AllReduceOp, ReduceScatterOp>(
        [&](auto op) {
          config.set("reduction",
                     b.getStringAttr(stringifyEnum(op.getCombiner())));
        });
  }
  if (Attribute slot = op->getDiscardableAttr(kSlotAttrName))
    config.set(TREADLE_SLOT_ATTRIBUTE, slot);
  return config.getDictionary(b.getContext());
}

bool treadle::hasContiguousChunks(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<AllGatherOp, ReduceScatterOp>(
          [](auto op) { return op.getDimension() == 0; })
      .Case([](AllToAllOp op) { return op.getCut() == 0 && op.getJoin() == 0; })
      .Default(true);
}

void treadle::buildRuntimeCall(OpBuilder &builder, Operation *op,
                               ValueRange reads, ValueRange writes) {
  exec::CallOp::create(builder, op->getLoc(), *getCallTarget(op), reads, writes,
                       getCallConfig(op), getDeclaredType(op),
                       /*has_effects=*/!isMemoryEffectFree(op));
}
