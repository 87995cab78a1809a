//===- BoundedSizes.cpp - Nodes that compute with dynamic sizes -----------===//
//
// TensorFlow's gradients take the shapes of tensors, compute with them, and use
// the outcome as a shape again. If a lowering asked for such a value as a
// constant, the data behind it would be compiled in. So these nodes read their
// sizes as extents.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/BoundedNodes.h"

#include "Conversion/Graph/Ops/Families.h"
#include "Import/Limits.h"

using namespace mlir;

namespace treadle::graph {

//===----------------------------------------------------------------------===//
// Arithmetic on shapes
//===----------------------------------------------------------------------===//

bool BoundedNodes::canHoldSizes(Value value) const {
  return value && !shapes.isDynamic(value) &&
         getElementTypeOrSelf(value).isInteger() &&
         product(getShape(value)) <= kMaxRank;
}

Extents BoundedNodes::readExtents(Array x) {
  // A size that is not computed from a dynamic one has no useful bound.
  if (!holdsSizes(x))
    return llvm::to_vector_of<Extent, 4>(Node::of(x).integers(x));
  return llvm::map_to_vector<4>(
      range(x.count()), [&](int64_t i) { return shapes.reader.read(x, i); });
}

Array BoundedNodes::buildSizes(Node &n, ArrayRef<Extent> extents,
                               Type element) {
  if (extents.empty())
    return full(n, 0, element, 0);
  return stack(llvm::map_to_vector(
                   extents,
                   [&](const Extent &extent) {
                     return convert(shapes.algebra.build(n, extent), element);
                   }),
               0);
}

void BoundedNodes::noteSizes(Node &n, Expression &output) {
  if (n.hasFailed() || !canHoldSizes(output.value))
    return;
  Array x(n, output.value);
  Integers known;
  for (int64_t i : range(x.count()))
    if (std::optional<int64_t> size = shapes.reader.read(x, i).getConstant())
      known.push_back(*size);
  if (std::ssize(known) == x.count())
    output = reshape(constant(n, known, x.element()), x.shape());
  else
    sizeHolders.insert(x);
}

Outputs BoundedNodes::lowerShape(Node &n) {
  Type type = n.get<Type>("out_type", n.getBuilder().getI32Type());
  Outputs outputs;
  for (Array x : n.inputs()) {
    Extents extents = shapes.getExtents(x);
    outputs.push_back(
        n.getOpType() == "Size"
            ? reshape(buildSizes(n, multiplyAll(extents), type), {})
            : buildSizes(n, extents, type));
  }
  return outputs;
}

/// The gradient of a reduction overwrites entries of a shape in this way.
Outputs BoundedNodes::lowerStitch(Node &n) {
  size_t pairs = n.getNumInputs() / 2;
  Extents stitched;
  for (size_t pair = 0; pair < pairs; ++pair) {
    requireShape(n[pairs + pair], n[pair].shape(), "the data");
    for (auto [position, size] :
         llvm::zip(n.integers(pair), readExtents(n[pairs + pair]))) {
      if (!n.require(position >= 0 && position < kMaxRank,
                     "expected the axes of a shape"))
        return {};
      stitched.resize(std::max<size_t>(stitched.size(), position + 1));
      stitched[position] = size;
    }
  }
  return buildSizes(n, stitched, n[pairs].element());
}

Outputs BoundedNodes::lowerConcatOffset(Node &n) {
  Outputs offsets;
  int64_t axis = n.integer(0);
  Extent offset;
  for (Array shape : n.inputs(1)) {
    Extents sizes = readExtents(shape), starts(sizes.size());
    int64_t rank = sizes.size();
    if (!n.require(axis >= -rank && axis < rank, "the axis is out of range"))
      break;
    starts[(axis + rank) % rank] = offset;
    offset = offset + sizes[(axis + rank) % rank];
    offsets.push_back(buildSizes(n, starts, shape.element()));
  }
  return offsets;
}

//===----------------------------------------------------------------------===//
// Gradients of broadcasts
//===----------------------------------------------------------------------===//

/// If only a run shows whether an operand was broadcast, its list of axes has
/// no tensor. Only a `Sum` can take such an output.
Outputs BoundedNodes::lowerBroadcastGradientArgs(Node &n) {
  Extents both[] = {readExtents(n[0]), readExtents(n[1])};
  size_t rank = std::max(both[0].size(), both[1].size());
  for (Extents &shape : both)
    while (shape.size() < rank)
      shape.insert(shape.begin(), 1);
  Outputs outputs;
  for (int side : {0, 1}) {
    Integers axes;
    bool isOpen = false;
    for (auto [axis, own, other] :
         llvm::enumerate(both[side], both[1 - side])) {
      if (own == 1)
        axes.push_back(axis);
      isOpen |= !own.isConstant() && own != other && other != 1;
    }
    Expression &output = outputs.emplace_back();
    if (!isOpen) {
      output = constant(n, axes, n[0].element());
      continue;
    }
    output.constant = DistinctAttr::create(n.getBuilder().getUnitAttr());
    broadcastSources[output.constant] = both[side];
  }
  return outputs;
}

/// Sums over each axis that has the size 1 in `source`. The gradient's next
/// node reshapes the result, so it does not matter that the axes stay.
Outputs BoundedNodes::sumToSource(Node &n, ArrayRef<Extent> source) {
  Array x = n.ofRank(0, source.size());
  auto run = [&](function_ref<Outputs()> build) {
    return Array(n, adapt(n, build)[0].value);
  };
  for (auto [axis, size] : llvm::enumerate(source)) {
    Extents extents = shapes.getExtents(x);
    if (n.hasFailed() || extents[axis] == size)
      continue;
    extents[axis] = size;
    Array total = run([&] { return sum(x, int64_t(axis), /*keepAxes=*/true); });
    if (n.hasFailed())
      break;
    total = shapes.broadcast(total, extents, range(x.rank()));
    Array own = shapes.withExtents(x, extents);
    Array isOne = shapes.algebra.build(n, size) == 1;
    x = run([&] { return select(isOne, total, own); });
  }
  return x;
}

//===----------------------------------------------------------------------===//
// Ops that are given sizes
//===----------------------------------------------------------------------===//

Outputs BoundedNodes::lowerRange(Node &n) {
  Extents start = readExtents(reshape(n[0], {})),
          limit = readExtents(reshape(n[1], {}));
  int64_t step = n.integer(2);
  if (!n.require(step > 0 && llvm::isInt<32>(step), "expected a positive step"))
    return {};
  shapes.require(n, shapes.algebra.isAtMost(start[0], limit[0]),
                 "expected a start of at most {1}, but got {0}",
                 {start[0], limit[0]});
  Extent count =
      shapes.algebra.ceilDiv(shapes.algebra.max(limit[0] - start[0], 0), step);
  if (!checkShape(n, count))
    return {};
  Array positions = iota(n, shapes.getBounds(count), 0, n[0].element());
  return shapes.withExtents(positions * step + reshape(n[0], {}), count);
}

/// The gradient of a sum repeats only axes of size 1, which is a broadcast.
Outputs BoundedNodes::lowerTile(Node &n) {
  Extents extents = shapes.getExtents(n[0]);
  requireShape(n[1], n[0].rank(), "the multiples");
  for (auto [extent, count] : llvm::zip(extents, readExtents(n[1]))) {
    n.require(extent == 1 || count == 1,
              "does not support a size that depends on data");
    extent = extent * count;
  }
  if (!checkShape(n, extents))
    return {};
  return shapes.broadcast(n[0], extents, range(n[0].rank()));
}

Outputs BoundedNodes::lowerSlice(Node &n) {
  Array x = n[0];
  requireShape(n[1], x.rank(), "the begins");
  requireShape(n[2], x.rank(), "the sizes");
  Extents starts = readExtents(n[1]), sizes = readExtents(n[2]);
  if (n.hasFailed())
    return {};
  for (auto [size, start, whole] :
       llvm::zip(sizes, starts, shapes.getExtents(x)))
    if (size == -1)
      size = whole - start;
    else if (!n.require(shapes.algebra.getMin(size) >= 0,
                        "expected a size that is not negative"))
      return {};
  return shapes.slice(x, starts, sizes, Integers(x.rank(), 1));
}

/// This is `StridedSlice` or its gradient, with strides that are positive.
Outputs BoundedNodes::lowerSubscript(Node &n) {
  ExtentAlgebra &algebra = shapes.algebra;
  bool isGradient = n.getOpType().ends_with("Grad");
  Extents whole = isGradient ? readExtents(n[0]) : shapes.getExtents(n[0]);
  if (!checkShape(n, whole))
    return {};
  Extents starts, sizes, result, after, gaps;
  Integers strides;
  for (auto [kind, begin, end, stride] :
       readSubscript(n, shapes.getBounds(whole))) {
    if (!n.require(stride > 0 && llvm::isInt<32>(stride),
                   "expected a positive stride"))
      return {};
    if (kind == SubscriptPart::NewAxis) {
      result.push_back(1);
      continue;
    }
    const Extent &size = whole[starts.size()];
    auto place = [&](size_t input, int64_t entry) -> Extent {
      Extents all = readExtents(n[input]);
      if (n.hasFailed())
        return 0;
      // The ends that Python leaves open may be near the limits of int64.
      if (std::optional<int64_t> at = all[entry].getConstant())
        all[entry] = std::clamp<int64_t>(*at, -kElementLimit, kElementLimit);
      return all[entry] + algebra.isLess(all[entry], 0) * size;
    };
    auto within = [&](const Extent &at) {
      return algebra.min(algebra.max(at, 0), size);
    };
    Extent start = begin ? place(1, *begin) : 0, count = 1;
    if (kind == SubscriptPart::Index) {
      shapes.require(n,
                     algebra.isAtMost(0, start) * algebra.isLess(start, size),
                     "an index is out of range for size {0}", size);
    } else {
      start = within(start);
      Extent span = (end ? within(place(2, *end)) : size) - start;
      result.push_back(count = algebra.ceilDiv(algebra.max(span, 0), stride));
    }
    starts.push_back(start);
    sizes.push_back(count);
    strides.push_back(stride);
    gaps.push_back(stride - 1);
    after.push_back(size - start - count -
                    algebra.max(count - 1, 0) * gaps.back());
  }
  if (n.hasFailed())
    return {};
  Array picked = isGradient ? shapes.reshape(n[4], sizes)
                            : shapes.slice(n[0], starts, sizes, strides);
  if (n.hasFailed())
    return {};
  if (!isGradient)
    return shapes.reshape(picked, result);
  return shapes.withExtents(
      shapes.pad(picked, scalarLike(picked, 0), starts, after, gaps), whole);
}

/// The segments past the true number are padding.
Outputs BoundedNodes::lowerSegments(Node &n, MutableArrayRef<Expression> inputs,
                                    const OpRegistry::Entry &entry) {
  Extents count = readExtents(n[2]);
  if (!n.require(count.size() == 1, "expected one number of segments") ||
      !checkShape(n, count))
    return {};
  inputs[2] = scalarLike(n[2], shapes.algebra.getMax(count[0]));
  Outputs outputs = lowerByRule(n, inputs, entry);
  if (n.hasFailed())
    return {};
  Extents extents = shapes.getExtents(outputs[0].value);
  extents[0] = count[0];
  return shapes.withExtents({n, outputs[0].value}, extents);
}

std::optional<Outputs>
BoundedNodes::lowerWithSizes(Node &n, MutableArrayRef<Expression> inputs,
                             const OpRegistry::Entry &entry) {
  StringRef type = n.getOpType();
  bool isDynamic = hasDynamic(inputs), hasSizes = holdsSizes(inputs);
  if (isDynamic && (type == "Shape" || type == "ShapeN" || type == "Size"))
    return lowerShape(n);
  if (type == "Sum" && broadcastSources.contains(inputs[1].constant))
    return sumToSource(n, broadcastSources.at(inputs[1].constant));
  if (!isDynamic && !hasSizes)
    return std::nullopt;
  if (type == "Tile")
    return lowerTile(n);
  // Input 0 of these may be a shape, of which a static part is taken.
  if (isDynamic || holdsSizes(inputs.drop_front())) {
    if (type == "Slice")
      return lowerSlice(n);
    if (type == "StridedSlice")
      return lowerSubscript(n);
  }
  if (type == "StridedSliceGrad")
    return lowerSubscript(n);
  if (type.starts_with("UnsortedSegment") && holdsSizes(inputs[2]))
    return lowerSegments(n, inputs, entry);
  if (isDynamic)
    return std::nullopt;
  if (type == "BroadcastGradientArgs")
    return lowerBroadcastGradientArgs(n);
  if (type == "ConcatOffset")
    return lowerConcatOffset(n);
  if (type == "DynamicStitch")
    return lowerStitch(n);
  if (type == "Range")
    return lowerRange(n);
  if (type == "Prod" && n[0].rank() == 1 && n.integers(1).size() == 1)
    return reshape(
        buildSizes(n, multiplyAll(readExtents(n[0])), n[0].element()),
        n.get("keep_dims", false) ? Integers{1} : Integers());
  return std::nullopt;
}

} // namespace treadle::graph
