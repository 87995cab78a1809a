//===- Ops.cpp - What each op does with quantised tensors -----------------===//
//
// An op either works on the stored integers, or dequantises its operands and
// quantises its results. Values keep their quantised types until every op has
// been rewritten, and then all of those become integer types at once.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Quantized/Arithmetic.h"
#include "Conversion/Quantized/Quantized.h"
#include "Conversion/StableHLO/Converter.h"
#include "Import/StableHLO.h"

#include "mlir/IR/AttrTypeSubElements.h"

#include <cmath>

using namespace mlir;

namespace treadle::stablehlo {

namespace {
enum class QuantizedRule : uint8_t {
  /// Dequantises, computes and quantises.
  Compute,
  /// Has results whose elements are those of its operands. It works on the
  /// integers where the parameters stay the same, and otherwise computes.
  Move,
  /// Passes whole values on, so their types must agree.
  Forward,
  /// Applies its region to elements, which are first given the region's type.
  Apply,
  /// Is defined by the integers, whatever the parameters.
  Raw,
};
} // namespace

static QuantizedRule getQuantizedRule(StringRef name) {
  using enum QuantizedRule;
  return llvm::StringSwitch<QuantizedRule>(name.split('.').second)
      .Cases({"all_gather",
              "all_to_all",
              "broadcast",
              "broadcast_in_dim",
              "clamp",
              "concatenate",
              "dynamic_broadcast_in_dim",
              "dynamic_gather",
              "dynamic_pad",
              "dynamic_reshape",
              "dynamic_slice",
              "dynamic_update_slice",
              "gather",
              "maximum",
              "minimum",
              "pad",
              "real_dynamic_slice",
              "reshape",
              "reverse",
              "select",
              "set_dimension_size",
              "slice",
              "torch_index_select",
              "transpose"},
             Move)
      .Cases({"call", "case", "composite", "copy", "get_tuple_element", "if",
              "manual_computation", "optimization_barrier",
              "propagation_barrier", "reshard", "sharding_constraint", "tuple",
              "unrealized_conversion_cast", "while"},
             Forward)
      .Cases({"all_reduce", "map", "reduce", "reduce_scatter", "reduce_window",
              "scatter", "select_and_scatter", "sort"},
             Apply)
      .Cases({"async_done", "async_start", "bitcast_convert", "custom_call",
              "func", "get_dimension_size", "infeed", "outfeed", "recv",
              "return", "send", "sharding_group"},
             Raw)
      .Default(Compute);
}

static InFlightDiagnostic refuseQuantized(Operation *op) {
  return emitError(op->getLoc()) << "'" << getSourceName(op) << "' op ";
}

/// Each tensor's quantised element type, or null, with tuples flattened.
static SmallVector<Type> listQuantizedElements(TypeRange types) {
  SmallVector<Type> leaves;
  for (Type type : types)
    if (auto tuple = dyn_cast<TupleType>(type))
      tuple.getFlattenedTypes(leaves);
    else
      leaves.push_back(type);
  for (Type &leaf : leaves)
    leaf = getQuantizedElement(leaf);
  return leaves;
}

/// The conversion cannot find this mistake, as it sees only the integers.
static LogicalResult checkSameParameters(Operation *op, TypeRange expected,
                                         TypeRange actual) {
  for (auto [wanted, given] : llvm::zip(listQuantizedElements(expected),
                                        listQuantizedElements(actual))) {
    auto describe = [](Type element) {
      return element ? toString(element).substr(0, 200) : "no quantisation";
    };
    if (wanted != given)
      return refuseQuantized(op) << "expected " << describe(wanted)
                                 << ", but got " << describe(given);
  }
  return success();
}

static TypeRange getReturnedTypes(Region &region) {
  if (region.empty() || region.front().empty())
    return {};
  return region.front().back().getOperandTypes();
}

//===----------------------------------------------------------------------===//
// Ops that keep the integers
//===----------------------------------------------------------------------===//

/// An entry of a list of integers, in any of the forms that the readers give.
static std::optional<int64_t> getListEntry(Attribute list, int64_t position) {
  if (auto numbers = dyn_cast_if_present<DenseI64ArrayAttr>(list);
      numbers && position < numbers.size())
    return numbers[position];
  IntegerAttr entry;
  if (auto array = dyn_cast_if_present<ArrayAttr>(list);
      array && position < int64_t(array.size()))
    entry = dyn_cast<IntegerAttr>(array[position]);
  if (auto tensor = dyn_cast_if_present<DenseIntElementsAttr>(list);
      tensor && position < tensor.size())
    entry = tensor.getValues<IntegerAttr>()[position];
  return entry ? entry.getValue().trySExtValue() : std::nullopt;
}

/// Whether the op takes dimension `from` of its operand to `to` of its result.
static bool keepsAxis(Operation *op, StringRef name, int64_t from, int64_t to) {
  if (name.ends_with(".transpose"))
    return getListEntry(op->getAttr("permutation"), to) == from;
  if (name.ends_with("broadcast_in_dim"))
    return getListEntry(op->getAttr("broadcast_dimensions"), from) == to;
  if (!name.ends_with("reshape"))
    return false;
  // The two have the same size, so they are one if the same number of elements
  // comes before them, or after.
  auto split = [](Value value, int64_t axis, bool isBefore) {
    ArrayRef<int64_t> shape = cast<ShapedType>(value.getType()).getShape();
    shape = isBefore ? shape.take_front(axis) : shape.drop_front(axis + 1);
    return ShapedType::isDynamicShape(shape)
               ? -1
               : ShapedType::getNumElements(shape);
  };
  return llvm::any_of(std::array{true, false}, [&](bool isBefore) {
    int64_t count = split(op->getOperand(0), from, isBefore);
    return count >= 0 && count == split(op->getResult(0), to, isBefore);
  });
}

static bool keepsParameters(Operation *op, StringRef name) {
  if (op->getNumOperands() == 0 || op->getNumResults() == 0)
    return false;
  quant::QuantizedType result = getQuantizedElement(op->getResult(0).getType());
  if (isa_and_present<quant::UniformQuantizedType>(result)) {
    // The other operands are predicates, indices and sizes.
    SmallVector<Type> elements = listQuantizedElements(op->getOperandTypes());
    size_t first = name.ends_with(".select") ? 1 : 0;
    return first < elements.size() && elements[first] == result &&
           llvm::all_equal(listQuantizedElements(op->getResultTypes())) &&
           llvm::all_of(
               elements, [&](Type type) { return !type || type == result; });
  }
  quant::QuantizedType input = getQuantizedElement(op->getOperand(0).getType());
  if (!result || !input || getStorageType(input) != getStorageType(result) ||
      input.getExpressedType() != result.getExpressedType() ||
      input.getStorageTypeMin() != result.getStorageTypeMin() ||
      input.getStorageTypeMax() != result.getStorageTypeMax())
    return false;
  QuantizationParameters from(input), to(result);
  return from.axis && from.scales == to.scales &&
         from.zeroPoints == to.zeroPoints &&
         keepsAxis(op, name, *from.axis, *to.axis);
}

static LogicalResult checkForwarded(Operation *op, StringRef name,
                                    const llvm::StringMap<Region *> &bodies) {
  TypeRange inputs = op->getOperandTypes(), results = op->getResultTypes();
  auto checkRegion = [&](Region &region, bool givesResults) {
    return failed(checkSameParameters(op, region.getArgumentTypes(), inputs)) ||
           (givesResults &&
            failed(checkSameParameters(op, results, getReturnedTypes(region))));
  };
  if (name.ends_with(".call") || name.ends_with(".composite")) {
    Region *body = bodies.lookup(getName(
        op->getAttr(name.ends_with(".call") ? "callee" : "decomposition")));
    return failure(body && checkRegion(*body, true));
  }
  bool isLoop = name.ends_with(".while");
  for (auto [position, region] : llvm::enumerate(op->getRegions()))
    if (checkRegion(region, !isLoop || position == 1))
      return failure();
  if (op->getNumRegions() != 0 && !isLoop)
    return success();
  auto tuple = inputs.empty() ? nullptr : dyn_cast<TupleType>(inputs[0]);
  if (auto index = op->getAttrOfType<IntegerAttr>("index"); index && tuple)
    inputs = tuple.getTypes()
                 .drop_front(index.getValue().getLimitedValue(tuple.size()))
                 .take_front();
  return checkSameParameters(op, inputs, results);
}

/// The argument of a region that takes the elements of an operand, or null.
static Value findRegionArgument(Operation *op, StringRef name,
                                unsigned operand) {
  unsigned region = 0, argument = operand;
  if (name.ends_with(".scatter")) {
    unsigned indices = op->getNumOperands() / 2;
    if (operand == indices)
      return {};
    argument -= operand > indices;
  } else if (name.ends_with(".select_and_scatter")) {
    region = operand != 0;
    argument = 0;
  } else if (name.ends_with(".sort")) {
    argument *= 2;
  } else if (name.ends_with(".all_reduce")) {
    argument = 0;
  }
  if (region >= op->getNumRegions() ||
      argument >= op->getRegion(region).getNumArguments())
    return {};
  return op->getRegion(region).getArgument(argument);
}

static LogicalResult lowerApplied(Operation *op, StringRef name) {
  QuantizationBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands()) {
    Value argument = findRegionArgument(op, name, operand.getOperandNumber());
    if (!argument)
      continue;
    quant::QuantizedType given = getQuantizedElement(operand.get().getType()),
                         wanted = getQuantizedElement(argument.getType());
    if (given == wanted)
      continue;
    if (!given || !isa_and_present<quant::UniformQuantizedType>(wanted) ||
        given.getExpressedType() != wanted.getExpressedType())
      return checkSameParameters(op, argument.getType(),
                                 operand.get().getType());
    Type type = cast<ShapedType>(operand.get().getType()).clone(wanted);
    operand.set(builder.quantize(builder.dequantize(operand.get()), type));
  }
  if (name.ends_with(".sort") || op->getNumRegions() == 0)
    return checkSameParameters(op, op->getOperandTypes(), op->getResultTypes());
  Region &body = op->getRegions().back();
  return failure(failed(checkSameParameters(op, op->getResultTypes(),
                                            getReturnedTypes(body))) ||
                 (!name.ends_with(".map") &&
                  failed(checkSameParameters(op, body.getArgumentTypes(),
                                             getReturnedTypes(body)))));
}

