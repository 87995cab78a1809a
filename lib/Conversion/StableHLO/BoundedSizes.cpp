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

namespace {
struct OperandDimension {
  size_t operand;
  int64_t dim;
};
} // namespace

/// Gives these dimensions one extent. An op that names a dimension which does
/// not exist is left to its verifier.
static void equate(Converter &c, ArrayRef<OperandDimension> dimensions) {
  BoundedShapes &shapes = c.getShapes();
  Extents extents;
  for (auto [operand, dim] : dimensions) {
    if (dim < 0 || dim >= c.array(operand).rank())
      return;
    extents.push_back(shapes.getExtents(c.operands[operand])[dim]);
  }
  if (llvm::all_of(extents, std::mem_fn(&Extent::isConstant)))
    return;
  Extent common = extents.front();
  for (const Extent &extent : llvm::drop_begin(extents))
    common = shapes.requireEqual(c, common, extent);
  for (auto [operand, dim] : dimensions) {
    Extents own = shapes.getExtents(c.operands[operand]);
    own[dim] = common;
    c.operands[operand] = shapes.withExtents(c.array(operand), own);
  }
}

/// Equates all dimensions but one, among the operands that are not scalars.
static void equateShapes(Converter &c, int64_t except = -1) {
  auto operands =
      llvm::filter_to_vector(llvm::seq(c.operands.size()), [&](size_t operand) {
        return c.array(operand).rank() != 0;
      });
  if (!llvm::all_equal(llvm::map_range(
          operands, [&](size_t operand) { return c.array(operand).rank(); })))
    return;
  for (int64_t dim : llvm::seq(c.array(operands.front()).rank()))
    if (dim != except)
      equate(c, llvm::map_to_vector(operands, [&](size_t operand) {
               return OperandDimension{operand, dim};
             }));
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
    equateShapes(c, c.integer("dimension"));
  } else if (name == "dot") {
    equate(c, {{0, c.array(0).rank() - 1}, {1, 0}});
  } else if (name == "dot_general") {
    for (std::string role : {"batching", "contracting"})
      for (auto [lhs, rhs] : llvm::zip(c.list("lhs_" + role + "_dimensions"),
                                       c.list("rhs_" + role + "_dimensions")))
        equate(c, {{0, lhs}, {1, rhs}});
  } else if (isOneOf({"reduce", "reduce_window", "sort"}) ||
             (takesShapeOfOperand(c) && c.types.size() == 1 &&
              !isOneOf({"after_all", "dynamic_update_slice", "outfeed",
                        "scatter", "select_and_scatter", "send"}))) {
    equateShapes(c);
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
  Extents result(rank, 1);
  SmallVector<Integers> places;
  for (Value operand : c.operands) {
    Integers &dimensions = places.emplace_back(c.list("broadcast_dimensions"));
    int64_t own = getShape(operand).size();
    if (dimensions.empty() || own == rank)
      dimensions = range(rank - own, rank);
    if (!hasBroadcastDimensions(c, operand, dimensions))
      return;
    for (auto [extent, dim] : llvm::zip(shapes.getExtents(operand), dimensions))
      if (extent != result[dim] && extent != 1)
        result[dim] =
            result[dim] + shapes.algebra.isEqual(result[dim], 1) * (extent - 1);
  }
  for (auto [operand, dimensions] : llvm::zip(c.operands, places))
    operand = shapes.broadcast({c, operand}, result, dimensions);
  equateShapes(c);
  c.types[0] = c.type().clone(getShape(c.operands[0]));
  c.markAdapted();
}

} // namespace treadle::stablehlo
