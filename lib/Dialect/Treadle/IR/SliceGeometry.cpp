//===- SliceGeometry.cpp - The dimensions of a gather or a scatter --------===//

#include "Dialect/Treadle/IR/SliceGeometry.h"

#include "Dialect/Treadle/Arrays/Sizes.h"

using namespace mlir;

namespace treadle {

template <typename Op>
SliceGeometry::SliceGeometry(Op op, Value input, Value slices,
                             IntegersRef windowDims, IntegersRef collapsedDims)
    : indices(op.getIndices()), inputShape(getShape(input)),
      vectorDim(op.getIndexVectorDim()), indexMap(op.getIndexMap()),
      windowSliceDims(windowDims), extents(inputShape.size(), 1) {
  IntegersRef inputBatching = op.getInputBatchingDims(),
              indicesBatching = op.getIndicesBatchingDims();
  for (auto [dim, size] : llvm::enumerate(getShape(slices))) {
    if (llvm::is_contained(windowDims, dim)) {
      windowShape.push_back(size);
      continue;
    }
    int64_t number = std::ssize(batchShape);
    int64_t ofIndices = number < vectorDim ? number : number + 1;
    size_t pair =
        llvm::find(indicesBatching, ofIndices) - indicesBatching.begin();
    batchShape.push_back(size);
    batchSliceDims.push_back(dim);
    batchIndicesDims.push_back(ofIndices);
    batchInputDims.push_back(pair < inputBatching.size() ? inputBatching[pair]
                                                         : -1);
  }
  windowInputDims =
      without(range(inputShape.size()), join(collapsedDims, inputBatching));
  for (auto [dim, size] : llvm::zip_equal(windowInputDims, windowShape))
    extents[dim] = size;
}

SliceGeometry::SliceGeometry(GatherOp op)
    : SliceGeometry(op, op.getInput(), op, op.getOffsetDims(),
                    op.getCollapsedDims()) {}

SliceGeometry::SliceGeometry(ScatterOp op)
    : SliceGeometry(op, op.getInputs().front(), op.getUpdates().front(),
                    op.getWindowDims(), op.getInsertedDims()) {}

Indices SliceGeometry::readStart(ElementBuilder &builder, ArrayRef<Index> batch,
                                 Conditions *fits) const {
  Indices at(getShape(indices).size()), start(inputShape.size());
  for (auto [coordinate, ofIndices, ofInput] :
       llvm::zip(batch, batchIndicesDims, batchInputDims)) {
    at[ofIndices] = coordinate;
    if (ofInput >= 0)
      start[ofInput] = coordinate;
  }
  for (auto [entry, dim] : llvm::enumerate(indexMap)) {
    if (vectorDim < std::ssize(at))
      at[vectorDim] = static_cast<int64_t>(entry);
    int64_t last = inputShape[dim] - std::max<int64_t>(extents[dim], 1);
    // Clamping to just outside the valid range keeps an invalid start invalid.
    int64_t margin = fits ? 1 : 0;
    start[dim] = builder.readIndex(indices, at, -margin, last + margin);
    if (fits)
      fits->push_back({start[dim], 0, last + 1});
  }
  return start;
}

Indices SliceGeometry::addOffset(Indices start, ArrayRef<Index> window) const {
  for (auto [dim, offset] : llvm::zip(windowInputDims, window))
    start[dim] = start[dim] + offset;
  return start;
}

Indices SliceGeometry::readInputIndex(ElementBuilder &builder,
                                      ArrayRef<Index> index,
                                      Conditions *fits) const {
  auto pick = [&](IntegersRef dims) {
    return llvm::map_to_vector<4>(dims,
                                  [&](int64_t dim) { return index[dim]; });
  };
  return addOffset(readStart(builder, pick(batchSliceDims), fits),
                   pick(windowSliceDims));
}

size_t ScatterGeometry::countIndependentDims() const {
  return llvm::find(batchInputDims, -1) - batchInputDims.begin();
}

int64_t ScatterGeometry::countMeetingWindows() const {
  return llvm::product_of(
      IntegersRef(batchShape).drop_front(countIndependentDims()));
}

} // namespace treadle
