//===- RegisteredCalls.cpp - Custom calls that are bound at load ----------===//

#include "Conversion/StableHLO/Conversions.h"
#include "treadle/CallAttributes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <algorithm>

using namespace mlir;

namespace treadle::stablehlo {

/// A splat takes a few bytes of the program, but is written out in full.
constexpr int64_t kMaxSplatAttributeSize = 1 << 24;

/// Turns a tensor into the array of its elements. Whatever else a target cannot
/// take is left for the call's verifier to refuse.
static Attribute toCallAttribute(Attribute value) {
  auto tensor = dyn_cast<DenseIntOrFPElementsAttr>(value);
  if (!tensor || !tensor.getElementType().isIntOrFloat() ||
      (tensor.isSplat() && tensor.size() > kMaxSplatAttributeSize))
    return value;
  Type element = tensor.getElementType();
  if (element.isInteger(1))
    return DenseBoolArrayAttr::get(value.getContext(),
                                   llvm::to_vector(tensor.getValues<bool>()));
  if (element.getIntOrFloatBitWidth() % 8 != 0)
    return value;
  SmallVector<char> bytes;
  for (int64_t i = 0; i < (tensor.isSplat() ? tensor.size() : 1); ++i)
    llvm::append_range(bytes, tensor.getRawData());
  return DenseArrayAttr::get(element, tensor.size(), bytes);
}

static void appendCallAttributes(Converter &c, DictionaryAttr entries,
                                 const std::string &prefix,
                                 NamedAttrList &config) {
  for (NamedAttribute entry : entries) {
    std::string name = prefix + entry.getName().str();
    if (entry.getName().strref().contains(TREADLE_DICTIONARY_SEPARATOR) ||
        name.starts_with("treadle."))
      c.fail("does not support an attribute with the name '" + name + "'");
    if (auto nested = dyn_cast<DictionaryAttr>(entry.getValue())) {
      name += TREADLE_DICTIONARY_SEPARATOR;
      config.set(name, c.getBuilder().getStringAttr(""));
      appendCallAttributes(c, nested, name, config);
    } else {
      config.set(name, toCallAttribute(entry.getValue()));
    }
  }
}

static NamedAttrList readCallAttributes(Converter &c) {
  NamedAttrList config;
  for (StringRef name : {"backend_config", "mhlo.backend_config"}) {
    if (auto entries = c.source->getAttrOfType<DictionaryAttr>(name))
      appendCallAttributes(c, entries, "", config);
    else if (c.source->hasAttr(name) && !c.string(name).empty())
      config.set("config", c.source->getAttr(name));
  }
  return config;
}

/// Appends the types that the source gives its arrays and tokens.
static void appendSourceLeaves(TypeRange types, SmallVectorImpl<Type> &leaves) {
  for (Type type : types) {
    if (auto tuple = dyn_cast<TupleType>(type))
      tuple.getFlattenedTypes(leaves);
    else
      leaves.push_back(type);
  }
}

/// Appends the order of each leaf's dimensions in memory, slowest first.
static void appendMemoryOrders(Converter &c, StringRef name,
                               ArrayRef<Type> leaves,
                               SmallVectorImpl<Integers> &orders) {
  Integers listed = c.listOfAtMost(name, kMaxListLength * std::ssize(leaves));
  ArrayRef<int64_t> rest = listed;
  for (Type leaf : leaves) {
    int64_t rank = isToken(leaf) ? 1 : cast<ShapedType>(leaf).getRank();
    Integers &order = orders.emplace_back(llvm::to_vector(llvm::seq(rank)));
    if (listed.empty() || isToken(leaf))
      continue;
    if (std::ssize(rest) < rank ||
        !std::ranges::is_permutation(rest.take_front(rank), order)) {
      c.fail("expected '" + name + "' to order the dimensions of " +
             toString(leaf) + ", but got " + toString(listed));
      return;
    }
    order.assign(rest.rend() - rank, rest.rend());
    rest = rest.drop_front(rank);
  }
  if (!rest.empty())
    c.fail("expected '" + name + "' to have one layout for each array");
}

/// Returns the position among the leaves of `types` of the one at `path`, or -1
/// if there is none.
static int64_t findLeafAt(TypeRange types, ArrayRef<Attribute> path) {
  auto step = dyn_cast_if_present<IntegerAttr>(path.front());
  size_t index = step ? step.getValue().getLimitedValue() : types.size();
  if (index >= types.size())
    return -1;
  auto tuple = dyn_cast<TupleType>(types[index]);
  if (!tuple != (path.size() == 1))
    return -1;
  int64_t leaf = tuple ? findLeafAt(tuple.getTypes(), path.drop_front()) : 0;
  if (leaf >= 0)
    for (Type before : types.take_front(index))
      leaf += static_cast<int64_t>(countLeaves(before));
  return leaf;
}

static Integers readCallAliases(Converter &c) {
  auto listed = c.source->getAttrOfType<ArrayAttr>("output_operand_aliases");
  if (!listed || listed.empty())
    return {};
  Builder &b = c.getBuilder();
  auto extend = [&](SmallVector<Attribute> path, Attribute steps) {
    if (auto list = dyn_cast_if_present<ArrayAttr>(steps))
      llvm::append_range(path, list);
    if (auto list = dyn_cast_if_present<DenseI64ArrayAttr>(steps))
      llvm::append_range(path, b.getI64ArrayAttr(list.asArrayRef()));
    return path;
  };
  // Several results are addressed as one tuple.
  TypeRange results = c.source->getResultTypes();
  Type whole = results.size() == 1 ? results[0] : b.getTupleType(results);
  Integers aliases(c.types.size(), -1);
  for (Attribute alias : listed) {
    int64_t result =
        findLeafAt(whole, extend({b.getI64IntegerAttr(0)},
                                 getField(alias, 0, "output_tuple_indices")));
    int64_t operand =
        findLeafAt(c.source->getOperandTypes(),
                   extend({getField(alias, 1, "operand_index")},
                          getField(alias, 2, "operand_tuple_indices")));
    if (result < 0 || operand < 0 || aliases[result] >= 0) {
      c.fail("expected each alias to name an operand, and a result of its own");
      return {};
    }
    aliases[result] = operand;
  }
  return aliases;
}

/// JAX marks a call whose target is batch-partitionable. The partitioner cuts
/// only the batch dimensions that come first in memory too.
static int64_t readCallBatchRank(Converter &c, ArrayRef<Integers> orders) {
  auto marks =
      c.source->getAttrOfType<DictionaryAttr>("mhlo.frontend_attributes");
  Attribute mark = marks ? marks.get("num_batch_dims") : nullptr;
  unsigned count = 0;
  if (mark && getName(mark).getAsInteger(10, count))
    c.fail("expected 'num_batch_dims' to be a number in a string");
  int64_t rank = 0;
  auto comesNext = [&](const Integers &order) {
    return rank < std::ssize(order) && order[rank] == rank;
  };
  while (rank < count && !orders.empty() && llvm::all_of(orders, comesNext))
    ++rank;
  return rank;
}

/// Refuses what a target that is bound at load cannot be given.
static bool canBindAtLoad(Converter &c, StringRef target,
                          ArrayRef<Type> results) {
  auto has = [&](StringRef name) {
    auto list = c.source->getAttrOfType<ArrayAttr>(name);
    return list && !list.empty();
  };
  auto isDynamic = [](Type type) {
    return !isToken(type) && !cast<ShapedType>(type).hasStaticShape();
  };
  if (target.starts_with("treadle."))
    c.fail("calls '" + target + "', whose name is reserved");
  if (has("called_computations"))
    c.fail("calls '" + target + "' with computations, which is not supported");
  if (has("result_tilings") && !c.list("result_tilings").empty())
    c.fail("calls '" + target + "' with tilings, which is not supported");
  if (llvm::any_of(results, isDynamic) &&
      c.list("indices_of_shape_operands").size() != results.size())
    c.fail("expected an operand to give the shape of each result of '" +
           target + "'");
  return !c.hasFailed();
}

Values registeredCall(Converter &c) {
  StringRef target = c.string("call_target_name");
  SmallVector<Type> operands, results;
  appendSourceLeaves(c.source->getOperandTypes(), operands);
  appendSourceLeaves(c.source->getResultTypes(), results);
  if (!canBindAtLoad(c, target, results))
    return {};
  // The operands that gave the results their shapes have layouts too, but the
  // target does not get them.
  size_t count = c.operands.size();
  SmallVector<Integers> orders;
  appendMemoryOrders(c, "operand_layouts", operands, orders);
  orders.resize(count);
  operands.resize(count);
  appendMemoryOrders(c, "result_layouts", results, orders);
  NamedAttrList config = readCallAttributes(c);
  Integers aliases = readCallAliases(c);
  int64_t batchRank = readCallBatchRank(c, orders);
  if (c.hasFailed())
    return {};

  Integers layouts, tokens;
  for (auto [i, leaf] :
       llvm::enumerate(llvm::concat<Type>(operands, results))) {
    llvm::append_range(layouts, llvm::reverse(orders[i]));
    if (isToken(leaf))
      tokens.push_back(static_cast<int64_t>(i));
  }
  Builder &b = c.getBuilder();
  if (!llvm::all_of(orders, std::ranges::is_sorted))
    config.set(TREADLE_CALL_LAYOUTS, b.getDenseI64ArrayAttr(layouts));
  if (!tokens.empty())
    config.set(TREADLE_CALL_TOKENS, b.getDenseI64ArrayAttr(tokens));

  Values inputs;
  for (auto [operand, order] : llvm::zip(c.operands, orders))
    inputs.push_back(c.transpose(operand, order));
  ArrayRef<Integers> resultOrders = ArrayRef(orders).drop_front(count);
  SmallVector<Type> types;
  for (auto [type, order] : llvm::zip(c.types, resultOrders)) {
    auto tensor = cast<ShapedType>(type);
    types.push_back(tensor.clone(applyPermutation(tensor.getShape(), order)));
  }
  // A token carries nothing, so only effects keep the order that it asks for.
  auto flag = c.source->getAttrOfType<IntegerAttr>("has_side_effect");
  bool hasEffects = (flag && !flag.getValue().isZero()) || !tokens.empty();
  auto call =
      c.make<ExternalCallOp>(TypeRange(types), target, ValueRange(inputs),
                             config.getAttrs(), aliases, hasEffects);
  if (batchRank != 0)
    call.setBatchRank(batchRank);
  Values outputs;
  for (auto [result, order] : llvm::zip(call.getResults(), resultOrders))
    outputs.push_back(c.transpose(result, invertPermutationVector(order)));
  return outputs;
}

} // namespace treadle::stablehlo
