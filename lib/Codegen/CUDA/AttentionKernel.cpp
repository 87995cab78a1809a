//===- AttentionKernel.cpp - The GPU kernel of scores and their consumers -===//
//
// Each block takes some rows of the scores, and each of its warps 16 of those:
//
//   copy the block's rows of the kept operands to shared memory     // queries
//   for each step along the rows:
//     wait for this step's panels, and barrier                 // keys, values
//     begin to copy those of the next step
//     multiply, for each producer
//     build the scores from those accumulators, in registers
//     add them to each reduction, and multiply them for each contraction
//   combine the four threads of each row, and store the results
//
// A producer uses the same instructions in every kernel, and whichever side it
// keeps. So scores that are computed again have the same bits.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Attention.h"

#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

namespace {

/// One position of the scores, with the elements that have been built there.
struct Score {
  ScoreIndices indices;
  DenseMap<Value, Value> elements;
  /// It may be past the end. The indices then repeat the last column.
  Index column;
};

class AttentionKernel {
public:
  AttentionKernel(KernelSequence &sequence, FusionOp fusion,
                  const Scores &scores, const ConsumerGroup &group);

  void build();

private:
  ScoreIndices locate(const Index &row, const Index &column) const {
    return scores.locate(keepsM ? ScorePoint{batch, row, column}
                                : ScorePoint{batch, column, row});
  }
  /// The warp's part of a product with that many columns.
  WarpTile getTile(int64_t width) const {
    return {kFragmentSide, width,
            builder.thread.floorDiv(kWarpSize) * kFragmentSide, 0};
  }
  const ConsumerGroup::Operand &getStream(const Consumer &consumer) const {
    return group.streams[group.streamOf.at(consumer.op)];
  }
  Value getIdentity(const Consumer &reduction) {
    return Accumulator(builder, reduction.op->getRegion(0)).makeEmpty(1)[0];
  }
  Value combine(const Consumer &reduction, Value lhs, Value rhs) {
    return builder.combine(reduction.op->getRegion(0), lhs, rhs).front();
  }
  /// Applies `Op` to each total and the value of its row.
  template <typename Op>
  void applyToRows(Elements &totals, ValueRange ofRows);

  Elements makeEmpty(const Consumer &consumer);
  void produce(const Index &step, ArrayRef<Panel> panels);
  Value read(Score &score, Value tensor);
  Elements readScores(const Consumer &consumer, Value padding);
  void reduce(const Consumer &consumer, Elements &totals);
  void combineThreads(const Consumer &consumer, Elements &totals);
  void multiply(const Consumer &consumer, const Panel &other, Elements &totals);
  void raiseMaximum(MutableArrayRef<Elements> totals);
  Elements buildStep(const Index &step, ArrayRef<Panel> panels,
                     ValueRange state);
  void store(const Consumer &consumer, const Index &row, const Index &column,
             Value total);
  void finish(MutableArrayRef<Elements> totals);
  SmallVector<Elements> split(ValueRange state) const;

  const Scores &scores;
  const ConsumerGroup &group;
  FusionOp fusion;
  bool keepsM;
  int64_t numRows, numColumns;
  KernelBuilder builder;
  Index batch, firstRow;
  /// This thread's rows. One that is past the end repeats the last.
  Indices rows;
  SmallVector<Panel> keptPanels;
  /// This thread's part of the step, in the order of a WarpTile.
  SmallVector<Score, 0> current;
  /// How many values of the loop's state each consumer has.
  SmallVector<size_t> stateSizes;
};

} // namespace

AttentionKernel::AttentionKernel(KernelSequence &sequence, FusionOp fusion,
                                 const Scores &scores,
                                 const ConsumerGroup &group)
    : scores(scores), group(group), fusion(fusion),
      keepsM(group.consumers.front().keepsM),
      numRows(keepsM ? scores.m : scores.n),
      numColumns(keepsM ? scores.n : scores.m),
      builder(sequence, fusion,
              {scores.batch * divideCeilSigned(numRows, group.blockRows),
               group.blockRows / kFragmentSide * kWarpSize}) {
  Indices block =
      delinearize(builder.block,
                  {scores.batch, divideCeilSigned(numRows, group.blockRows)});
  batch = block[0];
  firstRow = block[1] * group.blockRows;
  for (const Index &row : getTile(0).getRows(builder))
    rows.push_back(builder.min(firstRow + row, numRows - 1));
}

