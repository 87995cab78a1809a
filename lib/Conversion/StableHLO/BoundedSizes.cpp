//===- BoundedSizes.cpp - Converts ops whose sizes vary between runs ------===//
//
// An op is converted for the bounds of its operands, and BoundedShapes then
// adapts what was built. For that to be valid, dimensions that must be equal
// need equal bounds, which they get here first.
//
//===----------------------------------------------------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::stablehlo {

Integers getDeclaredBounds(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {};
  Integers bounds;
  Attribute encoding = tensor.getEncoding();
  if (auto list = dyn_cast_if_present<DenseI64ArrayAttr>(encoding)) {
    llvm::append_range(bounds, list.asArrayRef());
  } else if (auto text = dyn_cast_if_present<StringAttr>(encoding)) {
    // As in "bounds<4, ?>" or "type_extensions<bounds = [4, ?]>".
    StringRef list = text.getValue().split("bounds").second.trim("<=[]> ");
    for (StringRef entry : llvm::split(list, ','))
      if (entry.trim().getAsInteger(10, bounds.emplace_back()))
        bounds.back() = -1;
  }
  bounds.resize(tensor.getRank(), -1);
  for (auto [bound, size] : llvm::zip(bounds, tensor.getShape()))
    if (bound < 0 || bound >= kElementLimit || ShapedType::isStatic(size))
      bound = -1;
  return bounds;
}

void flattenBounds(Type type, SmallVectorImpl<Integers> &bounds) {
  if (auto tuple = dyn_cast<TupleType>(type))
    for (Type element : tuple)
      flattenBounds(element, bounds);
  else
    bounds.push_back(getDeclaredBounds(type));
}

static std::string getShortName(Converter &c) {
  std::string name = getSourceName(c.source);
  return StringRef(name).split('.').second.str();
}

/// Equates the dimensions that two attributes list, of two operands.
static void equateLists(Converter &c, size_t lhs, StringRef ofLhs, size_t rhs,
                        StringRef ofRhs) {
  for (auto [left, right] : llvm::zip(c.list(ofLhs), c.list(ofRhs)))
    c.getShapes().equate(c, c.operands, {{lhs, left}, {rhs, right}});
}

static void prepareScatter(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  size_t indices = c.operands.size() / 2;
  equateLists(c, 0, "input_batching_dims", indices,
              "scatter_indices_batching_dims");
  for (auto [ofIndices, ofUpdates] :
       llvm::zip(without(range(c.array(indices).rank()),
                         c.integer("index_vector_dim")),
                 without(range(c.array(indices + 1).rank()),
                         c.list("update_window_dims"))))
    shapes.equate(c, c.operands,
                  {{indices, ofIndices}, {indices + 1, ofUpdates}});
  shapes.equateShapes(c, MutableArrayRef(c.operands).take_front(indices));
  shapes.equateShapes(c, MutableArrayRef(c.operands).drop_front(indices + 1));
}

/// The bound of an update must fit in the input's.
static void prepareUpdate(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  Extents extents = shapes.getExtents(c.operands[1]);
  for (auto [extent, bound] : llvm::zip(extents, c.array(0).shape()))
    if (!extent.isConstant() && shapes.algebra.getMax(extent) > bound)
      extent = shapes.requireSize(c, extent, bound);
  c.operands[1] = shapes.withExtents(c.array(1), extents);
}

