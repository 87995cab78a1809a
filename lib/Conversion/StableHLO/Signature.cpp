//===- Signature.cpp - What a function's attributes tell its callers ------===//

#include "Conversion/StableHLO/ModuleConverter.h"

#include "Conversion/StableHLO/Converter.h"
#include "Dialect/Treadle/IR/Signature.h"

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

/// A mode is "default", "auto", or an order of the dimensions, fastest first,
/// as in "{1,0}". After a colon it can have tiles, and the bits of an element.
static LogicalResult checkLayoutModes(Operation *source, StringRef list,
                                      StringRef role) {
  auto attributes = source->getAttrOfType<ArrayAttr>(list);
  if (!attributes)
    return success();
  for (auto [position, attribute] : llvm::enumerate(attributes)) {
    auto entries = dyn_cast<DictionaryAttr>(attribute);
    StringRef mode =
        getName(entries ? entries.get("mhlo.layout_mode") : nullptr);
    if (mode.empty() || mode == "default" || mode == "auto")
      continue;
    auto [order, details] = mode.trim("{}").split(':');
    SmallVector<StringRef> dimensions;
    order.split(dimensions, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
    bool isRowMajor = llvm::all_of(
        llvm::enumerate(llvm::reverse(dimensions)), [](auto entry) {
          return entry.value().trim() == std::to_string(entry.index());
        });
    if (!isRowMajor || details.contains('T'))
      return emitError(source->getLoc())
             << "the layout '" << mode << "' of " << role << ' ' << position
             << " is not supported: arrays are row-major";
  }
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
  if (failed(checkLayoutModes(source, "arg_attrs", "argument")) ||
      failed(checkLayoutModes(source, "res_attrs", "result")))
    return failure();
  Block &body = source->getRegion(0).front();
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
