//===- Rematerialize.cpp - Trade time for memory --------------------------===//
//
// The schedule is replayed with memory as a cache, as in dynamic tensor
// rematerialisation, but at compile time, where each value's next use is known.
// When an op's results do not fit, a value is evicted: the one that frees the
// most bytes for the longest time, for what it costs to compute again. A later
// use then gets a copy of its fusion, and of those before that as need be. A
// copy is the same kernel, so it gives the same bits.
//
// The replay only estimates the arena: it knows nothing of gaps between buffers
// or of copies. So each result is planned, and the budget is lowered step by
// step until a plan fits.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Exec/Rematerialize.h"

#include "Conversion/Exec/BufferPlan.h"
#include "Conversion/Exec/Work.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "llvm/ADT/MapVector.h"

#include <deque>
#include <map>

using namespace mlir;
using namespace treadle;

/// The search ends after this many attempts that found no smaller arena.
static constexpr int kMaxFruitlessAttempts = 4;
/// An attempt lowers the budget by at least this part of it.
static constexpr int64_t kMinStepDivisor = 32;
/// This bounds the search for what a value depends on.
static constexpr size_t kMaxRecomputedOps = 256;
/// An eviction looks at a sample of about this many tensors, if there are more.
static constexpr size_t kMaxCandidates = 512;
/// A budget that needs this many runs of each op, on average, is given up.
static constexpr size_t kMaxRunsPerOp = 4;
static constexpr size_t kMaxListedTensors = 8;

namespace {

/// A result of one of the block's own ops, with the reshapes of it.
struct Tensor {
  Value original;
  /// The value that holds it now, or null.
  Value resident;
  /// In the arena.
  int64_t bytes = 0;
  /// The positions of the ops that use it, in order.
  SmallVector<size_t> uses;
  /// How many ops that are about to run need it.
  int locks = 0;
  /// Its position among the residents, if it is one of them.
  size_t place = 0;
};

struct Step {
  SmallVector<Tensor *> operands, results;
  /// Null unless it can run again.
  FusionOp fusion;
  double cost = 0;
};

class Replay {
public:
  Replay(Block &block, int64_t budget);
  /// Fails if the ops would run too often.
  LogicalResult run();

private:
  Tensor *find(Value value) const { return tensorOf.lookup(value); }
  const Step &getProducer(const Tensor &tensor) const {
    return steps.at(tensor.original.getDefiningOp());
  }
  std::optional<size_t> getNextUse(const Tensor &tensor) const;
  std::optional<double> getCostAgain(const Tensor &tensor, size_t time) const;
  Tensor *chooseVictim(size_t stride);
  bool evict();
  void drop(Tensor &tensor);
  Value getCurrent(Value value);
  void execute(Operation *op, const Step &step, bool isCopy);

  int64_t budget, inUse = 0;
  SmallVector<Operation *> ops;
  size_t now = 0, runs = 0;
  std::deque<Tensor> tensors;
  DenseMap<Value, Tensor *> tensorOf;
  DenseMap<Operation *, Step> steps;
  SmallVector<Tensor *> residents;
  /// Those with no use left, oldest first. Some may have been dropped since.
  std::deque<Tensor *> dead;
  /// The fusions as they were, before their operands were replaced.
  DenseMap<Operation *, SmallVector<Value>> originalOperands;
  OpBuilder builder;
};

} // namespace

/// What the regions of a loop or a branch add to the arena is found by the
/// attempts that follow.
Replay::Replay(Block &block, int64_t budget)
    : budget(budget), builder(block.getParentOp()) {
  for (Operation &op : block) {
    if (isa<ReshapeOp>(op)) {
      tensorOf[op.getResult(0)] = find(op.getOperand(0));
      continue;
    }
    if (isa<ConstantOp>(op))
      continue;
    Step &step = steps[&op];
    for (Value value : getUsedValues(&op)) {
      if (Tensor *tensor = find(value)) {
        step.operands.push_back(tensor);
        tensor->uses.push_back(ops.size());
        // A result of the function is in the caller's memory.
        if (&op == block.getTerminator())
          tensor->bytes = 0;
      }
    }
    for (Value result : op.getResults()) {
      Tensor &tensor = tensors.emplace_back();
      tensor.original = result;
      tensor.bytes = getByteSize(result);
      step.results.push_back(tensorOf[result] = &tensor);
    }
    if ((step.fusion = dyn_cast<FusionOp>(op))) {
      step.cost = countWork(step.fusion).estimateCost();
      originalOperands[&op] = op.getOperands();
    }
    ops.push_back(&op);
  }
}

