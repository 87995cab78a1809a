//===- Converter.cpp - One imported op, as it is converted ----------------===//

#include "Conversion/StableHLO/Converter.h"
#include "Conversion/StableHLO/ModuleConverter.h"
#include "Import/StableHLO.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace treadle::stablehlo {

size_t countLeaves(Type type) {
  auto tuple = dyn_cast<TupleType>(type);
  return tuple ? llvm::sum_of(llvm::map_range(tuple, countLeaves), size_t(0))
               : 1;
}

std::string getSourceName(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (!name.consume_front("vhlo."))
    return name.str();
  // An unknown version stays in the name, so that the error shows it.
  if (getImportedOps().contains(op->getName().getStringRef()))
    name = name.rsplit("_v").first;
  return ("stablehlo." + name).str();
}

Values Converter::fail(const Twine &message) {
  if (!hasError)
    emitError(loc) << "'" << getSourceName(source) << "' op " << message;
  hasError = true;
  return {};
}

RankedTensorType Converter::type() {
  if (!types.empty())
    return cast<RankedTensorType>(types[0]);
  fail("expected a result, but got none");
  return getRankZeroType(builder.getF32Type());
}

int64_t Converter::integer(StringRef name) {
  auto value = attribute<IntegerAttr>(name, "an integer");
  return value ? value.getValue().sextOrTrunc(64).getSExtValue() : 0;
}

StringRef getName(Attribute attribute) {
  if (auto symbol = dyn_cast_if_present<FlatSymbolRefAttr>(attribute))
    return symbol.getValue();
  auto text = dyn_cast_if_present<StringAttr>(attribute);
  return text ? text.getValue() : "";
}

Attribute getField(Attribute record, size_t position, StringRef key) {
  if (auto fields = dyn_cast_if_present<DictionaryAttr>(record))
    return fields.get(key);
  auto fields = dyn_cast_if_present<ArrayAttr>(record);
  return fields && position < fields.size() && !isa<UnitAttr>(fields[position])
             ? fields[position]
             : nullptr;
}

bool allows(Type declared, Type actual) {
  return declared == actual ||
         (getElementTypeOrSelf(declared) == getElementTypeOrSelf(actual) &&
          succeeded(verifyCompatibleShape(declared, actual)));
}

StringRef Converter::string(StringRef name) {
  Attribute value = source->getAttr(name);
  if (!isa_and_present<StringAttr, FlatSymbolRefAttr>(value))
    fail("expected attribute '" + name + "' to be a string");
  return getName(value);
}

/// Stops soon after there are more than `most`, since a splat can be of any
/// size.
static bool appendIntegers(Attribute attribute, int64_t most,
                           Integers &entries) {
  auto append = [&](const APInt &entry) {
    entries.push_back(entry.sextOrTrunc(64).getSExtValue());
  };
  if (std::ssize(entries) > most)
    return true;
  if (auto array = dyn_cast<ArrayAttr>(attribute))
    return llvm::all_of(array, [&](Attribute element) {
      return appendIntegers(element, most, entries);
    });
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    append(number.getValue());
  else if (auto numbers = dyn_cast<DenseI64ArrayAttr>(attribute))
    llvm::append_range(entries, numbers.asArrayRef());
  else if (auto flags = dyn_cast<DenseBoolArrayAttr>(attribute))
    llvm::append_range(entries, flags.asArrayRef());
  else if (auto tensor = dyn_cast<DenseIntElementsAttr>(attribute))
    std::for_each_n(tensor.begin(), std::min(tensor.size(), most + 1), append);
  else
    return false;
  return true;
}

Integers Converter::listOfAtMost(StringRef name, int64_t most) {
  Integers entries;
  Attribute value = source->getAttr(name);
  if (value &&
      (isa<IntegerAttr>(value) || !appendIntegers(value, most, entries)))
    fail("expected attribute '" + name + "' to be a list of integers");
  else if (std::ssize(entries) > most)
    fail("expected attribute '" + name + "' to have at most " + Twine(most) +
         " entries");
  return hasError ? Integers() : entries;
}

/// Only arithmetic on shapes is evaluated. Regions are not verified until the
/// conversion ends, and small types get their meaning from a later pass.
static bool isShapeArithmetic(Operation *op) {
  return isa<IndexingOpInterface>(op) && op->getNumRegions() == 0 &&
         llvm::all_of(op->getResults(), [](Value result) {
           return isTensorType(result.getType()) &&
                  getNumElements(result) <= kMaxListLength &&
                  (!isSmall(result.getType()) ||
                   result.getDefiningOp<ConstantOp>());
         });
}

DenseElementsAttr ModuleConverter::findConstant(Value tensor) {
  return evaluator.findConstant(tensor, isShapeArithmetic);
}

