//===- LowerCollectives.cpp - Collectives as calls of the runtime ---------===//
//
// The runtime sees flat buffers, with the runs of a group's members one after
// another. The views that bring them into that order fuse with their
// neighbours.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Runtime/CollectiveABI.h"

#include "llvm/ADT/TypeSwitch.h"

namespace treadle {
#define GEN_PASS_DEF_LOWERCOLLECTIVESPASS
#include "treadle/Dialect/Treadle/Sharding/Passes.h.inc"
} // namespace treadle

using namespace mlir;

namespace treadle::sharding {
namespace {

class CollectiveLowering : TensorBuilder {
public:
  CollectiveLowering(OpBuilder &builder, Operation *op,
                     DenseIntElementsAttr groups, bool widensHalves)
      : TensorBuilder(builder, op->getLoc()), op(op), groups(groups),
        members(groups.getType().getDimSize(1)),
        devices(countPartitions(op) * countReplicas(op)),
        widensHalves(widensHalves) {}

  LogicalResult check() const;
  /// Null for an op without a result.
  Value lower();

private:
  Value call(StringRef target, Value input, Type result,
             std::optional<Combiner> combiner = {});
  Value combine(StringRef target, Value input, IntegersRef shape,
                Combiner combiner);
  Value stack(Value input, int64_t dimension);
  Value unstack(Value runs, int64_t dimension);
  bool keepsInput() const;

  Operation *op;
  DenseIntElementsAttr groups;
  int64_t members, devices;
  bool widensHalves;
};

} // namespace

LogicalResult CollectiveLowering::check() const {
  for (int64_t device : groups.getValues<int64_t>())
    if (device >= devices)
      return op->emitOpError("expected one of ")
             << devices << " devices, but got device " << device;
  if (isa<AllReduceOp, ReduceScatterOp, AllGatherOp, AllToAllOp>(op) &&
      groups.size() != devices)
    return op->emitOpError("expected groups of all ")
           << devices << " devices, but got " << groups.size();
  return success();
}

Value CollectiveLowering::call(StringRef target, Value input, Type result,
                               std::optional<Combiner> combiner) {
  static_assert(int(Combiner::Add) == TreadleReduceAdd &&
                int(Combiner::Xor) == TreadleReduceXor);
  SmallVector<int64_t> config = {combiner ? int64_t(*combiner) : 0,
                                 groups.getType().getDimSize(0), members};
  llvm::append_range(config, groups.getValues<int64_t>());
  SmallVector<int64_t, 1> aliases;
  if (isa<AllReduceOp>(op))
    aliases = {0};
  auto made = make<ExternalCallOp>(
      result ? TypeRange(result) : TypeRange(), target,
      input ? ValueRange(input) : ValueRange(),
      StringRef(reinterpret_cast<const char *>(config.data()),
                config.size_in_bytes()),
      aliases, /*has_effects=*/true);
  return result ? made.getResult(0) : Value();
}

/// The runtime has no arithmetic on the smallest types.
Value CollectiveLowering::combine(StringRef target, Value input,
                                  IntegersRef shape, Combiner combiner) {
  Type element = getElementTypeOrSelf(input);
  bool roundsTwice = widensHalves && members > 2 &&
                     (element.isF16() || element.isBF16()) &&
                     (combiner == Combiner::Add || combiner == Combiner::Mul);
  if (isSmall(element) || roundsTwice)
    input = convert(input, element.isInteger() ? Type(builder.getI32Type())
                                               : builder.getF32Type());
  return convert(call(target, input, getTypeLike(input, shape), combiner),
                 element);
}

/// Cuts a dimension into a run for each member, along a new first dimension.
Value CollectiveLowering::stack(Value input, int64_t dimension) {
  SmallVector<int64_t> shape(getShape(input));
  shape[dimension] /= members;
  shape.insert(shape.begin() + dimension, members);
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  std::rotate(order.begin(), order.begin() + dimension,
              order.begin() + dimension + 1);
  return transpose(reshape(input, shape), order);
}

Value CollectiveLowering::unstack(Value runs, int64_t dimension) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(getShape(runs).size()));
  std::rotate(order.begin(), order.begin() + 1, order.begin() + dimension + 1);
  return reshape(transpose(runs, order), getShape(op->getResult(0)));
}

bool CollectiveLowering::keepsInput() const {
  if (!isa<PermuteOp>(op))
    return members == 1 && groups.size() == devices;
  auto ends = groups.getValues<int64_t>();
  return groups.size() == 2 * devices &&
         llvm::all_of(llvm::seq(devices), [&](int64_t pair) {
           return ends[2 * pair] == ends[2 * pair + 1];
         });
}

Value CollectiveLowering::lower() {
  if (isa<SendOp>(op))
    return call(TREADLE_SEND_TO, op->getOperand(0), {});
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (isa<ReceiveOp>(op))
    return call(TREADLE_RECEIVE_FROM, {}, type);
  Value input = op->getOperand(0);
  if (groups.empty() || type.getNumElements() == 0)
    return zeros(type);
  if (keepsInput())
    return input;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AllReduceOp all) {
        return combine(TREADLE_ALL_REDUCE, input, type.getShape(),
                       all.getCombiner());
      })
      .Case([&](ReduceScatterOp scatter) {
        return combine(TREADLE_REDUCE_SCATTER,
                       stack(input, scatter.getDimension()), type.getShape(),
                       scatter.getCombiner());
      })
      .Case([&](AllGatherOp gather) {
        SmallVector<int64_t> shape = {members};
        llvm::append_range(shape, getShape(input));
        return unstack(call(TREADLE_ALL_GATHER, input, type.clone(shape)),
                       gather.getDimension());
      })
      .Case([&](AllToAllOp exchange) {
        Value runs = stack(input, exchange.getCut());
        return unstack(call(TREADLE_ALL_TO_ALL, runs, runs.getType()),
                       exchange.getJoin());
      })
      .Case([&](PermuteOp) { return call(TREADLE_PERMUTE, input, type); })
      .Default([&](Operation *) {
        return call(TREADLE_COLLECTIVE_BROADCAST, input, type);
      });
}

static LogicalResult lowerCollective(Operation *op, bool widensHalves) {
  OpBuilder builder(op);
  TensorBuilder b(builder, op->getLoc());
  Value lowered;
  if (auto id = dyn_cast<PartitionIdOp>(op)) {
    lowered = countPartitions(op) == 1
                  ? b.zeros(id.getType())
                  : b.make<ExternalCallOp>(id->getResultTypes(),
                                           TREADLE_PARTITION_ID, ValueRange())
                        .getResult(0);
  } else {
    CollectiveLowering lowering(
        builder, op, op->getAttrOfType<DenseIntElementsAttr>("groups"),
        widensHalves);
    if (failed(lowering.check()))
      return failure();
    lowered = lowering.lower();
  }
  if (lowered)
    op->getResult(0).replaceAllUsesWith(lowered);
  op->erase();
  return success();
}

} // namespace treadle::sharding

namespace {
struct LowerCollectives
    : treadle::impl::LowerCollectivesPassBase<LowerCollectives> {
  using Base::Base;

  void runOnOperation() override {
    using namespace treadle;
    WalkResult walk = getOperation().walk([&](Operation *op) -> WalkResult {
      if (isa<AllGatherOp, AllReduceOp, AllToAllOp, CollectiveBroadcastOp,
              PartitionIdOp, PermuteOp, ReceiveOp, ReduceScatterOp, SendOp>(op))
        return sharding::lowerCollective(op, widensHalves);
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