/// Its value has the storage type, though perhaps not that type's sign.
static LogicalResult lowerQuantizedConstant(Operation *op) {
  auto value = op->getAttrOfType<ElementsAttr>("value");
  Value result = op->getNumResults() == 1 ? op->getResult(0) : Value();
  auto element = result ? getQuantizedElement(result.getType()) : nullptr;
  if (!value || !element)
    return success();
  IntegerType storage = getStorageType(element);
  if (!value.getElementType().isInteger(storage.getWidth()))
    return refuseQuantized(op) << "expected a value of " << storage
                               << ", but got " << value.getElementType();
  QuantizationBuilder builder(op);
  builder.setInsertionPointAfter(op);
  auto type = cast<ShapedType>(result.getType());
  result.setType(type.clone(value.getElementType()));
  Value converted = builder.convert(result, element);
  result.replaceAllUsesExcept(converted, converted.getDefiningOp());
  return success();
}

//===----------------------------------------------------------------------===//
// Ops that compute
//===----------------------------------------------------------------------===//

static void lowerComputed(Operation *op) {
  QuantizationBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (getQuantizedElement(operand.get().getType()))
      operand.set(builder.dequantize(operand.get()));
  // The comparison is now of floats, whatever the sign of the integers.
  if (op->hasAttr("compare_type"))
    op->setAttr("compare_type", builder.getI64IntegerAttr(0));
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    auto type = dyn_cast<ShapedType>(result.getType());
    quant::QuantizedType element = getQuantizedElement(result.getType());
    if (!element)
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    result.setType(type.clone(element.getExpressedType()));
    Value quantized = builder.quantize(result, type);
    for (OpOperand *use : uses)
      use->set(quantized);
  }
}

