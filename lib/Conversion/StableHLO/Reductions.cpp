//===- Reductions.cpp - Ops that combine elements -------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::stablehlo {

//===----------------------------------------------------------------------===//
// Ops with bodies
//===----------------------------------------------------------------------===//

static Value promote(Converter &c, Value operand, Type type) {
  Type from = getElementTypeOrSelf(operand), to = getElementTypeOrSelf(type);
  if (from.isInteger(1) != to.isInteger(1) ||
      isComplex(from) != isComplex(to) ||
      isa<FloatType>(from) != isa<FloatType>(to) ||
      getElementBits(from) > getElementBits(to))
    c.fail("expected results of the kind of " + toString(operand.getType()) +
           " and no narrower, but got " + toString(type));
  return c.convert(operand, to);
}

/// A body may compute in wider types than its inputs have. The results have the
/// body's types, so the operands from `first` on are converted to those.
static Values promote(Converter &c, size_t first) {
  Values promoted;
  for (auto [operand, type] :
       llvm::zip(ArrayRef(c.operands).drop_front(first), c.types))
    promoted.push_back(promote(c, operand, type));
  return promoted;
}

Values reduce(Converter &c) {
  if (!c.hasOperands(2 * c.types.size()))
    return {};
  Values inputs = promote(c, 0), inits = promote(c, c.types.size());
  return c.withRegions(
      c.make<ReduceOp>(c.types, inputs, inits, c.list("dimensions")));
}

Values reduceWindow(Converter &c) {
  if (!c.hasOperands(2 * c.types.size()))
    return {};
  Values inputs = promote(c, 0), inits = promote(c, c.types.size());
  size_t rank = getShape(inputs[0]).size();
  auto [low, high] = deinterleave(c.list("padding", 2 * rank, 0));
  return c.withRegions(c.make<ReduceWindowOp>(
      c.types, inputs, inits, c.list("window_dimensions"),
      c.list("window_strides", rank, 1), low, high,
      c.list("base_dilations", rank, 1), c.list("window_dilations", rank, 1)));
}

Values selectAndScatter(Converter &c) {
  size_t rank = getShape(c.operands[0]).size();
  auto [low, high] = deinterleave(c.list("padding", 2 * rank, 0));
  // Only the second body may compute in a wider type than the input has.
  auto wide = [&](size_t i) { return promote(c, c.operands[i], c.type()); };
  Value input = wide(0), source = wide(1), init = wide(2);
  auto op = c.make<SelectAndScatterOp>(
      c.type(), input, source, init, c.list("window_dimensions", rank, 1),
      c.list("window_strides", rank, 1), low, high);
  SmallVector<Type> scalars(2, getRankZeroType(c.type()));
  c.fill(op.getSelect(), scalars, [&](ValueRange pair) {
    Type own = getElementTypeOrSelf(c.operands[0]);
    return c.inlineRegion({c.convert(pair[0], own), c.convert(pair[1], own)}, 0,
                          2);
  });
  c.fill(op.getScatter(), scalars,
         [&](ValueRange pair) { return c.inlineRegion(pair, 1, 2); });
  return {op};
}

Values scatter(Converter &c) {
  if (!c.hasOperands(2 * c.types.size() + 1))
    return {};
  size_t count = c.types.size();
  Values inputs = promote(c, 0), updates = promote(c, count + 1);
  return c.withRegions(c.make<ScatterOp>(
      c.types, inputs, updates, c.operands[count], c.list("update_window_dims"),
      c.list("inserted_window_dims"), c.list("input_batching_dims"),
      c.list("scatter_indices_batching_dims"),
      c.list("scatter_dims_to_operand_dims"), c.integer("index_vector_dim")));
}

Values sort(Converter &c) {
  int64_t dimension = c.integer("dimension");
  if (dimension < 0)
    dimension += getShape(c.operands[0]).size();
  return c.withRegions(c.make<SortOp>(c.operands, dimension));
}

