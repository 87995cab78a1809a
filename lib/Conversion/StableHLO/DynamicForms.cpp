//===- DynamicForms.cpp - Ops whose attributes are operands ---------------===//
//
// Where those operands are constants, the op is converted as its static form.
// Otherwise BoundedShapes builds it, or the parts that the static form lacks.
//
//===----------------------------------------------------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

using namespace mlir;

namespace treadle::stablehlo {

static void setList(Converter &c, StringRef name, ArrayRef<int64_t> entries) {
  c.source->setAttr(name, c.getBuilder().getDenseI64ArrayAttr(entries));
}

/// Turns operands into the attributes of the static form, and converts that.
static Values convertAs(Converter &c, Conversion *convert,
                        ArrayRef<StringRef> attributes) {
  size_t first = c.operands.size() - attributes.size();
  for (auto [i, name] : llvm::enumerate(attributes))
    setList(c, name, c.evaluate(first + i));
  c.operands.truncate(first);
  refineResultTypes(c);
  return c.hasFailed() ? Values() : convert(c);
}

static bool areConstant(ArrayRef<Extent> extents) {
  return llvm::all_of(extents, std::mem_fn(&Extent::isConstant));
}

/// Reads an operand that has `count` entries.
static Extents readList(Converter &c, size_t operand, size_t count) {
  Extents list = c.readExtents(c.operands[operand]);
  if (list.size() != count)
    c.fail("expected operand " + Twine(operand) + " to have " + Twine(count) +
           " entries, but got " + Twine(list.size()));
  list.resize(count);
  return list;
}

/// Returns the even and the odd entries, which are the low and high paddings.
static std::pair<Extents, Extents> splitEdges(ArrayRef<Extent> edges) {
  std::pair<Extents, Extents> sides;
  for (auto [i, edge] : llvm::enumerate(edges))
    (i % 2 == 0 ? sides.first : sides.second).push_back(edge);
  return sides;
}

static Values finish(Converter &c, Value result) {
  c.markAdapted();
  return {result};
}

/// The most that the result's type allows in a dimension, or else -1.
static int64_t getResultBound(Converter &c, size_t dim) {
  ArrayRef<int64_t> shape = c.type().getShape();
  if (c.hasFailed() || dim >= shape.size())
    return -1;
  Integers bounds = getDeclaredBounds(c.source->getResult(0).getType());
  bounds.resize(shape.size(), -1);
  return ShapedType::isStatic(shape[dim]) ? shape[dim] : bounds[dim];
}

/// Requires that a size of the result is within what its type allows.
static Extent requireResultSize(Converter &c, size_t dim, const Extent &size) {
  // What may be this large has only the range of its integer type.
  constexpr int64_t kUnbounded = 1 << 30;
  if (size.isConstant())
    return size;
  int64_t bound = getResultBound(c, dim),
          most = c.getShapes().algebra.getMax(size);
  if (bound < 0 && most >= kUnbounded)
    c.fail("has a size that depends on data, and that has no bound");
  return c.getShapes().requireSize(c, size, bound < 0 ? most : bound);
}

//===----------------------------------------------------------------------===//
// Ops that are given their result's shape
//===----------------------------------------------------------------------===//

/// Reads the last operand, and gives the result's type its bounds.
static Extents readResultShape(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  RankedTensorType type = c.type();
  Value operand = c.operands.back();
  if (getShape(operand) != ArrayRef(type.getRank()) ||
      !isa<IntegerType>(getElementTypeOrSelf(operand)))
    c.fail("expected a size for each of " + Twine(type.getRank()) +
           " dimensions, but got " + toString(operand.getType()));
  if (c.hasFailed())
    return {};
  Extents extents = readList(c, c.operands.size() - 1, type.getRank());
  Integers given = shapes.getBounds(extents);
  for (auto [dim, extent, size] : llvm::enumerate(extents, type.getShape())) {
    if (ShapedType::isStatic(size)) {
      if (extent.isConstant() && extent != size)
        c.fail("expected a result of shape " + toString(given) + ", but got " +
               toString(type.getShape()));
      extent = size;
    } else {
      extent = requireResultSize(c, dim, extent);
    }
  }
  Integers shape = shapes.getBounds(extents);
  if (llvm::any_of(shape, [](int64_t size) { return size < 0; }) ||
      !isTensorType(type.clone(shape)))
    c.fail("expected a result like " + toString(type) + ", but got the shape " +
           toString(shape));
  if (!c.hasFailed())
    c.types[0] = type.clone(shape);
  return extents;
}

Values convertWithShape(Converter &c, Conversion *convert) {
  Extents extents = readResultShape(c);
  Values results = c.hasFailed() ? Values() : convert(c);
  return c.hasFailed()
             ? Values()
             : finish(c, c.getShapes().withExtents({c, results[0]}, extents));
}

bool hasBroadcastDimensions(Converter &c, Value operand, Sizes dimensions) {
  int64_t rank = c.type().getRank();
  if (dimensions.size() != getShape(operand).size() ||
      llvm::any_of(dimensions,
                   [&](int64_t dim) { return dim < 0 || dim >= rank; }))
    c.fail("expected a dimension in [0, " + Twine(rank) + ") for each of " +
           toString(operand.getType()) + ", but got " + toString(dimensions));
  return !c.hasFailed();
}

Values dynamicBroadcast(Converter &c) {
  Extents extents = readResultShape(c);
  if (c.hasFailed())
    return {};
  if (areConstant(extents) && !c.hasDynamicOperand())
    return broadcastInDim(c);
  Integers dimensions = c.list("broadcast_dimensions");
  if (!hasBroadcastDimensions(c, c.operands[0], dimensions))
    return {};
  return finish(c, c.getShapes().broadcast(c.array(0), extents, dimensions));
}

Values dynamicReshape(Converter &c) {
  Extents extents = readResultShape(c);
  if (c.hasFailed())
    return {};
  if (areConstant(extents) && !c.hasDynamicOperand())
    return reshape(c);
  return finish(c, c.getShapes().reshape(c.array(0), extents));
}

/// StableHLO allows one dynamic dimension here, which has what the others
/// leave.
Values reshapeDynamicOperand(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  Integers shape(c.type().getShape());
  auto extents = llvm::to_vector_of<Extent, 4>(shape);
  int64_t *unknown = llvm::find(shape, ShapedType::kDynamic);
  if (unknown != shape.end()) {
    *unknown = 1;
    if (llvm::any_of(shape, [](int64_t size) { return size <= 0; }))
      return c.fail("cannot infer the sizes of " + toString(c.type()));
    extents[unknown - shape.begin()] = shapes.algebra.floorDiv(
        multiplyAll(shapes.getExtents(c.operands[0])), product(shape));
  }
  return finish(c, shapes.reshape(c.array(0), extents));
}

//===----------------------------------------------------------------------===//
// Slices and pads
//===----------------------------------------------------------------------===//

Values dynamicGather(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  if (c.tryEvaluate(c.operands[2]) && !c.hasDynamicOperand())
    return convertAs(c, gather, {"slice_sizes"});
  Extents sizes = readList(c, 2, c.array(0).rank());
  Integers kept =
      without(range(sizes.size()), join(c.list("collapsed_slice_dims"),
                                        c.list("operand_batching_dims")));
  Integers limits(sizes.size(), 1);
  for (auto [dim, ofResult] : llvm::zip(kept, c.list("offset_dims")))
    limits[dim] = getResultBound(c, ofResult);
  for (auto [size, limit, bound] : llvm::zip(sizes, limits, c.array(0).shape()))
    size = shapes.requireSize(
        c, size,
        size.isConstant() || limit < 0 ? bound : std::min(limit, bound));
  setList(c, "slice_sizes", shapes.getBounds(sizes));
  c.operands.pop_back();
  Values results = convertAs(c, gather, {});
  if (c.hasFailed())
    return {};
  auto op = results[0].getDefiningOp<GatherOp>();
  if (failed(op.verifyInvariants())) {
    c.setFailed();
    return {};
  }
  return finish(c, shapes.adapt(c, op, sizes));
}

Values dynamicPad(Converter &c) {
  int64_t rank = c.array(0).rank();
  Extents low = readList(c, 2, rank), high = readList(c, 3, rank),
          interior = readList(c, 4, rank);
  if (areConstant(low) && areConstant(high) && areConstant(interior) &&
      !c.hasDynamicOperand())
    return convertAs(
        c, pad, {"edge_padding_low", "edge_padding_high", "interior_padding"});
  if (c.operands[1].getType() != getRankZeroType(c.array(0).element()))
    c.fail("expected a scalar of the input's type, but got " +
           toString(c.operands[1].getType()));
  if (c.hasFailed())
    return {};
  // The high padding is restated, so that the size has the result's bound.
  BoundedShapes &shapes = c.getShapes();
  for (auto [dim, own] : llvm::enumerate(shapes.getExtents(c.operands[0]))) {
    Extent rest =
        low[dim] + own + shapes.algebra.max(own - 1, 0) * interior[dim];
    high[dim] = requireResultSize(c, dim, rest + high[dim]) - rest;
  }
  return finish(c, shapes.pad(c.array(0), c.array(1), low, high, interior));
}

Values realDynamicSlice(Converter &c) {
  if (c.tryEvaluate(c.operands[1]) && c.tryEvaluate(c.operands[2]) &&
      !c.hasDynamicOperand())
    return convertAs(c, slice, {"start_indices", "limit_indices", "strides"});
  int64_t rank = c.array(0).rank();
  Extents starts = readList(c, 1, rank);
  Integers strides = c.evaluate(3);
  if (c.operands[1].getType() != c.operands[2].getType() ||
      c.type().getRank() != rank || std::ssize(strides) != rank ||
      llvm::any_of(strides, [](int64_t stride) {
        return stride < 1 || stride >= kElementLimit;
      }))
    c.fail("expected a start, a limit and a positive stride for each of " +
           Twine(rank) + " dimensions");
  if (c.hasFailed())
    return {};
  Extents counts = c.readExtents(c.array(2) - c.array(1));
  for (auto [count, size, stride] :
       llvm::zip(counts, c.type().getShape(), strides)) {
    count = c.getShapes().algebra.ceilDiv(count, stride);
    if (ShapedType::isStatic(size))
      count = c.getShapes().requireEqual(c, size, count);
  }
  return finish(c, c.getShapes().slice(c.array(0), starts, counts, strides));
}

/// A dimension that grows gets zeros.
Values setDimensionSize(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  Array x = c.array(0);
  size_t dimension = c.integer("dimension");
  Extent size = readList(c, 1, 1)[0];
  if (dimension >= x.shape().size())
    c.fail("expected a dimension of " + toString(x.shape()) + ", but got " +
           Twine(int64_t(dimension)));
  if (c.hasFailed())
    return {};
  Integers declared = getDeclaredBounds(c.source->getOperand(0).getType());
  declared.resize(x.rank(), -1);
  size = shapes.requireSize(c, size,
                            std::max(x.size(dimension), declared[dimension]));
  Extents none(x.rank()), high = none;
  high[dimension] = size - shapes.getExtents(x)[dimension];
  return finish(c, shapes.pad(x, scalarLike(x, 0), none, high, none));
}

Values dynamicTopK(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  if (!c.hasOperands(2) || c.array(0).rank() == 0)
    return c.fail("expected a count within the last dimension");
  Extents counts = shapes.getExtents(c.operands[0]);
  counts.back() = shapes.requireSize(c, readList(c, 1, 1)[0], counts.back());
  for (Type &type : c.types)
    type = cast<ShapedType>(type).clone(shapes.getBounds(counts));
  c.operands.pop_back();
  if (c.hasFailed())
    return {};
  // The sort takes the most that any run asks for, which this one may lack.
  Extent most = shapes.algebra.getMax(counts.back());
  bool isWhole = !shapes.algebra.neverExceeds(
      most, shapes.getExtents(c.operands[0]).back());
  if (isWhole)
    for (Type &type : c.types)
      type = cast<ShapedType>(type).clone(c.array(0).shape());
  Values results = topK(c);
  c.adaptBuilt(results);
  if (c.hasFailed())
    return {};
  for (Value &result : results)
    result = shapes.withExtents({c, result}, counts);
  c.markAdapted();
  return results;
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

Values dynamicConv(Converter &c) {
  if (c.tryEvaluate(c.operands[2]))
    return convertAs(c, convolution, {"padding"});
  Integers spatial = c.list("input_spatial_dimensions"),
           dilations = c.list("lhs_dilation", spatial.size(), 1);
  auto [before, after] = splitEdges(readList(c, 2, 2 * spatial.size()));
  Array input = c.array(0);
  Extents low(input.rank()), high = low, interior = low;
  if (dilations.size() != spatial.size())
    c.fail("expected a dilation for each spatial dimension");
  for (auto [i, dim] : llvm::enumerate(spatial)) {
    if (c.hasFailed() || size_t(dim) >= low.size())
      return c.fail("expected dimensions of the input, but got " +
                    toString(spatial));
    low[dim] = before[i];
    high[dim] = after[i];
    interior[dim] = Extent(dilations[i]) - 1;
  }
  c.operands = {
      c.getShapes().pad(input, scalarLike(input, 0), low, high, interior),
      c.operands[1]};
  c.markAdapted();
  setList(c, "padding", {});
  setList(c, "lhs_dilation", {});
  return convertAs(c, convolution, {});
}

/// A window of a dynamic size gets its bound, if it can grow over padding
/// alone. That of a cumulative sum can.
static void fixWindowSize(Converter &c, const Extent &input, Extent &window,
                          Extent &low, Extent &high) {
  ExtentAlgebra &algebra = c.getShapes().algebra;
  Extent growth = algebra.getMax(window) - window;
  if (algebra.neverExceeds(input + high, window))
    low = low + growth;
  else if (algebra.neverExceeds(low + input, window))
    high = high + growth;
  else
    c.fail("does not support a window of a dynamic size, unless all windows "
           "reach one end of the input");
  window = window + growth;
}

Values dynamicReduceWindow(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  size_t count = c.types.size();
  if (count == 0 || !c.hasOperands(2 * count + 5))
    return c.fail("expected an input and an init for each result");
  Values inputs(ArrayRef(c.operands).take_front(count));
  ValueRange inits = ValueRange(c.operands).slice(count, count);
  size_t rank = getShape(inputs[0]).size();
  Extents windows = readList(c, 2 * count, rank);
  Integers strides = c.evaluate(2 * count + 1),
           inputDilations = c.evaluate(2 * count + 2),
           dilations = c.evaluate(2 * count + 3);
  auto [low, high] = splitEdges(readList(c, 2 * count + 4, 2 * rank));
  auto isValid = [&](ArrayRef<int64_t> list, int64_t least) {
    return list.size() == rank && llvm::all_of(list, [&](int64_t entry) {
             return entry >= least && entry < kElementLimit;
           });
  };
  if (c.hasFailed() || !isValid(shapes.getBounds(windows), 1) ||
      !isValid(strides, 1) || !isValid(inputDilations, 1) ||
      !isValid(dilations, 1) ||
      !isValid(shapes.getBounds(low), -kElementLimit) ||
      !isValid(shapes.getBounds(high), -kElementLimit))
    return c.fail("expected a window for each dimension");
  for (auto [input, init] : llvm::zip(inputs, inits))
    if (getShape(input) != getShape(inputs[0]) ||
        init.getType() != getRankZeroType(input.getType()))
      return c.fail("expected inputs of one shape, with a scalar for each");

  for (auto [dim, extent] : llvm::enumerate(shapes.getExtents(inputs[0]))) {
    if (windows[dim].isConstant())
      continue;
    if (inputDilations[dim] != 1 || dilations[dim] != 1)
      return c.fail("does not support dilating a window of a dynamic size");
    fixWindowSize(c, extent, windows[dim], low[dim], high[dim]);
  }
  if (!areConstant(low) || !areConstant(high)) {
    Extents interior;
    for (int64_t &dilation : inputDilations)
      interior.push_back(std::exchange(dilation, 1) - 1);
    for (auto [input, init] : llvm::zip(inputs, inits))
      input = shapes.pad({c, input}, {c, init}, low, high, interior);
    low = high = Extents(rank);
  }
  c.markAdapted();
  if (c.hasFailed())
    return {};
  auto op = c.make<ReduceWindowOp>(
      inputs, inits, shapes.getBounds(windows), strides, shapes.getBounds(low),
      shapes.getBounds(high), inputDilations, dilations);
  SmallVector<Type> scalars(inits.getTypes());
  llvm::append_range(scalars, inits.getTypes());
  fillWithCall(c, op.getBody(), scalars);
  return op.getResults();
}

} // namespace treadle::stablehlo