/// The greatest distance of any integer of the storage type from a zero point.
static double findReach(quant::QuantizedType element) {
  unsigned width = element.getStorageTypeIntegralWidth();
  double low = element.isSigned() ? -std::exp2(width - 1) : 0;
  double high = low + std::exp2(width) - 1, reach = 0;
  for (double zero :
       llvm::to_vector_of<double>(QuantizationParameters(element).zeroPoints))
    reach = std::max({reach, high - zero, zero - low});
  return reach;
}

/// Multiplies the integers of two quantised operands, which a CPU has faster
/// instructions for, and scales their sums. Returns false unless every term of
/// a sum has the same scale, and no sum can overflow.
static bool lowerIntegerDot(Operation *op) {
  if (op->getNumOperands() != 2 || op->getNumResults() != 1)
    return false;
  Value result = op->getResult(0);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  quant::QuantizedType lhs = getQuantizedElement(op->getOperand(0).getType()),
                       rhs = getQuantizedElement(op->getOperand(1).getType()),
                       sum = getQuantizedElement(result.getType());
  if (!type || !sum || !rhs ||
      !isa_and_present<quant::UniformQuantizedType>(lhs) ||
      !llvm::all_of(std::array{lhs, rhs, sum},
                    [](quant::QuantizedType element) {
                      return element.getExpressedType().isF32();
                    }))
    return false;
  flattenTextAttributes(op);
  // An algorithm asks for floats.
  if (auto own = op->getAttrOfType<TypeAttr>("accumulation_type");
      own && isa<FloatType>(own.getValue()))
    return false;

  ArrayRef<int64_t> shape =
      cast<ShapedType>(op->getOperand(1).getType()).getShape();
  auto isListed = [&](StringRef list, int64_t dimension) {
    return llvm::any_of(llvm::seq<int64_t>(shape.size()), [&](int64_t i) {
      return getListEntry(op->getAttr(list), i) == dimension;
    });
  };
  // The result ends with the dimensions that the right operand keeps.
  QuantizationParameters right(rhs);
  std::optional<int64_t> axis;
  int64_t next = type.getRank();
  double greatest = findReach(lhs) * findReach(rhs);
  for (int64_t dimension : llvm::reverse(llvm::seq<int64_t>(shape.size()))) {
    if (isListed("rhs_contracting_dimensions", dimension))
      greatest *= ShapedType::isDynamic(shape[dimension])
                      ? INFINITY
                      : static_cast<double>(shape[dimension]);
    else if (!isListed("rhs_batching_dimensions", dimension) && --next >= 0 &&
             dimension == right.axis)
      axis = next;
  }
  if (!(greatest <= INT32_MAX) || axis.has_value() != right.axis.has_value())
    return false;

  QuantizationBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(builder.center(operand.get(), builder.getI32Type()));
  for (double &scale : right.scales)
    scale *= QuantizationParameters(lhs).scales[0];
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  result.setType(type.clone(builder.getI32Type()));
  builder.setInsertionPointAfter(op);
  Value quantized = builder.quantize(
      builder.scale(result, builder.getF32Type(), right.scales, axis), type);
  for (OpOperand *use : uses)
    use->set(quantized);
  return true;
}

