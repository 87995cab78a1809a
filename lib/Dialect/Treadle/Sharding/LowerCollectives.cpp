//===- LowerCollectives.cpp - Make collectives work on flat buffers -------===//
//
// The runtime sees flat buffers, with the chunks of a group's members one after
// another. So each collective is made to cut and join along dimension 0. The
// transposes that this takes fuse with their neighbours.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"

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
  /// Returns what replaces the op's result, or null if the op can stay.
  Value lower();

private:
  Value clone(Value input, Type result);
  Value combine(Value input, ArrayRef<int64_t> shape, Combiner combiner);
  Value stack(Value input, int64_t dimension);
  Value unstack(Value chunks, int64_t dimension);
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
  int64_t listed = groups.size() - llvm::count(groups.getValues<int64_t>(), -1);
  if (isa<AllReduceOp, ReduceScatterOp, AllGatherOp, AllToAllOp>(op) &&
      listed != devices)
    return op->emitOpError("expected groups of all ")
           << devices << " devices, but got " << listed;
  return success();
}

/// The same collective on another input, along its dimension 0.
Value CollectiveLowering::clone(Value input, Type result) {
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, input);
  copy->getResult(0).setType(result);
  TypeSwitch<Operation *>(copy)
      .Case<AllGatherOp, ReduceScatterOp>([](auto op) { op.setDimension(0); })
      .Case([](AllToAllOp op) {
        op.setCut(0);
        op.setJoin(0);
      });
  return copy->getResult(0);
}

/// The runtime has no arithmetic on the smallest types.
Value CollectiveLowering::combine(Value input, ArrayRef<int64_t> shape,
                                  Combiner combiner) {
  Type element = getElementTypeOrSelf(input);
  bool roundsTwice = widensHalves && members > 2 &&
                     (element.isF16() || element.isBF16()) &&
                     (combiner == Combiner::Add || combiner == Combiner::Mul);
  if (isSmall(element) || roundsTwice)
    input = convert(input, element.isInteger() ? Type(builder.getI32Type())
                                               : builder.getF32Type());
  return convert(clone(input, getTypeLike(input, shape)), element);
}

/// Cuts a dimension into a chunk for each member, along a new first dimension.
Value CollectiveLowering::stack(Value input, int64_t dimension) {
  SmallVector<int64_t> shape(getShape(input));
  shape[dimension] /= members;
  shape.insert(shape.begin() + dimension, members);
  return moveAxis({*this, reshape(input, shape)}, dimension, 0);
}

Value CollectiveLowering::unstack(Value chunks, int64_t dimension) {
  return reshape(moveAxis({*this, chunks}, 0, dimension),
                 getShape(op->getResult(0)));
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
  if (isa<SendOp, ReceiveOp>(op))
    return {};
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Value input = op->getOperand(0);
  if (groups.empty() || type.getNumElements() == 0)
    return zeros(type);
  if (keepsInput())
    return input;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AllReduceOp all) {
        return combine(input, type.getShape(), all.getCombiner());
      })
      .Case([&](ReduceScatterOp scatter) {
        if (scatter.getDimension() == 0)
          return combine(input, type.getShape(), scatter.getCombiner());
        return reshape(combine(stack(input, scatter.getDimension()),
                               join(1, type.getShape()), scatter.getCombiner()),
                       type.getShape());
      })
      .Case([&](AllGatherOp gather) -> Value {
        if (gather.getDimension() == 0)
          return {};
        return unstack(clone(reshape(input, join(1, getShape(input))),
                             type.clone(join(members, getShape(input)))),
                       gather.getDimension());
      })
      .Case([&](AllToAllOp exchange) -> Value {
        if (exchange.getCut() == 0 && exchange.getJoin() == 0)
          return {};
        Value chunks = stack(input, exchange.getCut());
        return unstack(clone(chunks, chunks.getType()), exchange.getJoin());
      })
      .Default(Value());
}

static LogicalResult lowerCollective(Operation *op, bool widensHalves) {
  OpBuilder builder(op);
  TensorBuilder b(builder, op->getLoc());
  Value lowered;
  if (auto id = dyn_cast<PartitionIdOp>(op)) {
    if (countPartitions(op) == 1)
      lowered = b.zeros(id.getType());
  } else {
    CollectiveLowering lowering(
        builder, op, op->getAttrOfType<DenseIntElementsAttr>("groups"),
        widensHalves);
    if (failed(lowering.check()))
      return failure();
    lowered = lowering.lower();
  }
  if (lowered) {
    op->getResult(0).replaceAllUsesWith(lowered);
    op->erase();
  }
  return success();
}

} // namespace treadle::sharding

namespace {
struct LowerCollectivesPass
    : treadle::impl::LowerCollectivesPassBase<LowerCollectivesPass> {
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