std::optional<size_t> Replay::getNextUse(const Tensor &tensor) const {
  const size_t *next = llvm::lower_bound(tensor.uses, now);
  return next == tensor.uses.end() ? std::nullopt : std::optional(*next);
}

/// What it takes to compute a tensor at `time`, from those that are resident
/// now and still needed then. Gives nothing if that is not possible.
std::optional<double> Replay::getCostAgain(const Tensor &tensor,
                                           size_t time) const {
  SetVector<const Step *> needed;
  needed.insert(&getProducer(tensor));
  double cost = 0;
  for (size_t next = 0; next < needed.size(); ++next) {
    if (!needed[next]->fusion || needed.size() > kMaxRecomputedOps)
      return std::nullopt;
    cost += needed[next]->cost;
    for (const Tensor *operand : needed[next]->operands)
      if (!operand->resident || operand->uses.back() < time)
        needed.insert(&getProducer(*operand));
  }
  return cost;
}

void Replay::drop(Tensor &tensor) {
  tensor.resident = {};
  inUse -= tensor.bytes;
  residents.back()->place = tensor.place;
  residents[tensor.place] = residents.back();
  residents.pop_back();
}

/// Looks at one in every `stride` residents.
Tensor *Replay::chooseVictim(size_t stride) {
  Tensor *best = nullptr;
  double bestGain = 0;
  for (size_t place = runs % stride; place < residents.size();
       place += stride) {
    Tensor *tensor = residents[place];
    if (tensor->locks != 0)
      continue;
    std::optional<size_t> next = getNextUse(*tensor);
    if (!next)
      return tensor;
    auto getGain = [&](double cost) {
      return static_cast<double>(tensor->bytes) *
             static_cast<double>(*next - now) / (cost + 1);
    };
    // Its own fusion's cost is enough to rule out most.
    if (getGain(getProducer(*tensor).cost) <= bestGain)
      continue;
    if (std::optional<double> cost = getCostAgain(*tensor, *next);
        cost && getGain(*cost) > bestGain) {
      best = tensor;
      bestGain = getGain(*cost);
    }
  }
  return best;
}

/// A tensor with no use left stays resident until its memory is needed, as it
/// may save a copy. It costs nothing unless it does.
bool Replay::evict() {
  Tensor *victim = nullptr;
  for (; !victim && !dead.empty(); dead.pop_front())
    if (dead.front()->resident && dead.front()->locks == 0)
      victim = dead.front();
  size_t stride = residents.size() / kMaxCandidates + 1;
  if (!victim)
    victim = chooseVictim(stride);
  if (!victim && stride > 1)
    victim = chooseVictim(1);
  if (victim)
    drop(*victim);
  return victim != nullptr;
}

Value Replay::getCurrent(Value value) {
  Tensor *tensor = find(value);
  if (!tensor || tensor->resident == tensor->original)
    return value;
  if (value == tensor->original)
    return tensor->resident;
  return ReshapeOp::create(builder, value.getLoc(), value.getType(),
                           tensor->resident);
}

/// Makes the op's operands resident and makes room for its results. A copy is
/// inserted before the op that is due.
void Replay::execute(Operation *op, const Step &step, bool isCopy) {
  ++runs;
  for (Tensor *operand : step.operands)
    ++operand->locks;
  for (Tensor *operand : step.operands)
    if (!operand->resident && runs <= kMaxRunsPerOp * ops.size())
      execute(operand->original.getDefiningOp(), getProducer(*operand), true);
  if (runs > kMaxRunsPerOp * ops.size())
    return;

  int64_t bytes = 0;
  for (Tensor *result : step.results)
    bytes += result->bytes;
  // An update works in place if this is its operand's last use.
  if (!isCopy)
    for (OpOperand *base : getOverwritten(op))
      if (Tensor *tensor = base ? find(base->get()) : nullptr;
          tensor && tensor->uses.back() == now)
        bytes -= tensor->bytes;
  while (inUse + bytes > budget && evict())
    continue;

  if (isCopy) {
    SmallVector<Value> operands =
        llvm::map_to_vector(originalOperands.at(op),
                            [&](Value value) { return getCurrent(value); });
    op = builder.clone(*op);
    op->setOperands(operands);
  } else {
    for (Value value : getUsedValues(op))
      if (Value current = getCurrent(value); current != value)
        value.replaceUsesWithIf(current, [&](OpOperand &use) {
          return op->isAncestor(use.getOwner());
        });
  }
  for (Tensor *operand : step.operands)
    --operand->locks;
  for (auto [tensor, value] : llvm::zip_equal(step.results, op->getResults())) {
    if (tensor->resident)
      continue;
    tensor->resident = value;
    inUse += tensor->bytes;
    if (tensor->bytes != 0) {
      tensor->place = residents.size();
      residents.push_back(tensor);
    }
  }
  for (Tensor *tensor :
       llvm::concat<Tensor *const>(step.operands, step.results))
    if (tensor->bytes != 0 &&
        (tensor->uses.empty() || tensor->uses.back() < now + (isCopy ? 0 : 1)))
      dead.push_back(tensor);
}