template <typename Op>
void AttentionKernel::applyToRows(Elements &totals, ValueRange ofRows) {
  for (auto [number, total] : llvm::enumerate(totals))
    total = builder.create<Op>(
        total,
        convertWidth(builder, ofRows[number * rows.size() / totals.size()],
                     total.getType()));
}

static Value widen(LoopBuilder &builder, Value x) {
  return getElementBytes(x.getType()) >= 4
             ? x
             : convertWidth(builder, x, builder.getOpBuilder().getF32Type());
}

//===----------------------------------------------------------------------===//
// Scores
//===----------------------------------------------------------------------===//

void AttentionKernel::produce(const Index &step, ArrayRef<Panel> panels) {
  WarpTile tile = getTile(group.stepColumns);
  current.resize(tile.countAccumulators());
  for (auto [j, offset] : llvm::enumerate(tile.getColumns(builder))) {
    Index column = step * group.stepColumns + offset;
    Index clamped = builder.min(column, numColumns - 1);
    for (auto [i, row] : llvm::enumerate(rows))
      current[tile.getNumber(i, j)] = {locate(row, clamped),
                                       DenseMap<Value, Value>(), column};
  }
  for (auto [producer, kept] : llvm::zip_equal(group.producers, keptPanels)) {
    Microkernel microkernel = producer.kept.getMicrokernel();
    Elements sums = microkernel.multiply(
        builder, tile, kept, panels[producer.stream].getTransposed(),
        microkernel.getZeros(builder, tile));
    Value product = producer.kept.scores;
    for (auto [score, sum] : llvm::zip_equal(current, sums))
      score.elements[product] =
          convertWidth(builder, sum, getElementTypeOrSelf(product));
  }
}

Value AttentionKernel::read(Score &score, Value tensor) {
  if (Value known = score.elements.lookup(tensor))
    return known;
  Operation *op = tensor.getDefiningOp();
  if (isa<ReshapeOp, TransposeOp>(op) ||
      (group.softmax && op == group.softmax->division))
    return read(score, op->getOperand(0));
  const Indices &index = score.indices.at(tensor);
  for (Value operand : op->getOperands())
    if (scores.tensors.contains(operand))
      builder.bind(operand.getDefiningOp(), index, read(score, operand));
  Value element = builder.read(tensor, index);
  return score.elements[tensor] = element;
}

/// The consumer's scores, with `padding` in columns that are past the end.
Elements AttentionKernel::readScores(const Consumer &consumer, Value padding) {
  return llvm::map_to_vector(current, [&](Score &score) {
    Value element = convertWidth(builder, read(score, consumer.scores->get()),
                                 padding.getType());
    return score.column.getMax() < numColumns
               ? element
               : builder.select(builder.test({{score.column, 0, numColumns}}),
                                element, padding);
  });
}

//===----------------------------------------------------------------------===//
// Consumers
//===----------------------------------------------------------------------===//

Elements AttentionKernel::makeEmpty(const Consumer &consumer) {
  if (auto op = dyn_cast<ContractOp>(consumer.op))
    return Microkernel(op, allowsMma(op))
        .getZeros(builder, getTile(getStream(consumer).getPaddedWidth()));
  // The scores are shifted by the running maximum, so that has its init from
  // the start. Applying it again at the end changes nothing.
  bool isMaximum = group.softmax && consumer.op == group.softmax->max;
  return Elements(rows.size(),
                  isMaximum ? builder.read(consumer.op->getOperand(1), {})
                            : getIdentity(consumer));
}

