//===- Place.cpp - Extract one partition's program of pinned ops ----------===//
//
// This is graph partitioning, as in TensorFlow. Placement gives every op a
// device. The program of one device keeps its own ops, and has a send or a
// receive for each value that crosses to or from another device.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Sharding/Annotations.h"
#include "Dialect/Treadle/Sharding/MeshBuilder.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"

#include "mlir/IR/IRMapping.h"

#include <deque>
#include <map>
#include <optional>
#include <set>

namespace treadle {
#define GEN_PASS_DEF_PLACEPASS
#include "treadle/Dialect/Treadle/Sharding/Passes.h.inc"
} // namespace treadle

using namespace mlir;

namespace treadle::sharding {
namespace {

/// Where each op runs and each value lives. It does not depend on whose program
/// is being built, so all partitions agree on it.
class Placement {
public:
  explicit Placement(func::FuncOp main);

  /// Whether the op is control flow that every partition follows.
  bool isShared(Operation *op) const { return shared.contains(op); }
  int64_t getDevice(Operation *op) const { return devices.lookup(op); }
  int64_t getHome(Value value) const { return homes.lookup(value); }
  /// The partition that needs an operand, or nothing if all of them do.
  std::optional<int64_t> getUser(OpOperand &use) const;

  /// The device of each result of `main`.
  SmallVector<int64_t> results;

private:
  void placeForwards(Block &block);
  void placeBackwards(Block &block);
  void place(Operation *op, int64_t device);
  void placeState(Operation *op, unsigned number, int64_t device);

  func::FuncOp main;
  DenseSet<Operation *> shared;
  DenseMap<Operation *, int64_t> devices;
  DenseMap<Value, int64_t> homes;
};

class ProgramExtractor {
public:
  ProgramExtractor(const Placement &placement, Devices &devices, int64_t own,
                   MLIRContext *context)
      : placement(placement), devices(devices), own(own), builder(context) {}

  /// Builds this partition's part of `source` in `target`, with a terminator.
  /// The arguments must have been mapped.
  void convertBlock(Block &source, Block &target);

  IRMapping mapping;

private:
  /// For each sender, the values that it has sent here and are not yet
  /// received.
  using Inbox = std::map<int64_t, std::deque<Value>>;

  void convertShared(Operation *op);
  void distribute(Value value, Inbox &inbox);
  void receiveNext(int64_t sender, Inbox &inbox);
  void receiveAll(Inbox &inbox);
  void passToken(int64_t from, int64_t to, Inbox &inbox, Location loc);
  DenseIntElementsAttr getPair(int64_t from, int64_t to) const {
    return devices.getGroups({from, to}, 2);
  }

  const Placement &placement;
  Devices &devices;
  int64_t own;
  OpBuilder builder;
};

} // namespace

//===----------------------------------------------------------------------===//
// Choosing devices
//===----------------------------------------------------------------------===//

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
    for (Value input : getUsedValues(&op))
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

//===----------------------------------------------------------------------===//
// Extracting one device's program
//===----------------------------------------------------------------------===//

/// Whether the value is a constant, an iota or the like. Each partition that
/// needs one computes it, so it is never sent.
static bool isMadeAnywhere(Operation *op) {
  return isa_and_present<IndexingOpInterface>(op) && op->getNumOperands() == 0;
}

/// A value is sent as soon as it is made, and received only when it is needed,
/// so that both ends can go on working.
void ProgramExtractor::distribute(Value value, Inbox &inbox) {
  int64_t home = placement.getHome(value);
  std::set<int64_t> users;
  for (OpOperand &use : value.getUses()) {
    if (std::optional<int64_t> user = placement.getUser(use))
      users.insert(*user);
    else
      for (int64_t partition : llvm::seq(devices.partitions))
        users.insert(partition);
  }
  if (isMadeAnywhere(value.getDefiningOp())) {
    if (users.contains(own))
      dropAnnotations(builder.clone(*value.getDefiningOp(), mapping));
    return;
  }
  users.erase(home);
  if (users.contains(own))
    inbox[home].push_back(value);
  if (home == own)
    for (int64_t user : users)
      SendOp::create(builder, value.getLoc(), mapping.lookup(value),
                     getPair(own, user));
}

void ProgramExtractor::receiveNext(int64_t sender, Inbox &inbox) {
  Value value = inbox[sender].front();
  inbox[sender].pop_front();
  mapping.map(value, ReceiveOp::create(builder, value.getLoc(), value.getType(),
                                       getPair(sender, own)));
}

void ProgramExtractor::receiveAll(Inbox &inbox) {
  for (auto &[sender, values] : inbox)
    while (!values.empty())
      receiveNext(sender, inbox);
}

/// Only the device that holds the token may run an op with effects. Passing it
/// on, as an empty tensor, keeps effects on different devices in their order.
void ProgramExtractor::passToken(int64_t from, int64_t to, Inbox &inbox,
                                 Location loc) {
  TensorBuilder b(builder, loc);
  Type empty = RankedTensorType::get({0}, builder.getI1Type());
  if (from != to && own == from)
    b.make<SendOp>(b.zeros(empty), getPair(from, to));
  if (from != to && own == to) {
    receiveAll(inbox);
    b.make<ReceiveOp>(empty, getPair(from, to));
  }
}

void ProgramExtractor::convertShared(Operation *op) {
  OperationState state(op->getLoc(), op->getName());
  for (OpOperand &use : op->getOpOperands())
    if (placement.getUser(use).value_or(own) == own)
      state.addOperands(mapping.lookup(use.get()));
  auto kept = llvm::filter_to_vector(op->getResults(), [&](Value result) {
    return placement.getHome(result) == own;
  });
  for (Value result : kept)
    state.addTypes(result.getType());
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = builder.create(state);
  mapping.map(kept, copy->getResults());

  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    Block &block = to.emplaceBlock();
    for (BlockArgument state : from.getArguments())
      if (placement.getHome(state) == own)
        mapping.map(state, block.addArgument(state.getType(), state.getLoc()));
    convertBlock(from.front(), block);
  }
}