LogicalResult Replay::run() {
  for (; now < ops.size(); ++now) {
    builder.setInsertionPoint(ops[now]);
    execute(ops[now], steps.at(ops[now]), /*isCopy=*/false);
    if (runs > kMaxRunsPerOp * ops.size())
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Attempts
//===----------------------------------------------------------------------===//

namespace {
/// A copy of a function, which has been planned.
struct Trial {
  explicit Trial(func::FuncOp original) : function(original.clone()) {}

  OwningOpRef<func::FuncOp> function;
  BufferPlan plan;
};
} // namespace

static LogicalResult reportPeak(func::FuncOp function, Trial &trial,
                                int64_t limit) {
  std::map<int64_t, int64_t> changes;
  for (const PlannedBuffer &buffer : trial.plan.buffers) {
    changes[buffer.slot.first] += buffer.slot.bytes;
    changes[buffer.slot.last + 1] -= buffer.slot.bytes;
  }
  int64_t peak = 0, most = 0, bytes = 0;
  for (auto [time, change] : changes)
    if ((bytes += change) > most)
      std::tie(peak, most) = std::pair(time, bytes);

  // Each buffer is named by the first tensor that it holds.
  llvm::MapVector<PlannedBuffer *, Value> firstTensors;
  trial.function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value result : op->getResults())
      if (PlannedBuffer *buffer = trial.plan.bufferOf.lookup(result);
          buffer && buffer->slot.bytes != 0 && buffer->slot.first <= peak &&
          peak <= buffer->slot.last)
        firstTensors.try_emplace(buffer, result);
  });
  auto alive = firstTensors.takeVector();
  llvm::sort(alive, [](const auto &lhs, const auto &rhs) {
    return std::pair(-lhs.first->slot.bytes, lhs.first->slot.offset) <
           std::pair(-rhs.first->slot.bytes, rhs.first->slot.offset);
  });
  InFlightDiagnostic error = emitError(function.getLoc());
  error << "the arena's limit is " << limit
        << " bytes, but the least that computing values again has reached is "
        << trial.plan.arenaBytes << "; " << alive.size() << " tensors of "
        << most << " bytes are alive at its peak";
  for (auto [buffer, tensor] : ArrayRef(alive).take_front(kMaxListedTensors))
    error.attachNote(tensor.getLoc()) << describeTensor(tensor) << " takes "
                                      << buffer->slot.bytes << " bytes";
  return error;
}

LogicalResult treadle::fitArena(func::FuncOp function, int64_t limit) {
  auto best = std::make_unique<Trial>(function);
  if (failed(planBuffers(*best->function, best->plan)))
    return failure();
  // Halving on the way down finds a small arena to report if the limit is out
  // of reach.
  int64_t budget = std::max(limit, best->plan.arenaBytes / 2);
  for (int fruitless = 0; best->plan.arenaBytes > limit;) {
    OwningOpRef<func::FuncOp> changed = function.clone();
    if (fruitless == kMaxFruitlessAttempts ||
        failed(Replay(changed->front(), budget).run()))
      return reportPeak(function, *best, limit);
    // An op whose every use got a copy has none left.
    for (Operation &op :
         llvm::make_early_inc_range(llvm::reverse(changed->front())))
      if (isOpTriviallyDead(&op))
        op.erase();
    auto trial = std::make_unique<Trial>(*changed);
    if (failed(planBuffers(*trial->function, trial->plan)))
      return failure();
    int64_t excess = trial->plan.arenaBytes - limit;
    if (excess <= 0)
      function.getBody().takeBody(changed->getBody());
    budget -= std::clamp(excess, budget / kMinStepDivisor, budget / 2);
    if (trial->plan.arenaBytes < best->plan.arenaBytes)
      best = std::move(trial);
    else
      ++fruitless;
  }
  return success();
}
