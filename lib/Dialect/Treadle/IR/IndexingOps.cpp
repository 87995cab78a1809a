//===- IndexingOps.cpp - The indexing interface of the structured ops -----===//

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace treadle;

/// The first `numData` operands are read with `access`. The others are scalars
/// or indices, which many result elements read.
static Indexing describe(Operation *op, LoopKind kind, int64_t cost,
                         Access access, size_t numData = 1) {
  Indexing indexing{kind, cost, SmallVector<Access>(numData, access)};
  indexing.accesses.resize(op->getNumOperands(), Access::Repeated);
  return indexing;
}

static Indexing describeView(Operation *op, Access access) {
  return describe(op, LoopKind::Loop, 0, access);
}

/// A permutation that moves only dimensions of size 1 moves no element.
static Access getPermutationAccess(ArrayRef<int64_t> dimensions,
                                   ArrayRef<int64_t> shape) {
  auto moved = llvm::filter_to_vector(
      dimensions, [&](int64_t dim) { return shape[dim] != 1; });
  return llvm::is_sorted(moved) ? Access::Aligned : Access::Permuted;
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

Indexing ConstantOp::getIndexing() {
  // A constant that is not a splat is data in memory, not code.
  return {getValue().isSplat() ? LoopKind::Loop : LoopKind::Stored, 0, {}};
}

Elements ConstantOp::buildElements(ElementBuilder &builder, ArrayRef<Index>) {
  OpBuilder &b = builder.getOpBuilder();
  Type type = getScalarType(getType());
  TypedAttr value;
  if (isa<FloatType>(type))
    value = b.getFloatAttr(type, getValue().getSplatValue<APFloat>());
  else
    value = b.getIntegerAttr(type, getValue().getSplatValue<APInt>());
  return {arith::ConstantOp::create(b, getLoc(), value)};
}

Indexing IotaOp::getIndexing() { return {}; }

Elements IotaOp::buildElements(ElementBuilder &builder, ArrayRef<Index> index) {
  OpBuilder &b = builder.getOpBuilder();
  Value position = builder.materialize(index[getDimension()]);
  auto convert = [&](Type scalar) -> Type {
    auto vector = dyn_cast<VectorType>(position.getType());
    return vector ? vector.clone(scalar) : scalar;
  };
  Type type = getScalarType(getType());
  if (type.isInteger(64))
    return {position};
  if (type.isInteger())
    return {arith::TruncIOp::create(b, getLoc(), convert(type), position)};
  if (llvm::isInt<32>(getShape(*this)[getDimension()]))
    position =
        arith::TruncIOp::create(b, getLoc(), convert(b.getI32Type()), position);
  return {arith::SIToFPOp::create(b, getLoc(), convert(type), position)};
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

Indexing BroadcastOp::getIndexing() {
  if (getNumElements(getInput()) != getNumElements(*this))
    return describeView(*this, Access::Repeated);
  return describeView(*this,
                      getPermutationAccess(getDimensions(), getShape(*this)));
}

Elements BroadcastOp::buildElements(ElementBuilder &builder,
                                    ArrayRef<Index> index) {
  Indices source;
  for (auto [dim, size] : llvm::zip(getDimensions(), getShape(getInput())))
    source.push_back(size == 1 ? Index(0) : index[dim]);
  return {builder.read(getInput(), source)};
}

Indexing ReshapeOp::getIndexing() {
  return describeView(*this, Access::Aligned);
}

Elements ReshapeOp::buildElements(ElementBuilder &builder,
                                  ArrayRef<Index> index) {
  // Each smallest group of dimensions with equal products is linearized on its
  // own. In a masked-off lane a coordinate may be out of range, and this keeps
  // it from carrying into the coordinates of other groups.
  ArrayRef<int64_t> from = getShape(*this), to = getShape(getInput());
  Indices source;
  while (!from.empty() && !to.empty()) {
    size_t numFrom = 0, numTo = 0;
    int64_t fromSize = 1, toSize = 1;
    while (fromSize != toSize || fromSize == 1) {
      if (fromSize <= toSize && numFrom < from.size())
        fromSize *= from[numFrom++];
      else if (numTo < to.size())
        toSize *= to[numTo++];
      else
        break;
    }
    source.append(delinearize(
        linearize(index.take_front(numFrom), from.take_front(numFrom)),
        to.take_front(numTo)));
    index = index.drop_front(numFrom);
    from = from.drop_front(numFrom);
    to = to.drop_front(numTo);
  }
  source.append(to.size(), 0);
  return {builder.read(getInput(), source)};
}

Indexing TransposeOp::getIndexing() {
  Indexing indexing = describeView(
      *this, getPermutationAccess(getPermutation(), getShape(getInput())));
  indexing.permutation = getPermutation();
  return indexing;
}

Elements TransposeOp::buildElements(ElementBuilder &builder,
                                    ArrayRef<Index> index) {
  Indices source(index.size());
  for (auto [dim, coordinate] : llvm::zip(getPermutation(), index))
    source[dim] = coordinate;
  return {builder.read(getInput(), source)};
}

Indexing SliceOp::getIndexing() { return describeView(*this, Access::Partial); }

Elements SliceOp::buildElements(ElementBuilder &builder,
                                ArrayRef<Index> index) {
  Indices source;
  for (auto [coordinate, start, stride] :
       llvm::zip(index, getStarts(), getStrides()))
    source.push_back(coordinate * stride + start);
  return {builder.read(getInput(), source)};
}

Indexing ReverseOp::getIndexing() {
  return describeView(*this, Access::Permuted);
}

Elements ReverseOp::buildElements(ElementBuilder &builder,
                                  ArrayRef<Index> index) {
  Indices source(index);
  for (int64_t dim : getDimensions())
    source[dim] = Index(getShape(*this)[dim] - 1) - index[dim];
  return {builder.read(getInput(), source)};
}

Indexing WindowsOp::getIndexing() {
  bool areApart = llvm::all_of(
      llvm::zip(getSizes(), getStrides(), getDilations()), [](auto axis) {
        auto [size, stride, dilation] = axis;
        return (size - 1) * dilation < stride;
      });
  return describeView(*this, areApart ? Access::Partial : Access::Repeated);
}

Elements WindowsOp::buildElements(ElementBuilder &builder,
                                  ArrayRef<Index> index) {
  size_t rank = getShape(getInput()).size();
  Indices source(index.take_front(rank));
  for (auto [dim, within, stride, dilation] :
       llvm::zip(getDimensions(), index.drop_front(rank), getStrides(),
                 getDilations()))
    source[dim] = index[dim] * stride + within * dilation;
  return {builder.read(getInput(), source)};
}

Indexing DynamicSliceOp::getIndexing() {
  return describeView(*this, Access::Partial);
}

Elements DynamicSliceOp::buildElements(ElementBuilder &builder,
                                       ArrayRef<Index> index) {
  Indices source;
  for (auto [coordinate, start, whole, part] :
       llvm::zip(index, getStarts(), getShape(getInput()), getShape(*this)))
    source.push_back(coordinate +
                     builder.readIndex(start, {}, 0, whole - part));
  return {builder.read(getInput(), source)};
}

//===----------------------------------------------------------------------===//
// Ops that choose where to read
//===----------------------------------------------------------------------===//

Indexing PadOp::getIndexing() {
  return describe(*this, LoopKind::Loop, 4, Access::Partial);
}

Elements PadOp::buildElements(ElementBuilder &builder, ArrayRef<Index> index) {
  auto readPadding = [&] { return builder.read(getValue(), {}); };
  if (getNumElements(getInput()) == 0)
    return {readPadding()};
  SmallVector<ElementBuilder::Condition> conditions;
  Indices source;
  for (auto [coordinate, size, low, interior] :
       llvm::zip(index, getShape(getInput()), getLow(), getInterior())) {
    Index shifted = coordinate - low;
    int64_t step = interior + 1;
    conditions.push_back({shifted, 0, (size - 1) * step + 1});
    conditions.push_back({shifted.mod(step), 0, 1});
    source.push_back(shifted.floorDiv(step));
  }
  return {builder.choose(
      conditions, [&] { return builder.read(getInput(), source); },
      readPadding)};
}

Indexing ConcatenateOp::getIndexing() {
  return describe(*this, LoopKind::Loop, 4, Access::Partial, getNumOperands());
}

/// Reads from the right one of `pieces`, found by bisection. The first piece
/// begins at `start` along `dim`.
static Value readPiece(ElementBuilder &builder, ArrayRef<Value> pieces,
                       int64_t dim, int64_t start, ArrayRef<Index> index) {
  if (pieces.size() == 1) {
    Indices source(index);
    source[dim] = index[dim] - start;
    return builder.read(pieces.front(), source);
  }
  ArrayRef<Value> first = pieces.take_front(pieces.size() / 2);
  ArrayRef<Value> second = pieces.drop_front(first.size());
  int64_t middle = start;
  for (Value piece : first)
    middle += getShape(piece)[dim];
  return builder.choose(
      {{index[dim], index[dim].getMin(), middle}},
      [&] { return readPiece(builder, first, dim, start, index); },
      [&] { return readPiece(builder, second, dim, middle, index); });
}

Elements ConcatenateOp::buildElements(ElementBuilder &builder,
                                      ArrayRef<Index> index) {
  SmallVector<Value> pieces = llvm::filter_to_vector(
      getInputs(), [](Value piece) { return getNumElements(piece) != 0; });
  return {readPiece(builder, pieces, getDimension(), 0, index)};
}

Indexing GatherOp::getIndexing() {
  Indexing indexing = describe(*this, LoopKind::Loop, 10, Access::Repeated);
  if (llvm::product_of(getSliceSizes()) == 1)
    indexing.accesses[1] = Access::Partial;
  return indexing;
}

Elements GatherOp::buildElements(ElementBuilder &builder,
                                 ArrayRef<Index> index) {
  return {builder.read(getInput(),
                       SliceGeometry(*this).readInputIndex(builder, index))};
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

template <typename Op>
static SmallVector<int64_t> getReducedShape(Op op) {
  ArrayRef<int64_t> shape = getShape(op.getInputs().front());
  SmallVector<int64_t> reduced;
  for (auto [dim, size] : llvm::enumerate(shape))
    if (llvm::is_contained(op.getDimensions(), dim))
      reduced.push_back(size);
  return reduced;
}

/// Appends an element of each input to `elements`.
template <typename Op>
static Elements appendInputs(ElementBuilder &builder, Op op,
                             ArrayRef<Index> kept, ArrayRef<Index> reduced,
                             Elements elements) {
  Indices source;
  for (size_t dim : llvm::seq(kept.size() + reduced.size()))
    source.push_back(
        (llvm::is_contained(op.getDimensions(), dim) ? reduced : kept)
            .consume_front());
  for (Value input : op.getInputs())
    elements.push_back(builder.read(input, source));
  return elements;
}

Indexing ReduceOp::getIndexing() {
  int64_t count = llvm::product_of(getReducedShape(*this));
  bool isInline = count <= kMaxUnrolledReduction && getNumResults() == 1;
  return describe(*this, isInline ? LoopKind::Loop : LoopKind::Reduction,
                  count + 10, Access::Permuted, getNumResults());
}

Elements ReduceOp::buildElements(ElementBuilder &builder,
                                 ArrayRef<Index> index) {
  Elements initial;
  for (Value init : getInits())
    initial.push_back(builder.read(init, {}));
  auto step = [&](ArrayRef<Index> reduced, ValueRange partial) {
    return builder.apply(getBody(),
                         appendInputs(builder, *this, index, reduced, partial));
  };
  return builder.fold(getReducedShape(*this), initial, step);
}

Indexing PartialReduceOp::getIndexing() {
  return describe(*this, LoopKind::Reduction, getBlockSize() + 10,
                  Access::Permuted, getNumResults());
}

Elements PartialReduceOp::buildElements(ElementBuilder &builder,
                                        ArrayRef<Index> index) {
  Indices kept(index);
  Index start = kept[getBlockDimension()] * getBlockSize();
  kept.erase(kept.begin() + getBlockDimension());
  SmallVector<int64_t> shape = getReducedShape(*this);
  int64_t size = std::exchange(shape.front(), getBlockSize());
  auto append = [&](Indices reduced, ValueRange elements) {
    reduced.front() = reduced.front() + start;
    return appendInputs(builder, *this, kept, reduced, elements);
  };
  // The block's first element takes the place of an init.
  auto step = [&](ArrayRef<Index> reduced, ValueRange partial) {
    ElementBuilder::Condition counts[] = {
        {linearize(reduced, shape), 1, kElementLimit},
        {start + reduced.front(), 0, size}};
    return llvm::map_to_vector(llvm::seq(partial.size()), [&](size_t i) {
      return builder.choose(
          counts,
          [&] {
            return builder.apply(getBody(),
                                 append(Indices(reduced), partial))[i];
          },
          [&] { return partial[i]; });
    });
  };
  return builder.fold(shape, append(Indices(shape.size()), {}), step);
}

//===----------------------------------------------------------------------===//
// Ops with loop nests of their own
//===----------------------------------------------------------------------===//

Indexing ContractOp::getIndexing() {
  return describe(*this, LoopKind::Contraction, 1, Access::Repeated, 2);
}

Indexing DynamicUpdateSliceOp::getIndexing() {
  return describe(*this, LoopKind::Update, 1, Access::Partial, 2);
}

Indexing ScatterOp::getIndexing() {
  return describe(*this, LoopKind::Update, 10, Access::Partial,
                  getNumOperands());
}

Indexing ScanOp::getIndexing() {
  return describe(*this, LoopKind::Scan, 4, Access::Partial, getNumResults());
}

Indexing SortOp::getIndexing() {
  return describe(*this, LoopKind::Sequence, 100, Access::Partial,
                  getNumOperands());
}