/// The result's shape says how many to take.
Values topK(Converter &c) {
  if (c.operands.size() != 1 || getShape(c.operands[0]).empty())
    return c.fail("expected top_k to have one operand of rank at least 1");
  if (c.source->hasAttr("largest") && c.integer("largest") == 0)
    return c.fail("is not supported with 'largest = false'");
  Value input = c.operands[0];
  int64_t last = getShape(input).size() - 1;
  if (c.source->hasAttr("k") &&
      c.type().getShape().take_back() != ArrayRef(c.integer("k")))
    return c.fail("expected results of length " + Twine(c.integer("k")) +
                  ", but got " + toString(c.type()));
  Value positions =
      c.make<IotaOp>(getTypeLike(input, c.getBuilder().getI32Type()), last);
  auto op = c.make<SortOp>(c.types, ValueRange{input, positions}, last);
  Type key = getRankZeroType(input.getType());
  Type position = getRankZeroType(positions.getType());
  c.fill(op.getComparator(), {key, key, position, position},
         [&](ValueRange arguments) -> Values {
           return {c.make<CompareOp>(arguments[0], arguments[1], Direction::GT,
                                     /*total_order=*/true)};
         });
  return op.getResults();
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

/// The higher of the two operands' precisions, which have StableHLO's numbers.
static PrecisionAttr readPrecision(Converter &c) {
  uint64_t highest = 0;
  if (auto config = c.source->getAttrOfType<ArrayAttr>("precision_config"))
    for (Attribute entry : config)
      if (auto number = dyn_cast<IntegerAttr>(entry))
        highest = std::max(highest, number.getValue().getLimitedValue(
                                        getMaxEnumValForPrecision()));
  if (highest == 0)
    return {};
  return PrecisionAttr::get(c.source->getContext(), Precision(highest));
}

/// The type to multiply and sum in, where the operands' own will not do.
static Type chooseCommonType(Builder &builder, Type lhs, Type rhs,
                             Type result) {
  if (isComplex(lhs) || isComplex(rhs) || isComplex(result)) {
    bool isDouble =
        llvm::any_of(ArrayRef<Type>{lhs, rhs, result},
                     [](Type type) { return getPartType(type).isF64(); });
    return ComplexType::get(isDouble ? builder.getF64Type()
                                     : builder.getF32Type());
  }
  // An integer sum may be computed in the result's type, as it wraps the same
  // way. A float operand must not be narrowed first.
  auto fits = [&](Type operand) {
    return !isa<FloatType>(operand) || canAccumulate(operand, result);
  };
  if (!fits(lhs) || !fits(rhs))
    return lhs.isF64() || rhs.isF64() ? builder.getF64Type()
                                      : builder.getF32Type();
  return result.isInteger(1) ? builder.getI32Type() : result;
}

/// Builds a dot or a convolution on operands of one type.
static Values buildProduct(Converter &c,
                           function_ref<Value(Type, Value, Value)> build) {
  Value lhs = c.operands[0], rhs = c.operands[1];
  Type left = getElementTypeOrSelf(lhs), right = getElementTypeOrSelf(rhs);
  Type result = c.type().getElementType();
  if (left == right && !left.isInteger(1) && canAccumulate(left, result))
    return {build(c.type(), lhs, rhs)};
  Type common = chooseCommonType(c.getBuilder(), left, right, result);
  lhs = c.convert(lhs, common);
  rhs = c.convert(rhs, common);
  return {c.convert(build(c.type().clone(common), lhs, rhs), result)};
}

/// `paired` lists each operand's batch dimensions, then its summed ones.
static Values buildDot(Converter &c, std::array<Integers, 2> paired,
                       int64_t batchRank) {
  int64_t next = paired[0].size();
  Integers factors[2], result = range(batchRank);
  for (int side : {0, 1}) {
    int64_t rank = getShape(c.operands[side]).size();
    factors[side].assign(rank, -1);
    for (auto [factor, dimension] : llvm::enumerate(paired[side])) {
      if (dimension < 0 || dimension >= rank || factors[side][dimension] >= 0)
        return c.fail("expected distinct dimensions in [0, " + Twine(rank) +
                      "), but got " + toString(paired[side]));
      factors[side][dimension] = factor;
    }
    for (int64_t &factor : factors[side])
      if (factor < 0)
        result.push_back(factor = next++);
  }
  return buildProduct(c, [&](Type type, Value lhs, Value rhs) {
    return c.make<ContractOp>(type, lhs, rhs, factors[0], factors[1], result,
                              readPrecision(c));
  });
}

Values dot(Converter &c) {
  int64_t last = std::ssize(getShape(c.operands[0])) - 1;
  return buildDot(c, {Integers{last}, Integers{0}}, 0);
}

static Values plainDotGeneral(Converter &c) {
  Integers lhs = c.list("lhs_batching_dimensions");
  Integers rhs = c.list("rhs_batching_dimensions");
  size_t batchRank = lhs.size();
  bool batchesPair = rhs.size() == batchRank;
  lhs.append(c.list("lhs_contracting_dimensions"));
  rhs.append(c.list("rhs_contracting_dimensions"));
  if (!batchesPair || lhs.size() != rhs.size())
    return c.fail("expected batching and contracting dimensions in pairs, but "
                  "got " +
                  toString(lhs) + " and " + toString(rhs));
  return buildDot(c, {lhs, rhs}, batchRank);
}

Values dotGeneral(Converter &c) {
  // Bytecode has a type for an attribute that is absent.
  for (StringRef name : {"block_scaling_config", "sparsity_config"})
    if (Attribute config = c.source->getAttr(name);
        config && !isa<TypeAttr>(config))
      return c.fail("is not supported with a '" + name + "'");
  return c.hasOperands(2) ? convertByAlgorithm(c, plainDotGeneral) : Values();
}

/// Letters name dimensions, as in "ab,bc->ac". Each is in a tensor at most
/// once.
Values einsum(Converter &c) {
  auto [inputs, output] = c.string("einsum_config").split("->");
  SmallVector<StringRef> terms(llvm::split(inputs, ','));
  if (terms.size() != c.operands.size())
    return c.fail("expected a term for each operand, but got '" + inputs + "'");
  // A lone operand is multiplied by one.
  if (terms.size() == 1) {
    terms.push_back("");
    c.operands.push_back(scalarLike(c.array(0), 1));
  }
  Integers factors[2];
  for (int side : {0, 1}) {
    if (terms[side].size() != getShape(c.operands[side]).size())
      return c.fail("expected a letter for each dimension, but got '" +
                    terms[side] + "'");
    Integers lone;
    for (auto [dimension, letter] : llvm::enumerate(terms[side])) {
      if (terms[1 - side].contains(letter) || output.contains(letter))
        factors[side].push_back(static_cast<uint8_t>(letter));
      else
        lone.push_back(dimension);
    }
    if (!lone.empty())
      c.operands[side] = c.sumAlong(c.operands[side], lone);
  }
  return buildProduct(c, [&](Type type, Value lhs, Value rhs) {
    return c.make<ContractOp>(type, lhs, rhs, factors[0], factors[1],
                              Integers(output.bytes()));
  });
}

Values convolution(Converter &c) {
  auto readLayout = [&](const std::string &tensor) {
    return join(c.integer(tensor + "_batch_dimension"),
                c.list(tensor + "_spatial_dimensions"),
                c.integer(tensor + "_feature_dimension"));
  };
  Integers kernelLayout = join(c.list("kernel_spatial_dimensions"),
                               c.integer("kernel_input_feature_dimension"),
                               c.integer("kernel_output_feature_dimension"));
  size_t rank = kernelLayout.size() - 2;
  Integers reversed;
  for (auto [dimension, flag] : llvm::enumerate(c.list("window_reversal")))
    if (flag)
      reversed.push_back(dimension);
  auto [low, high] = deinterleave(c.list("padding", 2 * rank, 0));
  return buildProduct(c, [&](Type type, Value input, Value kernel) {
    return c.make<ConvolutionOp>(
        type, input, kernel, readLayout("input"), kernelLayout,
        readLayout("output"), c.list("window_strides", rank, 1), low, high,
        c.list("lhs_dilation", rank, 1), c.list("rhs_dilation", rank, 1),
        reversed, c.integer("feature_group_count"),
        c.integer("batch_group_count"), readPrecision(c));
  });
}

} // namespace treadle::stablehlo