/// `uniform_quantize` and `uniform_dequantize` compute nothing in between.
static LogicalResult lowerQuantizeOp(Operation *op, bool givesQuantized) {
  if (op->getNumOperands() != 1 || op->getNumResults() != 1 ||
      op->getNumRegions() != 0)
    return refuseQuantized(op)
           << "expected one operand, one result and no regions";
  Type input = op->getOperand(0).getType(), result = op->getResult(0).getType();
  if (!getQuantizedElement(givesQuantized ? result : input))
    return refuseQuantized(op)
           << "expected a quantised " << (givesQuantized ? "result" : "operand")
           << ", but got " << (givesQuantized ? result : input);
  auto getReal = [](Type type) -> Type {
    quant::QuantizedType element = getQuantizedElement(type);
    return element ? cast<ShapedType>(type).clone(element.getExpressedType())
                   : type;
  };
  Type expected = getReal(input);
  Type actual = givesQuantized ? getReal(result) : result;
  if (!allows(expected, actual))
    return refuseQuantized(op) << "expected a result that stands for "
                               << expected << ", but got " << actual;
  lowerComputed(op);
  // What is left converts a type to itself.
  OpBuilder builder(op);
  op->replaceAllUsesWith(
      builder.create(op->getLoc(), builder.getStringAttr("stablehlo.convert"),
                     op->getOperands(), op->getResultTypes()));
  op->erase();
  return success();
}