static bool hasEffects(Operation *op) {
  return !isa<ShardAlikeOp>(op) && !isMemoryEffectFree(op);
}

void ProgramExtractor::convertBlock(Block &source, Block &target) {
  builder.setInsertionPointToEnd(&target);
  Inbox inbox;
  for (Value argument : source.getArguments())
    distribute(argument, inbox);
  // Partition 0 holds the token on entry to and exit from a shared region.
  int64_t tokenHolder = 0;
  for (Operation &op : source.without_terminator()) {
    if (hasEffects(&op)) {
      int64_t next = placement.isShared(&op) ? 0 : placement.getDevice(&op);
      passToken(std::exchange(tokenHolder, next), next, inbox, op.getLoc());
    }
    if (placement.isShared(&op)) {
      receiveAll(inbox);
      convertShared(&op);
    } else if (placement.getDevice(&op) == own && !isMadeAnywhere(&op) &&
               !isa<ShardAlikeOp>(op)) {
      for (Value input : getUsedValues(&op))
        while (!mapping.contains(input))
          receiveNext(placement.getHome(input), inbox);
      dropAnnotations(builder.clone(op, mapping));
    }
    for (Value result : op.getResults())
      distribute(result, inbox);
  }

  Operation &end = source.back();
  bool isMain = isa<func::ReturnOp>(end);
  if (!isMain)
    passToken(tokenHolder, 0, inbox, end.getLoc());
  receiveAll(inbox);
  SmallVector<Value> yielded;
  for (OpOperand &use : end.getOpOperands()) {
    if (placement.getUser(use).value_or(own) == own)
      yielded.push_back(mapping.lookup(use.get()));
    else if (isMain)
      yielded.push_back(
          TensorBuilder(builder, end.getLoc())
              .zeros(getTypeLike(use.get(), ArrayRef<int64_t>{0})));
  }
  builder.create(end.getLoc(), end.getName().getIdentifier(), yielded);
}

static LogicalResult extractProgram(func::FuncOp main, int64_t partitions) {
  MLIRContext *context = main.getContext();
  Operation *module = main->getParentOp();
  auto asked = module->getAttrOfType<IntegerAttr>(kPartitionAttrName);
  int64_t own = asked ? asked.getValue().getLimitedValue(INT32_MAX) : 0;
  if (own >= partitions)
    return emitError(module->getLoc()) << "expected one of " << partitions
                                       << " partitions, but got " << own;
  module->setAttr(kPartitionAttrName, Builder(context).getI64IntegerAttr(own));

  Placement placement(main);
  Block &source = main.front(), &target = main.getBody().emplaceBlock();
  Devices devices(target, partitions, countReplicas(main));
  ProgramExtractor extractor(placement, devices, own, context);
  auto pin = [&](int64_t device) {
    return ShardingAttr::get(context, ShardingKind::Pinned, device);
  };
  SmallVector<ShardingAttr> arguments;
  for (auto [i, argument] : llvm::enumerate(source.getArguments())) {
    int64_t home = placement.getHome(argument);
    arguments.push_back(pin(home));
    Value given = target.addArgument(
        home == own ? argument.getType()
                    : getTypeLike(argument, ArrayRef<int64_t>{0}),
        argument.getLoc());
    if (home == own)
      extractor.mapping.map(argument, given);
    // All partitions have to agree on which arguments are donated.
    if (std::optional<unsigned> result = getAliasedResult(main, i);
        result && placement.results[*result] != home &&
        !main.getArgAttr(i, kMustAliasAttrName))
      main.removeArgAttr(i, kAliasesAttrName);
  }
  extractor.convertBlock(source, target);
  source.dropAllReferences();
  source.erase();
  dropConstraints(main);
  return finishSignature(main, main.getFunctionType(), arguments,
                         llvm::map_to_vector(placement.results, pin),
                         partitions);
}

} // namespace treadle::sharding

namespace {
struct PlacePass : treadle::impl::PlacePassBase<PlacePass> {
  void runOnOperation() override {
    using namespace treadle::sharding;
    const Survey &survey = getAnalysis<Survey>();
    if (!survey.isValid)
      return signalPassFailure();
    if (!survey.isPlaced)
      return markAllAnalysesPreserved();
    func::FuncOp main = findDivisibleMain(getOperation());
    if (!main || failed(extractProgram(main, survey.partitions)))
      signalPassFailure();
  }
};
} // namespace
