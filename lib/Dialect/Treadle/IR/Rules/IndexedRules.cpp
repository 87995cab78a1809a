//===- IndexedRules.cpp - Ops that work at computed positions -------------===//

#include "Dialect/Treadle/IR/Rules/RuleModel.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// One box
//===----------------------------------------------------------------------===//

static ShardingRule getRule(DynamicSliceOp op) {
  ShardingRule rule(op);
  for (int64_t i : llvm::seq(op.getType().getRank())) {
    if (rule.shapes[0][i] == rule.shapes.back()[i])
      rule.add({{0, i}, {rule.result(), i}});
    else
      rule.add({{0, i}}, FactorKind::Lookup);
  }
  return rule;
}

/// Where a box starts, counted from the start of this partition's shard.
static Value getLocalStart(ShardArithmetic &b, ShardBuilder &builder,
                           Value start, int64_t dimension, int64_t last) {
  return b.minus(b.clamp(b.toPosition(start), 0, last),
                 builder.getOffset({0, dimension}));
}

static SmallVector<Value> buildPart(DynamicSliceOp op, ShardBuilder &builder) {
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  Value &input = builder.operands[0];
  for (auto [i, size] : llvm::enumerate(getShape(op))) {
    int64_t last = getShape(op.getInput())[i] - size;
    if (last == 0 || !builder.isCut({0, int64_t(i)}))
      continue;
    // A box that misses the shard is clamped to the padding.
    input =
        b.pad(input, i, size, size, b.identity(Combiner::Add, op.getType()));
    Value &start = builder.operands[1 + i];
    start = b.affine(getLocalStart(b, builder, start, i, last), 1, size);
  }
  return builder.cloneOp()->getResults();
}

static ShardingRule getRule(DynamicUpdateSliceOp op) {
  ShardingRule rule(op);
  for (int64_t i : llvm::seq(op.getType().getRank())) {
    if (rule.shapes[0][i] == rule.shapes[1][i])
      rule.add({{0, i}, {1, i}, {rule.result(), i}});
    else
      rule.add({{0, i}, {rule.result(), i}});
  }
  return rule;
}

/// Rewrites the box of the shard that is nearest to the update, with what is
/// there already wherever the two do not meet.
static SmallVector<Value> buildPart(DynamicUpdateSliceOp op,
                                    ShardBuilder &builder) {
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  Value input = builder.operands[0], &update = builder.operands[1];
  MutableArrayRef<Value> starts = MutableArrayRef(builder.operands).slice(2);
  SmallVector<std::pair<int64_t, Value>> shifts;
  for (auto [i, size] : llvm::enumerate(getShape(op.getUpdate()))) {
    int64_t last = getShape(op)[i] - size, shard = getShape(input)[i];
    if (last == 0 || !builder.isCut({0, int64_t(i)}))
      continue;
    int64_t box = std::min(size, shard);
    Value start = getLocalStart(b, builder, starts[i], i, last);
    starts[i] = b.clamp(start, 0, shard - box);
    Value shift = b.minus(starts[i], start);
    shifts.emplace_back(i, shift);
    if (size > 1)
      update = b.sliceAt(b.pad(update, i, box, box), i, b.affine(shift, 1, box),
                         box);
  }
  if (!shifts.empty()) {
    Value old = b.make<DynamicSliceOp>(update.getType(), input, starts);
    for (auto [i, shift] : shifts)
      update = b.mask(update, i, shift, 0, getShape(op.getUpdate())[i], old);
  }
  return builder.cloneOp()->getResults();
}

//===----------------------------------------------------------------------===//
// Many slices
//===----------------------------------------------------------------------===//

namespace {
/// What a gather and a scatter have in common. The slices are the result of the
/// one, and the updates of the other.
struct SliceGeometry {
  template <typename Op>
  SliceGeometry(Op op, Value input, Value slices, ArrayRef<int64_t> windowDims,
                ArrayRef<int64_t> lostDims)
      : indexMap(op.getIndexMap()), vectorDim(op.getIndexVectorDim()),
        windowOf(getShape(input).size(), -1) {
    ArrayRef<int64_t> inputBatching = op.getInputBatchingDims(),
                      indicesBatching = op.getIndicesBatchingDims();
    const int64_t *window = windowDims.begin();
    for (int64_t i : llvm::seq<int64_t>(windowOf.size()))
      if (!llvm::is_contained(lostDims, i) &&
          !llvm::is_contained(inputBatching, i))
        windowOf[i] = *window++;
    int64_t ofIndices = 0;
    for (int64_t i : llvm::seq<int64_t>(getShape(slices).size())) {
      if (llvm::is_contained(windowDims, i))
        continue;
      ofIndices += ofIndices == vectorDim;
      size_t pair =
          llvm::find(indicesBatching, ofIndices) - indicesBatching.begin();
      batch.push_back({i, ofIndices++,
                       pair < inputBatching.size() ? inputBatching[pair] : -1});
    }
    for (int64_t i : indexMap)
      if (windowOf[i] < 0 || getShape(slices)[windowOf[i]] == 1)
        if (getShape(input)[i] > 1)
          picked.push_back(i);
  }

