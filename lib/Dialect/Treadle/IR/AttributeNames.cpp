//===- AttributeNames.cpp - The `treadle.` attributes that exist ----------===//

#include "Dialect/Treadle/IR/ShardLayout.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {
namespace {

enum Place : uint8_t {
  kOnModule = 1,
  kOnFunction = 2,
  kOnArgument = 4,
  kOnResult = 8,
  kOnOtherOp = 16
};

struct ValueKind {
  StringLiteral description;
  bool (*matches)(Attribute);
};

template <typename Attr>
constexpr ValueKind getKind(StringLiteral description) {
  return {description, [](Attribute value) { return isa<Attr>(value); }};
}

/// For those that have a verifier of their own.
constexpr ValueKind kAnyValue = {"", [](Attribute) { return true; }};
constexpr ValueKind kArrayValue = getKind<ArrayAttr>("an array");
constexpr ValueKind kIntegerValue = getKind<IntegerAttr>("an integer");
constexpr ValueKind kListValue = getKind<DenseI64ArrayAttr>("an array of i64");
constexpr ValueKind kStringValue = getKind<StringAttr>("a string");
constexpr ValueKind kTypeValue = getKind<TypeAttr>("a type");
constexpr ValueKind kUnitValue = getKind<UnitAttr>("a unit attribute");

struct KnownAttributes {
  /// Without the dialect's prefix, and separated by spaces.
  StringLiteral names;
  int places;
  ValueKind value;
};

constexpr KnownAttributes kKnownAttributes[] = {
    {"sharding sharding_origin", kOnOtherOp | kOnArgument | kOnResult,
     kAnyValue},
    {"aliases must_alias", kOnArgument, kAnyValue},
    {"name", kOnArgument | kOnResult, kStringValue},
    {"least_shape", kOnArgument | kOnResult, kListValue},
    {"equal_sizes", kOnFunction, kListValue},
    {"weight", kOnArgument, kTypeValue},
    {"memory_kind", kOnResult, kStringValue},
    {"layout", kOnArgument | kOnResult, kAnyValue},
    {"whole_type", kOnArgument | kOnResult, kTypeValue},
    {"argument_nesting result_nesting", kOnFunction | kOnModule, kStringValue},
    {"declared_type", kOnFunction | kOnOtherOp, kTypeValue},
    {"device_assignment", kOnModule, kAnyValue},
    {"estimated_cycles partition partitions replicas", kOnModule,
     kIntegerValue},
    {"explain has_promises partitioned", kOnModule, kUnitValue},
    {"promise", kOnModule | kOnFunction | kOnOtherOp, kAnyValue},
    {"extents", kOnOtherOp, kListValue},
    {"hides_padding", kOnOtherOp, kUnitValue},
    {"microkernel", kOnFunction, kUnitValue},
    {"argument_names result_names weights", kOnModule, kArrayValue},
    {"argument_layouts input_shapes least_input_shapes result_layouts",
     kOnModule, kArrayValue},

    // Only IR of version 1 has the rest. Upgrade.cpp converts or drops those of
    // the stages on tensors.
    {"arena_bytes", kOnFunction | kOnModule, kIntegerValue},
    {"batch_rank trips", kOnOtherOp, kIntegerValue},
    {"buffers", kOnOtherOp, kArrayValue},
    {"sorted", kOnOtherOp, kUnitValue},
    {"scratch_bytes", kOnModule, kIntegerValue},
    {"calls layouts shards", kOnModule, kArrayValue},
    {"alias_table kernel_sites", kOnModule, kListValue},
    {"kernel_text location platform symbol", kOnModule, kStringValue},
    {"signature", kOnModule, kTypeValue}};

} // namespace

/// Refuses a name that no pass reads, one in a place where none reads it, and a
/// value of the wrong kind. Each would otherwise be ignored.
static LogicalResult verifyKnown(Operation *op, NamedAttribute attribute,
                                 Place place, StringRef description) {
  StringRef name = attribute.getName().getValue();
  const auto *known =
      llvm::find_if(kKnownAttributes, [&](const KnownAttributes &row) {
        return llvm::is_contained(llvm::split(row.names, ' '),
                                  name.split('.').second);
      });
  if (known == std::end(kKnownAttributes))
    return emitError(op->getLoc()) << "unknown attribute '" << name << "'";
  if (!(known->places & place))
    return emitError(op->getLoc())
           << "attribute '" << name << "' has no meaning on " << description;
  if (!known->value.matches(attribute.getValue()))
    return emitError(op->getLoc())
           << "expected attribute '" << name << "' to be "
           << known->value.description << ", but got " << attribute.getValue();
  return success();
}

static LogicalResult verifySharding(Operation *op, Attribute value, Type type) {
  auto sharding = dyn_cast<ShardingAttr>(value);
  if (!sharding)
    return op->emitOpError("expected a sharding, but got ") << value;
  return sharding.verifyFor(type, [&] { return op->emitOpError(); });
}

LogicalResult TreadleDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute named) {
  if (failed(isa<ModuleOp>(op) ? verifyKnown(op, named, kOnModule, "a module")
             : isa<FunctionOpInterface>(op)
                 ? verifyKnown(op, named, kOnFunction, "a function")
                 : verifyKnown(op, named, kOnOtherOp, "this op")))
    return failure();
  if (named.getName() == kAssignmentAttrName)
    return verifyDeviceAssignment(op);
  if (named.getName() != ShardingAttr::kAttributeName)
    return success();
  auto list = dyn_cast<ArrayAttr>(named.getValue());
  // An op with no results can still be pinned.
  if (list && list.size() == 1 && op->getNumResults() == 0)
    return verifySharding(op, list[0], NoneType::get(getContext()));
  if (!list || list.size() != op->getNumResults())
    return op->emitOpError("expected an array of ")
           << op->getNumResults() << " shardings, but got " << named.getValue();
  for (auto [sharding, type] : llvm::zip(list, op->getResultTypes()))
    if (failed(verifySharding(op, sharding, type)))
      return failure();
  return success();
}

/// Verifies an attribute of a function's argument or result.
static LogicalResult verifyInSignature(Operation *op, Place place,
                                       unsigned position,
                                       NamedAttribute named) {
  bool isResult = place == kOnResult;
  if (failed(
          verifyKnown(op, named, place, isResult ? "a result" : "an argument")))
    return failure();
  if (named.getName() != ShardingAttr::kAttributeName)
    return success();
  auto function = cast<FunctionOpInterface>(op);
  DictionaryAttr all = isResult ? function.getResultAttrDict(position)
                                : function.getArgAttrDict(position);
  ArrayRef<Type> types =
      isResult ? function.getResultTypes() : function.getArgumentTypes();
  auto whole = all.getAs<TypeAttr>(kWholeTypeAttrName);
  return verifySharding(op, named.getValue(),
                        whole ? whole.getValue() : types[position]);
}

LogicalResult TreadleDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                       unsigned position,
                                                       NamedAttribute named) {
  return verifyInSignature(op, kOnArgument, position, named);
}

LogicalResult TreadleDialect::verifyRegionResultAttribute(
    Operation *op, unsigned, unsigned position, NamedAttribute named) {
  return verifyInSignature(op, kOnResult, position, named);
}

} // namespace treadle
