//===- Shapes.cpp - New tensors, views, and ops that move elements --------===//
//
// A view is a value like any other here. The Python side keeps its aliasing.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/Bits.h"

using namespace mlir;

namespace treadle::graph::aten {

//===----------------------------------------------------------------------===//
// New tensors
//===----------------------------------------------------------------------===//

static Array fillResult(Call &call, Array value) {
  call.ignore("self size stride physical_layout dtype");
  return call.expand(value, call.getResultExtents());
}

static Outputs lowerArange(Call &call) {
  call.ignore("end dtype");
  Builder &builder = call.node.getBuilder();
  Type wide = call.getElement().isInteger() ? Type(builder.getI64Type())
                                            : builder.getF64Type();
  Array x = iota(call.node, call.getShape(), 0, wide);
  if (call.has("step"))
    x = scaleBy(call, x, "step");
  return call.has("start") ? x + call.operand("start", wide) : x;
}

static void addCreationOps(OpRegistry &ops) {
  for (auto [overloads, number] :
       {std::pair{"empty.memory_format empty_strided.default "
                  "empty_permuted.default zeros.default zeros_like.default "
                  "new_zeros.default _efficientzerotensor.default",
                  0},
        {"ones.default ones_like.default new_ones.default", 1}})
    add(ops, overloads, [number](Call &call) {
      return fillResult(call, full(call.node, {}, call.getElement(), number));
    });
  for (auto [overloads, name] :
       {std::pair{"full.default full_like.default new_full.default",
                  "fill_value"},
        {"fill.Scalar fill.Tensor", "value"},
        {"scalar_tensor.default", "s"},
        {"copy.default", "src"}})
    add(ops, overloads, [name](Call &call) {
      return fillResult(call, call.operand(name, call.getElement()));
    });
  add(ops, "arange.default arange.start arange.start_step", lowerArange);
  add(ops,
      "alias.default detach.default clone.default lift_fresh_copy.default "
      "_to_copy.default",
      [](Call &call) {
        call.ignore("dtype");
        return call.tensor("self");
      });
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// Reads a position as Python does: a negative one counts from the end.
static Extent readStart(Call &call, StringRef name, const Extent &size) {
  Extent start = call.has(name) ? call.extent(name) : 0;
  if (start.isConstant() && size.isConstant()) {
    int64_t at = *start.getConstant(), limit = *size.getConstant();
    return std::clamp<int64_t>(at < 0 ? at + limit : at, 0, limit);
  }
  ExtentAlgebra &algebra = call.getBoundedShapes()->algebra;
  if (algebra.getMin(start) >= 0)
    return start;
  return algebra.max(start + algebra.isLess(start, 0) * size, 0);
}

/// Tracing has checked `index`, unless it came from a tensor's `item()`.
static Extent readIndex(Call &call, const Extent &size) {
  Extent index = call.extent("index"), start = readStart(call, "index", size);
  BoundedShapes *shapes = call.getBoundedShapes();
  auto isNatural = [&](const Extent &x) {
    return (shapes ? shapes->algebra.getMin(x) : *x.getConstant()) >= 0;
  };
  if (isNatural(size + index) && isNatural(size - index - 1))
    return start;
  checkIndices(call, call.build(index, call.node.getBuilder().getI64Type()),
               size, /*wraps=*/true);
  // Past the end, the check fails, so any element will do.
  return isNatural(start - size) ? 0 : start;
}

static Outputs lowerSlice(Call &call) {
  call.ignore("end");
  Array x = call.tensor("self");
  int64_t axis = x.axis(call.integer("dim"));
  Extents result = call.getResultExtents();
  if (!call.node.require(x.rank() == std::ssize(result), "expected one rank"))
    return {};
  return call.slice(x, axis, readStart(call, "start", call.getExtents(x)[axis]),
                    result[axis], call.integer("step"));
}

static Outputs lowerSelect(Call &call) {
  Array x = call.tensor("self");
  int64_t axis = x.axis(call.integer("dim"));
  if (call.node.hasFailed())
    return {};
  Extent at = readIndex(call, call.getExtents(x)[axis]);
  return call.asResult(call.slice(x, axis, at, 1));
}

static Outputs lowerSplit(Call &call) {
  call.ignore("split_size split_sizes");
  Array x = call.tensor("self");
  int64_t axis = x.axis(call.integer("dim"));
  Outputs pieces;
  Extent start;
  for (size_t i = 0; i < call.getNumResults() && !call.node.hasFailed(); ++i) {
    Extents own = call.getResultExtents(i);
    Extent length = std::ssize(own) == x.rank() ? own[axis] : 1;
    pieces.push_back(call.asResult(call.slice(x, axis, start, length), i));
    start = start + length;
  }
  return pieces;
}

/// Puts a slice or a selection back where it was taken from: into `self` if
/// there is one, and otherwise among zeros.
static Outputs lowerPlacement(Call &call) {
  call.ignore("end input_sizes");
  bool isSelection = call.has("index"), hasBase = call.has("self");
  Array part = call.operand(hasBase ? "src" : "grad_output", call.getElement());
  if (isSelection)
    part = expandDims(part, call.integer("dim"));
  int64_t axis = part.axis(call.integer("dim"));
  int64_t step = isSelection ? 1 : call.integer("step");
  Extents whole = call.getResultExtents();
  if (!call.node.require(part.rank() == std::ssize(whole) && step > 0,
                         "expected one rank, and a positive step"))
    return {};
  Extent start = isSelection ? readIndex(call, whole[axis])
                             : readStart(call, "start", whole[axis]);
  if (part.count() == 0)
    return hasBase ? call.tensor("self") : call.zeros(whole, part.element());
  Type index = call.node.getBuilder().getI64Type();
  if (hasBase && step == 1) {
    Arrays starts(axis, full(call.node, {}, index, 0));
    starts.push_back(call.build(start, index));
    return dynamicUpdate(call.tensor("self"), part, starts);
  }
  Extents low(part.rank()), high(part.rank());
  Integers gaps(part.rank());
  Extents own = call.getExtents(part);
  low[axis] = start;
  high[axis] = whole[axis] - start - (own[axis] - 1) * step - 1;
  gaps[axis] = step - 1;
  auto spread = [&](Array x) {
    return call.pad(x, scalarLike(x, 0), low, high, gaps);
  };
  Array placed = spread(part);
  if (!hasBase)
    return placed;
  Array marks = full(call.node, {}, call.node.getBuilder().getI1Type(), 1);
  return select(spread(call.expand(marks, own)), placed, call.tensor("self"));
}

/// The amounts come in pairs, from the last axis backwards.
static Outputs lowerConstantPad(Call &call) {
  Array x = call.tensor("self");
  Extents amounts = call.extents("pad"), low(x.rank()), high(x.rank());
  if (!call.node.require(amounts.size() % 2 == 0 &&
                             std::ssize(amounts) <= 2 * x.rank(),
                         "expected at most two amounts for each axis"))
    return {};
  for (auto [i, amount] : llvm::enumerate(amounts))
    (i % 2 == 0 ? low : high)[x.rank() - 1 - i / 2] = amount;
  return call.pad(x, call.operand("value", x.element()), low, high);
}

//===----------------------------------------------------------------------===//
// Other moves
//===----------------------------------------------------------------------===//

static Outputs lowerTranspose(Call &call) {
  Array x = call.tensor("self");
  int64_t first = call.has("dim0") ? call.integer("dim0") : 0;
  int64_t second = call.has("dim1") ? call.integer("dim1") : 1;
  if (x.rank() < 2)
    return x;
  Integers order = range(x.rank());
  std::swap(order[x.axis(first)], order[x.axis(second)]);
  return transpose(x, order);
}

static Outputs lowerCat(Call &call) {
  int64_t axis = call.integer("dim");
  Arrays pieces;
  // An empty vector may be joined to a tensor of any rank.
  for (Array piece : call.tensors("tensors"))
    if (piece.count() > 0)
      pieces.push_back(castTo(piece, call.getElement()));
  if (!call.node.require(!pieces.empty(), "expected a tensor with elements"))
    return {};
  return concatenate(pieces, axis);
}

static Outputs lowerRepeat(Call &call) {
  Array x = call.tensor("self");
  Extents counts = call.extents("repeats");
  if (!call.node.require(std::ssize(counts) >= x.rank(), "too few repeats"))
    return {};
  Extents own(counts.size() - x.rank(), 1);
  llvm::append_range(own, call.getExtents(x));
  Extents single, repeated;
  for (auto [count, size] : llvm::zip(counts, own)) {
    if (count != 1) {
      single.push_back(1);
      repeated.push_back(count);
    }
    single.push_back(size);
    repeated.push_back(size);
  }
  return call.asResult(call.expand(call.reshape(x, single), repeated));
}

static Outputs lowerStridedView(Call &call) {
  Array x = call.tensor("self");
  Integers shape = call.integers("size");
  Type index = call.node.getBuilder().getI64Type();
  Array places = full(call.node, shape, index, call.integer("storage_offset"));
  for (auto [axis, stride] : llvm::enumerate(call.integers("stride")))
    places = places + iota(call.node, shape, axis, index) * stride;
  return gather(x, places);
}

static Outputs lowerUnfold(Call &call) {
  Array x = atLeastVector(call.tensor("self"));
  int64_t axis = x.axis(call.integer("dimension"));
  int64_t size = call.integer("size"), step = call.integer("step");
  if (!call.node.require(step > 0, "expected a positive step"))
    return {};
  Integers shape = join(x.shape(), size);
  shape[axis] = (x.size(axis) - size) / step + 1;
  return call.asResult(call.node.build<WindowsOp>(
      shape, x.element(), x, Sizes(axis), Sizes(size), Sizes(step), Sizes{1}));
}

static Outputs lowerDiagonal(Call &call) {
  Array x = call.tensor("self");
  int64_t rows = x.axis(call.integer("dim1"));
  Integers axes = {rows, x.axis(call.integer("dim2"))};
  Integers order = join(without(range(x.rank()), axes), axes);
  int64_t offset = call.integer("offset");
  if (!call.has("src"))
    return getDiagonal(transpose(x, order), offset);
  Array diagonal = call.operand("src", x.element());
  if (diagonal.count() == 0)
    return x;
  return transpose(setDiagonal(transpose(x, order), diagonal, offset),
                   findPositions(order, range(x.rank())));
}

/// Wider elements take the place of several along the last axis.
static Outputs lowerReinterpretation(Call &call) {
  Array x = call.tensor("self");
  Type element = call.type("dtype");
  if (!call.node.require(!element.isInteger(1) && !x.element().isInteger(1),
                         "does not support booleans"))
    return {};
  int64_t pieces = getElementBits(element) / getElementBits(x.element());
  if (pieces > 1)
    x = reshape(x, join(call.getShape(), pieces));
  return call.asResult(reinterpret(x, element));
}

void addShapeOps(OpRegistry &ops) {
  ops.beginFamily("New tensors");
  addCreationOps(ops);

  ops.beginFamily("Views and moves");
  add(ops,
      "view.default _unsafe_view.default unsqueeze.default squeeze.default "
      "squeeze.dim squeeze.dims",
      [](Call &call) {
        call.ignore("size dim");
        return call.asResult(call.tensor("self"));
      });
  add(ops, "expand.default", [](Call &call) {
    call.ignore("size implicit");
    return call.expand(call.tensor("self"), call.getResultExtents());
  });
  add(ops, "permute.default", [](Call &call) {
    return transpose(call.tensor("self"), call.integers("dims"));
  });
  add(ops, "t.default transpose.int", lowerTranspose);
  add(ops, "slice.Tensor", lowerSlice);
  add(ops, "select.int", lowerSelect);
  add(ops, "split.Tensor split_with_sizes.default unbind.int", lowerSplit);
  add(ops,
      "slice_scatter.default slice_backward.default select_scatter.default "
      "select_backward.default",
      lowerPlacement);
  add(ops, "constant_pad_nd.default", lowerConstantPad);
  add(ops, "cat.default", lowerCat);
  add(ops, "repeat.default", lowerRepeat);
  add(ops, "flip.default", [](Call &call) {
    return call.asResult(
        reverse(atLeastVector(call.tensor("self")), call.integers("dims")));
  });
  add(ops, "view_as_real.default", [](Call &call) {
    Array z = call.tensor("self");
    return stack({real(z), imag(z)}, -1);
  });
  add(ops, "view_as_complex.default", [](Call &call) {
    Array pairs = call.tensor("self"), re = pick(pairs, -1, 0);
    return complex(re, pick(pairs, -1, 1));
  });
  addForStaticSizes(ops, "as_strided.default", lowerStridedView);
  addForStaticSizes(ops, "unfold.default", lowerUnfold);
  addForStaticSizes(ops, "diagonal.default diagonal_scatter.default",
                    lowerDiagonal);
  addForStaticSizes(ops, "view.dtype", lowerReinterpretation);
}

} // namespace treadle::graph::aten
