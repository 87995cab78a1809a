//===- AttributeNames.cpp - The `treadle.` attributes that exist ----------===//

#include "Dialect/Treadle/IR/AttributeNames.h"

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
    {"name", kOnArgument, kStringValue},
    {"memory_kind", kOnResult, kStringValue},
    {"layout", kOnArgument | kOnResult, kAnyValue},
    {"whole_type", kOnArgument | kOnResult, kTypeValue},
    {"argument_nesting result_nesting", kOnFunction | kOnModule, kStringValue},
    {"declared_type", kOnFunction | kOnOtherOp, kTypeValue},
    {"device_assignment", kOnModule, kAnyValue},
    {"estimated_cycles partition partitions replicas", kOnModule,
     kIntegerValue},
    {"explain partitioned", kOnModule, kUnitValue},
    {"argument_layouts input_shapes result_layouts", kOnModule, kArrayValue},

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

static std::pair<Place, StringRef> findPlace(Operation *op,
                                             AttributeOwner owner) {
  if (owner == AttributeOwner::Argument)
    return {kOnArgument, "an argument"};
  if (owner == AttributeOwner::Result)
    return {kOnResult, "a result"};
  if (isa<ModuleOp>(op))
    return {kOnModule, "a module"};
  if (isa<FunctionOpInterface>(op))
    return {kOnFunction, "a function"};
  return {kOnOtherOp, "this op"};
}

LogicalResult verifyKnownAttribute(Operation *op, AttributeOwner owner,
                                   NamedAttribute attribute) {
  StringRef name = attribute.getName().getValue();
  const auto *known =
      llvm::find_if(kKnownAttributes, [&](const KnownAttributes &row) {
        return llvm::is_contained(llvm::split(row.names, ' '),
                                  name.split('.').second);
      });
  if (known == std::end(kKnownAttributes))
    return emitError(op->getLoc()) << "unknown attribute '" << name << "'";
  if (auto [place, description] = findPlace(op, owner);
      !(known->places & place))
    return emitError(op->getLoc())
           << "attribute '" << name << "' has no meaning on " << description;
  if (!known->value.matches(attribute.getValue()))
    return emitError(op->getLoc())
           << "expected attribute '" << name << "' to be "
           << known->value.description << ", but got " << attribute.getValue();
  return success();
}

} // namespace treadle