static LogicalResult lowerQuantizedOp(Operation *op,
                                      const llvm::StringMap<Region *> &bodies) {
  std::string source = getSourceName(op);
  StringRef name = source;
  if (name.ends_with(".uniform_quantize") ||
      name.ends_with(".uniform_dequantize"))
    return lowerQuantizeOp(op, name.ends_with(".uniform_quantize"));
  if (name.ends_with(".constant"))
    return lowerQuantizedConstant(op);
  if (name.ends_with(".convert"))
    return refuseQuantized(op) << "does not take quantised types: use "
                                  "uniform_quantize or uniform_dequantize";
  switch (getQuantizedRule(name)) {
  case QuantizedRule::Move:
    if (!keepsParameters(op, name))
      lowerComputed(op);
    return success();
  case QuantizedRule::Forward:
    return checkForwarded(op, name, bodies);
  case QuantizedRule::Apply:
    return lowerApplied(op, name);
  case QuantizedRule::Raw:
    return success();
  case QuantizedRule::Compute:
    // The conversion would take this for a product with an integer result.
    if ((name.contains(".dot") || name.contains("conv")) &&
        op->getNumResults() == 1 &&
        getElementTypeOrSelf(op->getResult(0)).isInteger())
      return refuseQuantized(op)
             << "expected a result that is quantised or of floats, but got "
             << op->getResult(0).getType();
    if (!name.ends_with(".dot_general") || !lowerIntegerDot(op))
      lowerComputed(op);
    return success();
  }
  llvm_unreachable("unknown rule");
}

/// The body of a function must agree with its declared type. The conversion
/// checks the rest of that.
static LogicalResult checkQuantizedFunction(Operation *function) {
  auto declared = function->getAttrOfType<TypeAttr>("function_type");
  auto type = declared ? dyn_cast<FunctionType>(declared.getValue()) : nullptr;
  if (!type)
    return success();
  Region &body = function->getRegion(0);
  return failure(failed(checkSameParameters(function, type.getInputs(),
                                            body.getArgumentTypes())) ||
                 failed(checkSameParameters(function, type.getResults(),
                                            getReturnedTypes(body))));
}

LogicalResult lowerQuantizedTypes(ModuleOp module) {
  SmallVector<Operation *> ops;
  DenseSet<Type> checked;
  bool isValid = true;
  module.getBodyRegion().walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool isQuantized = op->getName().getStringRef().contains(".uniform_");
    auto inspect = [&](Type type, auto &self) -> void {
      if (auto tuple = dyn_cast<TupleType>(type))
        for (Type element : tuple)
          self(element, self);
      if (!getQuantizedElement(type))
        return;
      isQuantized = true;
      if (isValid && checked.insert(type).second)
        isValid = succeeded(checkQuantizedType(type, op->getLoc()));
    };
    for (Type type : op->getOperandTypes())
      inspect(type, inspect);
    for (Type type : op->getResultTypes())
      inspect(type, inspect);
    for (Region &region : op->getRegions())
      for (TypeRange types :
           {TypeRange(region.getArgumentTypes()), getReturnedTypes(region)})
        for (Type type : types)
          inspect(type, inspect);
    if (isQuantized)
      ops.push_back(op);
  });
  if (!isValid || ops.empty())
    return success(isValid);

  llvm::StringMap<Region *> bodies;
  for (Operation &function : module.getOps()) {
    if (function.getNumRegions() != 1)
      continue;
    bodies[getName(function.getAttr("sym_name"))] = &function.getRegion(0);
    if (failed(checkQuantizedFunction(&function)))
      return failure();
  }
  for (Operation *op : ops)
    if (failed(lowerQuantizedOp(op, bodies)))
      return failure();

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](TensorType type) -> std::optional<Type> {
    // A type that is only in an attribute has not been checked.
    quant::QuantizedType element = getQuantizedElement(type);
    if (!element || !isa_and_present<IntegerType>(element.getStorageType()))
      return std::nullopt;
    return type.clone(getStorageType(element));
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return success();
}

} // namespace treadle::stablehlo