std::optional<Integers> Converter::tryEvaluate(Value tensor) {
  if (getShapes().isDynamic(tensor))
    return std::nullopt;
  auto known =
      dyn_cast_if_present<DenseIntElementsAttr>(module.findConstant(tensor));
  return known ? std::optional(toIntegers(known)) : std::nullopt;
}

Integers Converter::evaluate(size_t operand) {
  std::optional<Integers> entries;
  if (operand < operands.size())
    entries = tryEvaluate(operands[operand]);
  if (!entries)
    fail("expected operand " + Twine(operand) +
         " to be integers that depend only on constants and shapes");
  return entries.value_or(Integers());
}

Extents Converter::readExtents(Value tensor) {
  if (!isa<IntegerType>(getElementTypeOrSelf(tensor)) ||
      getNumElements(tensor) > kMaxListLength || getShapes().isDynamic(tensor))
    fail("expected a list of sizes, but got " + toString(tensor.getType()));
  Extents extents;
  for (int64_t i = 0; !hasError && i < getNumElements(tensor); ++i)
    extents.push_back(getShapes().reader.read(tensor, i));
  return extents;
}

BoundedShapes &Converter::getShapes() { return *module.shapes; }

bool Converter::hasDynamicOperand() {
  return llvm::any_of(
      operands, [&](Value operand) { return getShapes().isDynamic(operand); });
}

void Converter::markAdapted() {
  // The ops in the regions of this one are adapted as they are converted.
  if (home && builder.getInsertionBlock() == home)
    mark = home->empty() ? nullptr : &home->back();
}

void Converter::adaptBuilt(Values &results) {
  getShapes().adaptAfter(*this, mark, results);
  markAdapted();
}

Integers Converter::list(StringRef name, size_t count, int64_t fallback) {
  Integers entries = list(name);
  return entries.empty() ? Integers(count, fallback) : entries;
}

ShardingReader &Converter::getShardings() { return module.shardings; }

ShardingAttr Converter::readSharding(Attribute sharding, Value value) {
  ShardingAttr read =
      module.shardings.read(sharding, value.getType(), loc).value_or(nullptr);
  hasError |= !read;
  return read;
}

bool Converter::hasOperands(size_t count) {
  if (operands.size() != count)
    fail("expected " + Twine(count) + " operands, but got " +
         Twine(operands.size()));
  return !hasError;
}

bool Converter::hasRegions(unsigned count) {
  if (source->getNumRegions() != count)
    fail("expected " + Twine(count) + " regions, but got " +
         Twine(source->getNumRegions()));
  return !hasError;
}

Values Converter::withRegions(Operation *target) {
  if (hasRegions(target->getNumRegions()))
    for (auto [from, to] :
         llvm::zip(source->getRegions(), target->getRegions()))
      hasError = hasError || failed(module.convertRegion(from, to));
  if (!hasError && isa<IfOp, CaseOp>(target) && module.isPolymorphic()) {
    Values results = getShapes().joinBranches(*this, target);
    markAdapted();
    return results;
  }
  return target->getResults();
}

Values Converter::convertLoop() {
  if (!module.isPolymorphic())
    return withRegions(make<WhileOp>(types, ValueRange(operands)));
  SmallVector<Integers> bounds;
  if (module.maySetSizes())
    for (Type type : source->getResultTypes())
      flattenBounds(type, bounds);
  bounds.resize(operands.size());
  Values results = getShapes().buildLoop(
      *this, operands, bounds,
      [&](ValueRange state) { return inlineRegion(state, 0, 2); },
      [&](ValueRange state) { return inlineRegion(state, 1, 2); });
  markAdapted();
  return results;
}

Values Converter::inlineRegion(ValueRange arguments, unsigned region,
                               unsigned count) {
  if (!hasRegions(count))
    return {};
  FailureOr<Values> results =
      module.inlineRegion(source->getRegion(region), arguments);
  hasError = failed(results);
  markAdapted();
  return results.value_or(Values());
}

Values Converter::convertInto(Block &scratch) {
  // No cache may keep values of a block that may be destroyed.
  llvm::SaveAndRestore apart(module.evaluator, Evaluator());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&scratch);
  llvm::SaveAndRestore untracked(module.shapes, module.createShapes());
  return inlineRegion(scratch.getArguments());
}

Values Converter::call(StringRef callee, ValueRange arguments) {
  if (!module.hasFunction(callee))
    return fail("calls '" + callee + "', which is not defined");
  if (module.isPolymorphic()) {
    FailureOr<Values> results = module.inlineCall(callee, arguments, loc);
    hasError |= failed(results);
    markAdapted();
    return results.value_or(Values());
  }
  func::FuncOp function = module.require(callee, loc);
  if (!function) {
    hasError = true;
    return {};
  }
  if (!llvm::equal(function.getArgumentTypes(), arguments.getTypes()))
    return fail("expected arguments " + toString(function.getArgumentTypes()) +
                ", but got " + toString(arguments.getTypes()));
  return make<func::CallOp>(function, arguments).getResults();
}

} // namespace treadle::stablehlo