/// A step's scores are combined first, which keeps the chains of sums short.
void AttentionKernel::reduce(const Consumer &consumer, Elements &totals) {
  Elements all = readScores(consumer, getIdentity(consumer));
  ArrayRef<Value> rest = all;
  for (Value &total : totals) {
    Value part = rest.consume_front();
    for (size_t taken = 1; taken < all.size() / totals.size(); ++taken)
      part = combine(consumer, part, rest.consume_front());
    total = combine(consumer, total, part);
  }
}

void AttentionKernel::combineThreads(const Consumer &consumer,
                                     Elements &totals) {
  for (int64_t distance = 1; distance < WarpTile::kThreadsPerRow; distance *= 2)
    for (Value &total : totals)
      total = combine(
          consumer, total,
          builder.shuffle(ValueRange(total), gpu::ShuffleMode::XOR, distance)
              .front());
}

void AttentionKernel::multiply(const Consumer &consumer, const Panel &other,
                               Elements &totals) {
  auto op = cast<ContractOp>(consumer.op);
  Microkernel microkernel(op, allowsMma(op));
  WarpTile tile = getTile(other.rows);
  Elements own = readScores(consumer, builder.zero(microkernel.panelType));
  if (microkernel.usesMma) {
    totals = microkernel.multiply(builder, tile, own, other, totals);
    return;
  }
  Panel panel = describeProductPanel(microkernel.panelType, group.blockRows,
                                     group.stepColumns);
  panel.allocate(builder);
  getTile(group.stepColumns).store(builder, own, panel);
  builder.barrier();
  Elements parts = microkernel.multiply(builder, tile, panel, other,
                                        microkernel.getZeros(builder, tile));
  for (auto [total, part] : llvm::zip_equal(totals, parts))
    total = builder.create<arith::AddFOp>(total, part);
}

/// Takes this step into the maximum, which is the first of `totals`, and
/// rescales the others to match.
void AttentionKernel::raiseMaximum(MutableArrayRef<Elements> totals) {
  const Consumer &max = group.consumers.front();
  Elements before = totals.front(), shifts, scales;
  reduce(max, totals.front());
  combineThreads(max, totals.front());
  for (auto [old, raised] : llvm::zip_equal(before, totals.front())) {
    // While a row has had only minus infinity, its weights must be 0, not NaN.
    Value isEmpty = builder.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ,
                                                  raised, getIdentity(max));
    shifts.push_back(
        builder.select(isEmpty, builder.zero(raised.getType()), raised));
    scales.push_back(builder.create<math::ExpOp>(builder.create<arith::SubFOp>(
        widen(builder, old), widen(builder, shifts.back()))));
  }
  for (Elements &sums : totals.drop_front())
    applyToRows<arith::MulFOp>(sums, scales);
  SubOp shift = group.softmax->shift;
  for (auto [number, score] : llvm::enumerate(current))
    builder.bind(shift.getRhs().getDefiningOp(), score.indices.at(shift),
                 shifts[number * rows.size() / current.size()]);
}

SmallVector<Elements> AttentionKernel::split(ValueRange state) const {
  SmallVector<Elements> totals;
  for (size_t size : stateSizes) {
    totals.push_back(state.take_front(size));
    state = state.drop_front(size);
  }
  return totals;
}

