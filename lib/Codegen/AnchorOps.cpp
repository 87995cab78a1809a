//===- AnchorOps.cpp - What targets share for each anchor op --------------===//

#include "Codegen/AnchorOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// Takes the coordinates of `dims` from `listed`, and the others from `rest`.
static Indices mergeIndices(ArrayRef<int64_t> dims, ArrayRef<Index> listed,
                            ArrayRef<Index> rest) {
  Indices index;
  for (size_t dim : llvm::seq(listed.size() + rest.size()))
    index.push_back(
        (llvm::is_contained(dims, dim) ? listed : rest).consume_front());
  return index;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

ReductionIndexing::ReductionIndexing(Operation *op)
    : op(op), body(op->getRegion(0)),
      inputs(op->getOperands().take_front(op->getNumResults())),
      inits(op->getOperands().drop_front(op->getNumResults())),
      inputShape(getShape(inputs.front())),
      keptShape(getShape(op->getResult(0))) {
  auto partial = dyn_cast<PartialReduceOp>(op);
  dimensions =
      partial ? partial.getDimensions() : cast<ReduceOp>(op).getDimensions();
  for (auto [dim, size] : llvm::enumerate(inputShape))
    if (llvm::is_contained(dimensions, dim))
      reducedShape.push_back(size);
  if (partial)
    blockDim = partial.getBlockDimension();
  if (!reducedShape.empty())
    blockSize = partial ? partial.getBlockSize() : reducedShape.front();
}

void ReductionIndexing::splitExtents(ArrayRef<Index> extents) {
  keptExtents.clear();
  reducedExtents.clear();
  for (auto [dim, extent] : llvm::enumerate(extents)) {
    (llvm::is_contained(dimensions, dim) ? reducedExtents : keptExtents)
        .push_back(extent);
    if (dim == blockDim)
      keptExtents.push_back(keptShape[dim]);
  }
}

int64_t ReductionIndexing::countElements() const {
  return reducedShape.empty()
             ? 1
             : blockSize *
                   llvm::product_of(ArrayRef(reducedShape).drop_front());
}

SumTree ReductionIndexing::getSteps(FusionEmitter &builder,
                                    ArrayRef<Index> kept,
                                    ArrayRef<int64_t> shape, int64_t span,
                                    const std::optional<Index> &limit) const {
  Index begin = getBlock(kept) * span;
  Index count = builder.min(span, shape.front() - begin);
  // A tree has at least one step.
  if (limit && !limit->isConstant())
    count = builder.min(count, 1 - builder.min(1 - (*limit - begin), 0));
  return {builder, shape, Accumulator(builder, body).getMaxChain(), begin,
          count};
}

Elements ReductionIndexing::readInputs(FusionEmitter &builder,
                                       ArrayRef<Index> kept,
                                       ArrayRef<Index> reduced) {
  Indices others(kept);
  if (blockDim)
    others.erase(others.begin() + *blockDim);
  Indices index = mergeIndices(dimensions, reduced, others);
  Elements elements = llvm::map_to_vector(
      inputs, [&](Value input) { return builder.read(input, index); });
  if (countElements() != 1)
    builder.storeOutputs(index, inputShape);
  return elements;
}

Elements ReductionIndexing::applyInits(FusionEmitter &builder,
                                       ValueRange partial) {
  Accumulator accumulator(builder, body);
  return inits.empty() ? accumulator.getValues(partial)
                       : accumulator.merge(builder.readScalars(inits), partial);
}

void ReductionIndexing::finish(FusionEmitter &builder, ArrayRef<Index> kept,
                               ValueRange totals) {
  builder.bind(op, kept, totals);
  builder.storeOutputs(kept, keptShape);
}

void ReductionIndexing::reduceInOrder(FusionEmitter &builder,
                                      ArrayRef<Index> kept) {
  Accumulator accumulator(builder, body);
  std::optional<Index> limit;
  if (!reducedExtents.empty())
    limit = reducedExtents.front();
  auto step = [&](ArrayRef<Index> reduced, ValueRange partial) {
    return accumulator.merge(partial, readInputs(builder, kept, reduced));
  };
  finish(builder, kept,
         !inits.empty() && countElements() <= accumulator.getMaxChain()
             ? builder.fold(reducedShape, builder.readScalars(inits), step)
             : applyInits(builder, accumulator.reduce(
                                       getSteps(builder, kept, reducedShape,
                                                blockSize, limit),
                                       builder.getLanes(), step)));
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

ScanIndexing::ScanIndexing(FusionEmitter &builder, ScanOp op,
                           ArrayRef<Index> row)
    : op(op), accumulator(builder, op.getBody(), op.getReverse()),
      length(getShape(op.getResult(0))[op.getDimension()]), builder(builder),
      row(row) {}

Indices ScanIndexing::getIndex(const Index &position) {
  Indices index = row;
  index[op.getDimension()] = position;
  return index;
}

void ScanIndexing::forEachStep(int64_t steps, int64_t lanes, ValueRange inits,
                               Accumulator::ScanStep step) {
  // An f64 scan whose results are all rounded to a narrower type is accurate
  // enough without a tree.
  auto isNarrowed = [](Operation *user) {
    return isa<ConvertOp>(user) &&
           getElementTypeOrSelf(user->getOperand(0)).isF64() &&
           getElementBytes(user->getResult(0).getType()) < 8;
  };
  int64_t maxChain = llvm::all_of(op->getUsers(), isNarrowed)
                         ? kAnyChain
                         : accumulator.getMaxChain();
  accumulator.scan(SumTree(builder, steps, maxChain), inits, lanes, step);
}

Elements ScanIndexing::readInputs(const Index &position) {
  return llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return builder.read(input, getIndex(position));
  });
}

