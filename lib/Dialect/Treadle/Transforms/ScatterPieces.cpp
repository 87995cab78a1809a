//===- ScatterPieces.cpp - The windows of a scatter, as rows with keys ----===//

#include "Dialect/Treadle/Transforms/ScatterPieces.h"

#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

using namespace mlir;
using namespace treadle;

ScatterPieces::ScatterPieces(TensorBuilder &b, ScatterOp op)
    : ScatterGeometry(op), b(b), pieceShape(batchShape),
      permutation(batchSliceDims) {
  for (auto [dim, size] : llvm::enumerate(inputShape)) {
    if (llvm::is_contained(indexMap, dim) ||
        llvm::is_contained(batchInputDims, dim)) {
      placedDims.push_back(dim);
      numPlaces *= size;
    }
  }
  Integers rest;
  for (auto [dim, inputDim, size] :
       llvm::zip(windowSliceDims, windowInputDims, windowShape)) {
    bool isCut = llvm::is_contained(placedDims, inputDim);
    (isCut ? permutation : rest).push_back(dim);
    (isCut ? pieceShape : restShape).push_back(size);
    if (isCut)
      cutDims.push_back(inputDim);
  }
  permutation.append(rest);
}

bool ScatterPieces::hasPlaces() {
  return !placedDims.empty() && getNumElements(op.getResult(0)) != 0 &&
         getNumElements(op.getUpdates().front()) != 0;
}

/// One entry of each piece's index vector.
Value ScatterPieces::getComponent(size_t component, Type integer) {
  Value entries = indices;
  auto position = static_cast<int64_t>(component);
  if (vectorDim < std::ssize(getShape(indices)))
    entries = b.slice(indices, vectorDim, position, position + 1);
  return b.broadcast(b.convert(b.reshape(entries, batchShape), integer),
                     pieceShape, range(batchShape.size()));
}

/// The number of each piece's place, or `numPlaces` if it is dropped.
Value ScatterPieces::getKeys() {
  auto getInteger = [&](bool isNarrow) {
    return IntegerType::get(op.getContext(), isNarrow ? 32 : 64);
  };
  bool areKeysNarrow = llvm::isInt<32>(numPlaces);
  Type integer = getInteger(areKeysNarrow &&
                            getElementBytes(op.getIndices().getType()) <= 4);
  auto type = RankedTensorType::get(pieceShape, integer);
  Array keys(b, b.zeros(type)), fits(b, b.integers(getBoolType(type), 1));
  for (int64_t dim : placedDims) {
    keys = keys * inputShape[dim];
    for (auto [batchDim, inputDim] : llvm::enumerate(batchInputDims))
      if (inputDim == dim)
        keys = keys + iota(b, pieceShape, batchDim, integer);
    for (auto [component, inputDim] : llvm::enumerate(indexMap)) {
      if (inputDim != dim)
        continue;
      Array start(b, getComponent(component, integer));
      fits = fits & (start >= 0);
      fits = fits & (start <= inputShape[dim] - extents[dim]);
      keys = keys + start;
    }
    for (auto [cut, inputDim] : llvm::enumerate(cutDims))
      if (inputDim == dim)
        keys = keys + iota(b, pieceShape, batchShape.size() + cut, integer);
  }
  keys = select(fits, keys, numPlaces);
  return b.reshape(b.convert(keys, getInteger(areKeysNarrow)),
                   llvm::product_of(pieceShape));
}

/// Turns keys back into index vectors. That of a dropped piece points just past
/// the end of the input, so that a scatter drops it again.
Value ScatterPieces::getIndices(Value keys) {
  keys = b.reshape(keys, {getNumElements(keys), 1});
  SmallVector<Value> components;
  for (int64_t dim : llvm::reverse(IntegersRef(placedDims).drop_front())) {
    Value size = b.integers(keys.getType(), inputShape[dim]);
    components.insert(components.begin(), b.make<RemOp>(keys, size));
    keys = b.make<DivOp>(keys, size);
  }
  if (components.empty())
    return keys;
  components.insert(components.begin(), keys);
  return b.make<ConcatenateOp>(components, 1);
}

Value ScatterPieces::getSorted(Value update, Value order) {
  Integers shape = join(getNumElements(order), restShape);
  return b.make<GatherOp>(b.reshape(b.transpose(update, permutation), shape),
                          order, getRowDims(), Integers{0}, IntegersRef(),
                          IntegersRef(), Integers{0}, /*index_vector_dim=*/1,
                          join(1, restShape));
}

ScatterPieces::Sorted ScatterPieces::sortPieces() {
  Value keys = getKeys();
  int64_t count = getNumElements(keys);
  Value positions =
      iota(b, count, 0,
           b.getBuilder().getIntegerType(llvm::isInt<32>(count) ? 32 : 64));
  auto sort = b.make<SortOp>(ValueRange{keys, positions}, 0);
  Type key = getRankZeroType(keys.getType());
  Type position = getRankZeroType(positions.getType());
  b.fill(sort.getComparator(), {key, key, position, position},
         [&](ValueRange pairs) {
           return Values{b.make<CompareOp>(pairs[0], pairs[1], Direction::LT)};
         });
  return {sort.getResult(0),
          llvm::map_to_vector(op.getUpdates(), [&](Value update) {
            return getSorted(update, sort.getResult(1));
          })};
}

SmallVector<int64_t> ScatterPieces::getRowDims() const {
  return range(1, restShape.size() + 1);
}

/// The input's dimensions that a row lacks.
SmallVector<int64_t> ScatterPieces::getCollapsedDims() {
  llvm::SetVector<int64_t> collapsed(llvm::from_range, placedDims);
  collapsed.insert_range(op.getInsertedDims());
  Integers dims(collapsed.takeVector());
  llvm::sort(dims);
  return dims;
}

Value ScatterPieces::gatherRows(Value input, Value keys) {
  Integers sizes = extents;
  for (int64_t dim : placedDims)
    sizes[dim] = 1;
  return b.make<GatherOp>(input, getIndices(keys), getRowDims(),
                          getCollapsedDims(), IntegersRef(), IntegersRef(),
                          placedDims,
                          /*index_vector_dim=*/1, sizes);
}

ScatterOp ScatterPieces::scatterRows(ValueRange rows, Value keys) {
  return b.make<ScatterOp>(op.getInputs(), rows, getIndices(keys), getRowDims(),
                           getCollapsedDims(), IntegersRef(), IntegersRef(),
                           placedDims,
                           /*index_vector_dim=*/1);
}
