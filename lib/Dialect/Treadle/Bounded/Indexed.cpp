//===- Indexed.cpp - Computed positions in dynamic dimensions -------------===//
//
// These ops clamp or drop a position by the static shape. Here they are made to
// do so by the extents.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "Dialect/Treadle/IR/ShardArithmetic.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"

using namespace mlir;

namespace treadle {

/// The entries of the index vectors, each in the shape of the batch.
static Arrays splitIndices(ArrayBuilder &b, const SliceGeometry &geometry) {
  Array indices = toPosition({b, geometry.indices});
  if (geometry.vectorDim == indices.rank())
    return {indices};
  return llvm::to_vector_of<Array>(llvm::map_range(
      llvm::seq(indices.size(geometry.vectorDim)),
      [&](int64_t entry) { return pick(indices, geometry.vectorDim, entry); }));
}

static void requireStaticVectors(ArrayBuilder &b, const SliceGeometry &geometry,
                                 ArrayRef<Extent> ofIndices) {
  b.require(geometry.vectorDim == std::ssize(ofIndices) ||
                ofIndices[geometry.vectorDim].isConstant(),
            "does not support index vectors of a dynamic length");
}

Values BoundedShapes::adaptOp(ArrayBuilder &b, DynamicSliceOp op) {
  Extents extents = getExtents(op.getInput());
  Integers cut;
  for (auto [dim, extent, start, bound, size] :
       llvm::enumerate(extents, op.getStartsMutable(), getShape(op.getInput()),
                       getShape(op))) {
    if (size == bound)
      continue;
    require(b, algebra.isAtMost(size, extent),
            "cannot slice {0} elements out of {1}", {size, extent});
    if (extent != bound)
      start.set(
          min(toPosition({b, start.get()}), algebra.build(b, extent - size)));
    extent = size;
    cut.push_back(dim);
  }
  op.getInputMutable().set(hidePadding({b, op.getInput()}, cut));
  setExtents(op, extents);
  return {op};
}

/// An update that has padding where the input has elements becomes a scatter.
Values BoundedShapes::adaptOp(ArrayBuilder &b, DynamicUpdateSliceOp op) {
  Array input(b, op.getInput()), update(b, op.getUpdate());
  Extents extents = getExtents(input), own = getExtents(update);
  Arrays starts;
  Integers moved;
  bool needsScatter = false;
  for (auto [dim, start] : llvm::enumerate(op.getStartsMutable())) {
    require(b, algebra.isAtMost(own[dim], extents[dim]),
            "cannot update {0} elements out of {1}", {own[dim], extents[dim]});
    Array clamped = clamp(toPosition({b, start.get()}), 0,
                          algebra.build(b, extents[dim] - own[dim]));
    if (extents[dim] != input.size(dim) || own[dim] != update.size(dim))
      start.set(clamped);
    if (own[dim] == extents[dim])
      continue;
    needsScatter |= own[dim] != update.size(dim);
    starts.push_back(clamped);
    moved.push_back(dim);
  }
  setExtents(op, extents);
  if (!needsScatter || b.hasFailed())
    return {op};
  Value updated = update;
  auto scatter = b.make<ScatterOp>(
      TypeRange(input.type()), ValueRange(op.getInput()), ValueRange(updated),
      stack(starts, 0), range(input.rank()), Sizes(), Sizes(), Sizes(), moved,
      0);
  fill(b, scatter.getBody(), input.element(), overwrite);
  return adapt(b, scatter);
}

Array BoundedShapes::adapt(ArrayBuilder &b, GatherOp op,
                           ArrayRef<Extent> sliceSizes) {
  OpBuilder::InsertionGuard guard(b.getBuilder());
  b.getBuilder().setInsertionPoint(op);
  SliceGeometry geometry(op);
  Array input(b, op.getInput());
  Extents extents = getExtents(input), ofIndices = getExtents(op.getIndices()),
          result = getExtents(op);
  for (auto [ofSlices, dim, ofInput] :
       llvm::zip(geometry.batchSliceDims, geometry.batchIndicesDims,
                 geometry.batchInputDims))
    result[ofSlices] = ofInput < 0 ? ofIndices[dim]
                                   : agree(b, ofIndices[dim], extents[ofInput],
                                           input.size(ofInput));
  for (auto [ofSlices, ofInput] :
       llvm::zip(geometry.windowSliceDims, geometry.windowInputDims))
    result[ofSlices] = sliceSizes[ofInput];
  requireStaticVectors(b, geometry, ofIndices);
  Extent isEmpty = algebra.isEqual(multiplyAll(result), 0);
  for (auto [dim, size] : llvm::enumerate(sliceSizes))
    require(b, algebra.max(algebra.isAtMost(size, extents[dim]), isEmpty),
            "cannot gather {0} elements out of {1}", {size, extents[dim]});
  setExtents(op, result);
  if (b.hasFailed() || geometry.indexMap.empty())
    return {b, op};

  Arrays entries = splitIndices(b, geometry);
  Integers padded(input.shape());
  bool isClamped = false;
  for (auto [k, entry, dim] : llvm::enumerate(entries, geometry.indexMap)) {
    Extent last = extents[dim] - sliceSizes[dim];
    int64_t size = op.getSliceSizes()[dim];
    if (last == input.size(dim) - size)
      continue;
    // A start that is known to fit, such as the 0 of `x[:n]`, is left alone.
    Extent start = algebra.getMax(last) + 1;
    if (entry.count() == 1 && !isDynamic(op.getIndices()))
      start = reader.read(op.getIndices(), k);
    if (!algebra.neverExceeds(start, last) || algebra.getMin(start) < 0) {
      entry = min(entry, algebra.build(b, last));
      start = last;
      isClamped = true;
    }
    // The op itself must not move a start back to fit the slice's padding in.
    padded[dim] = std::max(padded[dim], algebra.getMax(start) + size);
  }
  op.getInputMutable().set(
      resize(hidePadding(input, geometry.indexMap), padded));
  if (isClamped)
    op.getIndicesMutable().set(geometry.vectorDim == std::ssize(ofIndices)
                                   ? entries[0]
                                   : stack(entries, geometry.vectorDim));
  return {b, op};
}

/// A slice of a whole dimension keeps its extent.
Values BoundedShapes::adaptOp(ArrayBuilder &b, GatherOp op) {
  auto sliceSizes = llvm::to_vector_of<Extent, 4>(op.getSliceSizes());
  Extents extents = getExtents(op.getInput());
  for (int64_t dim : SliceGeometry(op).windowInputDims)
    if (sliceSizes[dim] == getShape(op.getInput())[dim])
      sliceSizes[dim] = extents[dim];
  return {adapt(b, op, sliceSizes)};
}

/// An update that must not be applied gets the index -1. If a window has
/// padding where the input has elements, that dimension joins the batch, so
/// that each of its positions has an index of its own.
Values BoundedShapes::adaptOp(ArrayBuilder &b, ScatterOp op) {
  SliceGeometry geometry(op);
  Extents extents = getExtents(op.getInputs()[0]),
          updates = getExtents(op.getUpdates()[0]),
          ofIndices = getExtents(op.getIndices());
  requireStaticVectors(b, geometry, ofIndices);
  for (Value result : op.getResults())
    setExtents(result, extents);
  Sizes updateShape = getShape(op.getUpdates()[0]);

  Extents window(extents.size(), 1);
  Integers windowDims, inserted(op.getInsertedDims());
  SmallVector<std::pair<int64_t, int64_t>> spread;
  for (auto [ofSlices, ofInput] :
       llvm::zip(geometry.windowSliceDims, geometry.windowInputDims)) {
    window[ofInput] = updates[ofSlices];
    require(b, algebra.isAtMost(window[ofInput], extents[ofInput]),
            "cannot update {0} elements out of {1}",
            {window[ofInput], extents[ofInput]});
    if (window[ofInput] == updateShape[ofSlices] ||
        window[ofInput] == extents[ofInput]) {
      windowDims.push_back(ofSlices);
    } else {
      spread.emplace_back(ofSlices, ofInput);
      inserted.push_back(ofInput);
    }
  }
  Integers batch = without(range(updateShape.size()), windowDims);
  Integers shape = lookUp(updateShape, batch), limited;
  for (auto [ofSlices, dim, ofInput] :
       llvm::zip(geometry.batchSliceDims, geometry.batchIndicesDims,
                 geometry.batchInputDims)) {
    updates[ofSlices] =
        agree(b, updates[ofSlices], ofIndices[dim], updateShape[ofSlices]);
    if (ofInput >= 0)
      requireEqual(b, updates[ofSlices], extents[ofInput]);
    else if (updates[ofSlices] != updateShape[ofSlices])
      limited.push_back(ofSlices);
  }
  auto isStatic = [&](int64_t dim) {
    return extents[dim] == geometry.inputShape[dim];
  };
  if (b.hasFailed() || (spread.empty() && limited.empty() &&
                        llvm::all_of(geometry.indexMap, isStatic)))
    return op.getResults();

  Type i64 = b.getBuilder().getI64Type();
  auto getPosition = [&](int64_t ofSlices) {
    return iota(b, shape, findPositions(batch, ofSlices)[0], i64);
  };
  Array applies = full(b, shape, b.getBuilder().getI1Type(), 1);
  Integers indexMap(geometry.indexMap);
  Arrays entries = splitIndices(b, geometry);
  for (auto [entry, dim] : llvm::zip(entries, indexMap)) {
    entry = broadcastAlong(entry, shape,
                           findPositions(batch, geometry.batchSliceDims));
    applies = applies & (entry >= 0) &
              (entry <= algebra.build(b, extents[dim] - window[dim]));
  }
  for (auto [ofSlices, ofInput] : spread) {
    limited.push_back(ofSlices);
    if (int64_t *found = llvm::find(indexMap, ofInput);
        found != indexMap.end()) {
      Array &entry = entries[found - indexMap.begin()];
      entry = entry + getPosition(ofSlices);
    } else {
      indexMap.push_back(ofInput);
      entries.push_back(getPosition(ofSlices));
    }
  }
  if (!b.require(!entries.empty(),
                 "does not support a dynamic number of empty indices"))
    return op.getResults();
  for (int64_t ofSlices : limited)
    applies =
        applies & (getPosition(ofSlices) < algebra.build(b, updates[ofSlices]));
  entries[0] = select(applies, entries[0], -1);

  Integers batching;
  for (int64_t dim : op.getIndicesBatchingDims())
    batching.push_back(
        findPositions(batch, geometry.batchSliceDims[findPositions(
                                 geometry.batchIndicesDims, dim)[0]])[0]);
  for (OpOperand &update : op.getUpdatesMutable())
    update.set(hidePadding({b, update.get()}, limited));
  llvm::sort(inserted);
  op.getIndicesMutable().set(stack(entries, -1));
  op.setWindowDims(windowDims);
  op.setInsertedDims(inserted);
  op.setIndicesBatchingDims(batching);
  op.setIndexMap(indexMap);
  op.setIndexVectorDim(shape.size());
  op.setIsSorted(false);
  return op.getResults();
}

} // namespace treadle