Elements ScanIndexing::getTotal(ValueRange before, ValueRange partial) {
  Elements values = accumulator.getValues(partial);
  return before.empty() ? values : accumulator.merge(before, values);
}

void ScanIndexing::finish(const Index &position, ValueRange before,
                          ValueRange partial) {
  Indices index = getIndex(position);
  builder.bind(op, index, getTotal(before, partial));
  builder.storeOutputs(index, getShape(op.getResult(0)));
}

void ScanIndexing::scanInOrder() {
  forEachStep(length, builder.getLanes(), builder.readScalars(op.getInits()),
              [&](const Index &step, ValueRange before, ValueRange partial) {
                Elements next =
                    accumulator.merge(partial, readInputs(getPosition(step)));
                finish(getPosition(step), before, next);
                return next;
              });
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

static Type getAccumulatorType(Type result) {
  Builder builder(result.getContext());
  if (getElementBytes(result) >= 4)
    return getScalarType(result);
  return isa<FloatType>(getScalarType(result)) ? Type(builder.getF32Type())
                                               : builder.getI32Type();
}

MatmulIndexing::MatmulIndexing(ContractOp op)
    : op(op), lhs(op.getLhsMutable()), rhs(op.getRhsMutable()), factors(op),
      accumulatorType(getAccumulatorType(op.getType())) {}

Indices MatmulIndexing::getIndex(ArrayRef<int64_t> tensorFactors,
                                 const MatmulPoint &point) {
  Indices index(tensorFactors.size());
  auto place = [&](ArrayRef<int64_t> group, const Index &position) {
    for (auto [factor, coordinate] :
         llvm::zip(group, delinearize(position, factors.getShape(group))))
      if (const auto *found = llvm::find(tensorFactors, factor);
          found != tensorFactors.end())
        index[found - tensorFactors.begin()] = coordinate;
  };
  place(factors.batch, point.batch);
  place(factors.m, point.m);
  place(factors.n, point.n);
  place(factors.k, point.k);
  return index;
}

Indices MatmulIndexing::getIndex(OpOperand &operand, const MatmulPoint &point) {
  return getIndex(&operand == &lhs ? op.getLhsFactors() : op.getRhsFactors(),
                  point);
}

Value MatmulIndexing::read(FusionEmitter &builder, OpOperand &operand,
                           const MatmulPoint &point) {
  return convertWidth(
      builder, builder.read(operand.get(), getIndex(operand, point)),
      accumulatorType, getElementTypeOrSelf(operand.get()).isUnsignedInteger());
}

void MatmulIndexing::finish(FusionEmitter &builder, const MatmulPoint &point,
                            Value sum) {
  Indices index = getResultIndex(point);
  builder.bind(op, index,
               convertWidth(builder, sum, getScalarType(op.getType())));
  builder.storeOutputs(index, getShape(op));
}

void codegen::buildEmptyMatmul(FusionEmitter &builder, ContractOp op,
                               ArrayRef<Index> index) {
  builder.bind(op, index, builder.zero(getScalarType(op.getType())));
  builder.storeOutputs(index, getShape(op));
}

//===----------------------------------------------------------------------===//
// Updates
//===----------------------------------------------------------------------===//

void codegen::buildUpdate(FusionEmitter &builder, DynamicUpdateSliceOp op,
                          ArrayRef<Index> index) {
  ArrayRef<int64_t> whole = getShape(op.getInput());
  ArrayRef<int64_t> part = getShape(op.getUpdate());
  Indices target;
  for (auto [dim, start] : llvm::enumerate(op.getStarts()))
    target.push_back(index[dim] +
                     builder.readIndex(start, {}, 0, whole[dim] - part[dim]));
  builder.getResultBuffers().front().store(builder, linearize(target, whole),
                                           builder.read(op.getUpdate(), index));
}

Index ScatterIndexing::locate(Indices start, ArrayRef<Index> window) const {
  return linearize(addOffset(std::move(start), window), inputShape);
}

Elements ScatterIndexing::readUpdates(FusionEmitter &builder,
                                      ArrayRef<Index> batch,
                                      ArrayRef<Index> window) {
  Indices source = mergeIndices(windowSliceDims, window, batch);
  return llvm::map_to_vector(op.getUpdates(), [&](Value update) {
    return builder.read(update, source);
  });
}

Elements ScatterIndexing::combine(FusionEmitter &builder, ValueRange current,
                                  ArrayRef<Index> batch,
                                  ArrayRef<Index> window) {
  return builder.combine(op.getBody(), current,
                         readUpdates(builder, batch, window));
}

void ScatterIndexing::update(FusionEmitter &builder, const Indices &start,
                             ArrayRef<Index> batch, ArrayRef<Index> window) {
  Index position = locate(start, window);
  Elements current = builder.loadEach(builder.getResultBuffers(), position);
  builder.storeEach(builder.getResultBuffers(), position,
                    combine(builder, current, batch, window));
}

//===----------------------------------------------------------------------===//
// Sorts
//===----------------------------------------------------------------------===//

SortKeys::SortKeys(SortOp op)
    : op(op), length(getShape(op.getInputs().front())[op.getDimension()]) {
  Region &comparator = op.getComparator();
  for (size_t key : llvm::seq(op.getInputs().size()))
    if (!comparator.getArgument(2 * key).use_empty() ||
        !comparator.getArgument(2 * key + 1).use_empty())
      keys.push_back(key);
}

SmallVector<Value> SortKeys::getInputs() {
  return llvm::map_to_vector(
      keys, [&](size_t key) -> Value { return op.getInputs()[key]; });
}

std::optional<Direction> SortKeys::matchIntegerOrder() {
  Block &body = op.getComparator().front();
  auto compare = body.getTerminator()->getOperand(0).getDefiningOp<CompareOp>();
  if (!compare || compare.getLhs() != body.getArgument(0) ||
      compare.getRhs() != body.getArgument(1))
    return std::nullopt;
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(compare.getLhs()));
  Direction direction = compare.getDirection();
  if (!type || type.getWidth() == 1 ||
      (direction != Direction::LT && direction != Direction::GT))
    return std::nullopt;
  return direction;
}

