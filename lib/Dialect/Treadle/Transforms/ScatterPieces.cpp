//===- ScatterPieces.cpp - The windows of a scatter, as rows with keys ----===//

#include "Dialect/Treadle/Transforms/ScatterPieces.h"

using namespace mlir;
using namespace treadle;

using List = ArrayRef<int64_t>;

ScatterGeometry::ScatterGeometry(ScatterOp op)
    : op(op), inputShape(getShape(op.getResult(0))),
      extents(inputShape.size(), 1) {
  for (auto [dim, size] : llvm::enumerate(getShape(op.getUpdates().front())))
    (llvm::is_contained(op.getWindowDims(), dim) ? windowShape : batchShape)
        .push_back(size);
  for (size_t dim : llvm::seq(inputShape.size()))
    if (!llvm::is_contained(op.getInsertedDims(), dim) &&
        !llvm::is_contained(op.getInputBatchingDims(), dim))
      windowInputDims.push_back(dim);
  for (auto [dim, size] : llvm::zip(windowInputDims, windowShape))
    extents[dim] = size;
}

size_t ScatterGeometry::getIndicesDim(size_t batchDim) {
  return batchDim + (std::cmp_less(batchDim, op.getIndexVectorDim()) ? 0 : 1);
}

size_t ScatterGeometry::countIndependentDims() {
  size_t count = 0;
  while (count < batchShape.size() &&
         llvm::is_contained(op.getIndicesBatchingDims(), getIndicesDim(count)))
    ++count;
  return count;
}

int64_t ScatterGeometry::countMeetingWindows() {
  return llvm::product_of(List(batchShape).drop_front(countIndependentDims()));
}

ScatterPieces::ScatterPieces(TensorBuilder &b, ScatterOp op)
    : ScatterGeometry(op), b(b), pieceShape(batchShape) {
  for (auto [dim, size] : llvm::enumerate(inputShape)) {
    if (llvm::is_contained(op.getIndexMap(), dim) ||
        llvm::is_contained(op.getInputBatchingDims(), dim)) {
      placedDims.push_back(dim);
      numPlaces *= size;
    }
  }
  for (int64_t dim : llvm::seq<int64_t>(batchShape.size() + windowShape.size()))
    if (!llvm::is_contained(op.getWindowDims(), dim))
      permutation.push_back(dim);
  Integers rest;
  for (auto [dim, inputDim, size] :
       llvm::zip(op.getWindowDims(), windowInputDims, windowShape)) {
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
  Value indices = op.getIndices();
  auto position = static_cast<int64_t>(component);
  if (std::cmp_less(op.getIndexVectorDim(), getShape(indices).size()))
    indices = b.slice(indices, op.getIndexVectorDim(), position, position + 1);
  return b.broadcast(b.convert(b.reshape(indices, batchShape), integer),
                     pieceShape,
                     llvm::to_vector(llvm::seq<int64_t>(batchShape.size())));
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
  Value keys = b.zeros(type), fits = b.integers(getBoolType(type), 1);
  auto add = [&](Value term) { keys = b.make<AddOp>(keys, term); };
  auto require = [&](Value start, Direction direction, int64_t bound) {
    fits = b.make<AndOp>(
        fits, b.make<CompareOp>(start, b.integers(type, bound), direction));
  };
  for (int64_t dim : placedDims) {
    keys = b.make<MulOp>(keys, b.integers(type, inputShape[dim]));
    for (auto [inputDim, indicesDim] :
         llvm::zip(op.getInputBatchingDims(), op.getIndicesBatchingDims()))
      if (inputDim == dim)
        add(b.make<IotaOp>(
            type, indicesDim - (indicesDim > op.getIndexVectorDim() ? 1 : 0)));
    for (auto [component, inputDim] : llvm::enumerate(op.getIndexMap())) {
      if (inputDim != dim)
        continue;
      Value start = getComponent(component, integer);
      require(start, Direction::GE, 0);
      require(start, Direction::LE, inputShape[dim] - extents[dim]);
      add(start);
    }
    for (auto [cut, inputDim] : llvm::enumerate(cutDims))
      if (inputDim == dim)
        add(b.make<IotaOp>(type, batchShape.size() + cut));
  }
  keys = b.make<SelectOp>(fits, keys, b.integers(type, numPlaces));
  return b.reshape(b.convert(keys, getInteger(areKeysNarrow)),
                   llvm::product_of(pieceShape));
}

/// A dropped piece starts just past the end of the first placed dimension.
Value ScatterPieces::getIndices(Value keys) {
  keys = b.reshape(keys, {getNumElements(keys), 1});
  SmallVector<Value> components;
  for (int64_t dim : llvm::reverse(List(placedDims).drop_front())) {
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
  Integers shape = {getNumElements(order)}, slice = {1};
  shape.append(restShape);
  slice.append(restShape);
  return b.make<GatherOp>(b.reshape(b.transpose(update, permutation), shape),
                          order, getRowDims(), Integers{0}, List(), List(),
                          Integers{0}, /*index_vector_dim=*/1, slice);
}

ScatterPieces::Sorted ScatterPieces::sortPieces() {
  Value keys = getKeys();
  int64_t count = getNumElements(keys);
  Value positions = b.make<IotaOp>(
      RankedTensorType::get(
          count,
          IntegerType::get(op.getContext(), llvm::isInt<32>(count) ? 32 : 64)),
      0);
  auto sort = b.make<SortOp>(ValueRange{keys, positions}, 0);
  Type key = getRankZeroType(keys.getType());
  Type position = getRankZeroType(positions.getType());
  b.fill(sort.getComparator(), {key, key, position, position},
         [&](ValueRange pairs) {
           return TensorBuilder::Values{
               b.make<CompareOp>(pairs[0], pairs[1], Direction::LT)};
         });
  return {sort.getResult(0),
          llvm::map_to_vector(op.getUpdates(), [&](Value update) {
            return getSorted(update, sort.getResult(1));
          })};
}

SmallVector<int64_t> ScatterPieces::getRowDims() const {
  return llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(restShape) + 1));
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
                          getCollapsedDims(), List(), List(), placedDims,
                          /*index_vector_dim=*/1, sizes);
}

ScatterOp ScatterPieces::scatterRows(ValueRange rows, Value keys) {
  return b.make<ScatterOp>(op.getInputs(), rows, getIndices(keys), getRowDims(),
                           getCollapsedDims(), List(), List(), placedDims,
                           /*index_vector_dim=*/1);
}