  /// Replaces the index of each picked dimension that is cut by what `change`
  /// gives for it.
  Value changeIndices(ShardArithmetic &b, ShardBuilder &builder, Value indices,
                      function_ref<Value(Value, int64_t)> change) const {
    auto isCut = [&](int64_t i) {
      return llvm::is_contained(picked, i) && builder.isCut({0, i});
    };
    if (llvm::none_of(indexMap, isCut))
      return indices;
    indices = b.toPosition(indices);
    if (indexMap.size() == 1)
      return change(indices, indexMap[0]);
    SmallVector<Value> entries;
    for (auto [k, i] : llvm::enumerate(indexMap)) {
      Value entry = b.slice(indices, vectorDim, k, k + 1);
      entries.push_back(isCut(i) ? change(entry, i) : entry);
    }
    return b.make<ConcatenateOp>(entries, vectorDim);
  }

  struct Batch {
    int64_t ofSlices, ofIndices;
    /// Or -1.
    int64_t ofInput;
  };
  ArrayRef<int64_t> indexMap;
  int64_t vectorDim;
  /// For each dimension of the input, that of the slices or -1.
  SmallVector<int64_t> windowOf;
  SmallVector<Batch> batch;
  /// The dimensions of the input from which an index picks one element.
  SmallVector<int64_t> picked;
};
} // namespace

static SliceGeometry getGeometry(GatherOp op) {
  return {op, op.getInput(), op, op.getOffsetDims(), op.getCollapsedDims()};
}

static ShardingRule getRule(GatherOp op) {
  ShardingRule rule(op);
  SliceGeometry geometry = getGeometry(op);
  for (auto [ofSlices, ofIndices, ofInput] : geometry.batch) {
    if (ofInput < 0)
      rule.add({{2, ofSlices}, {1, ofIndices}});
    else
      rule.add({{2, ofSlices}, {1, ofIndices}, {0, ofInput}});
  }
  for (auto [i, window] : llvm::enumerate(geometry.windowOf))
    if (window >= 0 && rule.shapes[2][window] == rule.shapes[0][i])
      rule.add({{0, int64_t(i)}, {2, window}});
  for (int64_t i : geometry.picked)
    if (op.getSliceSizes()[i] == 1)
      rule.add({{0, i}}, FactorKind::Lookup);
  return rule;
}

static SmallVector<Value> buildPart(GatherOp op, ShardBuilder &builder) {
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  SliceGeometry geometry = getGeometry(op);
  ArrayRef<int64_t> shard = getShape(builder.operands[0]);
  Value isHere;
  builder.operands[1] = geometry.changeIndices(
      b, builder, builder.operands[1], [&](Value index, int64_t i) {
        index =
            getLocalStart(b, builder, index, i, getShape(op.getInput())[i] - 1);
        Value isWithin = b.isWithin(index, 0, shard[i]);
        isHere = isHere ? b.make<AndOp>(isHere, isWithin) : isWithin;
        return index;
      });
  auto part = cast<GatherOp>(builder.cloneOp());
  part.setSliceSizes(
      llvm::map_to_vector(llvm::zip(op.getSliceSizes(), shard), [](auto sizes) {
        return std::min(std::get<0>(sizes), std::get<1>(sizes));
      }));
  if (!isHere)
    return {part};
  SmallVector<int64_t> dimensions, shape;
  for (SliceGeometry::Batch batch : geometry.batch) {
    dimensions.push_back(batch.ofSlices);
    shape.push_back(getShape(part)[batch.ofSlices]);
  }
  Value here = b.reshape(isHere, shape);
  return {b.choose(here, dimensions, part,
                   b.identity(Combiner::Add, op.getType()))};
}

static SliceGeometry getGeometry(ScatterOp op) {
  return {op, op.getInputs()[0], op.getUpdates()[0], op.getWindowDims(),
          op.getInsertedDims()};
}

static ShardingRule getRule(ScatterOp op) {
  ShardingRule rule(op);
  SliceGeometry geometry = getGeometry(op);
  unsigned count = op.getInputs().size();
  auto add = [&](int64_t ofInput, int64_t ofSlices, int64_t ofIndices) {
    SmallVector<ShardingRule::Dimension> dimensions;
    for (unsigned i : llvm::seq(count)) {
      if (ofInput >= 0)
        dimensions.append({{i, ofInput}, {rule.result(i), ofInput}});
      if (ofSlices >= 0)
        dimensions.push_back({count + i, ofSlices});
    }
    if (ofIndices >= 0)
      dimensions.push_back({2 * count, ofIndices});
    rule.add(dimensions,
             ofInput < 0 ? FactorKind::Reduced : FactorKind::Parallel);
  };
  std::optional<Combiner> combiner = findCombiner(op.getBody());
  for (auto [ofSlices, ofIndices, ofInput] : geometry.batch)
    if (ofInput >= 0 || combiner)
      add(ofInput, ofSlices, ofIndices);
  for (auto [i, window] : llvm::enumerate(geometry.windowOf))
    if (window >= 0 && rule.shapes[count][window] == rule.shapes[0][i] &&
        !llvm::is_contained(geometry.indexMap, int64_t(i)))
      add(i, window, -1);
  for (int64_t i : geometry.picked)
    add(i, -1, -1);
  if (combiner) {
    rule.combiner = *combiner;
    rule.initial = {0};
    rule.folded = {1};
  }
  return rule;
}

/// An update for another shard falls outside this one, and is dropped.
static SmallVector<Value> buildPart(ScatterOp op, ShardBuilder &builder) {
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  Value &indices = builder.operands.back();
  indices = getGeometry(op).changeIndices(
      b, builder, indices, [&](Value index, int64_t i) {
        return b.minus(index, builder.getOffset({0, i}));
      });
  return builder.cloneOp()->getResults();
}

void attachIndexedRules(MLIRContext &context) {
  attachRules<DynamicSliceOp, DynamicUpdateSliceOp, GatherOp, ScatterOp>(
      context);
}

} // namespace treadle