void prepareExtents(Converter &c) {
  if (!c.hasDynamicOperand())
    return;
  BoundedShapes &shapes = c.getShapes();
  // A check may have lowered a bound since the operand was built.
  for (Value &operand : c.operands)
    operand = shapes.withExtents({c, operand}, shapes.getExtents(operand));

  std::string name = getShortName(c);
  auto isOneOf = [&](ArrayRef<StringRef> names) {
    return llvm::is_contained(names, name);
  };
  if (isOneOf({"batch_norm_grad", "batch_norm_training"})) {
    c.fail("does not support dynamic sizes");
  } else if (name == "concatenate") {
    shapes.equateShapes(c, c.operands, c.integer("dimension"));
  } else if (name == "dot") {
    shapes.equate(c, c.operands, {{0, c.array(0).rank() - 1}, {1, 0}});
  } else if (name == "dot_general") {
    for (std::string role : {"batching", "contracting"})
      equateLists(c, 0, "lhs_" + role + "_dimensions", 1,
                  "rhs_" + role + "_dimensions");
  } else if (isOneOf({"dynamic_gather", "gather"})) {
    equateLists(c, 0, "operand_batching_dims", 1,
                "start_indices_batching_dims");
  } else if (name == "scatter") {
    prepareScatter(c);
  } else if (name == "dynamic_update_slice") {
    prepareUpdate(c);
  } else if (name == "triangular_solve") {
    for (int64_t dim = 0; dim + 2 < c.array(0).rank(); ++dim)
      shapes.equate(c, c.operands, {{0, dim}, {1, dim}});
  } else if (name == "batch_norm_inference") {
    shapes.equate(
        c, c.operands,
        {{0, c.integer("feature_index")}, {1, 0}, {2, 0}, {3, 0}, {4, 0}});
  } else if (isOneOf({"reduce", "reduce_window", "sort"}) ||
             (takesShapeOfOperand(c) && c.types.size() == 1 &&
              !isOneOf(
                  {"after_all", "outfeed", "select_and_scatter", "send"}))) {
    shapes.equateShapes(c, c.operands);
  }
  // Here a size that is static need not be what the bounds give, as when
  // `x[:n]` and `x[n:]` are concatenated.
  if (isOneOf({"concatenate", "convolution", "dynamic_conv", "pad",
               "reduce_window"}))
    for (Type &type : c.types)
      type = cast<ShapedType>(type).clone(
          Integers(cast<ShapedType>(type).getRank(), ShapedType::kDynamic));
  c.markAdapted();
}

void finishExtents(Converter &c, TypeRange declared, Values &results) {
  BoundedShapes &shapes = c.getShapes();
  c.adaptBuilt(results);
  for (auto [result, type] : llvm::zip(results, declared)) {
    auto tensor = cast<ShapedType>(type);
    if (c.hasFailed() || tensor.getRank() != Array(c, result).rank())
      return;
    Extents extents = shapes.getExtents(result);
    if (!shapes.isDynamic(result)) {
      // These do not read their operand, so nothing has passed its extents on.
      if (!c.hasDynamicOperand() ||
          !llvm::is_contained({"constant_like", "imag", "map"},
                              getShortName(c)) ||
          getShape(result) != getShape(c.operands[0]))
        continue;
      extents = shapes.getExtents(c.operands[0]);
    }
    for (auto [extent, size] : llvm::zip(extents, tensor.getShape()))
      if (ShapedType::isStatic(size))
        extent = shapes.requireEqual(c, size, extent);
    result = shapes.withExtents({c, result}, extents);
  }
}

void broadcastDynamicOperands(Converter &c) {
  BoundedShapes &shapes = c.getShapes();
  int64_t rank = c.type().getRank();
  Integers dimensions = c.list("broadcast_dimensions");
  for (Value &operand : c.operands) {
    if (dimensions.empty() || std::ssize(getShape(operand)) == rank)
      continue;
    if (!hasBroadcastDimensions(c, operand, dimensions))
      return;
    Extents placed(rank, 1);
    for (auto [extent, dim] : llvm::zip(shapes.getExtents(operand), dimensions))
      placed[dim] = extent;
    operand = shapes.broadcast({c, operand}, placed, dimensions);
  }
  shapes.broadcastTogether(c, c.operands);
  c.types[0] = c.type().clone(getShape(c.operands[0]));
  c.markAdapted();
}

} // namespace treadle::stablehlo