Elements AttentionKernel::buildStep(const Index &step, ArrayRef<Panel> panels,
                                    ValueRange state) {
  produce(step, panels);
  SmallVector<Elements> totals = split(state);
  Elements next;
  for (auto [consumer, own] : llvm::zip_equal(group.consumers, totals)) {
    if (group.softmax && consumer.op == group.softmax->max)
      raiseMaximum(totals);
    else if (isa<ReduceOp>(consumer.op))
      reduce(consumer, own);
    else
      multiply(consumer, panels[group.streamOf.at(consumer.op)], own);
    next.append(own);
  }
  return next;
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

void AttentionKernel::store(const Consumer &consumer, const Index &row,
                            const Index &column, Value total) {
  Indices index = consumer.getResultIndex(locate(row, 0), column);
  builder.bind(consumer.op, index, total);
  for (auto [output, buffer] :
       llvm::zip_equal(builder.getOutputs(), builder.getResultBuffers()))
    if (getOutputSource(output) == consumer.op)
      buffer.store(builder, linearize(index, getShape(output)),
                   builder.read(output, index));
}

void AttentionKernel::finish(MutableArrayRef<Elements> totals) {
  for (auto [consumer, own] : llvm::zip_equal(group.consumers, totals)) {
    if (!isa<ReduceOp>(consumer.op))
      continue;
    combineThreads(consumer, own);
    for (Value &total : own)
      total = combine(consumer, builder.read(consumer.op->getOperand(1), {}),
                      total);
  }
  if (group.softmax) {
    // A row that is all minus infinity has NaNs for its weights after all.
    Elements zerosOrNans = llvm::map_to_vector(totals[0], [&](Value max) {
      return widen(builder, builder.create<arith::SubFOp>(max, max));
    });
    for (Elements &sums : totals.drop_front())
      applyToRows<arith::AddFOp>(sums, zerosOrNans);
    if (group.softmax->division)
      applyToRows<arith::DivFOp>(totals[2], totals[1]);
  }

  for (auto [consumer, own] : llvm::zip_equal(group.consumers, totals)) {
    if (isa<ReduceOp>(consumer.op)) {
      for (auto [row, total] : llvm::zip(getTile(0).getRows(builder), own))
        builder.when({{firstRow + row, 0, numRows},
                      {builder.thread.mod(WarpTile::kThreadsPerRow), 0, 1}},
                     [&] { store(consumer, firstRow + row, 0, total); });
      continue;
    }
    Value result = consumer.op->getResult(0);
    for (Value &total : own)
      total = convertWidth(builder, total, getElementTypeOrSelf(result));
    const ConsumerGroup::Operand &other = getStream(consumer);
    buildEpilogue(builder, getTile(other.getPaddedWidth()), own,
                  group.blockRows, other.getPaddedWidth(),
                  {numRows, other.width, firstRow, 0},
                  getMaxLanes(fusion, getNumElements(result)),
                  [&](const Index &row, const Index &column, Value total) {
                    store(consumer, row, column, total);
                  });
  }
}

void AttentionKernel::build() {
  Pipeline kept(builder, /*steps=*/1, /*ahead=*/1);
  for (const ConsumerGroup::Producer &producer : group.producers) {
    const ConsumerGroup::Operand *operand = &producer.kept;
    auto getIndex = [=, this](const Index &row, const Index &position) {
      return operand->getIndex(locate(row, 0), position);
    };
    Panel panel = operand->getMicrokernel().describePanel(
        group.blockRows, operand->getPaddedWidth());
    kept.add({operand->operand->get(), numRows, operand->width, getIndex},
             firstRow, panel, panel.padding);
  }
  int64_t steps = divideCeilSigned(numColumns, group.stepColumns);
  Pipeline streamed(builder, steps, /*ahead=*/1);
  for (const ConsumerGroup::Operand &stream : group.streams) {
    auto getIndex = [=, this](const Index &position, const Index &column) {
      return stream.getIndex(locate(0, column), position);
    };
    Panel panel = stream.getMicrokernel().describePanel(stream.getPaddedWidth(),
                                                        group.stepColumns);
    streamed.add({stream.operand->get(), stream.width, numColumns, getIndex}, 0,
                 panel, panel.padding);
  }
  // The first step's wait is for these copies too, as they began earlier.
  kept.start();
  keptPanels = kept.getPanels(0);
  streamed.start();

  Elements state;
  for (const Consumer &consumer : group.consumers) {
    Elements empty = makeEmpty(consumer);
    stateSizes.push_back(empty.size());
    state.append(empty);
  }
  state = builder.loop(0, steps, state, [&](const Index &step, ValueRange old) {
    return streamed.run(step, [&](ArrayRef<Panel> panels) {
      return buildStep(step, panels, old);
    });
  });
  SmallVector<Elements> totals = split(state);
  finish(totals);
}

void cuda::addStrategies(Strategies &strategies, const Attention &attention) {
  FusionOp fusion = strategies.fusion;
  strategies.add("attention", [=](KernelSequence &sequence) {
    AttentionKernel(sequence, fusion, attention.scores, attention.group)
        .build();
  });
}