Value SortKeys::isLess(FusionEmitter &builder, ValueRange lhs, ValueRange rhs) {
  Elements arguments(op.getComparator().getNumArguments(), lhs.back());
  for (auto [column, key] : llvm::enumerate(keys)) {
    arguments[2 * key] = lhs[column];
    arguments[2 * key + 1] = rhs[column];
  }
  return builder.splat(builder.apply(op.getComparator(), arguments).front(),
                       getNumLanes(lhs.back()));
}

/// The entry with the later position goes first only if it is strictly less,
/// and is not padding.
std::pair<Elements, Elements> SortKeys::order(FusionEmitter &builder,
                                              ValueRange lhs, ValueRange rhs) {
  auto isBelow = [&](Value position, Value limit) -> Value {
    return builder.create<arith::CmpIOp>(arith::CmpIPredicate::slt, position,
                                         limit);
  };
  Value isLhsEarlier = isBelow(lhs.back(), rhs.back());
  Elements earlier = builder.selectEach(isLhsEarlier, lhs, rhs);
  Elements later = builder.selectEach(isLhsEarlier, rhs, lhs);
  Value isReal =
      isBelow(later.back(), builder.constant(later.back().getType(), length));
  Value overtakes =
      builder.create<arith::AndIOp>(isLess(builder, later, earlier), isReal);
  return {builder.selectEach(overtakes, later, earlier),
          builder.selectEach(overtakes, earlier, later)};
}
