//===- Attention.cpp - Find scores, and group their consumers -------------===//
//
// One symbolic position is followed through every view. What a coordinate then
// depends on tells which side of the scores it belongs to.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Attention.h"

#include "Codegen/Outline.h"
#include "Dialect/Treadle/IR/Combiners.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

/// This bounds the size of a kernel, and the time spent on each contraction.
static constexpr size_t kMaxScoreTensors = 96;

static bool isView(Operation *op) {
  return isa_and_present<ReshapeOp, TransposeOp>(op);
}

/// Whether each element of its one result comes from one of each operand.
static bool keepsElements(Operation *op) {
  return isView(op) ||
         (isa<ElementwiseOpInterface>(op) && isa<IndexingOpInterface>(op) &&
          op->getNumResults() == 1 && op->getNumRegions() == 0);
}

static bool canProduce(Operation *op) {
  auto contract = dyn_cast<ContractOp>(op);
  if (!contract || !isa<FloatType>(contract.getType().getElementType()))
    return false;
  ContractionFactors factors(contract);
  int64_t side =
      std::min(factors.getSize(factors.m), factors.getSize(factors.n));
  return getNumElements(contract.getLhs()) != 0 && side >= kMinScoreSide &&
         factors.getSize(factors.k) <= side;
}

static bool dependsOn(ArrayRef<Index> index, const Index &variable) {
  return llvm::any_of(index, [&](const Index &coordinate) {
    return coordinate.anyLeaf([&](const IndexAtom &atom) {
      return !variable.isConstant() &&
             atom.compare(*variable.getTerms().front().atom) == 0;
    });
  });
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

/// Takes the index of an element of `from` to that in `to`. One is the op's
/// result, and the other an operand.
static Indices follow(Operation *op, Value from, Value to, Indices index) {
  if (isa<ReshapeOp>(op))
    return delinearize(linearize(index, getShape(from)), getShape(to));
  auto transpose = dyn_cast<TransposeOp>(op);
  if (!transpose)
    return index;
  Indices moved(index.size());
  for (auto [dim, source] : llvm::enumerate(transpose.getPermutation())) {
    if (to == transpose.getResult())
      moved[dim] = index[source];
    else
      moved[source] = index[dim];
  }
  return moved;
}

ScoreIndices Scores::locate(const ScorePoint &point) const {
  Value first = tensors.front();
  ScoreIndices indices;
  indices[first] = MatmulIndexing(first.getDefiningOp<ContractOp>())
                       .getResultIndex({point.batch, point.m, point.n, 0});
  // Each tensor was found from an earlier one.
  for (Value tensor : tensors) {
    auto reach = [&](Operation *op, Value next) {
      if (tensors.contains(next) && !indices.contains(next))
        indices.try_emplace(next, follow(op, tensor, next, indices.at(tensor)));
    };
    for (Operation *user : tensor.getUsers())
      if (keepsElements(user))
        reach(user, user->getResult(0));
    for (Value operand : tensor.getDefiningOp()->getOperands())
      reach(tensor.getDefiningOp(), operand);
  }
  return indices;
}

/// The factors of an operand or of the result.
static ArrayRef<int64_t> getFactors(ContractOp op, OpOperand *operand) {
  if (!operand)
    return op.getResultFactors();
  return operand->getOperandNumber() == 0 ? op.getLhsFactors()
                                          : op.getRhsFactors();
}

/// Gives the index of one tensor of a contraction from that of its scores. The
/// factors that the scores lack share out `position`.
static Indices getIndexBeside(ContractOp op, OpOperand *operand, Value scores,
                              const ScoreIndices &indices,
                              const Index &position) {
  ArrayRef<int64_t> known = scores == op.getResult() ? op.getResultFactors()
                            : scores == op.getLhs()  ? op.getLhsFactors()
                                                     : op.getRhsFactors();
  ContractionFactors factors(op);
  ArrayRef<int64_t> head = scores == op.getResult() ? factors.k
                           : scores == op.getLhs()  ? factors.n
                                                    : factors.m;
  llvm::SmallDenseMap<int64_t, Index> coordinates;
  for (auto [factor, coordinate] : llvm::zip(known, indices.at(scores)))
    coordinates[factor] = coordinate;
  for (auto [factor, coordinate] :
       llvm::zip(head, delinearize(position, factors.getShape(head))))
    coordinates[factor] = coordinate;
  return llvm::map_to_vector<4>(getFactors(op, operand), [&](int64_t factor) {
    return coordinates.at(factor);
  });
}

Indices ConsumerGroup::Operand::getIndex(const ScoreIndices &indices,
                                         const Index &position) const {
  return getIndexBeside(getOwner(), operand, scores, indices, position);
}

static bool isSummed(OpOperand &use, size_t dim) {
  if (auto reduce = dyn_cast<ReduceOp>(use.getOwner()))
    return llvm::is_contained(reduce.getDimensions(), dim);
  auto contract = cast<ContractOp>(use.getOwner());
  return !llvm::is_contained(contract.getResultFactors(),
                             getFactors(contract, &use)[dim]);
}

/// The coordinates of an operand that its owner sums along, or the others.
static Indices pick(OpOperand &use, const ScoreIndices &indices, bool summed) {
  Indices picked;
  for (auto [dim, coordinate] : llvm::enumerate(indices.at(use.get())))
    if (isSummed(use, dim) == summed)
      picked.push_back(coordinate);
  return picked;
}

Indices Consumer::getResultIndex(const ScoreIndices &indices,
                                 const Index &column) const {
  if (auto contract = dyn_cast<ContractOp>(op))
    return getIndexBeside(contract, nullptr, scores->get(), indices, column);
  return pick(*scores, indices, /*summed=*/false);
}

//===----------------------------------------------------------------------===//
// Scores
//===----------------------------------------------------------------------===//

/// Whether views and elementwise ops lead from a producer to `tensor`.
static bool isProduced(Value tensor, Block *block) {
  SetVector<Value> seen;
  seen.insert(tensor);
  for (size_t next = 0; next < std::min(seen.size(), kMaxScoreTensors);
       ++next) {
    Operation *op = seen[next].getDefiningOp();
    if (!op || op->getBlock() != block ||
        getNumElements(seen[next]) != getNumElements(tensor))
      continue;
    if (canProduce(op))
      return true;
    if (keepsElements(op))
      seen.insert_range(op->getOperands());
  }
  return false;
}

/// Finds the tensors, and their uses that make no more scores.
bool Scores::collect(ContractOp producer, SmallVectorImpl<OpOperand *> &exits) {
  tensors.insert(producer);
  for (size_t next = 0; next < tensors.size(); ++next) {
    if (tensors.size() > kMaxScoreTensors)
      return false;
    Value tensor = tensors[next];
    for (OpOperand &use : tensor.getUses()) {
      Operation *user = use.getOwner();
      if (user->getBlock() != producer->getBlock())
        return false;
      if (keepsElements(user))
        tensors.insert(user->getResult(0));
      else
        exits.push_back(&use);
    }
    if (Operation *op = tensor.getDefiningOp(); keepsElements(op))
      for (Value operand : op->getOperands())
        if (!tensors.contains(operand) && isProduced(operand, op->getBlock()))
          tensors.insert(operand);
  }
  return llvm::all_of(exits, [&](OpOperand *use) {
    return isa<ContractOp, ReduceOp>(use->getOwner()) &&
           !tensors.contains(use->getOwner()->getResult(0));
  });
}

bool Scores::addConsumer(OpOperand &use) {
  Indices summed = pick(use, anyIndices, true);
  Indices kept = pick(use, anyIndices, false);
  Consumer consumer{use.getOwner(), &use, dependsOn(summed, any.n)};
  auto [row, column] = std::pair(any.m, any.n);
  if (!consumer.keepsM)
    std::swap(row, column);
  if (dependsOn(summed, any.batch) || dependsOn(summed, row) ||
      dependsOn(kept, column))
    return false;
  auto reduce = dyn_cast<ReduceOp>(consumer.op);
  if (reduce ? !getCombiner(reduce.getBody())
             : tensors.contains(consumer.getOther().get()) ||
                   getNumElements(consumer.getOther().get()) == 0 ||
                   !isa<FloatType>(getElementTypeOrSelf(use.get())))
    return false;
  consumers.push_back(consumer);
  ConsumerGroup alone;
  alone.consumers = {consumer};
  return plan(alone);
}

std::optional<Scores> Scores::find(ContractOp producer) {
  Scores scores;
  SmallVector<OpOperand *> exits;
  if (!canProduce(producer) || !scores.collect(producer, exits))
    return std::nullopt;
  ContractionFactors factors(producer);
  scores.batch = factors.getSize(factors.batch);
  scores.m = factors.getSize(factors.m);
  scores.n = factors.getSize(factors.n);
  scores.any = {Index::variable(producer, 0, 0, scores.batch - 1),
                Index::variable(producer, 1, 0, scores.m - 1),
                Index::variable(producer, 2, 0, scores.n - 1)};
  const ScoreIndices &indices = scores.anyIndices = scores.locate(scores.any);

  // Every path must lead to the same element, which `s + transpose(s)` does
  // not.
  for (Value tensor : scores.tensors) {
    Operation *op = tensor.getDefiningOp();
    for (Value operand : op->getOperands())
      if (scores.tensors.contains(operand) &&
          linearize(follow(op, operand, tensor, indices.at(operand)),
                    getShape(tensor)) !=
              linearize(indices.at(tensor), getShape(tensor)))
        return std::nullopt;
  }
  for (OpOperand *use : exits)
    if (!scores.addConsumer(*use))
      return std::nullopt;
  return scores;
}

//===----------------------------------------------------------------------===//
// Online softmax
//===----------------------------------------------------------------------===//

static bool isFloatConversion(Operation *op) {
  return isa_and_present<ConvertOp>(op) &&
         isa<FloatType>(getElementTypeOrSelf(op->getOperand(0))) &&
         isa<FloatType>(getElementTypeOrSelf(op->getResult(0)));
}

static Value skipViews(Value value, bool skipsConversions) {
  while (isView(value.getDefiningOp()) ||
         (skipsConversions && isFloatConversion(value.getDefiningOp())))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether the element of `value` at `index` is the reduction's result for the
/// same row. A sum may have been rounded to another type on the way.
bool Scores::isTotalOf(Value value, Indices index,
                       const Consumer &total) const {
  bool mayRound = isa<AddOp>(getCombiner(total.op->getRegion(0)));
  while (value != total.op->getResult(0)) {
    Operation *op = value.getDefiningOp();
    if (auto broadcast = dyn_cast_if_present<BroadcastOp>(op))
      index = llvm::map_to_vector<4>(broadcast.getDimensions(),
                                     [&](int64_t dim) { return index[dim]; });
    else if (isView(op) || (mayRound && isFloatConversion(op)))
      index = follow(op, value, op->getOperand(0), index);
    else
      return false;
    value = op->getOperand(0);
  }
  return linearize(index, getShape(value)) ==
         linearize(total.getResultIndex(anyIndices, 0), getShape(value));
}

/// Whether a kernel that stands where the group's first op does can have the
/// value as an input.
static bool isAvailable(const ConsumerGroup &group, Value value) {
  return llvm::all_of(getSliceFrom(group.consumers.front().op, value),
                      [&](Operation *op) {
                        return isMemoryEffectFree(op) && !group.contains(op);
                      });
}

template <typename CombinerOp>
static ReduceOp getReduction(const Consumer &consumer) {
  auto op = dyn_cast<ReduceOp>(consumer.op);
  return op && isa<CombinerOp>(getCombiner(op.getBody())) ? op : ReduceOp();
}

/// If the group's one consumer is the maximum of a softmax, adds the rest of
/// that. Only views and conversions may follow the division: a `select` there
/// could drop the NaNs of a row that is all minus infinity.
std::optional<OnlineSoftmax> Scores::matchSoftmax(ConsumerGroup &group) const {
  Consumer max = group.consumers.front();
  OnlineSoftmax softmax{};
  softmax.max = getReduction<MaxOp>(max);
  auto getShift = [&](Value weights) {
    auto exp = skipViews(weights, true).getDefiningOp<ExpOp>();
    return exp ? skipViews(exp->getOperand(0), false).getDefiningOp<SubOp>()
               : SubOp();
  };
  const Consumer *sum = llvm::find_if(consumers, [&](const Consumer &other) {
    SubOp shift = getShift(other.scores->get());
    return softmax.max && shift && other.keepsM == max.keepsM &&
           getReduction<AddOp>(other) &&
           isAvailable(group, other.op->getOperand(1)) &&
           skipViews(shift.getLhs(), false) ==
               skipViews(max.scores->get(), false) &&
           isTotalOf(shift.getRhs(), anyIndices.at(shift), max);
  });
  if (sum == consumers.end())
    return std::nullopt;
  softmax.sum = cast<ReduceOp>(sum->op);
  softmax.shift = getShift(sum->scores->get());
  group.consumers.push_back(*sum);

  for (const Consumer &other : consumers) {
    Value weights = skipViews(other.scores->get(), true);
    auto division = weights.getDefiningOp<DivOp>();
    if (!isa<ContractOp>(other.op) || other.keepsM != max.keepsM ||
        getShift(division ? division.getLhs() : weights) != softmax.shift ||
        (division &&
         !isTotalOf(division.getRhs(), anyIndices.at(division), *sum)) ||
        !isAvailable(group, other.getOther().get()))
      continue;
    softmax.weighted = cast<ContractOp>(other.op);
    softmax.division = division;
    group.consumers.push_back(other);
    break;
  }
  return softmax;
}

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

/// Fails if a contraction's operand varies with both sides of the scores.
bool Scores::findOperands(ConsumerGroup &group) const {
  using Operand = ConsumerGroup::Operand;
  bool keepsM = group.consumers.front().keepsM;
  const Index &row = keepsM ? any.m : any.n, &column = keepsM ? any.n : any.m;
  auto getPosition = [&](const Operand &operand) {
    Index head = Index::variable(tensors.front(), 3, 0, operand.width - 1);
    return linearize(operand.getIndex(anyIndices, head),
                     getShape(operand.operand->get()));
  };
  // In the backward pass, the queries and keys serve two contractions each.
  auto addStream = [&](const Operand &operand) -> size_t {
    for (auto [number, stream] : llvm::enumerate(group.streams))
      if (stream.operand->get() == operand.operand->get() &&
          stream.getMicrokernel().panelType ==
              operand.getMicrokernel().panelType &&
          stream.width == operand.width &&
          getPosition(stream) == getPosition(operand))
        return number;
    group.streams.push_back(operand);
    return group.streams.size() - 1;
  };

  group.producers.clear();
  group.streams.clear();
  SetVector<Value> used;
  for (const Consumer &consumer : group.consumers) {
    used.insert(consumer.scores->get());
    if (isa<ContractOp>(consumer.op))
      group.streamOf[consumer.op] =
          addStream({&consumer.getOther(), consumer.scores->get(),
                     getNumElements(consumer.op->getResult(0)) / batch /
                         (keepsM ? m : n)});
  }
  for (size_t next = 0; next < used.size(); ++next) {
    Operation *op = used[next].getDefiningOp();
    for (Value operand : op->getOperands())
      if (tensors.contains(operand))
        used.insert(operand);
    if (auto producer = dyn_cast<ContractOp>(op)) {
      ContractionFactors factors(producer);
      int64_t width = factors.getSize(factors.k);
      Operand kept{&producer.getLhsMutable(), producer, width};
      Operand streamed{&producer.getRhsMutable(), producer, width};
      if (dependsOn(getPosition(kept), column))
        std::swap(kept, streamed);
      if (dependsOn(getPosition(kept), column))
        return false;
      group.producers.push_back({kept, addStream(streamed)});
    }
  }
  return llvm::none_of(group.streams, [&](const Operand &stream) {
    return dependsOn(getPosition(stream), row);
  });
}

/// The bytes of a panel, in whichever layout takes more.
static int64_t countBytes(const Panel &panel) {
  Panel other = panel;
  other.isRowMajor = !panel.isRowMajor;
  return std::max(panel.getSize(), other.getSize()) *
         getElementBytes(panel.element);
}

/// Takes the first shape whose panels and accumulators fit.
bool Scores::chooseBlocking(ConsumerGroup &group) const {
  int64_t extent = group.consumers.front().keepsM ? m : n;
  for (auto [rows, columns] : kAttentionShapes) {
    int64_t bytes = 0, epilogueBytes = 0, registers = 0;
    auto addAccumulators = [&](const Microkernel &microkernel, int64_t width) {
      registers += WarpTile{kFragmentSide, width, 0, 0}.countAccumulators() *
                   getElementBytes(microkernel.accumulatorType) / 4;
    };
    for (const auto &stream : group.streams)
      bytes += 2 * countBytes(stream.getMicrokernel().describePanel(
                       stream.getPaddedWidth(), columns));
    for (const auto &[kept, stream] : group.producers) {
      Microkernel microkernel = kept.getMicrokernel();
      bytes +=
          countBytes(microkernel.describePanel(rows, kept.getPaddedWidth()));
      addAccumulators(microkernel, columns);
    }
    for (const Consumer &consumer : group.consumers) {
      auto op = dyn_cast<ContractOp>(consumer.op);
      if (!op)
        continue;
      Microkernel microkernel(op, allowsMma(op));
      int64_t width = group.streams[group.streamOf.at(op)].getPaddedWidth();
      addAccumulators(microkernel, microkernel.usesMma ? width : 2 * width);
      if (!microkernel.usesMma)
        bytes += countBytes(
            describeProductPanel(microkernel.panelType, rows, columns));
      epilogueBytes = std::max(epilogueBytes,
                               countBytes(describeProductPanel(
                                   microkernel.accumulatorType, rows, width)));
    }
    bool isWorthItsRows =
        rows <= kMinScoreSide ||
        batch * divideCeilSigned(extent, rows) >= 2 * kMultiprocessors;
    if (isWorthItsRows && registers <= kMaxAttentionRegisters &&
        std::max(bytes, epilogueBytes) <= kMaxSharedBytes) {
      group.blockRows = rows;
      group.stepColumns = columns;
      return true;
    }
  }
  return false;
}

ConsumerGroup Scores::takeGroup() {
  // The fusions of earlier groups may have moved some of them.
  llvm::sort(consumers, [](const Consumer &lhs, const Consumer &rhs) {
    return lhs.op->isBeforeInBlock(rhs.op);
  });
  ConsumerGroup group;
  group.consumers = {consumers.front()};
  group.softmax = matchSoftmax(group);
  if (!group.softmax || !plan(group)) {
    group.softmax.reset();
    group.consumers.truncate(1);
    plan(group);
    // Another consumer joins if that saves computing some scores again.
    for (const Consumer &other : llvm::drop_begin(consumers)) {
      ConsumerGroup alone, both = group;
      alone.consumers = {other};
      both.consumers.push_back(other);
      if (other.keepsM == consumers.front().keepsM && plan(alone) &&
          plan(both) &&
          both.producers.size() <
              group.producers.size() + alone.producers.size() &&
          llvm::all_of(other.op->getOperands(), [&](Value operand) {
            return isAvailable(group, operand);
          }))
        group = std::move(both);
    }
  }
  llvm::erase_if(consumers, [&](const Consumer &consumer) {
    return group.contains(consumer.op);
  });
  return group;
}

Operation *cuda::getOutputSource(Value output) {
  auto conversion = output.getDefiningOp<ConvertOp>();
  return (conversion ? conversion->getOperand(0) : output).getDefiningOp();
}

/// The producers may differ in their batch. Only one whose batch suits all the
/// others can number the scores, so each is tried.
std::optional<Attention> Attention::match(FusionOp fusion) {
  Block &body = fusion.getBody().front();
  for (ContractOp producer : body.getOps<ContractOp>()) {
    std::optional<Scores> scores = Scores::find(producer);
    if (!scores || scores->consumers.empty())
      continue;
    ConsumerGroup group = scores->takeGroup();
    auto isConsumer = [&](Operation *op) { return group.contains(op); };
    auto isBuilt = [&](Operation &op) {
      auto indexed = dyn_cast<IndexingOpInterface>(op);
      return indexed &&
             (isConsumer(&op) || indexed.getIndexing().kind == LoopKind::Loop ||
              scores->tensors.contains(op.getResult(0)));
    };
    if (scores->consumers.empty() &&
        llvm::all_of(body.without_terminator(), isBuilt) &&
        llvm::all_of(
            llvm::map_range(body.back().getOperands(), getOutputSource),
            isConsumer))
      return Attention{std::move(*scores), std::move(group)};
  }
  return std::nullopt;
}
