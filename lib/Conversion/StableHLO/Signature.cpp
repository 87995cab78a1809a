//===- Signature.cpp - What a function's attributes tell its callers ------===//

#include "Conversion/StableHLO/ModuleConverter.h"

#include "Conversion/Passes.h"
#include "Conversion/StableHLO/Converter.h"
#include "Dialect/Treadle/IR/Signature.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle::stablehlo {

static std::string describeNesting(TypeRange types) {
  std::string text;
  for (Type type : types) {
    auto tuple = dyn_cast<TupleType>(type);
    text += tuple ? "(" + describeNesting(tuple.getTypes()) + ")" : ".";
  }
  return text;
}

/// `tf.aliasing_output` names a result. `jax.buffer_donor` leaves the choice of
/// a result to the compiler.
static void convertDonations(ArrayAttr attributes, func::FuncOp target) {
  Builder builder(target);
  SmallVector<DictionaryAttr> converted(attributes.size(),
                                        builder.getDictionaryAttr({}));
  SmallVector<unsigned> donors;
  for (auto [argument, attribute] : llvm::enumerate(attributes)) {
    auto entries = dyn_cast<DictionaryAttr>(attribute);
    if (!entries)
      continue;
    if (auto result = entries.getAs<IntegerAttr>("tf.aliasing_output")) {
      int64_t number = result.getValue().getLimitedValue(INT32_MAX);
      converted[argument] = builder.getDictionaryAttr(builder.getNamedAttr(
          kAliasesAttrName, builder.getI64IntegerAttr(number)));
    } else if (auto isDonor = entries.getAs<BoolAttr>("jax.buffer_donor");
               isDonor && isDonor.getValue()) {
      donors.push_back(argument);
    }
  }
  target.setAllArgAttrs(converted);
  aliasBySize(target, donors);
}

/// Reads an order of dimensions, fastest first, as in "{1,0}". After a colon it
/// can have the bits of an element, or tiles, which are refused.
static FailureOr<SmallVector<int64_t>> parseLayout(StringRef text, Type type) {
  auto [listed, details] = text.trim("{}").split(':');
  SmallVector<StringRef> dimensions;
  listed.split(dimensions, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  SmallVector<int64_t> order;
  for (StringRef dimension : dimensions)
    if (dimension.trim().getAsInteger(10, order.emplace_back()))
      return failure();
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (details.contains('T') || !isPermutationVector(order) ||
      std::ssize(order) != (tensor ? tensor.getRank() : 0))
    return failure();
  return order;
}

/// Records the layouts that the attributes in `list` ask for in the module's
/// attribute `name`, because they are applied to shards, after partitioning.
/// They replace the caller's, whose client then reports any difference.
static LogicalResult convertLayouts(Operation *source, StringRef list,
                                    TypeRange types, StringRef role,
                                    StringRef name) {
  auto attributes = source->getAttrOfType<ArrayAttr>(list);
  if (!attributes)
    return success();
  Builder builder(source);
  Operation *module = source->getParentOp();
  SmallVector<Attribute> layouts;
  if (auto given = module->getAttrOfType<ArrayAttr>(name))
    llvm::append_range(layouts, given);
  bool hasGiven = !layouts.empty(),
       isMain = getName(source->getAttr("sym_name")) == "main";
  size_t leaves = 0;
  for (auto [position, entry] : llvm::enumerate(llvm::zip(attributes, types))) {
    auto [attribute, type] = entry;
    leaves += countLeaves(type);
    auto entries = dyn_cast<DictionaryAttr>(attribute);
    StringRef mode =
        getName(entries ? entries.get("mhlo.layout_mode") : nullptr);
    if (mode.empty() || mode == "default")
      continue;
    auto record = [&](Attribute layout) {
      layouts.resize(std::max(layouts.size(), leaves),
                     builder.getDenseI64ArrayAttr({}));
      layouts[leaves - 1] = layout;
    };
    if (mode == "auto") {
      if (isMain && !hasGiven && isa<RankedTensorType>(type))
        record(builder.getUnitAttr());
      continue;
    }
    FailureOr<SmallVector<int64_t>> order = parseLayout(mode, type);
    if (failed(order))
      return emitError(source->getLoc())
             << "expected the layout of " << role << ' ' << position
             << " to be an order of the dimensions of " << type
             << " without tiles, but got '" << mode << "'";
    bool isRowMajor = llvm::is_sorted(llvm::reverse(*order));
    if (!isMain && !isRowMajor)
      return emitError(source->getLoc(),
                       "expected only 'main' to have layouts");
    if (isMain && !order->empty())
      record(builder.getDenseI64ArrayAttr(isRowMajor ? ArrayRef<int64_t>()
                                                     : *order));
  }
  if (!layouts.empty())
    module->setAttr(name, builder.getArrayAttr(layouts));
  return success();
}

static LogicalResult convertMemoryKinds(Operation *source,
                                        func::FuncOp target) {
  auto attributes = source->getAttrOfType<ArrayAttr>("res_attrs");
  if (!attributes)
    return success();
  Builder builder(target);
  SmallVector<DictionaryAttr> converted(target.getNumResults(),
                                        builder.getDictionaryAttr({}));
  for (auto [result, attribute] : llvm::enumerate(attributes)) {
    auto entries = dyn_cast<DictionaryAttr>(attribute);
    StringRef kind =
        getName(entries ? entries.get("mhlo.memory_kind") : nullptr);
    if (kind.empty() || kind == "device")
      continue;
    if (attributes.size() != converted.size())
      return emitError(
          source->getLoc(),
          "a memory kind is not supported where results are tuples");
    converted[result] = builder.getDictionaryAttr(
        builder.getNamedAttr(kMemoryKindAttrName, builder.getStringAttr(kind)));
  }
  target.setAllResultAttrs(converted);
  return success();
}

LogicalResult convertSignature(Operation *source, func::FuncOp target) {
  Block &body = source->getRegion(0).front();
  if (failed(convertLayouts(source, "arg_attrs", body.getArgumentTypes(),
                            "argument", kArgumentLayoutsAttrName)) ||
      failed(convertLayouts(source, "res_attrs", body.back().getOperandTypes(),
                            "result", kResultLayoutsAttrName)))
    return failure();
  auto keepTuples = [&](StringRef name, TypeRange types) {
    if (llvm::any_of(types, llvm::IsaPred<TupleType>))
      target->setAttr(
          name, StringAttr::get(target.getContext(), describeNesting(types)));
  };
  keepTuples(kArgumentNestingAttrName, body.getArgumentTypes());
  if (!body.empty())
    keepTuples(kResultNestingAttrName, body.back().getOperandTypes());
  auto attributes = source->getAttrOfType<ArrayAttr>("arg_attrs");
  if (attributes && attributes.size() == target.getNumArguments() &&
      !target->hasAttr(kArgumentNestingAttrName))
    convertDonations(attributes, target);
  return convertMemoryKinds(source, target);
}

} // namespace treadle::stablehlo
