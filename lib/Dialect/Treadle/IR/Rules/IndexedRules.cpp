//===- IndexedRules.cpp - Ops that work at computed positions -------------===//

#include "Dialect/Treadle/IR/Rules/RuleModel.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Dynamic slices and updates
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

/// The clamped start of a slice, relative to the start of this partition's
/// shard.
static Value getLocalStart(ShardArithmetic &b, ShardBuilder &builder,
                           Value start, int64_t dimension, int64_t last) {
  return b.minus(b.clamp(toPosition({b, start}), 0, last),
                 builder.getOffset({0, dimension}));
}

static SmallVector<Value> buildPart(DynamicSliceOp op, ShardBuilder &builder) {
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  Value &input = builder.operands[0];
  for (auto [i, size] : llvm::enumerate(getShape(op))) {
    int64_t last = getShape(op.getInput())[i] - size;
    if (last == 0 || !builder.isCut({0, int64_t(i)}))
      continue;
    // The shard is padded with -0, so that what lies outside it reads as -0.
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

/// Each partition overwrites the slice of its shard that is nearest to the
/// update. Elements of that slice which the update does not cover keep their
/// old values.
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
// Gather and scatter
//===----------------------------------------------------------------------===//

/// Whether an index selects one of several elements along this input dimension.
static bool isPicked(const SliceGeometry &geometry, int64_t dimension) {
  return geometry.extents[dimension] == 1 && geometry.inputShape[dimension] > 1;
}

/// Replaces the index of each picked dimension that is sharded by what `change`
/// gives for that index and dimension.
static Value changeIndices(const SliceGeometry &geometry, ShardArithmetic &b,
                           ShardBuilder &builder, Value indices,
                           function_ref<Value(Value, int64_t)> change) {
  auto isCut = [&](int64_t i) {
    return isPicked(geometry, i) && builder.isCut({0, i});
  };
  if (llvm::none_of(geometry.indexMap, isCut))
    return indices;
  indices = toPosition({b, indices});
  if (geometry.indexMap.size() == 1)
    return change(indices, geometry.indexMap[0]);
  SmallVector<Value> entries;
  for (auto [k, i] : llvm::enumerate(geometry.indexMap)) {
    Value entry = b.slice(indices, geometry.vectorDim, k, k + 1);
    entries.push_back(isCut(i) ? change(entry, i) : entry);
  }
  return b.make<ConcatenateOp>(entries, geometry.vectorDim);
}

static ShardingRule getRule(GatherOp op) {
  ShardingRule rule(op);
  SliceGeometry geometry(op);
  for (auto [ofSlices, ofIndices, ofInput] :
       llvm::zip(geometry.batchSliceDims, geometry.batchIndicesDims,
                 geometry.batchInputDims)) {
    if (ofInput < 0)
      rule.add({{2, ofSlices}, {1, ofIndices}});
    else
      rule.add({{2, ofSlices}, {1, ofIndices}, {0, ofInput}});
  }
  for (auto [ofSlices, ofInput] :
       llvm::zip(geometry.windowSliceDims, geometry.windowInputDims))
    if (geometry.extents[ofInput] == geometry.inputShape[ofInput])
      rule.add({{0, ofInput}, {2, ofSlices}});
  for (int64_t i : geometry.indexMap)
    if (isPicked(geometry, i) && op.getSliceSizes()[i] == 1)
      rule.add({{0, i}}, FactorKind::Lookup);
  return rule;
}

/// Each partition gathers from its own shard, and gives -0 for the slices that
/// lie in another's.
static SmallVector<Value> buildPart(GatherOp op, ShardBuilder &builder) {
  ShardArithmetic b(builder.getOpBuilder(), op.getLoc());
  SliceGeometry geometry(op);
  ArrayRef<int64_t> shard = getShape(builder.operands[0]);
  Value isHere;
  builder.operands[1] = changeIndices(
      geometry, b, builder, builder.operands[1], [&](Value index, int64_t i) {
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
  Value here = b.reshape(isHere, SliceGeometry(part).batchShape);
  return {b.choose(here, geometry.batchSliceDims, part,
                   b.identity(Combiner::Add, op.getType()))};
}

static ShardingRule getRule(ScatterOp op) {
  ShardingRule rule(op);
  SliceGeometry geometry(op);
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
  for (auto [ofSlices, ofIndices, ofInput] :
       llvm::zip(geometry.batchSliceDims, geometry.batchIndicesDims,
                 geometry.batchInputDims))
    if (ofInput >= 0 || combiner)
      add(ofInput, ofSlices, ofIndices);
  for (auto [ofSlices, ofInput] :
       llvm::zip(geometry.windowSliceDims, geometry.windowInputDims))
    if (geometry.extents[ofInput] == geometry.inputShape[ofInput] &&
        !llvm::is_contained(geometry.indexMap, ofInput))
      add(ofInput, ofSlices, -1);
  for (int64_t i : geometry.indexMap)
    if (isPicked(geometry, i))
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
  indices = changeIndices(SliceGeometry(op), b, builder, indices,
                          [&](Value index, int64_t i) {
                            return b.minus(index, builder.getOffset({0, i}));
                          });
  return builder.cloneOp()->getResults();
}

void attachIndexedRules(MLIRContext &context) {
  attachRules<DynamicSliceOp, DynamicUpdateSliceOp, GatherOp, ScatterOp>(
      context);
}

} // namespace treadle
